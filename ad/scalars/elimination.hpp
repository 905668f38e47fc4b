// Linear systems, inverses and determinants of small matrices. Their derivatives are those of the arithmetic.
#pragma once

#include <adjoin/ad/scalars/geometry.hpp>
#include <adjoin/core/mat.hpp>

namespace adjoin {
namespace detail {

// Makes `a` upper triangular by Gaussian elimination with partial pivoting, and does the same to the rows of `b`.
// Returns the sign of the permutation. Every index is a constant, so that both stay in registers.
template <class A, class B, int N, int C>
ADJOIN_INLINE int eliminate([[maybe_unused]] Mat<A, N, N>& a, [[maybe_unused]] Mat<B, N, C>& b) {
  int sign = 1;
  adjoin::unrolled<N - 1>([&]<int K>(std::integral_constant<int, K> /*column*/) ADJOIN_LAMBDA {
    const auto size_in_row = [&](int i) ADJOIN_LAMBDA { return adjoin::abs(adjoin::stop_gradient(a(i, K))); };
    adjoin::unrolled<N - 1 - K>([&](int below) ADJOIN_LAMBDA {
      const int i = K + 1 + below;
      if (!(size_in_row(i) > size_in_row(K))) return;
      const auto row_of_a = a[i];
      const auto row_of_b = b[i];
      a[i] = a[K];
      b[i] = b[K];
      a[K] = row_of_a;
      b[K] = row_of_b;
      sign = -sign;
    });
    adjoin::unrolled<N - 1 - K>([&](int below) ADJOIN_LAMBDA {
      const int i = K + 1 + below;
      const A factor = a(i, K) / a(K, K);
      adjoin::unrolled<N - 1 - K>([&](int right)
                                      ADJOIN_LAMBDA { a(i, K + 1 + right) -= factor * a(K, K + 1 + right); });
      b[i] -= factor * b[K];
    });
  });
  return sign;
}

}  // namespace detail

/// The X for which `a * X` is `b`. If `a` is singular, some of its elements are infinite or NaN.
template <RealNumber A, RealNumber B, int N, int C>
ADJOIN_INLINE auto solve(Mat<A, N, N> a, const Mat<B, N, C>& b) {
  auto x = adjoin::convert<Mat<real_t<A, B>, N, C>>(b);
  detail::eliminate(a, x);
  adjoin::unrolled<N>([&](int from_end) ADJOIN_LAMBDA {
    const int i = N - 1 - from_end;
    adjoin::unrolled<N>([&](int j) ADJOIN_LAMBDA {
      if (j > i) x[i] -= a(i, j) * x[j];
    });
    x[i] /= a(i, i);
  });
  return x;
}

template <RealNumber A, RealNumber B, int N>
ADJOIN_INLINE auto solve(const Mat<A, N, N>& a, const Vec<B, N>& b) {
  return adjoin::solve(a, adjoin::from_columns(b)).column(0);
}

template <RealNumber T, int N>
ADJOIN_INLINE auto inverse(const Mat<T, N, N>& a) {
  return adjoin::solve(a, Mat<detail::Plain<T>, N, N>::identity());
}

/// Up to 4 x 4 it is a polynomial, which has derivatives at a singular matrix too. A larger one that is singular may
/// give NaN.
template <RealNumber T, int N>
ADJOIN_INLINE T determinant(const Mat<T, N, N>& a) {
  if constexpr (N == 1) {
    return a(0, 0);
  } else if constexpr (N <= 4) {
    T sum = 0;
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
      const auto minor =
          detail::tabulate<N - 1, N - 1>([&](int i, int j) ADJOIN_LAMBDA { return a(i + 1, j < k ? j : j + 1); });
      const T term = a(0, k) * adjoin::determinant(minor);
      sum = k == 0 ? term : (k % 2 == 0 ? T(sum + term) : T(sum - term));
    });
    return sum;
  } else {
    Mat<T, N, N> upper = a;
    Mat<T, N, 1> unused{};
    T product = detail::eliminate(upper, unused);
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { product *= upper(k, k); });
    return product;
  }
}

}  // namespace adjoin
