// The binary operators of reductions, scans, atomics and scatters, with their identities.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <limits>

namespace adjoin {
namespace detail {

template <class T>
ADJOIN_INLINE constexpr T highest() {
  if constexpr (std::integral<T>) {
    return std::numeric_limits<T>::max();
  } else {
    return T(std::numeric_limits<float>::infinity());
  }
}

template <class T>
ADJOIN_INLINE constexpr T lowest() {
  if constexpr (std::integral<T>) {
    return std::numeric_limits<T>::min();
  } else {
    return T(-std::numeric_limits<float>::infinity());
  }
}

template <class T>
ADJOIN_INLINE constexpr bool is_nan(const T& value) {
  return !(value == value);  // NOLINT(misc-redundant-expression)
}

template <class T>
ADJOIN_INLINE constexpr bool sign_bit(const T& value) {
  if constexpr (std::same_as<T, float>) {
    return detail::bit_cast<std::int32_t>(value) < 0;
  } else if constexpr (std::same_as<T, double>) {
    return detail::bit_cast<std::int64_t>(value) < 0;
  } else if constexpr (requires { T::sign_mask; }) {
    return (value.bits & T::sign_mask) != 0;
  } else {
    return false;
  }
}

// Orders -0 before +0, so that a minimum does not depend on the order of its operands.
template <class T>
ADJOIN_INLINE constexpr bool precedes(const T& a, const T& b) {
  return a < b || (a == b && detail::sign_bit(a) && !detail::sign_bit(b));
}

// Integers wrap around, as the hardware's atomics do, where C++ would leave a signed overflow undefined.
template <class T>
using Wrapping = std::make_unsigned_t<decltype(+T{})>;

template <class A, class B>
concept SameInteger = std::integral<A> && std::same_as<A, B>;

}  // namespace detail

/// a + b. Integers wrap around.
struct Sum {
  template <class A, class B>
  ADJOIN_INLINE constexpr auto operator()(const A& a, const B& b) const {
    if constexpr (detail::SameInteger<A, B>) {
      return static_cast<A>(static_cast<detail::Wrapping<A>>(a) + static_cast<detail::Wrapping<A>>(b));
    } else {
      return a + b;
    }
  }
  template <class T>
  ADJOIN_INLINE constexpr T identity() const {
    return T{};
  }
};

/// a - b. Integers wrap around.
struct Difference {
  template <class A, class B>
  ADJOIN_INLINE constexpr auto operator()(const A& a, const B& b) const {
    if constexpr (detail::SameInteger<A, B>) {
      return static_cast<A>(static_cast<detail::Wrapping<A>>(a) - static_cast<detail::Wrapping<A>>(b));
    } else {
      return a - b;
    }
  }
};

/// a * b. Integers wrap around.
struct Product {
  template <class A, class B>
  ADJOIN_INLINE constexpr auto operator()(const A& a, const B& b) const {
    if constexpr (detail::SameInteger<A, B>) {
      return static_cast<A>(static_cast<detail::Wrapping<A>>(a) * static_cast<detail::Wrapping<A>>(b));
    } else {
      return a * b;
    }
  }
  template <class T>
  ADJOIN_INLINE constexpr T identity() const {
    return T{1};
  }
};

/// a / b. Integers wrap around, and must not be divided by zero.
struct Quotient {
  template <class A, class B>
  ADJOIN_INLINE constexpr auto operator()(const A& a, const B& b) const {
    if constexpr (detail::SameInteger<A, B>) {
      return std::is_signed_v<A> && b == static_cast<A>(-1) ? Difference{}(A{}, a) : static_cast<A>(a / b);
    } else {
      return a / b;
    }
  }
};

/// The smaller of two values; NaN if either is, and -0 before +0.
struct Min {
  template <class T>
  ADJOIN_INLINE constexpr T operator()(const T& a, const T& b) const {
    return detail::is_nan(b) || detail::precedes(b, a) ? b : a;
  }
  template <class T>
  ADJOIN_INLINE constexpr T identity() const {
    return detail::highest<T>();
  }
};

/// The larger of two values; NaN if either is, and +0 after -0.
struct Max {
  template <class T>
  ADJOIN_INLINE constexpr T operator()(const T& a, const T& b) const {
    return detail::is_nan(b) || detail::precedes(a, b) ? b : a;
  }
  template <class T>
  ADJOIN_INLINE constexpr T identity() const {
    return detail::lowest<T>();
  }
};

/// A user's associative function together with its identity: `Monoid{Gcd{}, 0}`.
template <class Function, class Value>
struct Monoid {
  Function function;
  Value neutral;

  template <class T>
  ADJOIN_INLINE constexpr T operator()(const T& a, const T& b) const {
    return function(a, b);
  }
  template <class T>
  ADJOIN_INLINE constexpr T identity() const {
    return T(neutral);
  }
};

template <class Function, class Value>
ADJOIN_DETAIL_GUIDE Monoid(Function, Value) -> Monoid<Function, Value>;

/// An associative operator on T that knows its identity.
template <class Op, class T>
concept Reduction = requires(const Op& op, const T& value) {
  { op(value, value) } -> std::convertible_to<T>;
  { op.template identity<T>() } -> std::same_as<T>;
};

}  // namespace adjoin
