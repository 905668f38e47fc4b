// The math that a kernel may call, on plain numbers. ad/scalars/rules.hpp overloads each function with its derivative.
#pragma once

#include <adjoin/backends/machine/target.hpp>
#include <adjoin/core/operators.hpp>
#include <adjoin/core/scalar.hpp>
#include <cmath>
#include <limits>

#if ADJOIN_BACKEND_HIP && defined(__HIP__)
#include <hip/hip_runtime.h>
#endif

namespace adjoin {

namespace detail {

template <class... T>
struct FirstPack;
template <Packed P, class... Rest>
struct FirstPack<P, Rest...> {
  using Type = P;
};
template <Arithmetic T, class... Rest>
struct FirstPack<T, Rest...> : FirstPack<Rest...> {};

// Operands that are packs and plain numbers, and the pack that they all become.
template <class... T>
concept PackOperands = (Packed<T> || ...) && ((Packed<T> || Arithmetic<T>) && ...);
template <class... T>
using PackAmong = typename FirstPack<T...>::Type;

template <class T>
struct LaneOf {
  using Type = T;
};
template <Packed P>
struct LaneOf<P> {
  using Type = typename P::Lane;
};

// The built-in type behind a plain real or a pack.
template <class T>
using Lane = typename LaneOf<T>::Type;

// What comparing packs gives.
template <class T>
concept Masked = requires { T::from_bits(0); };

}  // namespace detail

// The functions that have the same names in the standard library.
// clang-format off
#define ADJOIN_DETAIL_EACH_STANDARD_FUNCTION(DO)                                                                      \
  DO(sqrt) DO(cbrt) DO(exp) DO(exp2) DO(expm1) DO(log) DO(log2) DO(log10) DO(log1p) DO(pow) DO(hypot)                 \
  DO(sin) DO(cos) DO(tan) DO(asin) DO(acos) DO(atan) DO(atan2) DO(sinh) DO(cosh) DO(tanh) DO(asinh) DO(acosh)         \
  DO(atanh) DO(erf) DO(erfc) DO(tgamma) DO(lgamma) DO(floor) DO(ceil) DO(trunc) DO(round) DO(rint) DO(isnan)          \
  DO(isinf) DO(isfinite) DO(abs) DO(fabs) DO(min) DO(max) DO(fmin) DO(fmax) DO(clamp) DO(fmod) DO(copysign) DO(fma)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_UNARY(name)                                            \
  template <std::floating_point T>                                           \
  ADJOIN_INLINE auto name(T x) {                                             \
    return std::name(x);                                                     \
  }                                                                          \
  template <detail::Packed P>                                                \
  ADJOIN_INLINE auto name(const P& x) {                                      \
    if constexpr (requires { x.name(); })                                    \
      return x.name();                                                       \
    else                                                                     \
      return x.map([](auto lane) ADJOIN_LAMBDA { return std::name(lane); }); \
  }

// An integer operand takes the other's type, so that pow(x, 2) stays in float.
#define ADJOIN_DETAIL_BINARY(name)                                                       \
  template <Arithmetic A, Arithmetic B>                                                  \
    requires std::floating_point<A> || std::floating_point<B>                            \
  ADJOIN_INLINE auto name(A a, B b) {                                                    \
    using T = decltype(a + b);                                                           \
    return std::name(static_cast<T>(a), static_cast<T>(b));                              \
  }                                                                                      \
  template <class A, class B>                                                            \
    requires detail::PackOperands<A, B>                                                  \
  ADJOIN_INLINE auto name(const A& a, const B& b) {                                      \
    using P = detail::PackAmong<A, B>;                                                   \
    return P(a).map([](auto x, auto y) ADJOIN_LAMBDA { return std::name(x, y); }, P(b)); \
  }
// NOLINTEND(bugprone-macro-parentheses)

ADJOIN_DETAIL_UNARY(sqrt)
ADJOIN_DETAIL_UNARY(cbrt)
ADJOIN_DETAIL_UNARY(exp)
ADJOIN_DETAIL_UNARY(exp2)
ADJOIN_DETAIL_UNARY(expm1)
ADJOIN_DETAIL_UNARY(log)
ADJOIN_DETAIL_UNARY(log2)
ADJOIN_DETAIL_UNARY(log10)
ADJOIN_DETAIL_UNARY(log1p)
ADJOIN_DETAIL_UNARY(sin)
ADJOIN_DETAIL_UNARY(cos)
ADJOIN_DETAIL_UNARY(tan)
ADJOIN_DETAIL_UNARY(asin)
ADJOIN_DETAIL_UNARY(acos)
ADJOIN_DETAIL_UNARY(atan)
ADJOIN_DETAIL_UNARY(sinh)
ADJOIN_DETAIL_UNARY(cosh)
ADJOIN_DETAIL_UNARY(tanh)
ADJOIN_DETAIL_UNARY(asinh)
ADJOIN_DETAIL_UNARY(acosh)
ADJOIN_DETAIL_UNARY(atanh)
ADJOIN_DETAIL_UNARY(erf)
ADJOIN_DETAIL_UNARY(erfc)
ADJOIN_DETAIL_UNARY(tgamma)
ADJOIN_DETAIL_UNARY(lgamma)
ADJOIN_DETAIL_UNARY(fabs)
ADJOIN_DETAIL_UNARY(floor)
ADJOIN_DETAIL_UNARY(ceil)
ADJOIN_DETAIL_UNARY(trunc)
ADJOIN_DETAIL_UNARY(round)
ADJOIN_DETAIL_UNARY(rint)
ADJOIN_DETAIL_UNARY(isnan)
ADJOIN_DETAIL_UNARY(isinf)
ADJOIN_DETAIL_UNARY(isfinite)
ADJOIN_DETAIL_BINARY(pow)
ADJOIN_DETAIL_BINARY(atan2)
ADJOIN_DETAIL_BINARY(hypot)
ADJOIN_DETAIL_BINARY(fmod)
ADJOIN_DETAIL_BINARY(fmin)
ADJOIN_DETAIL_BINARY(fmax)
ADJOIN_DETAIL_BINARY(copysign)

#undef ADJOIN_DETAIL_UNARY
#undef ADJOIN_DETAIL_BINARY

/// 1 / sqrt(x); on a GPU one instruction, within 2 units in the last place.
template <std::floating_point T>
ADJOIN_INLINE T rsqrt(T x) {
#if ADJOIN_DETAIL_ON_GPU
  if constexpr (std::same_as<T, float>) {
    return ::rsqrtf(x);
  } else {
    return ::rsqrt(x);
  }
#else
  return 1 / std::sqrt(x);
#endif
}

template <detail::Packed P>
ADJOIN_INLINE P rsqrt(const P& x) {
  return x.rsqrt();
}

template <class T>
struct SinCos {
  T sin;
  T cos;
};

/// The sine and the cosine, for little more than the cost of one.
template <std::floating_point T>
ADJOIN_INLINE SinCos<T> sin_cos(T x) {
#if ADJOIN_DETAIL_ON_GPU
  SinCos<T> result{};
  if constexpr (std::same_as<T, float>) {
    ::sincosf(x, &result.sin, &result.cos);
  } else {
    ::sincos(x, &result.sin, &result.cos);
  }
  return result;
#else
  return {std::sin(x), std::cos(x)};
#endif
}

template <detail::Packed P>
ADJOIN_INLINE SinCos<P> sin_cos(const P& x) {
  return {adjoin::sin(x), adjoin::cos(x)};
}

/// a * b + c, rounded once.
template <std::floating_point T>
ADJOIN_INLINE T fma(T a, T b, T c) {
  return std::fma(a, b, c);
}

template <class A, class B, class C>
  requires detail::PackOperands<A, B, C>
ADJOIN_INLINE auto fma(const A& a, const B& b, const C& c) {
  using P = detail::PackAmong<A, B, C>;
  return P(a).map([](auto x, auto y, auto z) ADJOIN_LAMBDA { return std::fma(x, y, z); }, P(b), P(c));
}

template <detail::Packed P>
ADJOIN_INLINE P abs(const P& x) {
  return x.fabs();
}

template <Arithmetic T>
ADJOIN_INLINE T abs(T x) {
  if constexpr (std::floating_point<T>) {
    return std::fabs(x);
  } else {
    return x < T{} ? static_cast<T>(-x) : x;
  }
}

/// The smaller value; NaN if either is.
template <Arithmetic A, Arithmetic B>
ADJOIN_INLINE constexpr auto min(A a, B b) {
  const std::common_type_t<A, B> first = a;
  const std::common_type_t<A, B> second = b;
  return second < first || detail::is_nan(second) ? second : first;
}

/// The larger value; NaN if either is.
template <Arithmetic A, Arithmetic B>
ADJOIN_INLINE constexpr auto max(A a, B b) {
  const std::common_type_t<A, B> first = a;
  const std::common_type_t<A, B> second = b;
  return second > first || detail::is_nan(second) ? second : first;
}

template <class A, class B>
  requires detail::PackOperands<A, B>
ADJOIN_INLINE auto min(const A& a, const B& b) {
  using P = detail::PackAmong<A, B>;
  return P::select(P(b) < a || P(b).isnan(), b, a);
}

template <class A, class B>
  requires detail::PackOperands<A, B>
ADJOIN_INLINE auto max(const A& a, const B& b) {
  using P = detail::PackAmong<A, B>;
  return P::select(P(b) > a || P(b).isnan(), b, a);
}

template <class T, class Low, class High>
  requires(Arithmetic<T> && Arithmetic<Low> && Arithmetic<High>) || detail::PackOperands<T, Low, High>
ADJOIN_INLINE constexpr auto clamp(T x, Low low, High high) {
  return adjoin::min(adjoin::max(x, low), high);
}

/// `condition ? a : b`, with both sides evaluated. Unlike a branch, it keeps a derivative in registers.
template <Arithmetic A, Arithmetic B>
ADJOIN_INLINE constexpr std::common_type_t<A, B> select(bool condition, A a, B b) {
  return condition ? a : b;
}

template <class Condition, class A, class B>
  requires(detail::Masked<Condition> && Arithmetic<A> && Arithmetic<B>) || detail::PackOperands<A, B>
ADJOIN_INLINE auto select(const Condition& condition, const A& a, const B& b) {
  if constexpr (detail::Masked<Condition>)
    return Condition::Values::select(condition, a, b);
  else
    return condition ? detail::PackAmong<A, B>(a) : detail::PackAmong<A, B>(b);
}

/// x to a power known at compile time, by multiplication: `power<6>(x)`.
template <int Exponent, class T>
  requires(Exponent >= 0 && (Arithmetic<T> || detail::Packed<T>))
ADJOIN_INLINE constexpr T power([[maybe_unused]] T x) {
  if constexpr (Exponent == 0) {
    return 1;
  } else if constexpr (Exponent % 2 == 1) {
    return x * adjoin::power<Exponent - 1>(x);
  } else {
    return adjoin::power<Exponent / 2>(static_cast<T>(x * x));
  }
}

namespace detail {

// The power of two that brings a size into [1, 2), or as near as a normal number can. Scaling by it rounds nothing.
template <std::floating_point T>
ADJOIN_INLINE T unit_scale(T size) {
  using Limits = std::numeric_limits<T>;
  const T bounded = adjoin::clamp(size, Limits::min(), 1 / Limits::min());
  if constexpr (sizeof(T) > sizeof(std::uint64_t)) {
    return adjoin::exp2(-adjoin::floor(adjoin::log2(bounded)));
  } else {
    using Bits = std::conditional_t<sizeof(T) == sizeof(std::uint32_t), std::uint32_t, std::uint64_t>;
    constexpr Bits bias = Limits::max_exponent - 1;
    constexpr int fraction_bits = Limits::digits - 1;
    return detail::bit_cast<T>((2 * bias - (detail::bit_cast<Bits>(bounded) >> fraction_bits)) << fraction_bits);
  }
}

template <Packed P>
ADJOIN_INLINE P unit_scale(const P& size) {
  return size.map([](auto lane) ADJOIN_LAMBDA { return detail::unit_scale(lane); });
}

}  // namespace detail

/// The number of bits that are set.
ADJOIN_INLINE int popcount(std::uint64_t bits) {
#if ADJOIN_DETAIL_ON_GPU
  return static_cast<int>(__popcll(bits));
#else
  return __builtin_popcountll(bits);
#endif
}

/// The position of the lowest bit that is set; there must be one.
ADJOIN_INLINE int lowest_bit(std::uint64_t bits) {
#if ADJOIN_DETAIL_ON_GPU
  return static_cast<int>(__ffsll(static_cast<long long>(bits))) - 1;
#else
  return __builtin_ctzll(bits);
#endif
}

}  // namespace adjoin
