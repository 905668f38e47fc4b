// Sorts rows by their targets, into lists that a plan or a queue's workspace holds. indices.cpp has the definitions.
#pragma once

#include <adjoin/kernels/scatter/targets.hpp>

namespace adjoin::detail::scattering {

// A bump allocator of index lists, all of 32 or all of 64 bits.
struct Lists {
  bool wide;
  std::byte* next = nullptr;

  [[nodiscard]] Index bytes(Index length) const { return round_up(length * (wide ? 8 : 4), 256); }
  IndexList take(Index length) { return {std::exchange(next, next + bytes(length)), wide}; }
};

struct Sorted {
  IndexList keys;
  IndexList order;
};

// The keys stay in the queue's workspace, and the order in a list that is taken from `kept`. The targets are also
// stored in `copied`, if it is given, with -1 for those out of range.
Sorted sort_and_keep(Queue& queue, const Targets& targets, Index rows, Lists& kept, const IndexList& copied = {});

// An empty one, where it would not pay.
Itinerary make_itinerary(Queue& queue, const SegmentTree& tree, Targets targets);

}  // namespace adjoin::detail::scattering
