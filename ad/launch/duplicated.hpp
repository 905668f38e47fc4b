// The wrappers that say which arguments of a launch have derivatives.
//
// `Duplicated` pairs an argument with its shadow. `Inactive`, `Overwritten` and `TangentsOnly` refine that, and the
// wrappers may nest; `core_of` and `bare_span` look through them. Read `Duplicated` first, and then `forward` in
// forward.hpp, where a `Binding` turns each pair into an array of dual numbers. footprint.hpp and aliasing.hpp check,
// for both modes, how the arguments' memory overlaps.
#pragma once

#include <adjoin/ad/scalars/chain.hpp>
#include <adjoin/backends/language/launch.hpp>
#include <adjoin/backends/language/privatized.hpp>

namespace adjoin {

/// An argument and its shadow, which holds its tangents under `forward` and its adjoints under `reverse`. A wrapper
/// such as `own` on the argument holds for the shadow too.
template <class Primal, class Shadow>
struct Duplicated {
  Primal primal;
  Shadow shadow;

  template <class P, class S>
  Duplicated(P&& argument, S&& its_shadow)
      : primal(detail::as_argument(argument)), shadow(detail::as_argument(its_shadow)) {}
};

template <class P, class S>
Duplicated(P&&, S&&) -> Duplicated<detail::ArgumentType<P>, detail::ArgumentType<S>>;

namespace detail {

template <class Shadow>
struct Overwritten {
  Shadow shadow;
};

template <class View>
class InactiveView;
template <class View>
struct TangentsOnlyView;

template <class Argument>
struct Inactive {
  template <class View>
  using SeenAs = InactiveView<View>;
  Argument argument;
};

template <class Argument>
struct TangentsOnly {
  template <class View>
  using SeenAs = TangentsOnlyView<View>;
  Argument argument;
};

// An array to whose elements only one item adds, though they need not be its own.
template <class SpanType>
struct Unshared {
  SpanType span;
};

template <class SpanType>
struct Binding<Unshared<SpanType>> : ArrayBinding<SpanType, Sharing::worker> {
  Binding(const Unshared<SpanType>& array, Request& request) : Binding::ArrayBinding(array.span, request) {}
};

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

template <class T>
concept IsSpan = ArrayLike<T> && std::same_as<T, SpanType<T>>;

// A span inside a wrapper that says how it is used, such as `own` or `uniform`.
template <class T>
concept Styled = IsSpan<decltype(std::declval<T>().span)>;

// The argument that is left when all the wrappers that concern derivatives are taken off.
template <class Argument>
const auto& core_of(const Argument& argument) {
  if constexpr (is_a<Argument, Duplicated>) {
    return detail::core_of(argument.primal);
  } else if constexpr (is_a<Argument, Inactive> || is_a<Argument, TangentsOnly>) {
    return detail::core_of(argument.argument);
  } else if constexpr (is_a<Argument, Overwritten>) {
    return detail::core_of(argument.shadow);
  } else {
    return argument;
  }
}

template <class Argument>
using CoreOf = std::remove_cvref_t<decltype(detail::core_of(std::declval<Argument>()))>;

template <class Argument>
concept IsArray = IsSpan<CoreOf<Argument>> || Styled<CoreOf<Argument>>;

template <class Argument>
concept IsSum = is_a<CoreOf<Argument>, SumInto>;

// The memory behind an array or a sum.
template <class Argument>
auto bare_span(const Argument& argument) {
  const auto& core = detail::core_of(argument);
  if constexpr (IsSum<Argument>) {
    return Span<std::remove_pointer_t<decltype(core.cell)>>(core.cell, 1);
  } else if constexpr (Styled<CoreOf<Argument>>) {
    return core.span;
  } else {
    return core;
  }
}

// The same nest of wrappers, around `change(core)` in place of the argument that `core_of` finds.
template <class Argument, class Change>
auto with_core(const Argument& argument, const Change& change) {
  if constexpr (is_a<Argument, Duplicated>) {
    return Duplicated{detail::with_core(argument.primal, change), argument.shadow};
  } else if constexpr (is_a<Argument, Inactive>) {
    return Inactive<decltype(detail::with_core(argument.argument, change))>{
        detail::with_core(argument.argument, change)};
  } else if constexpr (is_a<Argument, TangentsOnly>) {
    return TangentsOnly<decltype(change(argument.argument))>{change(argument.argument)};
  } else {
    return change(argument);
  }
}

// Wraps a span as `Model` is wrapped, so that a shadow is accessed in the same way as its argument.
template <class Model, class S>
auto styled_like(const S& span) {
  if constexpr (is_a<Model, Own>)
    return adjoin::own(span);
  else if constexpr (is_a<Model, Privatized>)
    return adjoin::privatized(span);
  else if constexpr (is_a<Model, Uniform>)
    return adjoin::uniform(span);
  else if constexpr (is_a<Model, Unshared>)
    return Unshared<S>{span};
  else if constexpr (is_a<Model, SumInto>)
    return adjoin::sum_into(span);
  else
    return span;
}

// In a struct of arrays, each array of reals is paired with the same field of the shadow. The rest are constants.
template <class Primal, class Shadow>
auto paired_field(const Primal& primal, [[maybe_unused]] const Shadow& shadow) {
  if constexpr (IsBundle<Primal>) {
    return Duplicated{primal, shadow};
  } else if constexpr (IsArray<Primal>) {
    if constexpr (RealNumber<typename Shape<typename decltype(detail::bare_span(primal))::Value>::Real>)
      return Duplicated{primal, shadow};
    else
      return primal;
  } else {
    return primal;
  }
}

template <IsBundle Primal, class Shadow>
struct AsBundle<Duplicated<Primal, Shadow>> {
  static_assert(IsBundle<Shadow>, "adjoin: the shadow of a struct of arrays is a struct of arrays");

