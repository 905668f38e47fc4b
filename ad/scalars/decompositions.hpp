// The eigenvalues of a small symmetric matrix, functions of such a matrix, and the polar decomposition.
//
// Each is found by an iteration on plain numbers. Its derivatives come from a formula at the solution, because those of
// the iteration are infinite where eigenvalues repeat, as they do in every solid at rest.
#pragma once

#include <adjoin/ad/scalars/elimination.hpp>
#include <adjoin/ad/scalars/local_gradient.hpp>

namespace adjoin {

/// The matrix is `vectors * diagonal(values) * transpose(vectors)`. The values rise, and the vectors are columns.
template <class T, int N>
struct Eigensystem {
  Vec<T, N> values;
  Mat<T, N, N> vectors;
  ADJOIN_FIELDS(values, vectors)
};

/// The matrix is `rotation * stretch`.
template <class T, int N>
struct PolarFactors {
  Mat<T, N, N> rotation;
  Mat<T, N, N> stretch;
  ADJOIN_FIELDS(rotation, stretch)
};

namespace detail {

template <class T, int N>
ADJOIN_INLINE auto symmetric_part(const Mat<T, N, N>& a) {
  return detail::tabulate<N, N>([&](int i, int j)
                                    ADJOIN_LAMBDA { return i == j ? a(i, i) : T(a(i, j) / 2 + a(j, i) / 2); });
}

// One of Jacobi's rotations, which zeroes the element (p, q). It says whether there was anything to do.
template <std::floating_point T, int N>
ADJOIN_INLINE bool rotate_away(Mat<T, N, N>& a, Mat<T, N, N>& vectors, int p, int q) {
  constexpr T epsilon = std::numeric_limits<T>::epsilon();
  const T off = a(p, q);
  if (adjoin::abs(off) <= epsilon / 8 * adjoin::sqrt(adjoin::abs(a(p, p))) * adjoin::sqrt(adjoin::abs(a(q, q))))
    return false;
  const T cotangent = (a(q, q) / 2 - a(p, p) / 2) / off;
  const T tangent =
      adjoin::copysign(T{1}, cotangent) / (adjoin::abs(cotangent) + adjoin::sqrt(cotangent * cotangent + 1));
  const T cosine = 1 / adjoin::sqrt(tangent * tangent + 1);
  const auto turn = [&](Vec<T, N>& row) ADJOIN_LAMBDA {
    const T first = row[p];
    row[p] = cosine * (first - tangent * row[q]);
    row[q] = cosine * (row[q] + tangent * first);
  };
  adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
    turn(vectors[k]);
    if (k == p || k == q) return;
    turn(a[k]);
    a(p, k) = a(k, p);
    a(q, k) = a(k, q);
  });
  a(p, p) -= tangent * off;
  a(q, q) += tangent * off;
  a(p, q) = a(q, p) = 0;
  return true;
}

template <std::floating_point T, int N>
ADJOIN_INLINE Eigensystem<T, N> jacobi(Mat<T, N, N> a) {
  constexpr int most_sweeps = 30;  // It converges quadratically, as a rule in four or five.
  auto vectors = Mat<T, N, N>::identity();
  bool has_rotated = true;
  for (int sweep = 0; sweep < most_sweeps && has_rotated; ++sweep) {
    has_rotated = false;
    adjoin::unrolled<N * N>([&](int k) ADJOIN_LAMBDA {
      if (k / N < k % N) has_rotated = detail::rotate_away(a, vectors, k / N, k % N) || has_rotated;
    });
  }
  Eigensystem<T, N> result{{}, adjoin::transpose(vectors)};
  adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { result.values[k] = a(k, k); });
  adjoin::unrolled<N * N>([&](int k) ADJOIN_LAMBDA {
    const int i = k / N;
    const int j = k % N;
    if (i >= j || !(result.values[j] < result.values[i])) return;
    const Eigensystem<T, N> before = result;
    result.values[i] = before.values[j];
    result.values[j] = before.values[i];
    result.vectors[i] = before.vectors[j];
    result.vectors[j] = before.vectors[i];
  });
  return {result.values, adjoin::transpose(result.vectors)};
}

template <std::floating_point T, int N>
ADJOIN_INLINE T spectral_radius(const Vec<T, N>& rising) {
  return adjoin::max(adjoin::abs(rising[0]), adjoin::abs(rising[N - 1]));
}

// The divided differences of a function. Where points are so close that a quotient would cancel, they are derivatives.
template <std::floating_point T, class Function>
struct DividedDifferences {
  const Function& function;
  T scale;

