// The derivative of each math function that a kernel may call.
#pragma once

#include <adjoin/ad/scalars/arithmetic.hpp>
#include <adjoin/ad/scalars/kinks.hpp>
#include <adjoin/backends/machine/fast_math.hpp>
#include <adjoin/core/indexing.hpp>
#include <numbers>

namespace adjoin {

// A rule calls other rules on the next level of a nested scalar, so all are declared before any is defined.
#define ADJOIN_DETAIL_EACH_RULE(RULE)                                \
  RULE(sqrt, P(0.5) / y)                                             \
  RULE(rsqrt, P(-0.5) * y * y * y)                                   \
  RULE(cbrt, 1 / (3 * y * y))                                        \
  RULE(exp, y)                                                       \
  RULE(fast_exp, y)                                                  \
  RULE(fast_inverse, -y* y)                                          \
  RULE(fast_rsqrt, P(-0.5) * y * y * y)                              \
  RULE(exp2, P(std::numbers::ln2) * y)                               \
  RULE(expm1, adjoin::exp(x))                                        \
  RULE(log, 1 / x)                                                   \
  RULE(log2, P(std::numbers::log2e) / x)                             \
  RULE(log10, P(std::numbers::log10e) / x)                           \
  RULE(log1p, 1 / (1 + x))                                           \
  RULE(tan, 1 + y * y)                                               \
  RULE(asin, detail::asin_slope(x))                                  \
  RULE(acos, -detail::asin_slope(x))                                 \
  RULE(atan, detail::atan_slope(x))                                  \
  RULE(sinh, adjoin::cosh(x))                                        \
  RULE(cosh, adjoin::sinh(x))                                        \
  RULE(tanh, detail::tanh_slope(x))                                  \
  RULE(asinh, detail::asinh_slope(x))                                \
  RULE(acosh, detail::acosh_slope(x))                                \
  RULE(atanh, detail::atanh_slope(x))                                \
  RULE(erf, P(2 * std::numbers::inv_sqrtpi) * detail::gaussian(x))   \
  RULE(erfc, P(-2 * std::numbers::inv_sqrtpi) * detail::gaussian(x)) \
  RULE(tgamma, detail::digamma(x) * y)                               \
  RULE(lgamma, detail::digamma(x))

#define ADJOIN_DETAIL_DECLARE(name, slope) \
  template <Differentiable R>              \
  ADJOIN_INLINE has_derivatives_so_declare_it_real_t<R> name(const R& input);

ADJOIN_DETAIL_EACH_RULE(ADJOIN_DETAIL_DECLARE)

namespace detail {

// 1 / sqrt(square), or 0 at 0.
template <class T>
ADJOIN_INLINE T rsqrt_or_zero(const T& square) {
  return adjoin::select(square == 0, 0, adjoin::rsqrt(square));
}

// 1 / square and its root, for a square of x² ± 1 that may have overflowed.
template <class T>
ADJOIN_INLINE T inverse_near_square(const T& square, const T& x) {
  const T inverse = 1 / adjoin::select(adjoin::isinf(square), x, square);
  return adjoin::select(adjoin::isinf(square), inverse * inverse, inverse);
}

template <class T>
ADJOIN_INLINE T rsqrt_near_square(const T& square, const T& x) {
  return adjoin::select(adjoin::isinf(square), 1 / adjoin::abs(x), adjoin::rsqrt(square));
}

// 1 / cosh²(x). The shorter 1 - tanh²(x) loses all its digits as tanh nears 1.
template <class T>
ADJOIN_INLINE T sech_squared(const T& x) {
  const T decay = adjoin::exp(-2 * adjoin::abs(x));
  return 4 * decay / ((1 + decay) * (1 + decay));
}

// Slopes that have rules of their own, since the derivative of their formula would cancel, overflow or underflow where
// the true one does not. In `slope`, y is the formula's value, and the products are ordered to stay in range.
#define ADJOIN_DETAIL_SLOPE(name, formula, slope)               \
  template <class T>                                            \
  ADJOIN_INLINE T name(const T& input) {                        \
    const auto x = adjoin::primal(input);                       \
    if constexpr (Differentiable<T>) {                          \
      const auto y = detail::name(x);                           \
      return adjoin::chain(y, adjoin::partial(input, (slope))); \
    } else {                                                    \
      return (formula);                                         \
    }                                                           \
  }

// Policy: at -1 and 1, where the slope of asin is infinite, it is 0.
ADJOIN_DETAIL_SLOPE(asin_slope, detail::rsqrt_or_zero((1 - x) * (1 + x)), (x * y) * (y * y))
ADJOIN_DETAIL_SLOPE(atan_slope, detail::inverse_near_square(1 + x * x, x), -2 * (x * y) * y)
ADJOIN_DETAIL_SLOPE(tanh_slope, detail::sech_squared(x), -2 * adjoin::tanh(x) * y)
ADJOIN_DETAIL_SLOPE(asinh_slope, detail::rsqrt_near_square(1 + x * x, x), -(x* y) * (y * y))
ADJOIN_DETAIL_SLOPE(acosh_slope, detail::rsqrt_near_square((x - 1) * (x + 1), x), -(x* y) * (y * y))
ADJOIN_DETAIL_SLOPE(atanh_slope, 1 / ((1 - x) * (1 + x)), 2 * (x * y) * y)
ADJOIN_DETAIL_SLOPE(gaussian, adjoin::exp(-x* x), -2 * (x * y))

#undef ADJOIN_DETAIL_SLOPE

// The asymptotic series from x + 10, reflected below 1/2. Being plain arithmetic, it can be differentiated in turn.
template <class T>
ADJOIN_INLINE T digamma(const T& x) {
  using P = Plain<T>;
  const auto reflected = x < P(0.5);
  const T z = adjoin::select(reflected, 1 - x, x);
  const T inverse = 1 / (z + 10);
  const T u = inverse * inverse;
  const T series =
      u * (P(1) / 12 -
           u * (P(1) / 120 - u * (P(1) / 252 - u * (P(1) / 240 - u * (P(1) / 132 - u * (P(691) / 32760 - u / 12))))));
  T result = adjoin::log(z + 10) - P(0.5) * inverse - series;
  adjoin::unrolled<10>([&](int k) ADJOIN_LAMBDA { result = result - 1 / (z + k); });
  const auto pi = P(std::numbers::pi);
  // Whole periods are taken off first, which is exact, or rounding π x would lose the distance to the nearest pole.
  const T offset = x - adjoin::rint(adjoin::stop_gradient(x));
  return adjoin::select(reflected, result - pi / adjoin::tan(pi * offset), result);
}

}  // namespace detail

// In a slope, x is the argument, y the result, and P the plain type.
#define ADJOIN_DETAIL_DEFINE(name, slope)                                      \
  template <Differentiable R>                                                  \
  ADJOIN_INLINE has_derivatives_so_declare_it_real_t<R> name(const R& input) { \
    using P [[maybe_unused]] = detail::Plain<R>;                               \
    const auto& x = input.value;                                               \
    const auto y = adjoin::name(x);                                            \
    return adjoin::chain(y, adjoin::partial(input, (slope)));                  \
  }

ADJOIN_DETAIL_EACH_RULE(ADJOIN_DETAIL_DEFINE)

// Steps and tests have no derivative.
#define ADJOIN_DETAIL_STEP(name, Result)               \
  template <Differentiable R>                          \
  ADJOIN_INLINE Result name(const R& input) {          \
    return adjoin::name(adjoin::stop_gradient(input)); \
  }

ADJOIN_DETAIL_STEP(floor, R)
ADJOIN_DETAIL_STEP(ceil, R)
ADJOIN_DETAIL_STEP(trunc, R)
ADJOIN_DETAIL_STEP(round, R)
ADJOIN_DETAIL_STEP(rint, R)
ADJOIN_DETAIL_STEP(isnan, auto)
ADJOIN_DETAIL_STEP(isinf, auto)
ADJOIN_DETAIL_STEP(isfinite, auto)

#undef ADJOIN_DETAIL_EACH_RULE
#undef ADJOIN_DETAIL_DECLARE
#undef ADJOIN_DETAIL_DEFINE
#undef ADJOIN_DETAIL_STEP

template <Differentiable R>
ADJOIN_INLINE SinCos<R> sin_cos(const R& x) {
  const auto both = adjoin::sin_cos(x.value);
  return {adjoin::chain(both.sin, adjoin::partial(x, both.cos)),
          adjoin::chain(both.cos, adjoin::partial(x, -both.sin))};
}

template <Differentiable R>
ADJOIN_INLINE SinCos<R> fast_sin_cos(const R& x) {
  return adjoin::sin_cos(x);
}

template <Differentiable R>
ADJOIN_INLINE R sin(const R& x) {
  const auto both = adjoin::sin_cos(x.value);
  return adjoin::chain(both.sin, adjoin::partial(x, both.cos));
}

template <Differentiable R>
ADJOIN_INLINE R cos(const R& x) {
  const auto both = adjoin::sin_cos(x.value);
  return adjoin::chain(both.cos, adjoin::partial(x, -both.sin));
}

/// Policy: the slope at 0 is 0. A second derivative takes the side to which its direction points.
template <Differentiable R>
ADJOIN_INLINE R abs(const R& input) {
  using P = detail::Plain<R>;
  const auto& x = input.value;
  if constexpr (detail::has_tangents<typename R::Primal>) {
    const P side = adjoin::select(x == 0, detail::heading(x), adjoin::stop_gradient(x));
    const P sign = adjoin::select(side < 0, P(-1), P(1));
    // Adding 0 turns -0 into 0.
    return adjoin::chain(adjoin::select(side == 0, adjoin::abs(x), sign * x + 0),
                         adjoin::partial(input, detail::gate(side != 0, sign)));
  } else {
    return adjoin::chain(adjoin::abs(x),
                         adjoin::partial(input, detail::gate(x != 0, adjoin::select(x < 0, P(-1), P(1)))));
  }
}

template <int Exponent, Differentiable R>
  requires(Exponent >= 0)
ADJOIN_INLINE constexpr R power([[maybe_unused]] const R& x) {
  if constexpr (Exponent == 0) {
    return 1;
  } else {
    const auto lower = adjoin::power<Exponent - 1>(x.value);
    // The value is not `lower * x`, which rounds differently.
    return adjoin::chain(adjoin::power<Exponent>(x.value),
                         adjoin::partial(x, detail::Factor<typename R::Primal>{Exponent * lower}));
  }
}

namespace detail {

// factor * base^exponent, the form of every derivative of a power in its base. It is in range whenever the result is,
// though the power alone may not be, and a factor of 0 gives 0.
template <class F, class A, class B>
ADJOIN_INLINE Outer<F, A, B> scaled_power(const F& factor, const A& base, const B& exponent) {
  using R = Outer<F, A, B>;
  if constexpr (Differentiable<R>) {
    const auto c = detail::below<R>(factor);
    const auto x = detail::below<R>(base);
    const auto y = detail::below<R>(exponent);
    const auto value = detail::scaled_power(c, x, y);
    const auto by_base = adjoin::partial(base, detail::scaled_power(c * y, x, y - 1));
    if constexpr (SameCarrier<B, R>) {
      return adjoin::chain(value, by_base, adjoin::partial(factor, detail::scaled_power(Plain<R>(1), x, y)),
                           adjoin::partial(exponent, adjoin::select(x == 0 && y > 0, 0, value * adjoin::log(x))));
    } else {
      static_assert(!SameCarrier<F, R>, "the factor is made of exponents");
      return adjoin::chain(value, by_base);
    }
  } else {
    const R whole = adjoin::pow(base, exponent);
    const auto out_of_range = adjoin::isinf(whole) || adjoin::abs(whole) < PlainLimits<R>::min();
    R result = factor * whole;
    if (detail::rarely(out_of_range)) {
      const R root = adjoin::pow(adjoin::abs(base), exponent / 2);
      result = adjoin::select(out_of_range, factor * root * adjoin::copysign(root, whole), result);
    }
    return adjoin::select(factor == 0, 0, result);
  }
}

}  // namespace detail

/// A constant exponent takes no logarithm, so a negative base is fine.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> pow(const A& base, const B& exponent) {
  using R = detail::Outer<A, B>;
  const auto x = detail::below<R>(base);
  const auto y = detail::below<R>(exponent);
  const auto value = adjoin::pow(x, y);
  const auto by_base = adjoin::partial(base, adjoin::select(x == 0 && y == 0, 0, detail::scaled_power(y, x, y - 1)));
  if constexpr (detail::SameCarrier<B, R>) {
    return adjoin::chain(value, by_base,
                         adjoin::partial(exponent, adjoin::select(x == 0 && y > 0, 0, value * adjoin::log(x))));
  } else {
    return adjoin::chain(value, by_base);
  }
}

