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

// The power of two that brings a plain vector's largest component near 1.
template <class P, int N>
ADJOIN_INLINE P unit_scale(const Vec<P, N>& v) {
  P largest = 0;
  adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { largest = adjoin::max(largest, adjoin::abs(v[i])); });
  return detail::unit_scale(largest);
}

// A vector as its length and its direction. For the zero vector all three are 0.
template <class T, int N>
struct Polar {
  T length;
  T inverse_length;
  Vec<T, N> unit;
};

// No derivative passes through the squared length, which has only half the range of the length.
template <class T, int N>
ADJOIN_INLINE Polar<T, N> polar(const Vec<T, N>& v) {
  if constexpr (Differentiable<T>) {
    const auto at = detail::polar(detail::below<T>(v));
    const auto& inverse = at.inverse_length;
    const T length = adjoin::chain(at.length, adjoin::partial(v, at.unit));
    // This stands for the length's logarithm, whose value is not needed. Through it no slope holds 1 / length².
    const T growth = adjoin::chain(0, adjoin::partial(length, inverse));
    const auto divided = [&](const T& part, const typename T::Primal& unit) ADJOIN_LAMBDA {
      return adjoin::chain(unit, adjoin::partial(part, inverse), adjoin::partial(growth, -unit));
    };
    return {length, adjoin::chain(inverse, adjoin::partial(growth, -inverse)),
            detail::zip(divided, v, at.unit, Upto<N>{})};
  } else {
    using Limits = PlainLimits<T>;
    const T square = adjoin::norm2(v);
    const auto out_of_range = square < Limits::min() / Limits::epsilon() || square > Limits::max();
    if (detail::rarely(out_of_range)) {
      const T scale = adjoin::select(out_of_range, detail::unit_scale(v), 1);
      const Vec<T, N> scaled = v * scale;
      const T scaled_square = adjoin::norm2(scaled);
      const T inverse = detail::rsqrt_or_zero(scaled_square);
      return {adjoin::sqrt(scaled_square) * detail::unit_scale(scale), inverse * scale, scaled * inverse};
    }
    const T inverse = adjoin::rsqrt(square);
    return {adjoin::sqrt(square), inverse, v * inverse};
  }
}

// The length, with no derivative of any order at the zero vector.
template <class T, int N>
ADJOIN_INLINE T norm_flat_at_zero(const Vec<T, N>& v) {
  const auto at = detail::polar(adjoin::primal(v));
  return adjoin::chain(at.length, adjoin::partial(v, at.unit));
}

// The square of the relative error that rounding may leave in a coordinate.
template <class P>
inline constexpr P collinear_noise = adjoin::power<2>(4 * std::numeric_limits<P>::epsilon());

// Whether two arms that meet at a point are collinear, as far as the rounding of their coordinates can tell. The
// arguments are squared lengths: of the arms' cross product, and of each arm with the point's position in its units.
template <class P>
ADJOIN_INLINE bool is_collinear(P normal, P first_arm, P first_apex, P second_arm, P second_apex) {
  return normal <= collinear_noise<P> * ((first_apex + 4 * first_arm) * second_arm + second_apex * first_arm);
}

// The same for arms in the units of the point.
template <class P>
ADJOIN_INLINE bool is_collinear(P normal, P apex, P first_arm, P second_arm) {
  return detail::is_collinear(normal, first_arm, apex, second_arm, apex);
}

// Whether any level of a scalar records on a tape.
template <class T>
inline constexpr bool has_tape = false;
template <Differentiable T>
inline constexpr bool has_tape<T> = requires(Carrier<T> x) { x.tape; } || has_tape<typename T::Primal>;

// A chain of N arms, each in a unit of its own, which changes no angle between them. Second derivatives pass through
// the seventh power of a length, so arms that are far from 1 are brought near it.
template <class T, int N>
struct Arms {
  using P = Plain<T>;

  Vec<Vec3<T>, N> vectors;
  Vec<P, N> scales;             // What each arm was multiplied by, and so what its slopes must be.
  Vec<Vec3<T>, N - 1> normals;  // The cross product of each arm with the next.
  Vec<T, N - 1> normal_squares;
  bool collinear = false;  // Whether any arm is collinear with the next.

