// The strategy `segments` on the host for narrow rows, without its sort. The results have the same bits.
//
// A segment keeps its rows in order, so they can be taken as they come, provided that each joins the running total that
// it would join after a sort. In a short segment that is the segment's own, and in a long one it is mostly a block's.
#pragma once

#include <adjoin/backends/algorithms/fill.hpp>
#include <adjoin/kernels/scatter/runs.hpp>
#include <adjoin/kernels/scatter/segments.hpp>

namespace adjoin::detail::scattering {

// One item takes all the rows into their segments' totals. It gives up when it finds a long segment, or an index that
// has to be reported.
template <class Fold>
struct IntoShortSegments {
  static constexpr const char* label = "adjoin::scatter::short_segments";
  Fold fold;
  Rows<typename Fold::Total> totals;
  std::uint8_t* lengths;

  ADJOIN_KERNEL void operator()(WorkItem auto /*item*/, auto is_done, Rows<const typename Fold::Source> source,
                                Targets targets) const {
    constexpr Index rows_between_tests = 4096;
    const bool needs_every_row = std::exchange(targets.reports, false);
    std::uint8_t* const length_of = lengths;
    unsigned earlier_rows = 0;  // The bitwise or of the number of rows that each row found in its segment.
    for (Index first = 0; first < source.count; first += rows_between_tests) {
      const Run run{first, adjoin::min(first + rows_between_tests, source.count)};
      const bool took_all =
          scattering::take_run(fold, totals, source, targets, run, [&](Index /*row*/, Index target) ADJOIN_LAMBDA {
            earlier_rows |= length_of[target]++;
            return target;
          });
      static_assert(SegmentTree::longest_plain == 128);
      if (earlier_rows >= SegmentTree::longest_plain || (needs_every_row && !took_all)) return is_done.store(0, false);
    }
    is_done.store(0, true);
  }
};

// Stores the total of each segment and returns true, if all are short.
template <class Fold>
bool fold_short_segments(Queue& queue, const Route& route, const Fold& fold, const Rows<typename Fold::Total>& totals,
                         const Rows<const typename Fold::Source>& source, const Targets& targets) {
  if (route.plan ? route.plan->tree.levels > 0 : source.count / SegmentTree::longest_plain > totals.count) return false;
  const Span<std::uint8_t> lengths(scattering::workspace_for<std::uint8_t>(queue, Workspace::counts, totals.count),
                                   totals.count);
  adjoin::clear(queue, lengths);
  adjoin::fill(queue, Span<typename Fold::Total>(totals.data, totals.count * totals.columns), fold.neutral());
  const auto take_all = [&](Span<bool> is_done) {
    adjoin::launch(queue, IntoShortSegments<Fold>{fold, totals, lengths.data()}, 1, is_done, source, targets);
  };
  if (!route.plan) return scattering::fetched<bool>(queue, take_all);
  // A plan has settled the question, and a call with one never waits.
  take_all({scattering::workspace_for<bool>(queue, Workspace::operation, 1), 1});
  return true;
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
  const Folder<Fold, 1> folder = scattering::folder_of<1>(queue, fold, counted.tree, source);
  const Rows<Total> blocks{reinterpret_cast<Total*>(folder.partials.data),
                           counted.tree.levels > 0 ? counted.tree.blocks(1) : 0, source.columns};
  adjoin::fill(queue, Span<Total>(blocks.data, blocks.count * blocks.columns), fold.neutral());
  adjoin::launch(queue, IntoBlocks<Fold>{fold, blocks}, counted.cursors.count, counted, source, targets);
  adjoin::launch(queue, SharedBlocks<Fold>{folder}, destination.count, counted.cursors);
  scattering::fold_levels(queue, folder, 2);
  BySegments<Fold, 1>{folder, destination, start}.run(queue, {destination.count, destination.columns}, 0);
}

}  // namespace adjoin::detail::scattering
