// What may serve as indices, and the plan that is built from them.
#pragma once

#include <adjoin/ad/program/recorder.hpp>
#include <adjoin/kernels/scatter/route.hpp>
#include <tuple>

namespace adjoin {

template <int Rank, int Arity>
class ScatterPlan;

namespace detail::scattering {

template <class I>
concept Integer = std::integral<I> && !std::same_as<I, bool> && sizeof(I) <= 8;

template <class I>
inline constexpr int arity_of = Integer<I> ? 1 : 0;
template <Integer I, int N>
inline constexpr int arity_of<Vec<I, N>> = N;
template <Integer I, std::size_t N>
inline constexpr int arity_of<std::array<I, N>> = N;

// Specialised with the rank of the index array, the parts of one index, and `describe`, which fills in a route.
template <class Given>
struct IndexTraits;

template <ArrayLike A>
  requires(arity_of<ElementOf<A>> >= 1 && arity_of<ElementOf<A>> <= 4)
struct IndexTraits<A> {
  static constexpr int rank = SpanType<A>::rank;
  static constexpr int arity = arity_of<ElementOf<A>>;

  static void describe(Route& route, const A& array) {
    using Element = ElementOf<A>;
    Tensor part = scattering::tensor_of(adjoin::span_of(array));
    part.element_bytes /= arity;
    part.strides *= arity;
    for (int k = 0; k < arity; ++k) {
      if constexpr (Integer<Element>)
        route.indices.is_signed[route.indices.arity] = std::is_signed_v<Element>;
      else
        route.indices.is_signed[route.indices.arity] = std::is_signed_v<Part<0, Element>>;
      route.indices.parts[route.indices.arity++] = part;
      if (part.data != nullptr) part.data += part.element_bytes;
    }
  }
};

template <class A>
using TraitsOf = IndexTraits<std::remove_cvref_t<A>>;

template <ArrayLike First, ArrayLike... Rest>
  requires((TraitsOf<First>::arity + ... + TraitsOf<Rest>::arity) <= 4 &&
           ((TraitsOf<First>::rank == TraitsOf<Rest>::rank) && ...))
struct IndexTraits<std::tuple<First, Rest...>> {
  static constexpr int rank = TraitsOf<First>::rank;
  static constexpr int arity = (TraitsOf<First>::arity + ... + TraitsOf<Rest>::arity);

  static void describe(Route& route, const std::tuple<First, Rest...>& arrays) {
    std::apply([&](const auto&... array) { (TraitsOf<decltype(array)>::describe(route, array), ...); }, arrays);
  }
};

template <int Rank, int Arity>
struct IndexTraits<ScatterPlan<Rank, Arity>> {
  static constexpr int rank = Rank;
  static constexpr int arity = Arity;

  static void describe(Route& route, const ScatterPlan<Rank, Arity>& plan) { route.plan = plan.plan_; }
};

template <class Given>
Route route_of(const Queue& queue, const char* label, const Given& indices, const ScatterSize& size,
               ScatterStrategy strategy, OutOfRange out_of_range) {
  Route route{label, {}, {}, size, strategy, out_of_range};
  IndexTraits<Given>::describe(route, indices);
  scattering::require_usable(queue, route);
  return route;
}

template <int Rank>
Indices<Rank> extents_from(const Dims& dims) {
  Indices<Rank> extents{};
  for (int d = 0; d < Rank; ++d) extents[d] = dims.extents[d];
  return extents;
}

}  // namespace detail::scattering

/// An array of integers or of tuples of them (`Vec` or `std::array`), `std::tie` of one array for each part of a tuple,
/// or a `ScatterPlan`.
template <class Given>
concept ScatterIndices = requires { detail::scattering::TraitsOf<Given>::arity; };

/// Indices that have been checked and sorted once, for any number of scatters and gathers: `ScatterPlan plan(queue,
/// indices, 5)`. It keeps no reference to them. It never changes, so copies share its memory, and any queue of its
/// device may use it. `Rank` is that of the index array, and `Arity` the number of parts in an index.
template <int Rank = 1, int Arity = 1>
class ScatterPlan {
 public:
  /// Waits for the queue. Throws `IndexError` for an index out of range, unless its row is to be skipped.
  template <AnyQueue Q, ScatterIndices Given>
    requires(detail::scattering::TraitsOf<Given>::rank == Rank && detail::scattering::TraitsOf<Given>::arity == Arity &&
             !std::same_as<Given, ScatterPlan>)
  ScatterPlan(Q& queue, const Given& indices, const ScatterSize& size = {}, OutOfRange out_of_range = OutOfRange::error)
      : plan_(detail::scattering::make_plan(
            adjoin::queue_of(queue),
            detail::scattering::route_of(adjoin::queue_of(queue), "adjoin::ScatterPlan", indices, size,
                                         ScatterStrategy::segments, out_of_range))) {}

  // Moving copies, so that there is no such thing as an empty plan.
  ScatterPlan(const ScatterPlan&) = default;
  ScatterPlan& operator=(const ScatterPlan&) = default;
  ~ScatterPlan() = default;

  /// The extents of the dimensions that the indices point into.
  [[nodiscard]] Indices<Arity> extents() const { return detail::scattering::extents_from<Arity>(plan_->size); }

  /// The device memory that it holds.
  [[nodiscard]] Index bytes() const { return plan_->bytes + plan_->itinerary.bytes; }

  /// An argument for kernels of your own, valid as long as the plan is.
  [[nodiscard]] Segments segments() const { return plan_->tree; }

 private:
  friend struct detail::scattering::IndexTraits<ScatterPlan>;
  std::shared_ptr<const detail::scattering::Plan> plan_;
};

template <AnyQueue Q, ScatterIndices Given>
ScatterPlan(Q&, const Given&, const ScatterSize& = {}, OutOfRange = {})
    -> ScatterPlan<detail::scattering::TraitsOf<Given>::rank, detail::scattering::TraitsOf<Given>::arity>;

}  // namespace adjoin
