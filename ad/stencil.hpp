// The adjoint of a stencil as a gather: each element runs the kernel for every item that could have read it.
#pragma once

#include <adjoin/ad/reverse_arguments.hpp>

namespace adjoin {

/// The centre, and up to `Radius` steps along each axis: 7 points for radius 1 in three dimensions.
template <int Radius>
  requires(Radius >= 0)
struct Star {
  static constexpr int count(int rank) { return 1 + 2 * Radius * rank; }

  template <int Rank>
  ADJOIN_INLINE static constexpr Indices<Rank> offset(int k) {
    Indices<Rank> result{};
    if constexpr (Radius > 0) {
      if (k > 0) result[(k - 1) / (2 * Radius)] = (k % 2 == 0 ? 1 : -1) * ((k - 1) % (2 * Radius) / 2 + 1);
    }
    return result;
  }
};

/// All points up to `Radius` steps away in every dimension: 27 for radius 1 in three dimensions.
template <int Radius>
  requires(Radius >= 0)
struct Cube {
  static constexpr int count(int rank) { return rank == 0 ? 1 : (2 * Radius + 1) * count(rank - 1); }

  template <int Rank>
  ADJOIN_INLINE static constexpr Indices<Rank> offset(int k) {
    Indices<Rank> result{};
    for (int d = 0; d < Rank; ++d, k /= 2 * Radius + 1) result[d] = (k + Radius) % (2 * Radius + 1) - Radius;
    return result;
  }
};

namespace detail {

template <class Points, class SpanType>
struct Stencil {
  using Shape = Points;
  SpanType span;
};

template <class Points, class SpanType>
struct Binding<Stencil<Points, SpanType>> : ArrayBinding<SpanType, Sharing::device> {
  Binding(const Stencil<Points, SpanType>& array, Request& /*request*/) : Binding::ArrayBinding(array.span) {}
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
};

template <class Argument>
struct Silent {
  Argument argument;
};

template <class Argument>
struct Binding<Silent<Argument>> : Binding<Argument> {
  Binding(const Silent<Argument>& silent, Request& request) : Binding<Argument>(silent.argument, request) {}