  ADJOIN_INLINE T first(T a, T b) const {
    const T middle = (a + b) / 2;
    if (are_close(a, b, std::same_as<T, float> ? 5e-3 : 6e-6)) return slope_at(middle);
    return (function(b) - function(a)) / (b - a);
  }

  // The points must rise.
  ADJOIN_INLINE T second(T a, T b, T c) const {
    if (!are_close(a, c, std::same_as<T, float> ? 5e-2 : 1e-3)) return (first(b, c) - first(a, b)) / (c - a);
    return std::get<1>(adjoin::value_and_derivative([&](const auto& x) ADJOIN_LAMBDA { return slope_at(x); },
                                                    (a + b + c) / 3)) /
           2;
  }

 private:
  template <class Real>
  ADJOIN_INLINE Real slope_at(const Real& x) const {
    return std::get<1>(adjoin::value_and_derivative(function, x));
  }

  // A function such as `log` changes on the scale of its argument, which may be far below that of the matrix.
  ADJOIN_INLINE bool are_close(T a, T b, double ratio) const {
    const T least = 64 * std::numeric_limits<T>::epsilon() * scale;
    return adjoin::abs(b - a) <=
           adjoin::max(static_cast<T>(ratio) * adjoin::min(adjoin::abs(a), adjoin::abs(b)), least);
  }
};

// The rotation of the quaternion (w, v), which need not have length 1.
template <class W, class T>
ADJOIN_INLINE auto rotation_of(const W& w, const Vec3<T>& v) {
  const T squared = adjoin::dot(v, v);
  const Mat<T, 3> turn{{{0, -v[2], v[1]}, {v[2], 0, -v[0]}, {-v[1], v[0], 0}}};
  return ((w * w - squared) * Mat<Plain<T>, 3>::identity() + 2 * (adjoin::outer(v, v) + w * turn)) / (w * w + squared);
}

// Twice the axial vector of the antisymmetric part.
template <class T>
ADJOIN_INLINE Vec3<T> twist_of(const Mat<T, 3>& a) {
  return {a(2, 1) - a(1, 2), a(0, 2) - a(2, 0), a(1, 0) - a(0, 1)};
}

// Horn's method: the quaternion of the nearest rotation is the last eigenvector of a matrix that is linear in `a`.
template <std::floating_point T>
ADJOIN_INLINE Mat<T, 3> nearest_rotation(const Mat<T, 3>& a) {
  const T sum = adjoin::trace(a);
  const Vec3<T> twist = detail::twist_of(a);
  const Mat<T, 4> form = detail::tabulate<4, 4>([&](int i, int j) ADJOIN_LAMBDA {
    if (i == 3 || j == 3) return i == j ? sum : twist[adjoin::min(i, j)];
    return a(i, j) + a(j, i) - (i == j ? sum : 0);
  });
  const Vec<T, 4> quaternion = detail::jacobi(form).vectors.column(3);
  return detail::rotation_of(quaternion[3], Vec3<T>{quaternion[0], quaternion[1], quaternion[2]});
}

}  // namespace detail

/// The eigenvalues and eigenvectors of the symmetric part of `a`. The values have first derivatives everywhere. The
/// vectors of a value that repeats have none, and give NaN; `symmetric_function` has no such trouble.
template <RealNumber T, int N>
ADJOIN_INLINE Eigensystem<T, N> symmetric_eigen(const Mat<T, N, N>& a) {
  if constexpr (!Differentiable<T>) {
    return detail::jacobi(detail::symmetric_part(a));
  } else {
    using P = detail::Plain<T>;
    const auto solution = adjoin::symmetric_eigen(adjoin::primal(a));
    const auto& values = solution.values;
    const auto& vectors = solution.vectors;
    const P least_gap = 16 * std::numeric_limits<P>::epsilon() * detail::spectral_radius(adjoin::stop_gradient(values));
    const auto slope_between = [&](int k, int l) ADJOIN_LAMBDA {
      return detail::symmetric_part(adjoin::outer(vectors.column(k), vectors.column(l)));
    };
    Eigensystem<T, N> result{};
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
      result.values[k] = adjoin::chain(values[k], adjoin::partial(a, slope_between(k, k)));
      adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { result.vectors(i, k) = vectors(i, k); });
      adjoin::unrolled<N>([&](int l) ADJOIN_LAMBDA {
        if (l == k) return;
        // The angle, which is zero, by which the vector k has turned towards the vector l.
        const auto gap = values[k] - values[l];
        const P is_apart =
            adjoin::abs(adjoin::stop_gradient(gap)) > least_gap ? 1 : std::numeric_limits<P>::quiet_NaN();
        const T angle = adjoin::chain(P{0}, adjoin::partial(a, slope_between(k, l) * (is_apart / gap)));
        adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { result.vectors(i, k) += angle * vectors(i, l); });
      });
    });
    return result;
  }
}