  // `joints` are the points where the arms meet.
  ADJOIN_INLINE Arms(const Vec<Vec3<T>, N>& arms, const Vec<Vec3<P>, N - 1>& joints) : vectors(arms) {
    if constexpr (has_tape<T>) {
      // Recording inside a branch would take the tape out of registers.
      const Arms<P, N> plain(adjoin::stop_gradient(arms), joints);
      scales = plain.scales;
      collinear = plain.collinear;
      rescale();
    } else {
      adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { scales[k] = 1; });
      take_normals();
      if (detail::rarely(!is_ordinary(joints[0]))) {
        adjoin::unrolled<N>([&](int k)
                                ADJOIN_LAMBDA { scales[k] = detail::unit_scale(adjoin::stop_gradient(arms[k])); });
        rescale();
        adjoin::unrolled<N - 1>([&](int k) ADJOIN_LAMBDA { collinear = collinear || is_collinear_at(k, joints[k]); });
      }
    }
  }

 private:
  ADJOIN_INLINE P square(int k) const { return adjoin::norm2(adjoin::stop_gradient(vectors[k])); }

  ADJOIN_INLINE void take_normals() {
    adjoin::unrolled<N - 1>([&](int k) ADJOIN_LAMBDA {
      normals[k] = adjoin::cross(vectors[k], vectors[k + 1]);
      normal_squares[k] = adjoin::norm2(normals[k]);
    });
  }

  ADJOIN_INLINE void rescale() {
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { vectors[k] = vectors[k] * scales[k]; });
    take_normals();
  }

  // A quick test that the arms are neither too long, nor too short, nor collinear: `least` bounds the threshold of
  // `is_collinear` at every joint, and a normal cannot be long unless both its arms are.
  ADJOIN_INLINE bool is_ordinary(const Vec3<P>& first_joint) const {
    constexpr P most = adjoin::power<std::numeric_limits<P>::max_exponent / 8>(P(2));
    P total = square(0);
    adjoin::unrolled<N - 1>([&](int k) ADJOIN_LAMBDA { total += square(k + 1); });
    const P least = 4 * collinear_noise<P> * (adjoin::norm2(first_joint) + total) * total + 1 / (most * most * most);
    bool ordinary = total <= most;
    adjoin::unrolled<N - 1>([&](int k) ADJOIN_LAMBDA { ordinary = ordinary && normal_squares[k] > least; });
    return ordinary;
  }

  ADJOIN_INLINE bool is_collinear_at(int k, const Vec3<P>& joint) const {
    // It is kept finite, since it may be multiplied by an arm of length 0.
    const auto apex = [&](int arm) ADJOIN_LAMBDA {
      return adjoin::min(adjoin::norm2(joint * scales[arm]), std::numeric_limits<P>::max());
    };
    return detail::is_collinear(adjoin::stop_gradient(normal_squares[k]), square(k), apex(k), square(k + 1),
                                apex(k + 1));
  }
};

}  // namespace detail

/// The length. Policy: the gradient at the zero vector is 0. A second derivative takes the side to which its direction
/// points.
template <RealNumber T, int N>
ADJOIN_INLINE T norm(const Vec<T, N>& v) {
  const auto x = adjoin::primal(v);
  if constexpr (detail::has_tangents<real_t<decltype(x)>>) {
    const auto at = detail::polar(x);
    const auto at_zero = at.length == 0;
    Vec<detail::Plain<T>, N> side{};
    if (detail::rarely(at_zero)) side = detail::polar(detail::heading(x)).unit;
    // Adding 0 turns -0 into 0.
    return adjoin::chain(adjoin::select(at_zero, adjoin::dot(x, side) + 0, at.length),
                         adjoin::partial(v, adjoin::select(at_zero, side, at.unit)));
  } else {
    return detail::norm_flat_at_zero(v);
  }
}

/// The unit vector. Policy: the zero vector stays zero, with no derivative.
template <RealNumber T, int N>
ADJOIN_INLINE Vec<T, N> normalize(const Vec<T, N>& v) {
  return detail::polar(v).unit;
}