/// Policy: at the origin both slopes are 0. A second derivative takes the side to which its direction points.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> hypot(const A& a, const B& b) {
  using R = detail::Outer<A, B>;
  using Primal = typename R::Primal;
  const auto x = detail::below<R>(a);
  const auto y = detail::below<R>(b);
  Primal length = adjoin::hypot(x, y);
  const auto at_origin = length == 0;
  Vec<detail::Plain<R>, 2> side{};
  if constexpr (detail::has_tangents<Primal>) {
    if (detail::rarely(at_origin)) {
      side = detail::heading(Vec<Primal, 2>{{x, y}});
      const auto speed = adjoin::hypot(side[0], side[1]);
      side = side / adjoin::select(speed == 0, 1, speed);
    }
    length = adjoin::select(at_origin, side[0] * x + side[1] * y + 0, length);
  }
  return adjoin::chain(length, adjoin::partial(a, adjoin::select(at_origin, side[0], x / length)),
                       adjoin::partial(b, adjoin::select(at_origin, side[1], y / length)));
}

/// Policy: at the origin both slopes are 0.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> atan2(const A& rise, const B& run) {
  using R = detail::Outer<A, B>;
  const auto y = detail::below<R>(rise);
  const auto x = detail::below<R>(run);
  // Scaled first, since the squares of small operands would underflow.
  const auto largest = adjoin::max(adjoin::abs(adjoin::stop_gradient(x)), adjoin::abs(adjoin::stop_gradient(y)));
  const auto scale =
      adjoin::select(largest < std::numeric_limits<detail::Lane<detail::Plain<R>>>::min(), 0, 1 / largest);
  const auto u = x * scale;
  const auto v = y * scale;
  const auto factor = adjoin::select(scale == 0, 0, scale / (u * u + v * v));
  return adjoin::chain(adjoin::atan2(y, x), adjoin::partial(rise, u * factor), adjoin::partial(run, -v * factor));
}

