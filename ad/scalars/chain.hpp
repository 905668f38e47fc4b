// The chain rule: the one helper through which every derivative rule is written, for every kind of scalar.
//
// A rule computes its value and its slopes from the `primal` of its inputs, and passes them to `chain` as `Partial`s.
// `chain` hands them to `Calculus<R>::combine`, which is all that differs between the scalars R that carry derivatives:
// - `Dual` (dual.hpp) and `Perturbed` (perturbed.hpp) multiply their tangents by the slopes at once: forward mode.
// - `Active` (active.hpp) records the slopes as edges of a `Tape` (tape.hpp), to be swept later: reverse mode.
//
// Scalars nest, as in `Dual<Dual<float>>`, which gives higher derivatives; `Nesting` counts the levels. Where floats
// and doubles meet, `Mixed` (mixed.hpp) gives any of them a value of another precision.
//
// Read `chain` at the end of this file first, then `operator*` in arithmetic.hpp, and then `ForwardCalculus` in
// dual.hpp. The rules themselves are in rules.hpp and geometry.hpp.
#pragma once

#include <adjoin/backends/machine/math.hpp>
#include <adjoin/core/components.hpp>

namespace adjoin {

template <class R, class P, bool Declared>
struct Mixed;

namespace detail {

// How many kinds of derivative are wrapped around a plain number, and that number's type.
template <class T>
struct Nesting {
  static constexpr int depth = 0;
  using Plain = T;
};
template <Differentiable T>
struct Nesting<T> {
  static constexpr int depth = 1 + Nesting<typename T::Primal>::depth;
  using Plain = typename Nesting<typename T::Primal>::Plain;
};

template <class T>
using Plain = typename Nesting<T>::Plain;

template <class T, class Than>
concept Shallower = Scalar<T> && (Nesting<T>::depth < Nesting<Than>::depth);

// The scalar in which the derivatives of a T travel, which is T itself unless it is `Mixed`.
template <class T>
struct CarrierOf {
  using Type = T;
};
template <class R, class P, bool Declared>
struct CarrierOf<Mixed<R, P, Declared>> {
  using Type = R;
};

template <class T>
using Carrier = typename CarrierOf<T>::Type;

template <class T, class R>
concept SameCarrier = std::same_as<Carrier<std::remove_const_t<T>>, Carrier<R>>;

template <class T>
concept DeclaredMixed = is_mixed<T> && std::derived_from<T, Carrier<T>>;

// The scalar that has the derivatives of R and a value of the precision P. A pack keeps its own precision.
template <class R, class P, bool Declared>
struct InPrecisionOf {
  using Type = R;
};
template <std::floating_point R, std::floating_point P, bool Declared>
struct InPrecisionOf<R, P, Declared> {
  using Type = P;
};
template <Differentiable R, std::floating_point P, bool Declared>
  requires std::floating_point<Plain<R>>
struct InPrecisionOf<R, P, Declared> {
  using Type = std::conditional_t<std::same_as<Plain<Carrier<R>>, P>, Carrier<R>, Mixed<Carrier<R>, P, Declared>>;
};

template <class R, class P, bool Declared = true>
using InPrecision = typename InPrecisionOf<R, P, Declared>::Type;

// A stored scalar, vector or struct as a kernel sees it: in its own precision, with the derivatives of R.
template <class Value, class R>
using Carried = Rebind<Value, InPrecision<R, Plain<typename Shape<Value>::Real>>>;

// The precision in which C++ would combine the plain numbers behind these scalars.
template <class... T>
using CommonPrecision = std::common_type_t<std::conditional_t<std::floating_point<Plain<T>>, Plain<T>, int>...>;

// The derivatives of a result are those of the most deeply nested operand. The other operands are constants to it.
template <class First, class... Rest>
struct Outermost {
  using Type = First;
};
template <class First, class Second, class... Rest>
struct Outermost<First, Second, Rest...>
    : Outermost<std::conditional_t<(Nesting<Second>::depth > Nesting<First>::depth), Second, First>, Rest...> {
  static_assert(Nesting<First>::depth != Nesting<Second>::depth || !Differentiable<First> ||
                    std::same_as<First, Second>,
                "adjoin: these values carry different derivatives and cannot be mixed; a region takes the active "
                "values that it uses as arguments");
};

// The scalar of a result, in the precision that C++ would give it. mixed.hpp explains the two forms of a `Mixed`.
template <class... T>
struct ScalarOfResult {
  using R = typename Outermost<Carrier<T>...>::Type;
  using P = CommonPrecision<T...>;
  using Declared = InPrecision<R, P>;
  // A double that no operand had been before is one that a constant has made of a float.
  static constexpr bool is_promoted = Differentiable<R> && std::floating_point<Plain<R>> &&
                                      sizeof(P) >= sizeof(Plain<R>) && !(std::same_as<T, Declared> || ...);
  using Type = std::conditional_t<is_promoted, Mixed<R, P, false>, Declared>;
};

template <class... T>
using Outer = typename ScalarOfResult<typename Shape<T>::Real...>::Type;

template <class... T>
concept AnyDifferentiable = (Differentiable<typename Shape<T>::Real> || ...);

// An operand with the derivatives of R stripped off, which is what the rule for a result of type R computes with. It is
// converted to R's precision.
template <class R, class X>
ADJOIN_INLINE constexpr auto below(const X& x) {
  if constexpr (is_vec<X>) {
    return detail::zip([](const auto& part, int /*unused*/) ADJOIN_LAMBDA { return detail::below<R>(part); }, x, 0,
                       Upto<X::size()>{});
  } else if constexpr (std::same_as<X, R>) {
    return x.value;
  } else if constexpr (SameCarrier<X, R>) {
    return static_cast<typename R::Primal>(x.value);
  } else if constexpr (Arithmetic<X>) {
    return static_cast<Plain<R>>(x);
  } else {
    return static_cast<InPrecision<X, Plain<R>, DeclaredMixed<R>>>(x);
  }
}

// Slopes that need no multiplication, and no care about 0 * infinity.
struct PlusOne {};
struct MinusOne {};

// A slope that is the other operand of a product. If it is infinite then the product is not finite either, so forward
// mode multiplies by it without the usual guard against 0 * infinity.
template <class T>
struct Factor {
  T value;
};

// A slope that counts only where `open` is true, as for one side of a `select`. A closed gate passes on an exact zero,
// where a slope of 0 would turn an infinite derivative into NaN.
template <class T, class Open = bool>
struct Gate {
  Open open;
  T slope;
};

template <class Open, class T>
ADJOIN_INLINE constexpr Gate<T, Open> gate(const Open& open, const T& slope) {
  return {open, slope};
}

// A bool, or what comparing packs gives.
template <class T>
concept Condition = std::convertible_to<T, bool> || Masked<T>;

// One input of an operation, and the derivative of the result in that input.
template <class X, class Slope>
struct Partial {
  using Input = X;
  X input;
  Slope slope;
};

// The number of scalars in an X that have the derivatives of R.
template <class X, class R>
inline constexpr int inputs_in =
    SameCarrier<typename Shape<X>::Real, R> ? detail::scalars_in<X, typename Shape<X>::Real>() : 0;

// Calls `visit(scalar, slope)` for each of them.
template <class R, class Visit, class X, class Slope>
ADJOIN_INLINE constexpr void for_each_input([[maybe_unused]] const Visit& visit,
                                            [[maybe_unused]] const Partial<X, Slope>& partial) {
  if constexpr (SameCarrier<X, R>) {
    visit(partial.input, partial.slope);
  } else if constexpr (SameCarrier<typename Shape<X>::Real, R>) {
    detail::for_each_scalar(
        [&]<class Part>(const Part& input, [[maybe_unused]] const auto& slope) ADJOIN_LAMBDA {
          if constexpr (SameCarrier<Part, R>) visit(input, slope);
        },
        partial.input, partial.slope);
  }
}

// The conversion operators of a scalar with derivatives. Converting to an integer loses nothing, since an integer has
// no derivative. Converting to a plain real would silently drop one, so it does not compile.
#define ADJOIN_DETAIL_CONVERSIONS                                                                                \
  template <std::integral I>                                                                                     \
  ADJOIN_INLINE explicit constexpr operator I() const {                                                          \
    return static_cast<I>(value);                                                                                \
  }                                                                                                              \
  template <std::floating_point F>                                                                               \
  ADJOIN_INLINE explicit operator F() const {                                                                    \
    static_assert(detail::never<F>,                                                                              \
                  "adjoin: this would drop a derivative; use real_t or a Duplicated array, or else say so with " \
                  "stop_gradient or inactive");                                                                  \
    return {};                                                                                                   \
  }

// Each kind of differentiable scalar specialises this with `combine`, which makes a result, and `vanishes`.
template <class R>
struct Calculus;

// Whether a number and all the derivatives that it carries are zero.
template <class T>
ADJOIN_INLINE constexpr auto vanishes(const T& x) {
  if constexpr (Differentiable<T>) {
    return Calculus<T>::vanishes(x);
  } else {
    return x == 0;
  }
}

// `condition ? a : b` for dual numbers, vectors and structs, where the condition may differ from lane to lane.
template <Condition C, class T>
ADJOIN_INLINE constexpr T blend(const C& condition, const T& a, const T& b) {
  if constexpr (Masked<C>) {
    T result = a;
    detail::for_each_plain(
        [&](auto& to, const auto& other) ADJOIN_LAMBDA { to = adjoin::select(condition, to, other); }, result, b);
    return result;
  } else {
    return condition ? a : b;
  }
}

}  // namespace detail

/// A scalar, vector or struct without its outermost derivatives; plain numbers stay as they are. Rules compute with it.
template <class T>
ADJOIN_INLINE constexpr auto primal(const T& x) {
  using Real = typename detail::Shape<T>::Real;
  if constexpr (!Differentiable<Real>) {
    return x;
  } else {
    detail::Rebind<T, typename Real::Primal> result{};
    detail::for_each_scalar(
        [](auto& to, const auto& from) ADJOIN_LAMBDA {
          if constexpr (std::same_as<decltype(from), const Real&>) {
            to = from.value;
          } else {
            to = from;
          }
        },
        result, x);
    return result;
  }
}

/// A scalar, vector or struct as plain numbers. No derivative passes through it.
template <class T>
ADJOIN_INLINE constexpr auto stop_gradient(const T& x) {
  if constexpr (Differentiable<T>) {
    return adjoin::stop_gradient(x.value);
  } else if constexpr (detail::AnyDifferentiable<T>) {
    return adjoin::stop_gradient(adjoin::primal(x));
  } else {
    return x;
  }
}

/// The derivative of a result in one input, for `chain`. For a vector or struct, `slope` has the same shape.
template <class X, class Slope>
ADJOIN_INLINE constexpr auto partial(const X& input, const Slope& slope) {
  return detail::Partial<X, Slope>{input, slope};
}

/// A result with the given value and partial derivatives, all computed from the `primal` of the inputs:
/// `chain(softplus(primal(x)), partial(x, sigmoid(primal(x))))`. With plain inputs it is just the value.
template <Scalar Value, class... X, class... Slopes>
ADJOIN_INLINE constexpr auto chain(const Value& value, [[maybe_unused]] const detail::Partial<X, Slopes>&... partials) {
  if constexpr (detail::AnyDifferentiable<X...>) {
    using R = detail::Outer<detail::Outer<X...>, detail::Plain<Value>>;
    static_assert(detail::Shallower<Value, R>, "adjoin: chain takes a value computed from primal(x), not from x");
    return detail::Calculus<R>::combine(static_cast<typename R::Primal>(value), partials...);
  } else {
    return value;
  }
}

}  // namespace adjoin
