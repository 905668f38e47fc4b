// Small matrices of fixed size, and their arithmetic.
#pragma once

#include <adjoin/core/components.hpp>

namespace adjoin {

/// R rows of C values: `Mat<float, 2, 2>{{{1, 2}, {3, 4}}}`. An element is `m(i, j)`, and a row is `m[i]`.
template <class T, int R, int C = R>
  requires(R >= 1 && C >= 1)
struct Mat {
  Vec<T, C> rows[R];

  ADJOIN_INLINE constexpr Vec<T, C>& operator[](Index i) { return rows[i]; }
  ADJOIN_INLINE constexpr const Vec<T, C>& operator[](Index i) const { return rows[i]; }
  ADJOIN_INLINE constexpr T& operator()(Index i, Index j) { return rows[i][j]; }
  ADJOIN_INLINE constexpr const T& operator()(Index i, Index j) const { return rows[i][j]; }

  ADJOIN_DETAIL_ASSIGNS_ELEMENT(Mat)

  ADJOIN_INLINE constexpr Vec<T, R> column(Index j) const {
    Vec<T, R> result{};
    adjoin::unrolled<R>([&](int i) ADJOIN_LAMBDA { result[i] = rows[i][j]; });
    return result;
  }

  ADJOIN_INLINE static constexpr Mat identity() {
    Mat result{};
    adjoin::unrolled<R * C>([&](int k) ADJOIN_LAMBDA { result(k / C, k % C) = T(k / C == k % C ? 1 : 0); });
    return result;
  }
};

namespace detail {

template <class T, int R, int C>
inline constexpr int part_count<Mat<T, R, C>> = R;

template <class T, int R, int C>
struct Shape<Mat<T, R, C>> {
  using Real = typename Shape<T>::Real;
  template <class To>
  using With = Mat<typename Shape<T>::template With<To>, R, C>;
};

// The matrix whose elements are `element(i, j)`.
template <int R, int C, class Element>
ADJOIN_INLINE constexpr auto tabulate(const Element& element) {
  Mat<typename DeclaredAs<std::remove_cvref_t<decltype(element(0, 0))>>::Type, R, C> result{};
  adjoin::unrolled<R * C>([&](int k) ADJOIN_LAMBDA { result(k / C, k % C) = element(k / C, k % C); });
  return result;
}

}  // namespace detail

template <class A, class B, int R, int C>
ADJOIN_INLINE constexpr auto operator+(const Mat<A, R, C>& a, const Mat<B, R, C>& b) {
  return detail::tabulate<R, C>([&](int i, int j) ADJOIN_LAMBDA { return a(i, j) + b(i, j); });
}

template <class A, class B, int R, int C>
ADJOIN_INLINE constexpr auto operator-(const Mat<A, R, C>& a, const Mat<B, R, C>& b) {
  return detail::tabulate<R, C>([&](int i, int j) ADJOIN_LAMBDA { return a(i, j) - b(i, j); });
}

template <class A, int R, int C>
ADJOIN_INLINE constexpr auto operator-(const Mat<A, R, C>& a) {
  return detail::tabulate<R, C>([&](int i, int j) ADJOIN_LAMBDA { return -a(i, j); });
}

template <class A, int R, int C, Scalar S>
ADJOIN_INLINE constexpr auto operator*(const Mat<A, R, C>& a, const S& scale) {
  return detail::tabulate<R, C>([&](int i, int j) ADJOIN_LAMBDA { return a(i, j) * scale; });
}

template <Scalar S, class A, int R, int C>
ADJOIN_INLINE constexpr auto operator*(const S& scale, const Mat<A, R, C>& a) {
  return a * scale;
}

template <class A, int R, int C, Scalar S>
ADJOIN_INLINE constexpr auto operator/(const Mat<A, R, C>& a, const S& divisor) {
  return detail::tabulate<R, C>([&](int i, int j) ADJOIN_LAMBDA { return a(i, j) / divisor; });
}

template <class A, class B, int R, int Inner, int C>
ADJOIN_INLINE constexpr auto operator*(const Mat<A, R, Inner>& a, const Mat<B, Inner, C>& b) {
  return detail::tabulate<R, C>([&](int i, int j) ADJOIN_LAMBDA { return dot(a[i], b.column(j)); });
}

template <class A, class B, int R, int C>
ADJOIN_INLINE constexpr auto operator*(const Mat<A, R, C>& a, const Vec<B, C>& x) {
  return detail::tabulate<1, R>([&](int /*zero*/, int i) ADJOIN_LAMBDA { return dot(a[i], x); })[0];
}

template <class A, class B, int R, int C>
ADJOIN_INLINE constexpr Mat<A, R, C>& operator+=(Mat<A, R, C>& a, const Mat<B, R, C>& b) {
  adjoin::unrolled<R>([&](int i) ADJOIN_LAMBDA { a[i] += b[i]; });
  return a;
}

template <class A, class B, int R, int C>
ADJOIN_INLINE constexpr Mat<A, R, C>& operator-=(Mat<A, R, C>& a, const Mat<B, R, C>& b) {
  adjoin::unrolled<R>([&](int i) ADJOIN_LAMBDA { a[i] -= b[i]; });
  return a;
}

template <class A, int R, int C, Scalar S>
ADJOIN_INLINE constexpr Mat<A, R, C>& operator*=(Mat<A, R, C>& a, S scale) {
  adjoin::unrolled<R>([&](int i) ADJOIN_LAMBDA { a[i] *= scale; });
  return a;
}

template <class A, int R, int C, Scalar S>
ADJOIN_INLINE constexpr Mat<A, R, C>& operator/=(Mat<A, R, C>& a, S divisor) {
  adjoin::unrolled<R>([&](int i) ADJOIN_LAMBDA { a[i] /= divisor; });
  return a;
}

template <class A, class B, int R, int C>
ADJOIN_INLINE constexpr bool operator==(const Mat<A, R, C>& a, const Mat<B, R, C>& b) {
  bool equal = true;
  adjoin::unrolled<R>([&](int i) ADJOIN_LAMBDA { equal = equal && a[i] == b[i]; });
  return equal;
}

template <class T, int R, int C>
ADJOIN_INLINE constexpr Mat<T, C, R> transpose(const Mat<T, R, C>& a) {
  Mat<T, C, R> result{};
  adjoin::unrolled<C>([&](int j) ADJOIN_LAMBDA { result[j] = a.column(j); });
  return result;
}

template <class T, int N>
ADJOIN_INLINE constexpr T trace(const Mat<T, N, N>& a) {
  T sum = a(0, 0);
  adjoin::unrolled<N - 1>([&](int i) ADJOIN_LAMBDA { sum += a(i + 1, i + 1); });
  return sum;
}

/// The sum of the products of corresponding elements.
template <class A, class B, int R, int C>
ADJOIN_INLINE constexpr auto dot(const Mat<A, R, C>& a, const Mat<B, R, C>& b) {
  auto sum = dot(a[0], b[0]);
  adjoin::unrolled<R - 1>([&](int i) ADJOIN_LAMBDA { sum += dot(a[i + 1], b[i + 1]); });
  return sum;
}

/// The matrix whose elements are `a[i] * b[j]`.
template <class A, int R, class B, int C>
ADJOIN_INLINE constexpr auto outer(const Vec<A, R>& a, const Vec<B, C>& b) {
  return detail::tabulate<R, C>([&](int i, int j) ADJOIN_LAMBDA { return a[i] * b[j]; });
}

/// The matrix that has these values on its diagonal, and zeros elsewhere.
template <class T, int N>
ADJOIN_INLINE constexpr auto diagonal(const Vec<T, N>& values) {
  return detail::tabulate<N, N>([&](int i, int j) ADJOIN_LAMBDA { return i == j ? values[i] : T(0); });
}

/// The matrix with the given columns.
template <class T, int R, std::same_as<Vec<T, R>>... Rest>
ADJOIN_INLINE constexpr auto from_columns(const Vec<T, R>& first, const Rest&... rest) {
  return adjoin::transpose(Mat<T, 1 + sizeof...(Rest), R>{{first, rest...}});
}

}  // namespace adjoin
