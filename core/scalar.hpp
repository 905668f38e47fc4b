// The index type, and what counts as a scalar. Start here: the rest of core/ builds on these concepts.
//
// core/ holds the types that the host and every device share:
// - `Vec` (vec.hpp), `Complex` and `Half` are the elements, besides built-in numbers and users' structs.
// - `BasicSpan` (span.hpp) is a pointer with a layout, and `NDRange` (ndrange.hpp) is the index space of a launch.
// - `for_each_scalar` and `Shape` (components.hpp) take any element apart, and rebuild it over another real type.
//
// Read components.hpp next. It is how one kernel serves plain numbers, dual numbers and taped numbers alike.
#pragma once

#include <adjoin/core/annotations.hpp>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace adjoin {

/// Sizes and positions. Signed, and 64 bits wide on every backend.
using Index = std::int64_t;

namespace detail {

// Several plain reals side by side, which count as one scalar; see backends/machine/packs/pack.hpp.
template <class T>
inline constexpr bool is_pack = false;

template <class T>
concept Packed = is_pack<T>;

// Scalars that carry derivatives opt in here.
template <class T>
inline constexpr bool is_real = std::floating_point<T> || is_pack<T>;

// A scalar with derivatives of another precision than its value; see ad/scalars/mixed.hpp.
template <class T>
inline constexpr bool is_mixed = false;

template <class>
inline constexpr bool never = false;

// Lets argument-dependent lookup find `assign_element`, which a later layer defines.
struct ElementTag {};

// In a type that can be an element with derivatives, this makes `y[i] = v` work, where `y[i]` is a const temporary. See
// ad/launch/assignment.hpp. A value in braces is taken for a `Default`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_ASSIGNS_ELEMENT(Default)                                                 \
  template <class AdjoinValue = Default, int = 0>                                              \
  ADJOIN_INLINE auto operator=(const AdjoinValue& adjoin_value)                                \
      const&&->decltype(assign_element(::adjoin::detail::ElementTag{}, *this, adjoin_value)) { \
    return assign_element(::adjoin::detail::ElementTag{}, *this, adjoin_value);                \
  }
// NOLINTEND(bugprone-macro-parentheses)

template <class To, class From>
ADJOIN_INLINE constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

template <std::integral T>
ADJOIN_INLINE constexpr T ceil_div(T count, std::type_identity_t<T> step) {
  return count / step + (count % step != 0 ? 1 : 0);
}

template <std::integral T>
ADJOIN_INLINE constexpr T round_up(T count, std::type_identity_t<T> step) {
  return detail::ceil_div(count, step) * step;
}

template <class Body, int... I>
ADJOIN_INLINE constexpr void call_each(const Body& body, std::integer_sequence<int, I...> /*indices*/) {
  (static_cast<void>(body(std::integral_constant<int, I>{})), ...);
}

}  // namespace detail

/// A built-in integer or floating-point number.
template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// A floating-point number, or a number that carries derivatives.
template <class T>
concept RealNumber = detail::is_real<T>;

/// A scalar that carries derivatives: a `Dual`, or what a kernel computes with under `reverse`.
template <class T>
concept Differentiable = RealNumber<T> && !std::floating_point<T> && !detail::Packed<T>;

/// Anything that scales a vector.
template <class T>
concept Scalar = Arithmetic<T> || RealNumber<T>;

/// A type that may be copied to a device byte for byte. The scalar with which the adjoint generator reads a kernel is
/// not trivially copyable, but stands in for one that is.
template <class T>
concept Storable =
    std::is_trivially_copyable_v<T> || (ADJOIN_DETAIL_DERIVING == 1 && std::is_trivially_destructible_v<T>);

/// Calls `body(i)` for i in [0, Count), where each i is a compile-time constant.
template <int Count, class Body>
  requires(Count >= 0)
ADJOIN_INLINE constexpr void unrolled(const Body& body) {
  detail::call_each(body, std::make_integer_sequence<int, Count>{});
}

}  // namespace adjoin
