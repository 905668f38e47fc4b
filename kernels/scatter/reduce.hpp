// Carries out a scatter by the strategy that is chosen for it.
#pragma once

#include <adjoin/backends/algorithms/fill.hpp>
#include <adjoin/kernels/scatter/copies.hpp>
#include <adjoin/kernels/scatter/nearby.hpp>
#include <adjoin/kernels/scatter/operators.hpp>
#include <adjoin/kernels/scatter/streamed.hpp>
#include <adjoin/kernels/scatter/unsorted.hpp>

namespace adjoin::detail::scattering {

// Folds that differ only in how they finish share the kernels that find their totals.
template <class Fold>
const auto& kernels_of(const Fold& fold) {
  if constexpr (requires { typename Fold::Kernels; })
    return static_cast<const typename Fold::Kernels&>(fold);
  else
    return fold;
}

template <int N, class Fold>
void launch_atomics(Queue& queue, const Choice& choice, const Fold& fold, const Rows<typename Fold::Total>& totals,
                    const Rows<const typename Fold::Source>& source, const Targets& targets) {
  const Spread spread(detail::ceil_div(source.count, batch_depth), source.columns / N);
  const bool combines = choice.strategy == ScatterStrategy::subgroups && spread.columns() < native_subgroup_width;
  adjoin::launch(queue, ByAtomics<Fold, N>{fold, totals, combines ? static_cast<int>(spread.columns()) : 0},
                 spread.items(), spread, source, targets);
}

// Combines the source into `totals`, which already hold their starting values.
template <class Fold>
void take_unsorted(Queue& queue, const Choice& choice, const Fold& fold, const Rows<typename Fold::Total>& totals,
                   const Rows<const typename Fold::Source>& source, const Targets& targets) {
  using Total = typename Fold::Total;
  if constexpr (!on_gpu) {
    if (choice.strategy == ScatterStrategy::copies)
      return scattering::take_by_copies(queue, choice.workers, fold, totals, source, targets);
  }
  if constexpr (Fold::has_atomics && Fold::associates && alignof(Total) <= local_alignment) {
    if (choice.strategy == ScatterStrategy::local_memory) {
      return adjoin::launch(queue, ByLocalMemory<Fold>{fold, totals, choice.tables}, choice.workers * local_group_size,
                            adjoin::local<Total>(totals.count * totals.columns * choice.tables),
                            Spread(detail::ceil_div(source.count, batch_depth), source.columns), source, targets);
    }
  }
  if constexpr (Fold::adds && std::same_as<Total, float>) {
    // Four columns at a time pay on a GPU only with a vector atomic. Without one, a lane's four adds would not coalesce
    // with those of its neighbours.
    constexpr bool pays = !on_gpu || adjoin::atomic_method<Vec<float, 4>>(AtomicOp::add) == AtomicMethod::native;
    if constexpr (pays) {
      if (totals.has_packs_of(4) && source.has_packs_of(4))
        return scattering::launch_atomics<4>(queue, choice, fold, totals, source, targets);
    }
  }
  if constexpr (Fold::has_atomics) scattering::launch_atomics<1>(queue, choice, fold, totals, source, targets);
}

template <class Fold>
void finish(Queue& queue, const Fold& fold, const Rows<typename Fold::Result>& destination,
            const Start<typename Fold::Result>& start, const Rows<typename Fold::Total>& totals,
            const Index* lengths = nullptr) {
  if (start.origin == Origin::destination && totals.count == 0) return;
  adjoin::launch(queue, Finish<Fold>{fold, start, lengths}, NDRange{destination.count, destination.columns},
                 destination, totals);
}

// A total for each cell of the destination, in the queue's workspace.
template <class Fold>
Rows<typename Fold::Total> totals_for(Queue& queue, const Rows<typename Fold::Result>& destination) {
  return {
      scattering::workspace_for<typename Fold::Total>(queue, Workspace::totals, destination.count, destination.columns),
      destination.count, destination.columns};
}

// Runs an unsorted strategy. A direct fold accumulates in the destination itself. Any other accumulates in a workspace,
// from which `Finish` brings the totals into the destination.
template <class Fold>
void reduce_unsorted(Queue& queue, const Route& route, const Choice& choice, const Fold& fold,
                     const Rows<typename Fold::Result>& destination, const Rows<const typename Fold::Source>& source,
                     const Start<typename Fold::Result>& start) {
  using Total = typename Fold::Total;
  using Source = typename Fold::Source;
  const Index cells = destination.count * destination.columns;
  if constexpr (NarrowFloat<Source> && Fold::adds && !Fold::counts) {
    if (choice.strategy == ScatterStrategy::raw_atomics) {
      scattering::finish(queue, fold, destination, start, {});
      const Spread spread(source.count, source.columns);
      return adjoin::launch(queue, ByRawAtomics<Fold>{}, spread.items(),
                            Span<Source>(destination.data, destination.is_dense() ? cells : 0), destination, spread,
                            source, scattering::targets_of(queue, route));
    }
  }

  const Index* const lengths = Fold::counts ? scattering::count_rows(queue, route) : nullptr;
  const Targets targets = scattering::targets_of(queue, route);
  if constexpr (Fold::is_direct) {
    scattering::finish(queue, fold, destination, start, {});
    scattering::take_unsorted(queue, choice, fold, destination, source, targets);
  } else {
    const Rows<Total> totals = scattering::totals_for<Fold>(queue, destination);
    adjoin::fill(queue, Span<Total>(totals.data, cells), fold.neutral());
    scattering::take_unsorted(queue, choice, scattering::kernels_of(fold), totals, source, targets);
    scattering::finish(queue, fold, destination, start, totals, lengths);
  }
}

template <class Fold>
void reduce_streamed(Queue& queue, const Route& route, const Fold& fold, const Rows<typename Fold::Result>& destination,
                     const Rows<const typename Fold::Source>& source, const Start<typename Fold::Result>& start) {
  const Targets targets = scattering::targets_of(queue, route);
  const auto totals = scattering::totals_for<Fold>(queue, destination);
  if (!scattering::fold_short_segments(queue, route, scattering::kernels_of(fold), totals, source, targets))
    return scattering::reduce_counted(queue, fold, destination, source, targets, start);
  // Counting the rows of a mean needs no totals of its own, so these stay.
  scattering::finish(queue, fold, destination, start, totals,
                     Fold::counts ? scattering::count_rows(queue, route) : nullptr);
}

// Chooses a strategy and runs it. Every scatter of values passes through here.
template <class Fold>
void reduce_rows(Queue& queue, const Route& route, const Fold& fold, const Rows<typename Fold::Result>& destination,
                 const Rows<const typename Fold::Source>& source, const Start<typename Fold::Result>& start) {
  const Job job{.columns = source.columns,
                .total_bytes = sizeof(typename Fold::Total),
                .is_direct = Fold::is_direct,
                .has_atomics = Fold::has_atomics,
                .cheap_atomics = Fold::cheap_atomics,
                .associates = Fold::associates,
                .is_exact = Fold::is_exact};
  const Choice choice = scattering::choose(queue, route, job);
  if (source.columns == 0) return scattering::check_targets(queue, route);
  if (choice.strategy != ScatterStrategy::segments)
    return scattering::reduce_unsorted(queue, route, choice, fold, destination, source, start);

  if constexpr (on_gpu && Fold::adds && Fold::takes_packs) {
    if (route.plan && scattering::reduce_nearby(queue, *route.plan, fold, destination, source, start)) return;
  }
  if constexpr (!on_gpu && Fold::adds && Fold::takes_packs) {
    if (choice.is_streamed) return scattering::reduce_streamed(queue, route, fold, destination, source, start);
  }
  const SegmentTree tree = scattering::tree_of(queue, route);
  if constexpr (Fold::takes_packs) {
    // A GPU's widest load, or a few of the host's vector registers.
    constexpr int pack = on_gpu ? 16 / sizeof(typename Fold::Source) : 16;
    if (destination.has_packs_of(pack) && source.has_packs_of(pack))
      return scattering::reduce_segments<pack>(queue, fold, tree, destination, source, start);
  }
  scattering::reduce_segments<1>(queue, fold, tree, destination, source, start);
}

// What each result starts from: `initial` if it is given, or else the destination's value or the identity, as `origin`
// says.
template <class Fold>
Start<typename Fold::Result> start_of(const Route& route, const Fold& fold, Origin origin,
                                      const std::optional<typename Fold::Result>& initial) {
  if (initial) return {Origin::initial, *initial};
  if (origin == Origin::identity && !Fold::associates)
    scattering::refuse(route, "a plain function has no identity; give an initial value, or make it a Monoid");
  return {origin, fold.empty()};
}

template <class T, class Op>
void scatter_rows(Queue& queue, const Route& route, const Op& op, const Tensor& destination, const Tensor& source,
                  const Start<ResultOf<Op, T>>& start) {
  const Flattened to(queue, destination, route.arity());
  const Flattened from(queue, source, route.positions().rank);
  scattering::reduce_rows(queue, route, scattering::fold_of<T>(queue, op), to.rows<ResultOf<Op, T>>(),
                          from.rows<const T>(), start);
  to.write_back(queue);
}

}  // namespace adjoin::detail::scattering