template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> fmod(const A& a, const B& b) {
  using R = detail::Outer<A, B>;
  const auto x = detail::below<R>(a);
  const auto y = detail::below<R>(b);
  const auto rest = adjoin::fmod(x, y);
  const auto multiple = adjoin::rint(adjoin::stop_gradient((x - rest) / y));
  return adjoin::chain(rest, adjoin::partial(a, detail::PlusOne{}), adjoin::partial(b, -multiple));
}

template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> copysign(const A& size, const B& sign) {
  using P = detail::Plain<detail::Outer<A, B>>;
  const auto sign_of = [](const auto& x)
                           ADJOIN_LAMBDA { return adjoin::copysign(P(1), static_cast<P>(adjoin::stop_gradient(x))); };
  return size * (sign_of(size) * sign_of(sign));
}

template <class A, class B, class C>
  requires detail::Operands<A, B, C>
ADJOIN_INLINE detail::Outer<A, B, C> fma(const A& a, const B& b, const C& c) {
  using R = detail::Outer<A, B, C>;
  const auto x = detail::below<R>(a);
  const auto y = detail::below<R>(b);
  return adjoin::chain(adjoin::fma(x, y, detail::below<R>(c)), adjoin::partial(a, y), adjoin::partial(b, x),
                       adjoin::partial(c, detail::PlusOne{}));
}

