// Stencils: their shapes, and the launch that gathers their adjoints.
//
// The plain adjoint of a stencil scatters, since each item adds to all the elements that it read. Knowing the shape,
// each element can instead visit the items that could have read it and sum their contributions, with no atomics.
// - `Star` and `Cube` are the shapes, and `Stencil` is an argument that has been marked with one.
// - `GatherStencils` (gather.hpp) is the kernel that runs over the elements.
// - `GatherRun` (gather_run.hpp) is one run of the user's kernel, for one element and one neighbouring item.
// - `Response` (response.hpp) is the scalar of that run. It carries slopes forward, so there is no tape.
//
// Read `gather_stencils` at the end of this file first; ad/reverse.hpp calls it.
#pragma once

#include <adjoin/ad/stencil/gather.hpp>

namespace adjoin {

/// The centre, and up to `Radius` steps along each axis: 7 points for radius 1 in three dimensions.
template <int Radius>
struct Star {
  static_assert(Radius >= 0, "adjoin: a stencil's radius is at least 0");

  static constexpr int count(int rank) { return 1 + 2 * Radius * rank; }

  template <int Rank>
  ADJOIN_INLINE static constexpr Indices<Rank> offset(int k) {
    Indices<Rank> result{};
    if constexpr (Radius > 0) {
      if (k > 0) result[(k - 1) / (2 * Radius)] = (k % 2 == 0 ? 1 : -1) * ((k - 1) % (2 * Radius) / 2 + 1);
    }
    return result;
  }

  template <int Rank>
  ADJOIN_INLINE static constexpr bool contains(const Indices<Rank>& step) {
    int moved = 0;
    adjoin::unrolled<Rank>(
        [&](int d) ADJOIN_LAMBDA { moved += step[d] == 0 ? 0 : (step[d] < -Radius || step[d] > Radius ? 2 : 1); });
    return moved <= 1;
  }
};

/// All points up to `Radius` steps away in every dimension: 27 for radius 1 in three dimensions.
template <int Radius>
struct Cube {
  static_assert(Radius >= 0, "adjoin: a stencil's radius is at least 0");

  static constexpr int count(int rank) { return rank == 0 ? 1 : (2 * Radius + 1) * count(rank - 1); }

  template <int Rank>
  ADJOIN_INLINE static constexpr Indices<Rank> offset(int k) {
    Indices<Rank> result{};
    for (int d = 0; d < Rank; ++d, k /= 2 * Radius + 1) result[d] = (k + Radius) % (2 * Radius + 1) - Radius;
    return result;
  }

  template <int Rank>
  ADJOIN_INLINE static constexpr bool contains(const Indices<Rank>& step) {
    bool inside = true;
    adjoin::unrolled<Rank>([&](int d) ADJOIN_LAMBDA { inside = inside && step[d] >= -Radius && step[d] <= Radius; });
    return inside;
  }
};

namespace detail {

template <int A, int B>
Star<(A > B ? A : B)> covering(Star<A>, Star<B>);
template <template <int> class First, int A, template <int> class Second, int B>
Cube<(A > B ? A : B)> covering(First<A>, Second<B>);

template <class Points, class SpanType>
struct Stencil {
  using Shape = Points;
  SpanType span;
};

template <class Points, class SpanType>
struct Binding<Stencil<Points, SpanType>> : ArrayBinding<SpanType, Sharing::device> {
  Binding(const Stencil<Points, SpanType>& array, Request& request) : Binding::ArrayBinding(array.span, request) {}
};

template <class Argument>
concept IsStencil = is_a<Argument, Duplicated> && is_a<CoreOf<Argument>, Stencil>;

// Whether anything is left to do for an argument once the stencils are gathered.
template <class Argument>
inline constexpr bool changes_its_shadow = false;
template <class Primal, class Shadow>
  requires(!IsSum<Primal> && !IsStencil<Duplicated<Primal, Shadow>>)
inline constexpr bool changes_its_shadow<Duplicated<Primal, Shadow>> =
    !std::is_const_v<typename decltype(detail::bare_span(std::declval<Shadow>()))::Element>;

// A shadow that gives seeds and takes no adjoints.
template <class View>
struct SilentView : View {
  static constexpr bool is_silent = true;

