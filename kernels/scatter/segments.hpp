// Reducing sorted segments: each result is gathered by one item, in an order that the indices fix.
#pragma once

#include <adjoin/backends/machine/cache_hints.hpp>
#include <adjoin/kernels/scatter/folds.hpp>
#include <adjoin/kernels/scatter/targets.hpp>

namespace adjoin::detail::scattering {

// A loop over N columns. A GPU keeps the columns in registers only if the loop is unrolled, and the host's compiler
// vectorises it only if it is not.
template <int N, class Body>
ADJOIN_INLINE void each_column(const Body& body) {
  if constexpr (on_gpu || N == 1) {
    adjoin::unrolled<N>(body);
  } else {
    ADJOIN_UNROLL_BY(1)
    for (int j = 0; j < N; ++j) body(j);
  }
}

// Folds ranges of the sorted rows, N columns at a time.
template <class Fold, int N>
struct Folder {
  using Totals = Bundle<typename Fold::Total, N>;
  // The loads that an item has under way at once.
  static constexpr int depth = sizeof(typename Fold::Total) <= 16 ? 4 : 1;

  Fold fold;
  SegmentTree tree;
  Rows<const typename Fold::Source> source;
  Rows<Totals> partials;  // A row for each block.
  // Whether the host prefetches later rows, which it cannot if the tree's order has gaps.
  bool looks_ahead = true;

  ADJOIN_INLINE Totals neutral() const {
    Totals totals;
    scattering::each_column<N>([&](int j) ADJOIN_LAMBDA { totals[j] = fold.neutral(); });
    return totals;
  }

  // Combines the sorted rows [first, end) of one segment into `totals`. It takes single rows up to a block's boundary,
  // then ever larger blocks up to level `top`, and then smaller ones again towards the end.
  ADJOIN_INLINE Totals over(Totals totals, Index first, Index end, int top, Index column) const {
    while (first < end) {
      int level = 0;
      Index stop = end;
      for (; level < top; ++level) {
        const Index span = SegmentTree::span(level + 1);
        const Index boundary = (first + span - 1) & -span;
        if (boundary + span > end) break;
        if (boundary > first) {
          stop = boundary;
          break;
        }
      }
      const int shift = SegmentTree::level_bits * level;
      if (level == 0)
        take_rows(totals, first, stop, column);
      else
        take_blocks(totals, tree.blocks_below(level) + (first >> shift), (stop - first) >> shift, column);
      first = stop >> shift << shift;
    }
    return totals;
  }

  ADJOIN_INLINE void take_rows(Totals& totals, Index first, Index end, Index column) const {
    ADJOIN_UNROLL_BY(1)
    for (; first + depth <= end; first += depth) take<depth>(totals, first, column);
    if (depth > 2 && first + 2 <= end) {
      take<2>(totals, first, column);
      first += 2;
    }
    if (depth > 1 && first < end) take<1>(totals, first, column);
  }

  // Combines `Count` rows. It has no run-time condition on a GPU, because one would make the compiler delay each load
  // until the one before it has arrived.
  template <int Count>
  ADJOIN_INLINE void take(Totals& totals, Index first, Index column) const {
    const auto rows = tree.order().template several<Count>([&](int k) ADJOIN_LAMBDA { return first + k; });
    Bundle<typename Fold::Source, N> values[Count];
    adjoin::unrolled<Count>([&](int k) ADJOIN_LAMBDA {
      if (!on_gpu && looks_ahead && first + k + 32 < tree.rows)
        detail::prefetch(source.address(tree.row(first + k + 32), column * N));
      values[k] = source.template at<N>(rows[k], column);
    });
    scattering::each_column<N>([&](int j) ADJOIN_LAMBDA {
      adjoin::unrolled<Count>(
          [&](int k) ADJOIN_LAMBDA { totals[j] = fold.combine(totals[j], fold.lift(values[k][j], rows[k])); });
    });
  }

  ADJOIN_INLINE void take_blocks(Totals& totals, Index first, Index count, Index column) const {
    ADJOIN_UNROLL_BY(4)
    for (Index block = first; block < first + count; ++block) {
      const Totals partial = partials(block, column);
      scattering::each_column<N>([&](int j) ADJOIN_LAMBDA { totals[j] = fold.combine(totals[j], partial[j]); });
    }
  }
};

// The kernel of the sorted strategy. At a level above 0, each item reduces one block of that level into `partials`. At
// level 0, which runs last, each item reduces one segment into the destination.
template <class Fold, int N>
struct BySegments {
  static constexpr const char* label = "adjoin::scatter::segments";
  // A group lasts as long as its longest segment, so groups are small.
  static constexpr int group_shape = 128;
  using Result = typename Fold::Result;

