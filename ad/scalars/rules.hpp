// The derivative of each math function that a kernel may call.
#pragma once

#include <adjoin/ad/scalars/arithmetic.hpp>
#include <adjoin/backends/machine/fast_math.hpp>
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
  RULE(asin, detail::arcsine_slope(x))                               \
  RULE(acos, -detail::arcsine_slope(x))                              \
  RULE(atan, 1 / (1 + x * x))                                        \
  RULE(sinh, adjoin::cosh(x))                                        \
  RULE(cosh, adjoin::sinh(x))                                        \
  RULE(tanh, (1 - y) * (1 + y))                                      \
  RULE(asinh, adjoin::rsqrt(1 + x * x))                              \
  RULE(acosh, adjoin::rsqrt((x - 1) * (x + 1)))                      \
  RULE(atanh, 1 / ((1 - x) * (1 + x)))                               \
  RULE(erf, P(2 * std::numbers::inv_sqrtpi) * adjoin::exp(-x * x))   \
  RULE(erfc, P(-2 * std::numbers::inv_sqrtpi) * adjoin::exp(-x * x)) \
  RULE(tgamma, detail::digamma(x) * y)                               \
  RULE(lgamma, detail::digamma(x))

#define ADJOIN_DETAIL_DECLARE(name, slope) \
  template <Differentiable R>              \
  ADJOIN_INLINE R name(const R& input);

ADJOIN_DETAIL_EACH_RULE(ADJOIN_DETAIL_DECLARE)

namespace detail {

// Policy: at -1 and 1, where the slope is infinite, it is 0.
template <class T>
ADJOIN_INLINE T arcsine_slope(const T& x) {
  const T cosine2 = (1 - x) * (1 + x);
  return adjoin::select(cosine2 == 0, 0, adjoin::rsqrt(cosine2));
}

// The asymptotic series from x + 10, reflected below 1/2. Being plain arithmetic, it can be differentiated in turn.
template <class T>
ADJOIN_INLINE T digamma(const T& x) {
  using P = Plain<T>;
  const auto reflected = x < P(0.5);
  const T z = adjoin::select(reflected, 1 - x, x);
  const T u = 1 / ((z + 10) * (z + 10));
  const T series =
      u * (P(1) / 12 -
           u * (P(1) / 120 - u * (P(1) / 252 - u * (P(1) / 240 - u * (P(1) / 132 - u * (P(691) / 32760 - u / 12))))));
  T result = adjoin::log(z + 10) - P(0.5) / (z + 10) - series;
  adjoin::unrolled<10>([&](int k) ADJOIN_LAMBDA { result = result - 1 / (z + k); });
  const auto pi = P(std::numbers::pi);
  return adjoin::select(reflected, result - pi / adjoin::tan(pi * x), result);
}

}  // namespace detail

// In a slope, x is the argument, y the result, and P the plain type.
#define ADJOIN_DETAIL_DEFINE(name, slope)                     \
  template <Differentiable R>                                 \
  ADJOIN_INLINE R name(const R& input) {                      \
    using P [[maybe_unused]] = detail::Plain<R>;              \
    const auto& x = input.value;                              \
    const auto y = adjoin::name(x);                           \
    return adjoin::chain(y, adjoin::partial(input, (slope))); \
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

/// Policy: the slope at 0 is 0.
template <Differentiable R>
ADJOIN_INLINE R abs(const R& x) {
  using P = detail::Plain<R>;
  return adjoin::chain(adjoin::abs(x.value),
                       adjoin::partial(x, detail::gate(x != 0, adjoin::select(x < 0, P(-1), P(1)))));
}

template <int Exponent, Differentiable R>
  requires(Exponent >= 0)
ADJOIN_INLINE constexpr R power([[maybe_unused]] const R& x) {
  if constexpr (Exponent == 0) {
    return 1;
  } else {
    const auto lower = adjoin::power<Exponent - 1>(x.value);
    return adjoin::chain(lower * x.value, adjoin::partial(x, detail::Factor<typename R::Primal>{Exponent * lower}));
  }
}

/// A constant exponent takes no logarithm, so a negative base is fine.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> pow(const A& base, const B& exponent) {
  using R = detail::Outer<A, B>;
  const auto x = detail::below<R>(base);
  const auto y = detail::below<R>(exponent);
  const auto value = adjoin::pow(x, y);
  const auto by_base = adjoin::partial(base, adjoin::select(x == 0 && y == 0, 0, y * adjoin::pow(x, y - 1)));
  if constexpr (std::same_as<B, R>) {
    return adjoin::chain(value, by_base,
                         adjoin::partial(exponent, adjoin::select(x == 0 && y > 0, 0, value * adjoin::log(x))));
  } else {
    return adjoin::chain(value, by_base);
  }
}

/// Policy: at the origin both slopes are 0.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> hypot(const A& a, const B& b) {
  using R = detail::Outer<A, B>;
  const auto x = detail::below<R>(a);
  const auto y = detail::below<R>(b);
  const auto length = adjoin::hypot(x, y);
  return adjoin::chain(length, adjoin::partial(a, adjoin::select(length == 0, 0, x / length)),
                       adjoin::partial(b, adjoin::select(length == 0, 0, y / length)));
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

// Policy: a tie shares the derivative evenly.
#define ADJOIN_DETAIL_EXTREME(name, loses)                                                          \
  template <class A, class B>                                                                       \
    requires detail::Operands<A, B>                                                                 \
  ADJOIN_INLINE detail::Outer<A, B> name(const A& a, const B& b) {                                  \
    using R = detail::Outer<A, B>;                                                                  \
    using P = detail::Plain<R>;                                                                     \
    const auto x = detail::below<R>(a);                                                             \
    const auto y = detail::below<R>(b);                                                             \
    const P share = adjoin::select(x == y, P(0.5), P(1));                                           \
    return adjoin::chain(adjoin::name(x, y), adjoin::partial(a, detail::gate(!(x loses y), share)), \
                         adjoin::partial(b, detail::gate(!(y loses x), share)));                    \
  }

ADJOIN_DETAIL_EXTREME(min, >)
ADJOIN_DETAIL_EXTREME(max, <)

#undef ADJOIN_DETAIL_EXTREME

template <class T, class Low, class High>
  requires detail::Operands<T, Low, High>
ADJOIN_INLINE auto clamp(const T& x, const Low& low, const High& high) {
  return adjoin::min(adjoin::max(x, low), high);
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
