// Shadow memory, snapshots, and the journal of a recorded program.
#include <adjoin/ad/program/journal.hpp>
#include <algorithm>
#include <array>

namespace adjoin::detail {
namespace {

// A shadow has the same address modulo this as its memory, so that vector loads and atomics are aligned in both.
constexpr Index widest_alignment = 64;

std::byte* end_of(Bytes bytes) { return bytes.data() + bytes.size(); }

bool holds(Bytes bytes, const std::byte* address) { return address >= bytes.data() && address < end_of(bytes); }

Bytes bytes_in(const native::Handle& storage, Index size) { return {static_cast<std::byte*>(storage.get()), size}; }

}  // namespace

native::Handle Copier::copy_of(Queue& queue, Bytes memory) {
  const Index size = memory.size();
  native::Handle storage;
  if (const auto fit = std::ranges::find(*spares_, size, &Spares::value_type::first); fit != spares_->end()) {
    storage = std::exchange(fit->second, nullptr);
    *fit = spares_->back();
    spares_->pop_back();
  } else {
    // No spare has the right size. Free as many bytes of spares as are about to be allocated, so that they cannot pile
    // up.
    for (Index freed = 0; freed < size && !spares_->empty(); spares_->pop_back()) freed += spares_->back().first;
    storage = allocate(QueueAccess::stream(queue), size);
  }
  copy(queue, bytes_in(storage, size), memory);
  return {storage.get(), [spares = spares_, size, storage](void* /*address*/) { spares->emplace_back(size, storage); }};
}

Bytes ShadowMemory::cover(Bytes memory) {
  if (memory.size() == 0) return {};
  // The known regions that overlap the range are [first, last).
  auto first = std::ranges::partition_point(
      regions_, [&](const Region& old) { return old.begin + old.shadow.size() <= memory.data(); });
  const auto last =
      std::partition_point(first, regions_.end(), [&](const Region& old) { return old.begin < end_of(memory); });
  std::byte* begin = memory.data();
  std::byte* end = end_of(memory);
  for (auto old = first; old != last; ++old) {
    begin = std::min(begin, old->begin);
    end = std::max(end, old->begin + old->shadow.size());
  }
  // Unless one region holds the whole range already, replace them all by one that covers their union.
  if (first == last || first->shadow.size() != end - begin) {
    const auto skew = static_cast<Index>(reinterpret_cast<std::uintptr_t>(begin) % widest_alignment);
    Region joined{begin, allocate(QueueAccess::stream(queue_), end - begin + 2 * widest_alignment), {}};
    const auto lead = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(joined.storage.get()) % widest_alignment);
    joined.shadow = {static_cast<std::byte*>(joined.storage.get()) + lead + skew, end - begin};
    clear(queue_, joined.shadow);
    for (auto old = first; old != last; ++old)
      copy(queue_, joined.shadow.rows(old->begin - begin, old->shadow.size()), old->shadow);
    first = regions_.insert(regions_.erase(first, last), std::move(joined));
  }
  return first->shadow.rows(memory.data() - begin, memory.size());
}

void ShadowMemory::forget(Bytes memory) {
  std::erase_if(regions_, [&](const Region& region) { return holds(memory, region.begin); });
}

void ListedShadows::require_listed(Bytes memory) const {
  const auto covers = [&](Bytes listed) { return holds(listed, memory.data()) && end_of(memory) <= end_of(listed); };
  if (memory.size() == 0 || std::ranges::any_of(listed_, covers)) return;
  throw DerivativeError(
      "adjoin::run_operation: the operation asks for the shadow of an array that the call does not list");
}

bool Snapshots::is_new(Bytes memory) {
  const std::pair key{memory.data(), memory.size()};
  const auto place = std::ranges::lower_bound(saved_, key);
  if (place != saved_.end() && *place == key) return false;
  saved_.insert(place, key);
  return true;
}

void Snapshots::save_once(Queue& queue, Copier& copier, Bytes memory, ShadowMemory* tangents) {
  if (memory.size() == 0 || !is_new(memory)) return;
  copies_.push_back({memory, copier.copy_of(queue, memory),
                     tangents != nullptr ? copier.copy_of(queue, tangents->cover(memory)) : nullptr});
}

