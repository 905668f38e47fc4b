// Complex numbers for kernels, where std::complex does not compile.
#pragma once

#include <adjoin/core/components.hpp>

namespace adjoin {

/// re + i im, laid out as `std::complex<T>` is but aligned to its whole size.
template <class T>
struct alignas(Vec<T, 2>) Complex {
  T re;
  T im{};
  ADJOIN_FIELDS(re, im)

  ADJOIN_INLINE friend constexpr Complex operator-(const Complex& a) { return {-a.re, -a.im}; }
  ADJOIN_INLINE friend constexpr Complex operator+(const Complex& a, const Complex& b) {
    return {a.re + b.re, a.im + b.im};
  }
  ADJOIN_INLINE friend constexpr Complex operator-(const Complex& a, const Complex& b) {
    return {a.re - b.re, a.im - b.im};
  }
  ADJOIN_INLINE friend constexpr Complex operator*(const Complex& a, const Complex& b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  ADJOIN_INLINE friend constexpr Complex operator*(const Complex& a, const T& b) { return {a.re * b, a.im * b}; }
  ADJOIN_INLINE friend constexpr Complex operator*(const T& a, const Complex& b) { return b * a; }
  ADJOIN_INLINE friend constexpr Complex operator/(const Complex& a, const T& b) { return {a.re / b, a.im / b}; }

  // Smith's method: dividing through by the larger part keeps |b|² from overflowing.
  ADJOIN_INLINE friend constexpr Complex operator/(const Complex& a, const Complex& b) {
    if ((b.re < 0 ? -b.re : b.re) >= (b.im < 0 ? -b.im : b.im)) {
      const T ratio = b.im / b.re;
      return Complex{a.re + a.im * ratio, a.im - a.re * ratio} / (b.re + b.im * ratio);
    }
    const T ratio = b.re / b.im;
    return Complex{a.re * ratio + a.im, a.im * ratio - a.re} / (b.re * ratio + b.im);
  }

  ADJOIN_INLINE friend constexpr bool operator==(const Complex& a, const Complex& b) {
    return a.re == b.re && a.im == b.im;
  }
};

/// The complex conjugate.
template <RealNumber T>
ADJOIN_INLINE constexpr Complex<T> conj(const Complex<T>& z) {
  return {z.re, -z.im};
}

}  // namespace adjoin
