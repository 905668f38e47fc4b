// Records steps, keeps their memory alive, and walks them backwards.
#include <adjoin/ad/program/journal.hpp>
#include <array>

namespace adjoin::detail {
namespace {

template <class... Numbers>
void hash_numbers(std::uint64_t& hash, Numbers... numbers) {
  const std::array all{static_cast<std::uint64_t>(numbers)...};
  hash_into(hash, std::as_bytes(std::span(all)));
}

std::uintptr_t address_of(Bytes memory) { return reinterpret_cast<std::uintptr_t>(memory.data()); }

}  // namespace

void hash_into(std::uint64_t& hash, std::span<const std::byte> bytes) {
  constexpr std::uint64_t fnv_prime = 0x100000001b3;
  for (const std::byte byte : bytes) hash = (hash ^ (std::to_integer<std::uint64_t>(byte) + 1)) * fnv_prime;
}

bool Journal::Retained::is_dropped() const {
  return (foreign_references != nullptr ? foreign_references(reference.get()) : reference.use_count()) == 1;
}

void Journal::add_step(Adjoint adjoint) {
  if (keeps_steps_) steps_.push_back({{}, std::move(adjoint)});
}

void Journal::before_writing(Bytes memory) {
  Snapshots& snapshots = keeps_steps_ ? steps_.back().overwritten : beginning_;
  snapshots.save_once(*shared_->queue, shared_->copier, memory, shared_->tangents);
  if (keeps_steps_) beginning_.share(snapshots);
}

void Journal::retain(const native::Handle& array, Index bytes) {
  const Bytes memory = bytes_in(array, bytes);
  retained_[memory.data()] = {.memory = memory, .reference = array};
}

// One reference to an allocation is enough, and more would hide whether the program has dropped it.
void Journal::retain(const ForeignArray& array) {
  const Bytes memory = array.memory_of(array.object);
  if (memory.size() == 0 || array.references(array.object) == 0) return;
  const auto [first, last] = overlapping(retained_, memory);
  Retained retained{.memory = memory, .reference = nullptr, .foreign_references = array.references};
  if (first != last) {
    if (contains(first->second.memory, memory)) return;
    retained = first->second;
    retained.memory = between(std::min(memory.data(), first->first),
                              std::max(end_of(memory), end_of(std::prev(last)->second.memory)));
    retained_.erase(first, last);
  } else {
    retained.reference = array.copy(array.object);
  }
  retained_[retained.memory.data()] = retained;
}

bool Journal::retains(Bytes memory) const {
  const auto [first, last] = overlapping(retained_, memory);
  return first != last || (outer_ != nullptr && outer_->retains(memory));
}

void Journal::digest_memory(Bytes memory, bool is_written) {
  hash_numbers(digest_.actions, memory.size());
  if (!is_segment() || memory.size() == 0) return;
  int depth = 0;
  for (Journal* journal = this; journal->is_segment(); journal = journal->outer_, ++depth) {
    const auto [found, last] = overlapping(journal->retained_, memory);
    if (found == last) continue;
    Retained& temporary = found->second;
    if (temporary.first_use < 0) temporary.first_use = journal->uses_++;
    temporary.is_written = temporary.is_written || is_written;
    return hash_numbers(digest_.places, depth, temporary.first_use, memory.data() - found->first);
  }
  hash_numbers(digest_.places, address_of(memory));
}

// Nothing tells whether a View was made in the segment. If it was, and survives, the digest of the survivors shows it.
bool Journal::leaks_temporary() const {
  return std::ranges::any_of(retained_, [](const auto& entry) {
    return entry.second.foreign_references == nullptr && entry.second.is_written && !entry.second.is_dropped();
  });
}

void Journal::walk_back() {
  for (; !steps_.empty(); steps_.pop_back()) {
    steps_.back().overwritten.restore(*shared_->queue, shared_->tangents);
    steps_.back().adjoint(*shared_->queue, *shared_->shadows);
  }
}

void Journal::undo() { beginning_.restore(*shared_->queue, shared_->tangents); }

void Journal::close(const std::function<void(Bytes)>& forget) {
  AddressSet dropped;
  for (auto& [begin, retained] : std::exchange(retained_, {})) {
    if (retained.is_dropped()) {
      dropped.add(retained.memory);
      forget(retained.memory);
      continue;
    }
    if (retained.foreign_references != nullptr && retained.first_use >= 0)
      hash_numbers(digest_.survivors, retained.first_use, address_of(retained.memory));
    if (const auto [first, last] = overlapping(outer_->retained_, retained.memory); first == last)
      outer_->retained_[begin] = {retained.memory, std::move(retained.reference), retained.foreign_references};
  }
  beginning_.forget(dropped);
}

void Journal::absorb(const Journal& segment) {
  beginning_.share(segment.beginning_);
  hash_numbers(digest_.actions, segment.digest_.actions);
  hash_numbers(digest_.places, segment.digest_.places);
  hash_numbers(digest_.contents, segment.digest_.contents);
}

}  // namespace adjoin::detail