  template <class Form>
  ADJOIN_INLINE SilentView<ViewOf<Argument, Form>> view(typename Binding<Argument>::State& state,
                                                        const Context<Form>& context) const {
    return {Binding<Argument>::view(state, context)};
  }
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

template <class Argument>
auto gather_argument(const Argument& argument, std::string_view label) {
  if constexpr (IsStencil<Argument>) {
    constexpr bool overwritten = is_a<decltype(argument.shadow), Overwritten>;
    detail::require_shadow_shape(label, argument.primal, argument.shadow);
    const auto values = detail::for_reading(argument.primal);
    if constexpr (overwritten)
      return detail::shadowed<Role::overwritten>(values, detail::accumulating_like<Own<void*>>(argument.shadow.shadow));
    else
      return detail::shadowed<Role::gathered>(values, detail::accumulating_like<Own<void*>>(argument.shadow));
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

// The item at another position of the range.
template <class Form>
struct ItemAt : Item<Form> {
  Indices<Form::rank> position;

  ADJOIN_INLINE ItemAt(const Item<Form>& other, const Indices<Form::rank>& at)
      : Item<Form>(other.at(at)), position(at) {}
  ADJOIN_INLINE Indices<Form::rank> indices() const { return position; }
  ADJOIN_INLINE Index index() const { return detail::flatten(position, this->range()); }
};

// The shadow of a stencil during one such run. It keeps what flows to the element that is gathering.
template <class Points, class V, int Rank>
struct Collector {
  using Element = V;
  using Value = V;
  static constexpr bool is_readable = false;
  V* total;
  bool* strayed;
  Indices<Rank> target;
  Indices<Rank> reader;

  ADJOIN_INLINE void add(const Position<Rank>& position, const V& adjoint) const {
    const Indices<Rank> at{position};
    if (at == target) adjoin::accumulate(*total, adjoint);
    if (!(reader == target)) return;
    bool declared = false;
    adjoin::unrolled<Points::count(Rank)>(
        [&](int k) ADJOIN_LAMBDA { declared = declared || at == reader + Points::template offset<Rank>(k); });
    *strayed = *strayed || !declared;
  }
};

// Other arguments pass through.
template <class Points, class View>
struct Gatherer {
  View view;

  template <class At>
  ADJOIN_INLINE View for_run(const At& /*target*/, const At& /*reader*/) {
    return view;
  }
  ADJOIN_INLINE void finish(const Reporter& /*reporter*/, int /*position*/) const {}
};

template <class Points, Role R, class Primal, class Shadow>
  requires(R == Role::gathered || R == Role::overwritten)
struct Gatherer<Points, Shadowed<R, Primal, Shadow>> {
  using Value = typename Shadow::Value;
  Shadowed<R, Primal, Shadow> views;
  Value total = detail::filled_with<Value>(-0.0);
  bool strayed = false;

  ADJOIN_INLINE Shadowed<Role::input, Primal, Collector<Points, Value, Primal::rank>> for_run(
      const Indices<Primal::rank>& target, const Indices<Primal::rank>& reader) {
    return {{views.first, {__builtin_addressof(total), &strayed, target, reader}}};
  }

  ADJOIN_INLINE void finish(const Reporter& reporter, int position) const {
    if (strayed) reporter[outside_stencil].report(position + 1);
    const Value result = strayed ? detail::not_a_number<Value>() : total;
    if constexpr (R == Role::overwritten)
      views.second.store(views.second.own_position(), result);
    else
      views.second.add(views.second.own_position(), result);
  }
};

template <class Kernel, class Real, class Points, int Capacity>
struct GatherStencils : NamedAfter<Kernel> {
  Kernel kernel;

  template <class Form, class... Views>
  ADJOIN_KERNEL void operator()(const Item<Form>& item, const ReverseControl& control, const Views&... views) const {
    gather(item, control, Gatherer<Points, Views>{views}...);
  }

  template <class Form, class... Gatherers>
  ADJOIN_INLINE void gather(const Item<Form>& item, const ReverseControl& control, Gatherers&&... gatherers) const {
    constexpr int rank = Form::rank;
    const Indices<rank> target = item.indices();
    adjoin::unrolled<Points::count(rank)>([&](auto k) ADJOIN_LAMBDA {
      constexpr Indices<rank> offset = Points::template offset<rank>(decltype(k)::value);
      const Indices<rank> reader = target - offset;
      bool exists = true;
      adjoin::unrolled<rank>([&](int d) ADJOIN_LAMBDA {
        exists = exists && (offset[d] > 0 ? reader[d] >= 0 : offset[d] == 0 || reader[d] < item.range()[d]);
      });
      if (exists)
        detail::reverse_item<Real>(LocalRoom<Capacity, decltype(k)>{}, kernel, ItemAt<Form>(item, reader), control,
                                   gatherers.for_run(target, reader)...);
    });
    int position = 0;
    (gatherers.finish(control.reporter, position++), ...);
  }
};

template <class... Arguments>
struct PointsOf;
template <class First, class... Rest>
struct PointsOf<First, Rest...> : PointsOf<Rest...> {};
template <IsStencil First, class... Rest>
struct PointsOf<First, Rest...> {
  using Type = typename CoreOf<First>::Shape;
};

// A read outside the first stencil's points is reported for any of them.
template <class Real, class Form, class Kernel, class... Arguments>
void gather_stencils(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range, ReverseControl control,
                     const Arguments&... arguments) {
  using Gather = GatherStencils<Kernel, Real, typename PointsOf<Arguments...>::Type, tape_capacity_of<Kernel>>;
  control.may_grow = false;
  detail::launch_as<Form>(queue, Gather{{}, kernel}, range, control,
                          detail::gather_argument(arguments, detail::label_of<NamedAfter<Kernel>>())...);
}

}  // namespace detail

/// Says that the array has the shape of the range, and that an item reads it only at the given points around its own
/// position: `stencil<Star<1>>(u)`. Under `reverse` its adjoint is then a gather, with no atomics.
template <class Points, ArrayLike A>
  requires requires { Points::count(1); }
auto stencil(A&& array) {
  return detail::Stencil<Points, decltype(adjoin::read_only(array))>{adjoin::read_only(array)};
}

}  // namespace adjoin