/// |a - b|. Policy: the gradient at coincident points is 0. A second derivative is as for `norm`.
template <RealNumber A, RealNumber B, int N>
ADJOIN_INLINE auto distance(const Vec<A, N>& a, const Vec<B, N>& b) {
  return adjoin::norm(a - b);
}

/// The angle at b between a and c, in [0, π], accurate near both ends. Policy: where the points are collinear to
/// rounding, the gradient is 0.
template <RealNumber T>
ADJOIN_INLINE T angle(const Vec3<T>& a, const Vec3<T>& b, const Vec3<T>& c) {
  const auto apex = adjoin::primal(b);
  const detail::Arms<real_t<decltype(apex)>, 2> arms({{adjoin::primal(a) - apex, adjoin::primal(c) - apex}},
                                                     {{adjoin::stop_gradient(b)}});
  const auto& u = arms.vectors[0];
  const auto& v = arms.vectors[1];
  const auto& normal = arms.normals[0];
  const auto& normal2 = arms.normal_squares[0];
  const bool straight = arms.collinear;
  const auto inverse = adjoin::rsqrt(normal2);
  const auto by_a = adjoin::cross(u, normal) * adjoin::select(straight, 0, inverse / adjoin::norm2(u)) * arms.scales[0];
  const auto by_c = adjoin::cross(normal, v) * adjoin::select(straight, 0, inverse / adjoin::norm2(v)) * arms.scales[1];
  // The square of the normal can underflow only where the points are collinear.
  const auto short_normal = detail::rarely(straight) ? adjoin::norm(adjoin::stop_gradient(normal)) : 0;
  const auto theta = adjoin::atan2(adjoin::select(straight, short_normal, adjoin::sqrt(normal2)), adjoin::dot(u, v));
  return adjoin::chain(adjoin::select(straight, adjoin::stop_gradient(theta), theta), adjoin::partial(a, by_a),
                       adjoin::partial(b, -(by_a + by_c)), adjoin::partial(c, by_c));
}

/// The angle about the axis b-c from a to d, in [-π, π], with the IUPAC sign. Policy: where three points in a row are
/// collinear to rounding it is 0, with no gradient.
template <RealNumber T>
ADJOIN_INLINE T dihedral(const Vec3<T>& a, const Vec3<T>& b, const Vec3<T>& c, const Vec3<T>& d) {
  const auto start = adjoin::primal(b);
  const auto end = adjoin::primal(c);
  const detail::Arms<real_t<decltype(start)>, 3> arms(
      {{start - adjoin::primal(a), end - start, adjoin::primal(d) - end}},
      {{adjoin::stop_gradient(b), adjoin::stop_gradient(c)}});
  const auto& first = arms.vectors[0];
  const auto& axis = arms.vectors[1];
  const auto& last = arms.vectors[2];
  const auto& m = arms.normals[0];
  const auto& n = arms.normals[1];
  const auto axis2 = adjoin::norm2(axis);
  const bool undefined = arms.collinear;
  const auto inverse = adjoin::select(undefined, 0, adjoin::rsqrt(axis2));
  const auto length = axis2 * inverse;
  const auto by_first = m * adjoin::select(undefined, 0, -length / arms.normal_squares[0]);
  const auto by_last = n * adjoin::select(undefined, 0, length / arms.normal_squares[1]);
  const auto shared =
      (by_first * adjoin::dot(first, axis) - by_last * adjoin::dot(last, axis)) * (inverse * inverse * arms.scales[1]);
  const auto by_a = by_first * arms.scales[0];
  const auto by_d = by_last * arms.scales[2];
  const auto phi = adjoin::atan2(length * adjoin::dot(first, n), adjoin::dot(m, n));
  return adjoin::chain(adjoin::select(undefined, 0, phi), adjoin::partial(a, by_a),
                       adjoin::partial(b, -(by_a + shared)), adjoin::partial(c, shared - by_d),
                       adjoin::partial(d, by_d));
}

}  // namespace adjoin
