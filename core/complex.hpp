// Complex numbers for kernels, where std::complex does not compile.
#pragma once

#include <adjoin/core/components.hpp>

namespace adjoin {

template <class T>
struct Complex;

namespace detail {

// The complex number of the standard library or Kokkos.
template <class C>
concept ForeignComplex = std::floating_point<typename C::value_type> && requires(const C& z) {
  z.real();
  z.imag();
};

template <class T>
inline constexpr bool is_complex = false;
template <class T>
inline constexpr bool is_complex<Complex<T>> = true;

}  // namespace detail

/// re + i im, laid out as `std::complex<T>` is but aligned to its whole size.
template <class T>
struct alignas(Vec<T, 2>) Complex {
  T re;
  T im{};
  ADJOIN_DETAIL_FIELDS(re, im)
  ADJOIN_DETAIL_ASSIGNS_ELEMENT(Complex)

  /// The parts, by their names in `std::complex`.
  ADJOIN_INLINE constexpr T& real() & { return re; }
  ADJOIN_INLINE constexpr T& imag() & { return im; }
  ADJOIN_INLINE constexpr const T real() const& { return re; }
  ADJOIN_INLINE constexpr const T imag() const& { return im; }

  /// Takes a real number, or the complex number of the standard library or Kokkos.
  template <class Other>
    requires detail::ForeignComplex<Other> || (Scalar<Other> && std::convertible_to<Other, T>)
  ADJOIN_INLINE constexpr Complex& operator=(const Other& other) & {
    if constexpr (Scalar<Other>)
      *this = Complex{static_cast<T>(other)};
    else
      *this = Complex{static_cast<T>(other.real()), static_cast<T>(other.imag())};
    return *this;
  }

  /// Converts to another precision, to a number with derivatives, or to the complex number of the standard library or
  /// Kokkos.
  template <class U>
    requires(!std::same_as<T, U> && std::convertible_to<T, U>)
  ADJOIN_INLINE constexpr operator Complex<U>() const {
    return {static_cast<U>(re), static_cast<U>(im)};
  }
  template <detail::ForeignComplex Other>
    requires std::floating_point<T>
  ADJOIN_INLINE constexpr operator Other() const {
    return Other(re, im);
  }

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

namespace detail {

template <class T>
concept AnyComplex = is_complex<T> || ForeignComplex<T>;

// Operands of which one is a `Complex`. The friends above are preferred wherever they fit exactly.
template <class A, class B>
concept ComplexOperands =
    (is_complex<A> && (AnyComplex<B> || Scalar<B>)) || (is_complex<B> && (ForeignComplex<A> || Scalar<A>));

// The type of a result's parts. A real operand takes the type of the other's parts if it can, so that `z * 0.5` is
// like z.
template <class A, class B>
constexpr auto common_part() {
  if constexpr (Scalar<A>) {
    return detail::common_part<B, A>();
  } else if constexpr (Scalar<B>) {
    using T = std::remove_cvref_t<decltype(std::declval<A>().real())>;
    if constexpr (std::convertible_to<B, T>)
      return std::type_identity<T>{};
    else
      return std::type_identity<real_t<T, B>>{};
  } else {
    return std::type_identity<real_t<decltype(std::declval<A>().real()), decltype(std::declval<B>().real())>>{};
  }
}

// An operand over the parts of the result of an A and a B. A real one stays real.
template <class A, class B, class X>
ADJOIN_INLINE constexpr auto promoted(const X& x) {
  using T = typename decltype(detail::common_part<A, B>())::type;
  if constexpr (Scalar<X>)
    return static_cast<T>(x);
  else
    return Complex<T>{static_cast<T>(x.real()), static_cast<T>(x.imag())};
}

}  // namespace detail

template <class A, class B>
  requires detail::ComplexOperands<A, B>
ADJOIN_INLINE constexpr auto operator+(const A& a, const B& b) {
  if constexpr (Scalar<A>) {
    return b + a;
  } else if constexpr (auto sum = detail::promoted<A, B>(a); Scalar<B>) {
    sum.re = sum.re + detail::promoted<A, B>(b);
    return sum;
  } else {
    return sum + detail::promoted<A, B>(b);
  }
}

template <class A, class B>
  requires detail::ComplexOperands<A, B>
ADJOIN_INLINE constexpr auto operator-(const A& a, const B& b) {
  return detail::promoted<A, B>(a) + -detail::promoted<A, B>(b);
}

template <class A, class B>
  requires detail::ComplexOperands<A, B>
ADJOIN_INLINE constexpr auto operator*(const A& a, const B& b) {
  return detail::promoted<A, B>(a) * detail::promoted<A, B>(b);
}

template <class A, class B>
  requires detail::ComplexOperands<A, B>
ADJOIN_INLINE constexpr auto operator/(const A& a, const B& b) {
  if constexpr (const auto divisor = detail::promoted<A, B>(b); Scalar<A>)
    return decltype(divisor){detail::promoted<A, B>(a)} / divisor;
  else
    return detail::promoted<A, B>(a) / divisor;
}

template <class T, class B>
  requires detail::ComplexOperands<Complex<T>, B>
ADJOIN_INLINE constexpr bool operator==(const Complex<T>& a, const B& b) {
  if constexpr (Scalar<B>)
    return a.re == b && a.im == 0;
  else
    return a.re == b.real() && a.im == b.imag();
}

template <class T>
ADJOIN_INLINE constexpr Complex<T> operator+(const Complex<T>& z) {
  return z;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_COMPOUND(assign, op)                                          \
  template <class T, class B>                                                       \
    requires detail::ComplexOperands<Complex<T>, B>                                 \
  ADJOIN_INLINE constexpr Complex<T>& operator assign(Complex<T>& a, const B & b) { \
    return a = adjoin::convert<Complex<T>>(a op b);                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

ADJOIN_DETAIL_COMPOUND(+=, +)
ADJOIN_DETAIL_COMPOUND(-=, -)
ADJOIN_DETAIL_COMPOUND(*=, *)
ADJOIN_DETAIL_COMPOUND(/=, /)

#undef ADJOIN_DETAIL_COMPOUND

/// The real part.
template <RealNumber T>
ADJOIN_INLINE constexpr T real(const Complex<T>& z) {
  return z.re;
}

/// The imaginary part.
template <RealNumber T>
ADJOIN_INLINE constexpr T imag(const Complex<T>& z) {
  return z.im;
}

/// The complex conjugate.
template <RealNumber T>
ADJOIN_INLINE constexpr Complex<T> conj(const Complex<T>& z) {
  return {z.re, -z.im};
}

}  // namespace adjoin