namespace detail {

enum class Extreme { least, greatest };

// The rule of `min` and `max`. Where `b_takes_ties` holds, a tie is not shared.
template <Extreme Kind, class A, class B, class C>
ADJOIN_INLINE auto extreme(const A& a, const B& b, [[maybe_unused]] const C& b_takes_ties) {
  if constexpr (Operands<A, B>) {
    using R = Outer<A, B>;
    using P = Plain<R>;
    const auto beats = [](const auto& first, const auto& second)
                           ADJOIN_LAMBDA { return Kind == Extreme::greatest ? first > second : first < second; };
    const auto x = detail::below<R>(a);
    const auto y = detail::below<R>(b);
    auto value = detail::extreme<Kind>(x, y, b_takes_ties);
    auto a_wins = beats(x, y);
    auto b_wins = beats(y, x);
    auto tie = x == y;
    if constexpr (has_tangents<decltype(value)>) {
      const P lead = adjoin::select(tie, detail::heading(x - y), 0);
      value = adjoin::select(beats(lead, 0), x, adjoin::select(beats(0, lead), y, value));
      a_wins = a_wins || beats(lead, 0);
      b_wins = b_wins || beats(0, lead);
      tie = tie && !a_wins && !b_wins;
    }
    const auto taken = tie && static_cast<decltype(tie)>(b_takes_ties);
    const P share = adjoin::select(tie && !taken, P(0.5), P(1));
    return adjoin::chain(value, adjoin::partial(a, detail::gate(!(b_wins || taken), share)),
                         adjoin::partial(b, detail::gate(!a_wins, share)));
  } else if constexpr (Kind == Extreme::greatest) {
    return adjoin::max(a, b);
  } else {
    return adjoin::min(a, b);
  }
}

}  // namespace detail