  template <class Struct, class... Fields, class Other, class... Shadows>
  static auto paired(const Bundle<Struct, Fields...>& primal, const Bundle<Other, Shadows...>& shadow) {
    static_assert(sizeof...(Fields) == sizeof...(Shadows), "adjoin: a struct's shadow has as many fields as it has");
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return detail::bundle<Struct>(detail::paired_field(std::get<I>(primal.fields), std::get<I>(shadow.fields))...);
    }(std::index_sequence_for<Fields...>{});
  }

  static auto get(const Duplicated<Primal, Shadow>& argument) {
    return paired(AsBundle<Primal>::get(argument.primal), AsBundle<Shadow>::get(argument.shadow));
  }
};

template <class Primal, class Shadow>
void require_shadow_shape(std::string_view label, const Primal& primal, const Shadow& shadow) {
  detail::require_shape(label, "a shadow", detail::extents_of(detail::bare_span(shadow).extents()),
                        detail::extents_of(detail::bare_span(primal).extents()));
}

template <class View>
class InactiveView : public View {
 public:
  static constexpr bool is_inactive = true;

  ADJOIN_INLINE explicit InactiveView(const View& view) : View(view) {}

  template <class Term>
  ADJOIN_INLINE void add(const Term& term) const {
    View::add(adjoin::stop_gradient(term));
  }
  template <class V, class Array = View>
  ADJOIN_INLINE void add(const Position<Array::rank>& at, const V& value) const {
    View::add(at, adjoin::stop_gradient(value));
  }
  template <class V, class Array = View>
  ADJOIN_INLINE void store(const Position<Array::rank>& at, const V& value) const {
    View::store(at, adjoin::stop_gradient(value));
  }
};

// A wrapper with a member `SeenAs` is bound like the argument inside it, and only changes the type of the kernel's
// view.
template <template <class> class Wrapper, class Argument>
  requires requires { typename Wrapper<Argument>::template SeenAs<Argument>; }
struct Binding<Wrapper<Argument>> : Binding<Argument> {
  Binding(const Wrapper<Argument>& wrapper, Request& request) : Binding<Argument>(wrapper.argument, request) {}

  template <class Form>
  ADJOIN_INLINE auto view(typename Binding<Argument>::State& state, const Context<Form>& context) const {
    using View = typename Wrapper<Argument>::template SeenAs<ViewOf<Argument, Form>>;
    return View(Binding<Argument>::view(state, context));
  }
};

}  // namespace detail

/// As the shadow of an `own` input under `reverse`: each item stores its adjoint, so the shadow needs no zeroing.
template <class Shadow>
  requires detail::IsArray<detail::ArgumentType<Shadow>>
auto overwrite(Shadow&& shadow) {
  return detail::Overwritten<detail::ArgumentType<Shadow>>{detail::as_argument(shadow)};
}

/// An output whose derivative is not wanted. Without this, writing a value that has derivatives to an argument that is
/// not `Duplicated` does not compile.
template <class Argument>
  requires detail::IsArray<detail::ArgumentType<Argument>> || detail::IsSum<detail::ArgumentType<Argument>>
auto inactive(Argument&& argument) {
  return detail::Inactive<detail::ArgumentType<Argument>>{detail::as_argument(argument)};
}

}  // namespace adjoin
