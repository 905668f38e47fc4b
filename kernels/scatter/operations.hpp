// Gather and scatter. The leading dimensions of an array are those that indices stand for or point into, and the rest
// are features, which go along.
//
// Every call is reduced to rows and columns, so that few kernels serve all ranks and index types:
// - `Tensor` and `Route` (route.hpp) describe the arrays and the indices without their types.
// - `Rows` (rows.hpp) is an array as a matrix, and `Targets` (targets.hpp) gives each source row's destination.
// - A segment is the set of rows with one destination. `SegmentTree` (rows.hpp) lists them after a sort.
// - A fold (folds.hpp) is an operator on one element type. A strategy (strategy.cpp) is a way to run a fold: on the
//   rows as they come (unsorted.hpp, copies.hpp), or on sorted segments (segments.hpp, streamed.hpp, nearby.hpp).
//
// Read `scatter_into` first, and then `reduce_rows` in reduce.hpp. The derivatives are in adjoints.hpp and
// recorded.hpp.
#pragma once

#include <adjoin/kernels/scatter/converted.hpp>
#include <adjoin/kernels/scatter/plan.hpp>
#include <adjoin/kernels/scatter/recorded.hpp>

namespace adjoin {
namespace detail::scattering {

// The rank of an array with `To` leading dimensions and the features of an A that has `From`.
template <class A, int From, int To>
constexpr int counterpart_rank() {
  constexpr int features = SpanType<A>::rank - From;
  static_assert(features >= 0, "adjoin: the source has fewer dimensions than its indices need");
  static_assert(To + features <= 4, "adjoin: the result would have more than 4 dimensions");
  return To + features;
}

template <class Destination, class Element, int Rank>
void require_destination() {
  static_assert(!std::is_const_v<typename SpanType<Destination>::Element>, "adjoin: the destination is read-only");
  static_assert(std::same_as<ElementOf<Destination>, Element>,
                "adjoin: the destination needs the source's element type, or Index for ArgMin and ArgMax");
  static_assert(SpanType<Destination>::rank == Rank,
                "adjoin: the destination and the source need the same number of feature dimensions");
}

template <class Source, class Given>
inline constexpr int scattered_rank = counterpart_rank<Source, TraitsOf<Given>::rank, TraitsOf<Given>::arity>();
template <class Source, class Given>
inline constexpr int gathered_rank = counterpart_rank<Source, TraitsOf<Given>::arity, TraitsOf<Given>::rank>();

template <class Op, class Source>
using OptionsFor = ScatterOptions<ResultOf<Op, ElementOf<Source>>>;

template <class Op, class Destination, class Source>
concept Converts = !OneOf<Op, ArgMin, ArgMax> && !std::same_as<ElementOf<Destination>, ElementOf<Source>>;

template <class A>
Tensor tensor_in(A&& array) {
  return scattering::tensor_of(adjoin::span_of(array));
}

template <class Given, class T>
Route scatter_route(const Queue& queue, const Given& indices, const ScatterOptions<T>& options) {
  return scattering::route_of(queue, "adjoin::scatter", indices, options.size, options.strategy, options.out_of_range);
}

template <class Q, class Destination, class Source, class Given>
void gather_to(Q& queue, Destination& destination, const Source& source, const Given& indices,
               const GatherOptions& options, bool is_new) {
  scattering::require_destination<Destination, ElementOf<Source>, gathered_rank<Source, Given>>();
  const Ends arrays{scattering::tensor_in(destination), scattering::tensor_in(source)};
  Route route = scattering::route_of(adjoin::queue_of(queue), "adjoin::gather", indices, {}, options.strategy,
                                     options.out_of_range);
  scattering::fit(route, {"the destination", arrays.destination}, {"the source", arrays.source});
  scattering::require_writable(route, {"the destination", arrays.destination}, {"the source", arrays.source});
  scattering::perform(queue, RecordedGather<ElementOf<Source>>{route, arrays}, is_new);
}

template <class Op, class Before, class Seeds, class Source, class Shadow, class Given, class T>
void reverse_from(Queue& queue, const Op& op, Origin origin, const Before& before, const Seeds& seeds,
                  const Duplicated<Source, Shadow>& source, const Given& indices, const ScatterOptions<T>& options) {
  static_assert(RealNumber<typename Shape<Wide<T>>::Real>, "adjoin: integers and positions have no derivative");
  static_assert(std::same_as<ElementOf<Before>, T> && std::same_as<ElementOf<Seeds>, T>,
                "adjoin: seeds need the source's element type");
  static_assert(Before::rank == scattered_rank<Source, Given>,
                "adjoin: the destination and the source need the same number of feature dimensions");
  scattering::require_destination<Shadow, T, Source::rank>();
  const Ends values{scattering::tensor_of(before), scattering::tensor_of(source.primal)};
  const Ends shadows{scattering::tensor_of(seeds), scattering::tensor_of(source.shadow)};
  const Named destination{"the destination", values.destination};
  const Named seed{"the seed", shadows.destination};
  const Named shadow{"the source's shadow", shadows.source};
  Route route = scattering::scatter_route(queue, indices, options);
  scattering::fit(route, {"the source", values.source}, destination);
  scattering::require_dims(route, seed, values.destination.dims);
  scattering::require_dims(route, shadow, values.source.dims);
  for (const Named& read : {destination, seed, {"the source", values.source}})
    scattering::require_apart(route, shadow, read);
  if (origin == Origin::destination) {
    scattering::require_writable(route, seed, destination);
    scattering::require_apart(route, seed, {"the source", values.source});
  }
  const Start<T> start = scattering::start_of(route, scattering::fold_of<T>(queue, op), origin, options.initial);
  scattering::reverse_scatter<T>(queue, route, op, values.destination, shadows.destination, values.source,
                                 shadows.source, start);
  if (origin == Origin::destination && options.initial) scattering::clear_tensor(queue, shadows.destination);
}

}  // namespace detail::scattering

/// destination[k] = source[indices[k]]. A skipped row is left as it is.
template <AnyQueue Q, ArrayLike Destination, ArrayLike Source, ScatterIndices Given>
void gather_into(Q& queue, Destination&& destination, const Source& source, const Given& indices,
                 const GatherOptions& options = {}) {
  using T = detail::ElementOf<Destination>;
  if constexpr (std::same_as<T, detail::ElementOf<Source>>) {
    detail::scattering::gather_to(queue, destination, source, indices, options, false);
  } else {
    detail::scattering::with_converted<T>(queue, source, [&](const auto& converted) {
      detail::scattering::gather_to(queue, destination, converted, indices, options, false);
    });
  }
}

/// The same into a new array, in which a skipped row is zero.
template <AnyQueue Q, ArrayLike Source, ScatterIndices Given>
[[nodiscard]] auto gather(Q& queue, const Source& source, const Given& indices, const GatherOptions& options = {}) {
  namespace impl = detail::scattering;
  constexpr int rank = impl::gathered_rank<Source, Given>;
  Queue& plain = adjoin::queue_of(queue);
  const impl::Route route = impl::route_of(plain, "adjoin::gather", indices, {}, {}, {});
  const impl::Dims dims = impl::joined(route.positions(), impl::tensor_in(source).dims, route.arity());
  Array<detail::ElementOf<Source>, rank> result(plain, impl::extents_from<rank>(dims));
  if ((route.plan ? route.plan->out_of_range : options.out_of_range) == OutOfRange::skip) adjoin::clear(plain, result);
  impl::gather_to(queue, result, source, indices, options, true);
  return result;
}

/// destination[indices[k]] = op(destination[indices[k]], source[k]) for each k. An index out of range touches no
/// memory, and is an `IndexError` at the next synchronisation.
template <AnyQueue Q, class Op, ArrayLike Destination, ArrayLike Source, ScatterIndices Given>
  requires ScatterOperator<Op, detail::ElementOf<Source>> && (!detail::scattering::Converts<Op, Destination, Source>)
void scatter_into(Q& queue, const Op& op, Destination&& destination, const Source& source, const Given& indices,
                  const detail::scattering::OptionsFor<Op, Source>& options = {}) {
  namespace impl = detail::scattering;
  using T = detail::ElementOf<Source>;
  impl::require_destination<Destination, impl::ResultOf<Op, T>, impl::scattered_rank<Source, Given>>();
  Queue& plain = adjoin::queue_of(queue);
  const impl::Ends arrays{impl::tensor_in(destination), impl::tensor_in(source)};
  impl::Route route = impl::scatter_route(plain, indices, options);
  impl::fit(route, {"the source", arrays.source}, {"the destination", arrays.destination});
  impl::require_writable(route, {"the destination", arrays.destination}, {"the source", arrays.source});
  const auto start = impl::start_of(route, impl::fold_of<T>(plain, op), impl::Origin::destination, options.initial);
  impl::perform(queue, impl::RecordedScatter<Op, T>{route, op, arrays, start}, false);
}

/// The same from a source of another element type, which is first converted to the destination's.
template <AnyQueue Q, class Op, ArrayLike Destination, ArrayLike Source, ScatterIndices Given>
  requires detail::scattering::Converts<Op, Destination, Source>
void scatter_into(Q& queue, const Op& op, Destination&& destination, const Source& source, const Given& indices,
                  const detail::scattering::OptionsFor<Op, Destination>& options = {}) {
  detail::scattering::with_converted<detail::ElementOf<Destination>>(queue, source, [&](const auto& converted) {
    adjoin::scatter_into(queue, op, destination, converted, indices, options);
  });
}

/// The same into a new array, which starts from the operator's identity.
template <AnyQueue Q, class Op, ArrayLike Source, ScatterIndices Given>
  requires ScatterOperator<Op, detail::ElementOf<Source>>
[[nodiscard]] auto scatter(Q& queue, const Op& op, const Source& source, const Given& indices,
                           const detail::scattering::OptionsFor<Op, Source>& options = {}) {
  namespace impl = detail::scattering;
  using T = detail::ElementOf<Source>;
  constexpr int rank = impl::scattered_rank<Source, Given>;
  Queue& plain = adjoin::queue_of(queue);
  const impl::Tensor from = impl::tensor_in(source);
  impl::Route route = impl::scatter_route(plain, indices, options);
  impl::require_positions(route, {"the source", from});
  const auto start = impl::start_of(route, impl::fold_of<T>(plain, op), impl::Origin::identity, options.initial);
  impl::infer_size(plain, route);
  Array<impl::ResultOf<Op, T>, rank> result(
      plain, impl::extents_from<rank>(impl::joined(route.size, from.dims, route.positions().rank)));
  impl::perform(queue, impl::RecordedScatter<Op, T>{route, op, {impl::tensor_in(result), from}, start}, true);
  return result;
}

/// Reverse mode of `scatter`: adds to the source's shadow, given the seeds of the result.
template <class Op, ArrayLike Seeds, ArrayLike Source, ArrayLike Shadow, ScatterIndices Given>
  requires ScatterOperator<Op, detail::ElementOf<Source>>
void scatter_reverse(Queue& queue, const Op& op, const Seeds& seeds, const Duplicated<Source, Shadow>& source,
                     const Given& indices, const detail::scattering::OptionsFor<Op, Source>& options = {}) {
  const auto span = adjoin::span_of(seeds);
  detail::scattering::reverse_from(queue, op, detail::scattering::Origin::identity, span, span, source, indices,
                                   options);
}

/// Reverse mode of `scatter_into`. The destination holds its values from before the scatter. Its shadow holds the seeds
/// of its final values, and receives the adjoints of those earlier ones.
template <class Op, ArrayLike Destination, ArrayLike Seeds, ArrayLike Source, ArrayLike Shadow, ScatterIndices Given>
  requires ScatterOperator<Op, detail::ElementOf<Source>>
void scatter_reverse(Queue& queue, const Op& op, const Duplicated<Destination, Seeds>& destination,
                     const Duplicated<Source, Shadow>& source, const Given& indices,
                     const detail::scattering::OptionsFor<Op, Source>& options = {}) {
  static_assert(!std::is_const_v<typename Seeds::Element>, "adjoin: the destination's shadow is read-only");
  detail::scattering::reverse_from(queue, op, detail::scattering::Origin::destination, destination.primal,
                                   destination.shadow, source, indices, options);
}

}  // namespace adjoin