// Copies are restored from the latest to the earliest, so that the earliest contents win where ranges overlap.
void Snapshots::restore(Queue& queue, ShadowMemory* tangents) const {
  for (std::size_t k = copies_.size(); k-- > 0;) {
    const Copy& saved = copies_[k];
    copy(queue, saved.memory, bytes_in(saved.values, saved.memory.size()));
    if (tangents != nullptr) copy(queue, tangents->cover(saved.memory), bytes_in(saved.tangents, saved.memory.size()));
  }
}

void Snapshots::forget(Bytes memory) {
  std::erase_if(copies_, [&](const Copy& saved) { return holds(memory, saved.memory.data()); });
  std::erase_if(saved_, [&](const auto& saved) { return holds(memory, saved.first); });
}

void Snapshots::share(const Snapshots& other) {
  for (const Copy& saved : other.copies_) {
    if (is_new(saved.memory)) copies_.push_back(saved);
  }
}

Snapshots Snapshots::retaken(Queue& queue, ShadowMemory* tangents) const {
  Snapshots now;
  Copier copier;
  for (const Copy& saved : copies_) now.save_once(queue, copier, saved.memory, tangents);
  return now;
}

Journal::Journal(Queue& queue, Shadows& shadows, bool has_tangents, bool keeps_steps)
    : queue_(&queue),
      shadows_(&shadows),
      has_tangents_(has_tangents),
      keeps_steps_(keeps_steps),
      outer_retained_(std::exchange(QueueAccess::stream(queue).retained, &retained_)) {}

Journal::~Journal() { QueueAccess::stream(*queue_).retained = outer_retained_; }

void Journal::add_step(Adjoint adjoint) {
  if (keeps_steps_) steps_.push_back({{}, std::move(adjoint)});
}

void Journal::before_writing(Bytes memory) {
  if (!keeps_steps_) return beginning_.save_once(*queue_, shadows_->copier, memory, tangents());
  steps_.back().overwritten.save_once(*queue_, shadows_->copier, memory, tangents());
  beginning_.share(steps_.back().overwritten);
}

void Journal::digest_bytes(std::span<const std::byte> value) {
  constexpr std::uint64_t fnv_prime = 0x100000001b3;
  for (const std::byte byte : value) digest_ = (digest_ ^ (std::to_integer<std::uint64_t>(byte) + 1)) * fnv_prime;
}

void Journal::digest_memory(Bytes memory, bool is_written) {
  if (repeated_within_ == nullptr || memory.size() == 0) return;
  // A range is identified by its address and size, or within a temporary by its offset, size and the temporary's
  // number.
  std::array<Index, 3> place{reinterpret_cast<std::intptr_t>(memory.data()), memory.size(), -1};
  for (Journal* journal = this; journal->repeated_within_ != nullptr; journal = journal->repeated_within_) {
    for (const auto& [storage, size] : journal->retained_) {
      if (!holds(bytes_in(storage, size), memory.data())) continue;
      std::vector<Temporary>& known = journal->temporaries_;
      auto found = std::ranges::find(known, storage.get(), &Temporary::storage);
      if (found == known.end()) found = known.insert(found, {storage.get(), false});
      found->is_written = found->is_written || is_written;
      place = {memory.data() - bytes_in(storage, size).data(), memory.size(), found - known.begin()};
    }
  }
  digest_bytes(std::as_bytes(std::span(place)));
}

bool Journal::leaks_temporary() const {
  return std::ranges::any_of(retained_, [&](const auto& array) {
    const auto found = std::ranges::find(temporaries_, array.first.get(), &Temporary::storage);
    return array.first.use_count() > 1 && found != temporaries_.end() && found->is_written;
  });
}

void Journal::walk_back() {
  for (; !steps_.empty(); steps_.pop_back()) {
    steps_.back().overwritten.restore(*queue_, tangents());
    steps_.back().adjoint(*queue_, *shadows_);
  }
}

void Journal::undo() { beginning_.restore(*queue_, tangents()); }

Snapshots Journal::close() {
  for (auto& [storage, size] : std::exchange(retained_, {})) {
    if (storage.use_count() > 1) {
      if (outer_retained_ != nullptr) outer_retained_->emplace_back(std::move(storage), size);
      continue;
    }
    const Bytes dropped = bytes_in(storage, size);
    beginning_.forget(dropped);
    for (ShadowMemory* const memory :
         {&shadows_->tangents, &shadows_->adjoints, &shadows_->adjoint_tangents, &shadows_->zeros})
      memory->forget(dropped);
  }
  return std::exchange(beginning_, {});
}

}  // namespace adjoin::detail