/// Policy: a tie shares the derivative evenly. A second derivative takes the side to which its direction points.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> min(const A& a, const B& b) {
  return detail::extreme<detail::Extreme::least>(a, b, false);
}

/// Ties are as for `min`.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> max(const A& a, const B& b) {
  return detail::extreme<detail::Extreme::greatest>(a, b, false);
}

/// Ties are as for `min`, except that between equal bounds the result does not depend on x at all.
template <class T, class Low, class High>
  requires detail::Operands<T, Low, High>
ADJOIN_INLINE auto clamp(const T& x, const Low& low, const High& high) {
  // The bounds are compared as the rules see them, in the precision of the result.
  using P = detail::Plain<detail::Outer<T, Low, High>>;
  const auto pinned = static_cast<P>(adjoin::stop_gradient(low)) == static_cast<P>(adjoin::stop_gradient(high));
  return adjoin::min(detail::extreme<detail::Extreme::greatest>(x, low, pinned), high);
}

/// weight * x, except that a weight of zero gives zero whatever x is: a term that is switched off stays off where it
/// would be infinite. The derivative in the weight is still x.
template <Scalar A, Scalar B>
ADJOIN_INLINE auto weighted(const A& weight, const B& x) {
  if constexpr (detail::Operands<A, B>) {
    using R = detail::Outer<A, B>;
    const auto w = detail::below<R>(weight);
    const auto y = detail::below<R>(x);
    return adjoin::chain(adjoin::weighted(w, y), adjoin::partial(weight, y),
                         adjoin::partial(x, detail::gate(!detail::vanishes(w), w)));
  } else {
    return adjoin::select(weight == 0, 0, weight * x);
  }
}

}  // namespace adjoin
