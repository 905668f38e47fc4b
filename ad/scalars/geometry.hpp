// Lengths and angles, each with its derivative rule and a finite policy where it is singular.
#pragma once

#include <adjoin/ad/scalars/rules.hpp>
#include <limits>

namespace adjoin {

// This rule makes a dot product one node of a tape, where the products and sums of a 3-vector would make five.
template <class A, class B, int N>
  requires detail::Operands<A, B>
ADJOIN_INLINE constexpr auto dot(const Vec<A, N>& a, const Vec<B, N>& b) {
  using R = detail::Outer<A, B>;
  const auto factors = [](const auto& v) ADJOIN_LAMBDA {
    return detail::zip([]<class T>(const T& x, int /*unused*/) ADJOIN_LAMBDA { return detail::Factor<T>{x}; }, v, 0,
                       detail::Upto<N>{});
  };
  const auto x = detail::below<R>(a);
  const auto y = detail::below<R>(b);
  return adjoin::chain(adjoin::dot(x, y), adjoin::partial(a, factors(y)), adjoin::partial(b, factors(x)));
}

template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE constexpr auto cross(const Vec3<A>& a, const Vec3<B>& b) {
  using R = detail::Outer<A, B>;
  const auto x = detail::below<R>(a);
  const auto y = detail::below<R>(b);
  const auto product = adjoin::cross(x, y);
  const auto times = []<class T>(const auto& input, const T& factor)
                         ADJOIN_LAMBDA { return adjoin::partial(input, detail::Factor<T>{factor}); };
  const auto part = [&](int i, int j, int k) ADJOIN_LAMBDA {
    return adjoin::chain(product[i], times(a[j], y[k]), times(b[k], x[j]), times(a[k], -y[j]), times(b[j], -x[k]));
  };
  return Vec3<R>{{part(0, 1, 2), part(1, 2, 0), part(2, 0, 1)}};
}

/// The squared length.
template <Scalar T, int N>
ADJOIN_INLINE constexpr T norm2(const Vec<T, N>& v) {
  if constexpr (Differentiable<T>) {
    const auto x = detail::below<T>(v);
    const auto twice = [](const typename T::Primal& part, int /*unused*/)
                           ADJOIN_LAMBDA { return detail::Factor<typename T::Primal>{2 * part}; };
    return adjoin::chain(adjoin::norm2(x), adjoin::partial(v, detail::zip(twice, x, 0, detail::Upto<N>{})));
  } else {
    return adjoin::dot(v, v);
  }
}

namespace detail {

// 1 / sqrt(square), or 0 at 0.
template <class T>
ADJOIN_INLINE T inverse_length(const T& square) {
  return adjoin::select(square == 0, 0, adjoin::rsqrt(square));
}

// Whether two arms that meet at a point are collinear, as far as the rounding of their coordinates can tell. The
// arguments are squared lengths: of the arms' cross product, of the point's position, and of each arm.
template <class T>
ADJOIN_INLINE bool is_collinear(const T& normal, const T& apex, const T& first_arm, const T& second_arm) {
  constexpr auto noise = 4 * std::numeric_limits<Plain<T>>::epsilon();
  const auto arms = adjoin::stop_gradient(first_arm) + adjoin::stop_gradient(second_arm);
  return normal <= noise * noise * (adjoin::stop_gradient(apex) + arms) * arms;
}

}  // namespace detail

/// The length. Policy: the gradient at the zero vector is 0.
template <RealNumber T, int N>
ADJOIN_INLINE T norm(const Vec<T, N>& v) {
  if constexpr (Differentiable<T>) {
    const auto x = detail::below<T>(v);
    return adjoin::chain(adjoin::norm(x), adjoin::partial(v, x * detail::inverse_length(adjoin::norm2(x))));
  } else {
    return adjoin::sqrt(adjoin::norm2(v));
  }
}

/// The unit vector. Policy: the zero vector stays zero, with no derivative.
template <RealNumber T, int N>
ADJOIN_INLINE Vec<T, N> normalize(const Vec<T, N>& v) {
  return v * detail::inverse_length(adjoin::norm2(v));
}

/// |a - b|. Policy: the gradient at coincident points is 0.
template <RealNumber A, RealNumber B, int N>
ADJOIN_INLINE auto distance(const Vec<A, N>& a, const Vec<B, N>& b) {
  return adjoin::norm(a - b);
}

/// The angle at b between a and c, in [0, π], accurate near both ends. Policy: where the points are collinear to
/// rounding, the gradient is 0.
template <RealNumber T>
ADJOIN_INLINE T angle(const Vec3<T>& a, const Vec3<T>& b, const Vec3<T>& c) {
  const auto apex = adjoin::primal(b);
  const auto u = adjoin::primal(a) - apex;
  const auto v = adjoin::primal(c) - apex;
  const auto normal = adjoin::cross(u, v);
  const auto normal2 = adjoin::norm2(normal);
  const auto u2 = adjoin::norm2(u);
  const auto v2 = adjoin::norm2(v);
  const bool straight = detail::is_collinear(normal2, adjoin::norm2(apex), u2, v2);
  const auto inverse = adjoin::rsqrt(normal2);
  const auto by_a = adjoin::cross(u, normal) * adjoin::select(straight, 0, inverse / u2);
  const auto by_c = adjoin::cross(normal, v) * adjoin::select(straight, 0, inverse / v2);
  const auto theta = adjoin::atan2(adjoin::norm(normal), adjoin::dot(u, v));
  return adjoin::chain(adjoin::select(straight, adjoin::stop_gradient(theta), theta), adjoin::partial(a, by_a),
                       adjoin::partial(b, -(by_a + by_c)), adjoin::partial(c, by_c));
}

/// The angle about the axis b-c from a to d, in [-π, π], with the IUPAC sign. Policy: where three points in a row are
/// collinear to rounding it is 0, with no gradient.
template <RealNumber T>
ADJOIN_INLINE T dihedral(const Vec3<T>& a, const Vec3<T>& b, const Vec3<T>& c, const Vec3<T>& d) {
  const auto apex = adjoin::primal(b);
  const auto first = apex - adjoin::primal(a);
  const auto axis = adjoin::primal(c) - apex;
  const auto last = adjoin::primal(d) - adjoin::primal(c);
  const auto m = adjoin::cross(first, axis);
  const auto n = adjoin::cross(axis, last);
  const auto m2 = adjoin::norm2(m);
  const auto n2 = adjoin::norm2(n);
  const auto axis2 = adjoin::norm2(axis);
  const auto apex2 = adjoin::norm2(apex);
  const bool undefined = detail::is_collinear(m2, apex2, adjoin::norm2(first), axis2) ||
                         detail::is_collinear(n2, apex2, adjoin::norm2(last), axis2);
  const auto inverse = adjoin::select(undefined, 0, adjoin::rsqrt(axis2));
  const auto length = axis2 * inverse;
  const auto by_a = m * adjoin::select(undefined, 0, -length / m2);
  const auto by_d = n * adjoin::select(undefined, 0, length / n2);
  const auto shared = (by_a * adjoin::dot(first, axis) - by_d * adjoin::dot(last, axis)) * (inverse * inverse);
  const auto phi = adjoin::atan2(length * adjoin::dot(first, n), adjoin::dot(m, n));
  return adjoin::chain(adjoin::select(undefined, 0, phi), adjoin::partial(a, by_a),
                       adjoin::partial(b, -(by_a + shared)), adjoin::partial(c, shared - by_d),
                       adjoin::partial(d, by_d));
}

}  // namespace adjoin
