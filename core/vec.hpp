// Small vectors of fixed length.
#pragma once

#include <adjoin/core/operators.hpp>
#include <adjoin/core/scalar.hpp>
#include <cstddef>
#include <utility>

namespace adjoin {
namespace detail {

// Values of 2, 4, 8 or 16 bytes are aligned to their size, so that one instruction moves them.
constexpr std::size_t natural_alignment(std::size_t size, std::size_t least) {
  return size <= 16 && (size & (size - 1)) == 0 ? size : least;
}

}  // namespace detail

/// N values of one type: `Vec<float, 3>{1, 2, 3}`. It unpacks with structured bindings.
template <class T, int N>
  requires(N >= 1)
struct alignas(detail::natural_alignment(sizeof(T) * N, alignof(T))) Vec {
  T components[N];

  ADJOIN_INLINE static constexpr int size() { return N; }
  ADJOIN_INLINE constexpr T& operator[](Index i) { return components[i]; }
  ADJOIN_INLINE constexpr const T& operator[](Index i) const { return components[i]; }

  ADJOIN_DETAIL_ASSIGNS_ELEMENT(Vec)

  // Scalars with the same derivatives in two precisions convert, and so do their vectors.
  template <RealNumber U>
    requires(!std::same_as<T, U> && (detail::is_mixed<T> || detail::is_mixed<U>) && std::is_class_v<T> &&
             std::is_class_v<U> && std::is_assignable_v<U&, T>)
  ADJOIN_INLINE constexpr operator Vec<U, N>() const {
    Vec<U, N> other{};
    adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { other[i] = components[i]; });
    return other;
  }

  template <std::size_t I>
  ADJOIN_INLINE constexpr T& get() {
    return components[I];
  }
  template <std::size_t I>
  ADJOIN_INLINE constexpr const T& get() const {
    return components[I];
  }
};

template <class T, std::same_as<T>... Rest>
ADJOIN_DETAIL_GUIDE Vec(T, Rest...) -> Vec<T, 1 + sizeof...(Rest)>;

template <class T>
using Vec3 = Vec<T, 3>;

/// A 3-vector padded to four components, so that it loads, and adds atomically, in one instruction.
/// Kernels read it as a `Vec3`.
template <class T>
struct alignas(detail::natural_alignment(sizeof(T) * 4, alignof(Vec<T, 4>))) PaddedVec3 {
  Vec3<T> vector;
  T padding;

  PaddedVec3() = default;
  ADJOIN_INLINE constexpr PaddedVec3(const Vec3<T>& value) : vector(value), padding() {}
  ADJOIN_INLINE constexpr PaddedVec3(T x, T y, T z) : vector{x, y, z}, padding() {}
  ADJOIN_INLINE constexpr operator Vec3<T>() const { return vector; }
  ADJOIN_INLINE constexpr T& operator[](Index i) { return vector[i]; }
  ADJOIN_INLINE constexpr const T& operator[](Index i) const { return vector[i]; }
};

namespace detail {

template <class T>
inline constexpr bool is_vec = false;
template <class T, int N>
inline constexpr bool is_vec<Vec<T, N>> = true;

template <class T>
ADJOIN_INLINE constexpr const auto& component(const T& value, [[maybe_unused]] int i) {
  if constexpr (is_vec<T>) {
    return value[i];
  } else {
    return value;
  }
}

// Applies `op` component by component; a scalar operand stands for each component. There is no loop here, since a tape
// must know the position of every node before the compiler unrolls anything.
template <class Op, class A, class B, int... I>
ADJOIN_INLINE constexpr auto zip(Op op, const A& a, const B& b, std::integer_sequence<int, I...> /*indices*/) {
  using Result = decltype(op(detail::component(a, 0), detail::component(b, 0)));
  return Vec<Result, sizeof...(I)>{{op(detail::component(a, I), detail::component(b, I))...}};
}

template <int N>
using Upto = std::make_integer_sequence<int, N>;

struct NegateFirst {
  template <class A>
  ADJOIN_INLINE constexpr A operator()(const A& a, int /*unused*/) const {
    return static_cast<A>(-a);
  }
};

template <class A, class B, int N, int... I>
ADJOIN_INLINE constexpr auto sum_of_products(const Vec<A, N>& a, const Vec<B, N>& b,
                                             std::integer_sequence<int, I...> /*indices*/) {
  return (... + (a[I] * b[I]));
}

}  // namespace detail

template <class A, class B, int N>
ADJOIN_INLINE constexpr auto operator+(const Vec<A, N>& a, const Vec<B, N>& b) {
  return detail::zip(Sum{}, a, b, detail::Upto<N>{});
}

template <class A, class B, int N>
ADJOIN_INLINE constexpr auto operator-(const Vec<A, N>& a, const Vec<B, N>& b) {
  return detail::zip(Difference{}, a, b, detail::Upto<N>{});
}

template <class A, int N>
ADJOIN_INLINE constexpr auto operator-(const Vec<A, N>& a) {
  return detail::zip(detail::NegateFirst{}, a, 0, detail::Upto<N>{});
}

template <class A, int N, Scalar S>
ADJOIN_INLINE constexpr auto operator*(const Vec<A, N>& a, const S& scale) {
  return detail::zip(Product{}, a, scale, detail::Upto<N>{});
}

template <Scalar S, class A, int N>
ADJOIN_INLINE constexpr auto operator*(const S& scale, const Vec<A, N>& a) {
  return detail::zip(Product{}, scale, a, detail::Upto<N>{});
}

template <class A, int N, Scalar S>
ADJOIN_INLINE constexpr auto operator/(const Vec<A, N>& a, const S& divisor) {
  return detail::zip(Quotient{}, a, divisor, detail::Upto<N>{});
}

template <class A, class B, int N>
ADJOIN_INLINE constexpr Vec<A, N>& operator+=(Vec<A, N>& a, const Vec<B, N>& b) {
  adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { a[i] += b[i]; });
  return a;
}

template <class A, class B, int N>
ADJOIN_INLINE constexpr Vec<A, N>& operator-=(Vec<A, N>& a, const Vec<B, N>& b) {
  adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { a[i] -= b[i]; });
  return a;
}

template <class A, int N, Scalar S>
ADJOIN_INLINE constexpr Vec<A, N>& operator*=(Vec<A, N>& a, S scale) {
  adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { a[i] *= scale; });
  return a;
}

template <class A, int N, Scalar S>
ADJOIN_INLINE constexpr Vec<A, N>& operator/=(Vec<A, N>& a, S divisor) {
  adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { a[i] /= divisor; });
  return a;
}

template <class A, class B, int N>
ADJOIN_INLINE constexpr bool operator==(const Vec<A, N>& a, const Vec<B, N>& b) {
  bool equal = true;
  adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA { equal = equal && a[i] == b[i]; });
  return equal;
}

/// The scalar product.
template <class A, class B, int N>
ADJOIN_INLINE constexpr auto dot(const Vec<A, N>& a, const Vec<B, N>& b) {
  return detail::sum_of_products(a, b, detail::Upto<N>{});
}

/// The vector product.
template <class A, class B>
ADJOIN_INLINE constexpr auto cross(const Vec3<A>& a, const Vec3<B>& b) {
  return Vec3<decltype(a[0] * b[0])>{{a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]}};
}

}  // namespace adjoin

template <class T, int N>
struct std::tuple_size<adjoin::Vec<T, N>> : std::integral_constant<std::size_t, N> {};

template <std::size_t I, class T, int N>
struct std::tuple_element<I, adjoin::Vec<T, N>> {
  using type = T;
};