/// The symmetric part of `a` with `function` applied to its eigenvalues, such as its logarithm. Its first and second
/// derivatives are right where eigenvalues repeat. The function must be generic, and capture no derivatives.
template <RealNumber T, int N, std::invocable<detail::Plain<T>> Function>
ADJOIN_INLINE Mat<T, N, N> symmetric_function(const Mat<T, N, N>& a, const Function& function) {
  using P = detail::Plain<T>;
  constexpr int order = detail::Nesting<T>::depth;
  static_assert(order <= 2, "adjoin: symmetric_function has first and second derivatives only");
  static_assert(std::floating_point<std::invoke_result_t<Function, P>>,
                "adjoin: the function of symmetric_function may capture no value with derivatives");
  const Eigensystem<P, N> solution = adjoin::symmetric_eigen(adjoin::stop_gradient(a));
  const Vec<P, N>& values = solution.values;
  Mat<T, N, N> series = detail::tabulate<N, N>(
      [&](int i, int j) ADJOIN_LAMBDA { return T(i == j ? static_cast<P>(function(values[i])) : 0); });
  if constexpr (order > 0) {
    // The Taylor series in the change of `a`, which is zero but for its derivatives, in the basis of the eigenvectors.
    const detail::DividedDifferences<P, Function> differences{function, detail::spectral_radius(values)};
    const auto change =
        adjoin::transpose(solution.vectors) * detail::symmetric_part(a - adjoin::stop_gradient(a)) * solution.vectors;
    adjoin::unrolled<N * N>([&](int at) ADJOIN_LAMBDA {
      const int i = at / N;
      const int j = at % N;
      if (i > j) return;
      series(i, j) += differences.first(values[i], values[j]) * change(i, j);
      if constexpr (order > 1) {
        adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
          const int middle = adjoin::min(adjoin::max(i, k), j);
          series(i, j) += differences.second(values[adjoin::min(i, k)], values[middle], values[adjoin::max(j, k)]) *
                          change(i, k) * change(k, j);
        });
      }
      series(j, i) = series(i, j);
    });
  }
  return solution.vectors * series * adjoin::transpose(solution.vectors);
}

/// The nearest rotation to `a`, and the symmetric stretch that is left. Where `a` inverts, the stretch has one negative
/// eigenvalue, the smallest in size. The derivatives are finite unless two of its eigenvalues sum to zero.
template <RealNumber T, int N>
  requires(N == 2 || N == 3)
ADJOIN_INLINE PolarFactors<T, N> polar_decomposition(const Mat<T, N, N>& a) {
  Mat<T, N, N> rotation{};
  if constexpr (N == 2) {
    const Vec<T, 2> direction{a(0, 0) + a(1, 1), a(1, 0) - a(0, 1)};
    // Every rotation is equally near if that is zero.
    const Vec<T, 2> unit = direction[0] == 0 && direction[1] == 0 ? Vec<T, 2>{1, 0} : adjoin::normalize(direction);
    rotation = {{{unit[0], -unit[1]}, {unit[1], unit[0]}}};
  } else {
    rotation = adjoin::convert<Mat<T, 3>>(detail::nearest_rotation(adjoin::stop_gradient(a)));
    // Each of Newton's steps leaves the value as it is, and makes one more order of derivatives right.
    adjoin::unrolled<detail::Nesting<T>::depth>([&](int /*order*/) ADJOIN_LAMBDA {
      const Mat<T, 3> rest = adjoin::transpose(rotation) * a;
      const Vec3<T> twist = detail::twist_of(rest);
      const Mat<T, 3> stiffness =
          adjoin::trace(rest) * Mat<detail::Plain<T>, 3>::identity() - detail::symmetric_part(rest);
      rotation = rotation * detail::rotation_of(2, adjoin::solve(stiffness, twist - adjoin::stop_gradient(twist)));
    });
  }
  return {rotation, detail::symmetric_part(adjoin::transpose(rotation) * a)};
}

}  // namespace adjoin
