// Finds, makes and merges the shadows of ranges of memory.
#include <adjoin/ad/program/ranges.hpp>
#include <adjoin/ad/program/shadows.hpp>

namespace adjoin::detail {
namespace {

// A shadow has the same address modulo this as its memory, so that vector loads and atomics are aligned in both.
constexpr Index widest_alignment = 64;

}  // namespace

ShadowMemory::ShadowMemory(Queue queue) : queue_(std::move(queue)) {}

ShadowMemory::~ShadowMemory() = default;

Bytes ShadowMemory::cover(Bytes memory) {
  if (memory.size() == 0) return {};
  auto [first, last] = overlapping(regions_, memory);
  // Unless one region holds the whole range already, replace those that overlap it by one that covers their union.
  if (first == last || !contains(first->second.memory, memory)) {
    const Bytes all = first == last ? memory
                                    : between(std::min(memory.data(), first->first),
                                              std::max(end_of(memory), end_of(std::prev(last)->second.memory)));
    const auto skew = static_cast<Index>(reinterpret_cast<std::uintptr_t>(all.data()) % widest_alignment);
    Region joined{all, allocate(QueueAccess::stream(queue_), all.size() + 2 * widest_alignment), {}};
    const auto lead = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(joined.storage.get()) % widest_alignment);
    joined.shadow = {static_cast<std::byte*>(joined.storage.get()) + lead + skew, all.size()};
    clear(queue_, joined.shadow);
    for (auto old = first; old != last; ++old)
      copy(queue_, joined.shadow.rows(old->first - all.data(), old->second.shadow.size()), old->second.shadow);
    first = regions_.emplace_hint(regions_.erase(first, last), all.data(), std::move(joined));
  }
  return first->second.shadow.rows(memory.data() - first->first, memory.size());
}

void ShadowMemory::forget(Bytes allocation) { erase_overlapping(regions_, allocation); }

void ListedShadows::require_listed(Bytes memory) const {
  if (memory.size() == 0 || std::ranges::any_of(listed_, [&](Bytes listed) { return contains(listed, memory); }))
    return;
  throw DerivativeError(
      "adjoin::run_operation: the operation asks for the shadow of an array that the call does not list");
}

}  // namespace adjoin::detail
