// The functions of a complex number, with the branch cuts of `std::complex`.
//
// They are written in real functions, and so need no rules of their own. Those are called without `adjoin::`, so that
// the overloads for scalars with derivatives, which a later layer declares, are found too.
#pragma once

#include <adjoin/backends/machine/math.hpp>
#include <adjoin/core/complex.hpp>

namespace adjoin {

/// The modulus.
template <RealNumber T>
ADJOIN_INLINE T abs(const Complex<T>& z) {
  return hypot(z.re, z.im);
}

/// The square of the modulus, which `std::complex` calls `norm`.
template <RealNumber T>
ADJOIN_INLINE T norm2(const Complex<T>& z) {
  return z.re * z.re + z.im * z.im;
}

/// The phase, from -π to π.
template <RealNumber T>
ADJOIN_INLINE T arg(const Complex<T>& z) {
  return atan2(z.im, z.re);
}

/// The number with this modulus and phase.
template <Scalar A, Scalar B>
  requires RealNumber<A> || RealNumber<B>
ADJOIN_INLINE auto polar(const A& modulus, const B& phase) {
  using T = real_t<A, B>;
  const auto turn = sin_cos(static_cast<T>(phase));
  return Complex<T>{static_cast<T>(modulus * turn.cos), static_cast<T>(modulus * turn.sin)};
}

template <RealNumber T>
ADJOIN_INLINE Complex<T> exp(const Complex<T>& z) {
  return adjoin::polar(exp(z.re), z.im);
}

template <RealNumber T>
ADJOIN_INLINE Complex<T> log(const Complex<T>& z) {
  return {log(adjoin::abs(z)), adjoin::arg(z)};
}

/// The root in the right half-plane. Policy: at 0 its slope is 0.
template <RealNumber T>
ADJOIN_INLINE Complex<T> sqrt(const Complex<T>& z) {
  if (z == 0) return {};
  // The larger part comes from a sum that cannot cancel, and the smaller from the larger.
  const bool is_right = z.re >= 0;
  const T larger = sqrt(adjoin::abs(z) / 2 + (is_right ? z.re / 2 : -z.re / 2));
  const T smaller = z.im / (2 * larger);
  const T sign = copysign(T(1), z.im);
  return is_right ? Complex<T>{larger, smaller} : Complex<T>{sign * smaller, sign * larger};
}

/// The principal value, for a real or a complex exponent. A base of 0 gives 0, or 1 with the exponent 0.
template <RealNumber T, class Exponent>
  requires detail::ComplexOperands<Complex<T>, Exponent>
ADJOIN_INLINE auto pow(const Complex<T>& z, const Exponent& exponent) {
  using Result = decltype(z * exponent);
  if (z == 0) return Result{z == exponent ? 1.0F : 0.0F};
  return adjoin::exp(adjoin::log(z) * exponent);
}

template <RealNumber T>
ADJOIN_INLINE Complex<T> sin(const Complex<T>& z) {
  return {sin(z.re) * cosh(z.im), cos(z.re) * sinh(z.im)};
}

template <RealNumber T>
ADJOIN_INLINE Complex<T> cos(const Complex<T>& z) {
  return {cos(z.re) * cosh(z.im), -sin(z.re) * sinh(z.im)};
}

}  // namespace adjoin
