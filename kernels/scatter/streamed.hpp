// The strategy `segments` on the host for narrow rows, without its sort. The results have the same bits.
//
// A segment keeps its rows in order, so they can be taken as they come, provided that each joins the running total that
// it would join after a sort. In a short segment that is the segment's own, and in a long one it is mostly a block's.
#pragma once

#include <adjoin/backends/algorithms/fill.hpp>
#include <adjoin/kernels/scatter/runs.hpp>
#include <adjoin/kernels/scatter/segments.hpp>

namespace adjoin::detail::scattering {

// The first item takes all the rows into their segments' totals. A second, if there is one, finds out meanwhile whether
// that was right: all segments must be short, and no index may need to be reported.
template <class Fold>
struct IntoShortSegments {
  static constexpr const char* label = "adjoin::scatter::short_segments";
  static constexpr int group_shape = 1;
  Fold fold;
  Rows<typename Fold::Total> totals;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto is_right, Rows<std::uint8_t> lengths,
                                Rows<const typename Fold::Source> source, Targets targets) const {
    const bool needs_every_row = std::exchange(targets.reports, false);
    const Run all{0, source.count};
    if (item.index() == 0) {
      scattering::take_run(fold, totals, source, targets, all,
                           [](Index /*row*/, Index target) ADJOIN_LAMBDA { return target; });
      return;
    }
    // The bitwise or of all the counts shows whether any has reached a power of two, even if it then wraps around.
    static_assert(SegmentTree::longest_plain == 128);
    unsigned earlier_rows = 0;
    const bool all_in_range = scattering::each_target(targets, all,
                                                      [&, counts = lengths.data](Index /*row*/, Index target)
                                                          ADJOIN_LAMBDA { earlier_rows |= counts[target]++; });
    is_right.store(0, earlier_rows < SegmentTree::longest_plain && (all_in_range || !needs_every_row));
  }
};

// Stores the total of each segment and returns true, if all are short.
template <class Fold>
bool fold_short_segments(Queue& queue, const Route& route, const Fold& fold, const Rows<typename Fold::Total>& totals,
                         const Rows<const typename Fold::Source>& source, const Targets& targets) {
  if (route.plan ? route.plan->tree.levels > 0 : source.count / SegmentTree::longest_plain >= totals.count)
    return false;
  adjoin::fill(queue, Span<typename Fold::Total>(totals.data, totals.count * totals.columns), fold.neutral());
  const IntoShortSegments<Fold> kernel{fold, totals};
  if (route.plan) {
    adjoin::launch(queue, kernel, 1, Span<bool>(), Rows<std::uint8_t>(), source, targets);
    return true;
  }
  auto* const lengths = scattering::workspace_for<std::uint8_t>(queue, Workspace::counts, totals.count);
  adjoin::clear(queue, Span<std::uint8_t>(lengths, totals.count));
  return scattering::fetched<bool>(queue, [&](Span<bool> is_right) {
    adjoin::launch(queue, kernel, 2, is_right, Rows<std::uint8_t>{lengths, totals.count, 1}, source, targets);
  });
}

// Each item is a thread. A row joins the total of its block if the whole block is this thread's. Any other row is
// listed in the tree's order, to be gathered later.
template <class Fold>
struct IntoBlocks {
  static constexpr const char* label = "adjoin::scatter::into_blocks";
  static constexpr int group_shape = 1;
  Fold fold;
  Rows<typename Fold::Total> blocks;

  ADJOIN_KERNEL void operator()(WorkItem auto item, CountedSegments counted, Rows<const typename Fold::Source> source,
                                Targets targets) const {
    Cursor* const cursors = counted.cursors.address(item.index(), 0);
    const IndexList order = counted.tree.order();
    targets.reports = false;
    const auto block_of = [&](Index row, Index target) ADJOIN_LAMBDA -> Index {
      Cursor& cursor = cursors[target];
      const Index sorted = cursor.next++;
      if (scattering::is_below(sorted - cursor.first_whole, cursor.whole_count)) [[likely]]
        return static_cast<Index>(static_cast<std::uint64_t>(sorted) >> SegmentTree::level_bits);
      order.store(sorted, row);
      return -1;
    };
    scattering::take_run(fold, blocks, source, targets, scattering::run_of(item, source.count), block_of);
  }
};

// Each item gathers the blocks of one segment in which one thread's rows end and another's begin.
template <class Fold>
struct SharedBlocks {
  static constexpr const char* label = "adjoin::scatter::shared_blocks";
  Folder<Fold, 1> folder;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Rows<Cursor> cursors) const {
    const Index span = SegmentTree::span(1);
    for (Index thread = 0; thread + 1 < cursors.count; ++thread) {
      const Index end = cursors(thread, item.index()).next;
      const Index block = end / span;
      if (end % span == 0 || block >= folder.tree.blocks(1) || folder.tree.owners[block] != item.index()) continue;
      for (Index column = 0; column < folder.source.columns; ++column)
        folder.partials(block, column) = folder.over(folder.neutral(), block * span, (block + 1) * span, 0, column);
    }
  }
};

// Reduces segments of any length into the destination.
template <class Fold>
void reduce_counted(Queue& queue, const Fold& fold, const Rows<typename Fold::Result>& destination,
                    const Rows<const typename Fold::Source>& source, const Targets& targets,
                    const Start<typename Fold::Result>& start) {
  using Total = typename Fold::Total;
  const CountedSegments counted = scattering::count_segments(queue, targets, source.count);
  Folder<Fold, 1> folder = scattering::folder_of<1>(queue, fold, counted.tree, source);
  folder.looks_ahead = false;
  const Rows<Total> blocks{reinterpret_cast<Total*>(folder.partials.data),
                           counted.tree.levels > 0 ? counted.tree.blocks(1) : 0, source.columns};
  adjoin::fill(queue, Span<Total>(blocks.data, blocks.count * blocks.columns), fold.neutral());
  adjoin::launch(queue, IntoBlocks<Fold>{fold, blocks}, counted.cursors.count, counted, source, targets);
  adjoin::launch(queue, SharedBlocks<Fold>{folder}, destination.count, counted.cursors);
  scattering::fold_levels(queue, folder, 2);
  BySegments<Fold, 1>{folder, destination, start}.run(queue, {destination.count, destination.columns}, 0);
}

}  // namespace adjoin::detail::scattering