  ADJOIN_INLINE explicit SilentView(const View& view) : View(view) {}
};

template <class Argument>
struct Silent {
  template <class View>
  using SeenAs = SilentView<View>;
  Argument argument;
};

template <class Shadow>
auto silenced(const Shadow& shadow) {
  if constexpr (is_a<Shadow, Overwritten>) {
    return detail::silenced(shadow.shadow);
  } else {
    const auto seeds = detail::with_core(shadow, [](const auto& span) { return adjoin::read_only(span); });
    return Silent<std::remove_const_t<decltype(seeds)>>{seeds};
  }
}

template <class Argument>
auto without_stencil(const Argument& argument, std::string_view label) {
  if constexpr (IsStencil<Argument>) {
    return detail::shadowed<Role::input>(detail::for_reading(argument.primal), detail::silenced(argument.shadow));
  } else {
    return detail::reverse_argument<false>(argument, label);
  }
}

template <class Argument, int Rank>
auto gather_argument(const Argument& argument, std::string_view label, [[maybe_unused]] const Indices<Rank>& range) {
  if constexpr (IsStencil<Argument>) {
    static_assert(decltype(detail::bare_span(argument))::rank == Rank,
                  "adjoin: a stencil must have the rank of the range");
    constexpr bool overwritten = is_a<decltype(argument.shadow), Overwritten>;
    detail::require_shadow_shape(label, argument.primal, argument.shadow);
    const auto extents = detail::bare_span(argument).extents();
    detail::require_shape(label, "an argument marked stencil()", detail::extents_of(extents),
                          detail::extents_of(range));
    const auto values = detail::for_reading(argument.primal);
    if constexpr (overwritten)
      return detail::shadowed<Role::overwritten>(values, argument.shadow.shadow);
    else
      return detail::shadowed<Role::gathered>(values, detail::accumulating_like<Unshared<void*>>(argument.shadow));
  } else if constexpr (!is_a<Argument, Duplicated> || IsSum<Argument>) {
    return detail::reverse_argument<false>(argument, label);
  } else if constexpr (IsArray<Argument>) {
    detail::require_shadow_shape(label, argument.primal, argument.shadow);
    if constexpr (changes_its_shadow<Argument>)
      return detail::shadowed<Role::input>(detail::for_reading(argument.primal), detail::silenced(argument.shadow));
    else
      return detail::shadowed<Role::input>(detail::for_reading(argument.primal), argument.shadow);
  } else {
    return detail::shadowed<Role::scalar>(argument.primal,
                                          Muted<ViewOf<decltype(argument.primal), GroupForm<false, 1, 0>>>{});
  }
}

// The least shape that covers those of all the stencils.
template <class Points, class... Arguments>
struct PointsOf {
  using Type = Points;
};
template <class Points, class First, class... Rest>
struct PointsOf<Points, First, Rest...> : PointsOf<Points, Rest...> {};
template <class Points, IsStencil First, class... Rest>
struct PointsOf<Points, First, Rest...>
    : PointsOf<decltype(detail::covering(Points{}, typename CoreOf<First>::Shape{})), Rest...> {};

template <class Real, class Points, class Form, class Kernel, class... Arguments>
void gather_stencils(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range,
                     const ReverseControl& control, const Arguments&... arguments) {
  using Gather = GatherStencils<Kernel, Real, (gathered_reals<ViewOf<Arguments, Form>> + ...), Points, Form>;
  const Grid<Form::rank> grid = detail::plan_grid<Form, Kernel>(queue, detail::label_of<Gather>(), range);
  if (!(range.origin == Indices<Form::rank>{})) {
    throw ShapeError(detail::joined(detail::label_of<Gather>(),
                                    ": a range with an argument marked stencil() starts at 0; launch over the whole "
                                    "array and return early at its edges, or leave the mark out"));
  }
  // A host's item takes a whole stretch of a row, so the kernel's groups would be too large for it.
  NDRange<Form::rank> shares = on_gpu ? range : NDRange{range.extents};
  shares.extents[Gather::axis] = detail::ceil_div(range.extents[Gather::axis], Gather::share);
  detail::launch_as<std::conditional_t<on_gpu, Form, FormOf<Gather, Form::rank, false>>>(
      queue, Gather{{}, kernel, grid, control.reporter, control.aliased}, shares, arguments...);
}

}  // namespace detail

/// Says that the array has the shape of the range, and that an item reads it only at the given points around its own
/// position: `stencil<Star<1>>(u)`. Under `reverse` its adjoint is then a gather, with no atomics.
template <class Points, ArrayLike A>
  requires requires { detail::covering(Points{}, Points{}); }
auto stencil(A&& array) {
  return detail::Stencil<Points, decltype(adjoin::read_only(array))>{adjoin::read_only(array)};
}

}  // namespace adjoin