  Folder<Fold, N> folder;
  Rows<Result> destination;
  Start<Result> start;

  // A host thread runs consecutive groups, and long segments are often adjacent, which would leave one thread with most
  // of the work. So the groups are renumbered to deal the segments to the `threads` in turn.
  void run(Queue& queue, const Spread& spread, int level) const {
    const int threads = on_gpu ? 1 : queue.info().compute_units;
    const Index turns = detail::ceil_div(spread.items(), Index{threads} * group_shape);
    adjoin::launch(queue, *this, turns * threads * group_shape, spread, level, threads, turns);
  }

  ADJOIN_KERNEL void operator()(WorkItem auto item, Spread spread, int level, int threads, Index turns) const {
    const SegmentTree& tree = folder.tree;
    const Index group = on_gpu ? item.group_index() : item.group_index() % turns * threads + item.group_index() / turns;
    const Index i = group * group_shape + item.local_index();
    if (i >= spread.items()) return;
    const Place place = spread(i);
    const Index first = level == 0 ? tree.begin(place.row) : place.row * SegmentTree::span(level);
    const Index end = level == 0 ? tree.end(place.row) : first + SegmentTree::span(level);
    if (level == 0 ? first == end && start.origin == Origin::destination : !tree.is_whole(level, place.row)) return;

    if constexpr (!Fold::associates) {
      Result& cell = destination(place.row, place.column);
      cell = folder.over({start.of(cell)}, first, end, 0, place.column)[0];
    } else {
      const int top = level == 0 ? tree.levels_for(end - first) : level - 1;
      const auto totals = folder.over(folder.neutral(), first, end, top, place.column);
      if (level > 0)
        folder.partials(tree.blocks_below(level) + place.row, place.column) = totals;
      else
        finish(destination.template at<N>(place.row, place.column), totals, {place.row, end - first, start.origin});
    }
  }

  ADJOIN_INLINE void finish(Bundle<Result, N>& cells, const Bundle<typename Fold::Total, N>& totals,
                            const Ending& ending) const {
    Bundle<Result, N> results;
    scattering::each_column<N>([&](int j) ADJOIN_LAMBDA { results[j] = start.value; });
    if (start.origin == Origin::destination) results = cells;
    if (ending.length > 0)
      scattering::each_column<N>([&](int j)
                                     ADJOIN_LAMBDA { results[j] = folder.fold.finish(results[j], totals[j], ending); });
    cells = results;
  }
};

// The totals of its blocks lie in the queue's workspace, and are yet to be found.
template <int N, class Fold>
Folder<Fold, N> folder_of(Queue& queue, const Fold& fold, const SegmentTree& tree,
                          const Rows<const typename Fold::Source>& source) {
  using Totals = typename Folder<Fold, N>::Totals;
  const Index blocks = Fold::associates ? tree.blocks_below(tree.levels + 1) : 0;
  const Index columns = source.columns / N;
  return {fold,
          tree,
          source,
          {scattering::workspace_for<Totals>(queue, Workspace::partials, blocks, columns), blocks, columns}};
}

template <class Fold, int N>
void fold_levels(Queue& queue, const Folder<Fold, N>& folder, int first_level) {
  for (int level = first_level; Fold::associates && level <= folder.tree.levels; ++level)
    BySegments<Fold, N>{folder, {}, {}}.run(queue, {folder.tree.blocks(level), folder.partials.columns}, level);
}

// Finds the totals of all whole blocks.
template <int N, class Fold>
Folder<Fold, N> fold_blocks(Queue& queue, const Fold& fold, const SegmentTree& tree,
                            const Rows<const typename Fold::Source>& source) {
  const Folder<Fold, N> folder = scattering::folder_of<N>(queue, fold, tree, source);
  scattering::fold_levels(queue, folder, 1);
  return folder;
}

template <int N, class Fold>
void reduce_segments(Queue& queue, const Fold& fold, const SegmentTree& tree,
                     const Rows<typename Fold::Result>& destination, const Rows<const typename Fold::Source>& source,
                     const Start<typename Fold::Result>& start) {
  BySegments<Fold, N>{scattering::fold_blocks<N>(queue, fold, tree, source), destination, start}.run(
      queue, {destination.count, destination.columns / N}, 0);
}

}  // namespace adjoin::detail::scattering
