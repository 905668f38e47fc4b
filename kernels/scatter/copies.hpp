// The strategy `copies`: each host thread reduces a run of the rows into a copy of the totals, and the copies are
// merged in order.
#pragma once

#include <adjoin/backends/machine/cache_hints.hpp>
#include <adjoin/kernels/scatter/folds.hpp>
#include <adjoin/kernels/scatter/runs.hpp>

namespace adjoin::detail::scattering {

template <class Fold>
struct Copies {
  using Total = typename Fold::Total;
  Fold fold;
  Rows<Total> totals;
  Rows<Total> copies;  // A row for each thread but the first.
  const Run* shared;   // See `find_shared_targets`. Without it, every target counts as shared.

  ADJOIN_INLINE Rows<Total> copy_of(Index thread) const {
    return {copies.address(thread - 1, 0), totals.count, totals.columns};
  }

  // The targets for which a thread uses its copy. It takes the others straight into the totals.
  ADJOIN_INLINE Run copied_by(Index thread) const {
    return thread == 0 ? Run{0, 0} : (shared == nullptr ? Run{0, totals.count} : shared[thread]);
  }
};

// Each item is a thread.
template <class Fold>
struct IntoCopies : Copies<Fold> {
  static constexpr const char* label = "adjoin::scatter::copies";
  static constexpr int group_shape = 1;
  using Total = typename Fold::Total;
  using Source = typename Fold::Source;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Rows<const Source> source, Targets targets) const {
    const Run copied = this->copied_by(item.index());
    const Rows<Total> copy = item.index() == 0 ? this->totals : this->copy_of(item.index());
    for (Index cell = copied.first * copy.columns; cell < copied.end * copy.columns; ++cell)
      copy.data[cell] = this->fold.neutral();
    const Run run = scattering::run_of(item, source.count);
    if (this->shared != nullptr || source.columns > 3) return take_prefetched(copy, copied.end, source, targets, run);
    scattering::take_run(this->fold, copy, source, targets, run,
                         [](Index /*row*/, Index target) ADJOIN_LAMBDA { return target; });
  }

  ADJOIN_INLINE void take_prefetched(const Rows<Total>& copy, Index copied_end, Rows<const Source> source,
                                     const Targets& targets, Run run) const {
    constexpr int ahead = 16;
    const auto totals_for = [&](Index target) ADJOIN_LAMBDA { return target < copied_end ? copy : this->totals; };
    for (Index row = run.first; row < run.end; ++row) {
      if (const Index next = targets.list[adjoin::min(row + ahead, run.end - 1)]; is_below(next, copy.count))
        detail::prefetch(totals_for(next).address(next, 0), copy.columns * Index{sizeof(Total)});
      detail::prefetch(source.address(adjoin::min(row + ahead, run.end - 1), 0),
                       source.columns * Index{sizeof(Source)});
      const Index target = targets.list[row];
      if (!targets.admit({row, 0}, target)) continue;
      const Rows<Total> to = totals_for(target);
      for (Index column = 0; column < source.columns; ++column)
        to(target, column) = this->fold.combine(to(target, column), this->fold.lift(source(row, column), row));
    }
  }
};

// Each item is a thread, which merges a run of the targets.
template <class Fold>
struct MergeCopies : Copies<Fold> {
  static constexpr const char* label = "adjoin::scatter::merge";
  static constexpr int group_shape = 1;

  ADJOIN_KERNEL void operator()(WorkItem auto item) const {
    const auto totals = this->totals;
    const Run own = scattering::run_of(item, totals.count);
    for (Index thread = 1; thread <= this->copies.count; ++thread) {
      const Run copied = this->copied_by(thread);
      const auto copy = this->copy_of(thread);
      for (Index row = adjoin::max(own.first, copied.first); row < adjoin::min(own.end, copied.end); ++row) {
        for (Index column = 0; column < totals.columns; ++column) {
          if (!scattering::is_neutral(this->fold, copy(row, column)))
            totals(row, column) = this->fold.combine(totals(row, column), copy(row, column));
        }
      }
    }
  }
};

// Combines the source into `totals`, which already hold their starting values.
template <class Fold>
void take_by_copies(Queue& queue, int threads, const Fold& fold, const Rows<typename Fold::Total>& totals,
                    const Rows<const typename Fold::Source>& source, const Targets& targets) {
  using Total = typename Fold::Total;
  const Index cells = totals.count * totals.columns;
  // The gap keeps threads out of each other's cache lines.
  const Index stride = detail::round_up(cells, 4) + 128;
  const Rows<Total> copies{scattering::workspace_for<Total>(queue, Workspace::partials, threads - 1, stride),
                           threads - 1, cells, stride};
  // Beside wide rows, one more look at the indices costs little.
  const bool is_wide = totals.columns * Index{sizeof(Total)} >= wide_row_bytes;
  const Copies<Fold> all{fold, totals, copies,
                         is_wide ? scattering::find_shared_targets(queue, targets, source.count, threads) : nullptr};
  adjoin::launch(queue, IntoCopies<Fold>{all}, threads, source, targets);
  if (threads > 1) adjoin::launch(queue, MergeCopies<Fold>{all}, threads);
}

}  // namespace adjoin::detail::scattering
