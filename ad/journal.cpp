// Shadow memory, snapshots, and the journal of a recorded program.
#include <adjoin/ad/journal.hpp>
#include <algorithm>

namespace adjoin::detail {
namespace {

// A shadow lies at the same place within a word as its memory, so that vector loads and atomics work on both.
constexpr Index widest_alignment = 64;

std::byte* end_of(Bytes bytes) { return bytes.data() + bytes.size(); }

Bytes bytes_in(const native::Handle& storage, Index size) { return {static_cast<std::byte*>(storage.get()), size}; }

native::Handle copy_of(Queue& queue, Bytes memory) {
  native::Handle storage = allocate(QueueAccess::stream(queue), memory.size());
  copy(queue, bytes_in(storage, memory.size()), memory);
  return storage;
}

}  // namespace

Bytes ShadowMemory::cover(Bytes memory) {
  if (memory.size() == 0) return {};
  auto first = stretches_.upper_bound(memory.data());
  if (first != stretches_.begin() && std::prev(first)->first + std::prev(first)->second.shadow.size() > memory.data())
    --first;
  const auto last = stretches_.lower_bound(end_of(memory));
  std::byte* begin = memory.data();
  std::byte* end = end_of(memory);
  for (auto old = first; old != last; ++old) {
    begin = std::min(begin, old->first);
    end = std::max(end, old->first + old->second.shadow.size());
  }
  if (first == last || first->second.shadow.size() != end - begin) {
    const auto skew = static_cast<Index>(reinterpret_cast<std::uintptr_t>(begin) % widest_alignment);
    Stretch joined{allocate(QueueAccess::stream(queue_), end - begin + 2 * widest_alignment), {}};
    const auto lead = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(joined.storage.get()) % widest_alignment);
    joined.shadow = {static_cast<std::byte*>(joined.storage.get()) + lead + skew, end - begin};
    clear(queue_, joined.shadow);
    for (auto old = first; old != last; ++old) {
      copy(queue_, joined.shadow.rows(old->first - begin, old->second.shadow.size()), old->second.shadow);
    }
    stretches_.erase(first, last);
    first = stretches_.emplace(begin, std::move(joined)).first;
  }
  return first->second.shadow.rows(memory.data() - begin, memory.size());
}

void ShadowMemory::forget(Bytes memory) {
  stretches_.erase(stretches_.lower_bound(memory.data()), stretches_.lower_bound(end_of(memory)));
}

void Snapshots::save_once(Queue& queue, Bytes memory, ShadowMemory* tangents) {
  if (memory.size() == 0 || !saved_.emplace(memory.data(), memory.size()).second) return;
  copies_.push_back(
      {memory, copy_of(queue, memory), tangents != nullptr ? copy_of(queue, tangents->cover(memory)) : nullptr});
}

// Where copies overlap, the earliest must win.
void Snapshots::restore(Queue& queue, ShadowMemory* tangents) const {
  for (std::size_t k = copies_.size(); k-- > 0;) {
    const Copy& saved = copies_[k];
    copy(queue, saved.memory, bytes_in(saved.values, saved.memory.size()));
    if (tangents != nullptr) copy(queue, tangents->cover(saved.memory), bytes_in(saved.tangents, saved.memory.size()));
  }
}

void Snapshots::forget(Bytes memory) {
  std::erase_if(copies_, [&](const Copy& saved) {
    return saved.memory.data() >= memory.data() && saved.memory.data() < end_of(memory);
  });
  saved_.erase(saved_.lower_bound({memory.data(), 0}), saved_.lower_bound({end_of(memory), 0}));
}

void Snapshots::share(const Snapshots& other) {
  for (const Copy& saved : other.copies_) {
    if (saved_.emplace(saved.memory.data(), saved.memory.size()).second) copies_.push_back(saved);
  }
}

Snapshots Snapshots::retaken(Queue& queue, ShadowMemory* tangents) const {
  Snapshots now;
  for (const Copy& saved : copies_) now.save_once(queue, saved.memory, tangents);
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
  if (!keeps_steps_) return beginning_.save_once(*queue_, memory, tangents());
  steps_.back().overwritten.save_once(*queue_, memory, tangents());
  beginning_.share(steps_.back().overwritten);
}

void Journal::witness(std::span<const std::byte> value) {
  constexpr std::uint64_t fnv_prime = 0x100000001b3;
  for (const std::byte byte : value) digest_ = (digest_ ^ (std::to_integer<std::uint64_t>(byte) + 1)) * fnv_prime;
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
