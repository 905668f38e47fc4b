// On the host, each thread takes a run of consecutive rows as they come. These are the loops over such a run, and what
// the threads learn beforehand from the indices of theirs.
#pragma once

#include <adjoin/backends/machine/cache_hints.hpp>
#include <adjoin/backends/machine/extremes.hpp>
#include <adjoin/kernels/scatter/targets.hpp>

namespace adjoin::detail::scattering {

struct Run {
  Index first;
  Index end;

  // The row to prefetch. The hardware's own prefetcher does not run far enough ahead of the loops over narrow rows.
  ADJOIN_INLINE Index row_ahead() const { return adjoin::min(first + 512, end - 1); }
};

// The rows of an item that stands for a thread.
ADJOIN_INLINE Run run_of(const auto& item, Index rows) {
  const Index share = detail::ceil_div(rows, item.range()[0]);
  return {adjoin::min(rows, item.index() * share), adjoin::min(rows, (item.index() + 1) * share)};
}

// Calls `use` with a pointer to the indices in their own type.
template <class Use>
ADJOIN_INLINE void with_indices(const IndexList& list, const Use& use) {
  list.wide ? use(static_cast<const std::int64_t*>(list.data)) : use(static_cast<const std::int32_t*>(list.data));
}

// Calls `visit(row, target)` for each row whose target is in range, and returns whether all were.
template <class Visit>
ADJOIN_INLINE bool each_target(const Targets& targets, Run run, const Visit& visit) {
  bool all_in_range = true;
  scattering::with_indices(targets.list, [&, limit = targets.limit](const auto* list) ADJOIN_LAMBDA {
    for (Index row = run.first; row < run.end; ++row) {
      if (const Index target = list[row]; scattering::is_below(target, limit)) [[likely]]
        visit(row, target);
      else
        all_in_range = targets.admit({row, 0}, target);
    }
  });
  return all_in_range;
}

// Calls `visit(first_row, targets)` for N rows at a time, and takes them off the run, until it meets a target out of
// range. With several targets in hand, the processor knows the addresses of its stores when it meets the next loads.
template <int N, class Visit>
ADJOIN_INLINE void take_batches(const Targets& targets, Run& run, const Visit& visit) {
  scattering::with_indices(targets.list, [&, limit = targets.limit](const auto* list) ADJOIN_LAMBDA {
    for (; run.first + N <= run.end; run.first += N) {
      detail::prefetch(list + run.row_ahead());
      Indices<N> batch;
      bool in_range = true;
      adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
        batch[k] = list[run.first + k];
        in_range = in_range && scattering::is_below(batch[k], limit);
      });
      if (!in_range) [[unlikely]]
        return;
      visit(run.first, batch);
    }
  });
}

// `combine` for a loop that cannot be vectorised.
template <class Fold, class Total>
ADJOIN_INLINE Total combine_singly([[maybe_unused]] const Fold& fold, const Total& a, const Total& b) {
  if constexpr (requires { typename Fold::Extreme; })
    return detail::single_extreme_of<typename Fold::Extreme>(a, b);
  else
    return fold.combine(a, b);
}

// Takes what it can of a run of dense rows that have so many columns. Each instruction counts here.
template <int Columns, class Fold, class PlaceOf>
ADJOIN_INLINE void take_dense(const Fold& fold, Rows<typename Fold::Total> totals,
                              Rows<const typename Fold::Source> source, const Targets& targets, Run& run,
                              const PlaceOf& place_of) {
  if (source.columns != Columns || !source.is_dense() || !totals.is_dense()) return;
  constexpr int batch = Fold::takes_packs ? 4 : 1;
  scattering::take_batches<batch>(targets, run, [&](Index first, Indices<batch> places) ADJOIN_LAMBDA {
    detail::prefetch(source.data + run.row_ahead() * Columns);
    adjoin::unrolled<batch>([&](int k) ADJOIN_LAMBDA { places[k] = place_of(first + k, places[k]); });
    adjoin::unrolled<batch>([&](int k) ADJOIN_LAMBDA {
      if (places[k] < 0) [[unlikely]]
        return;
      adjoin::unrolled<Columns>([&](int column) ADJOIN_LAMBDA {
        auto& total = totals.data[places[k] * Columns + column];
        total =
            scattering::combine_singly(fold, total, fold.lift(source.data[(first + k) * Columns + column], first + k));
      });
    });
  });
}

// Combines each row of a run into the row of `totals` that `place_of(row, target)` gives, unless that is -1.
template <class Fold, class PlaceOf>
ADJOIN_INLINE void take_run(const Fold& fold, Rows<typename Fold::Total> totals,
                            Rows<const typename Fold::Source> source, const Targets& targets, Run run,
                            const PlaceOf& place_of) {
  scattering::take_dense<1>(fold, totals, source, targets, run, place_of);
  if constexpr (Fold::takes_packs) scattering::take_dense<3>(fold, totals, source, targets, run, place_of);
  scattering::each_target(targets, run, [&](Index row, Index target) ADJOIN_LAMBDA {
    const Index place = place_of(row, target);
    if (place < 0) return;
    for (Index column = 0; column < source.columns; ++column)
      totals(place, column) =
          scattering::combine_singly(fold, totals(place, column), fold.lift(source(row, column), row));
  });
}

// For each thread but the first, the targets that it may share with the threads before it. None of those reaches beyond
// its `end`. If the indices are sorted, that is at most one target. The list lies in the queue's workspace.
const Run* find_shared_targets(Queue& queue, Targets targets, Index rows, int threads);

// One thread's place in one segment, in sorted rows. Of the thread's rows there, the `whole_count` from `first_whole`
// on fill blocks of the tree's lowest level.
struct Cursor {
  Index next;
  Index first_whole;
  Index whole_count;
};

struct CountedSegments {
  SegmentTree tree;      // Its order has a place for every row, and holds none yet.
  Rows<Cursor> cursors;  // A row for each thread.
};

// Finds where each thread's rows would lie after a sort, by counting them. It reports the indices that are out of
// range, and its results lie in the queue's workspace.
CountedSegments count_segments(Queue& queue, const Targets& targets, Index rows);

}  // namespace adjoin::detail::scattering
