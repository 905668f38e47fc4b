// 16-bit floating-point numbers, with the same bits and the same rounding on every backend.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <cstdint>

namespace adjoin {
namespace detail {

// An IEEE-style binary format of 16 bits. Arithmetic is done in float and rounded once more, which is exact for + - * /
// because float has more than twice the digits.
template <int MantissaBits>
struct Float16 {
  std::uint16_t bits;

  static constexpr int digits = MantissaBits + 1;
  static constexpr std::uint16_t sign_mask = 0x8000;

  Float16() = default;

  /// Rounds to the nearest value, ties to even.
  template <Arithmetic T>
  ADJOIN_INLINE constexpr Float16(T value) : bits(round(to_float_rounding_odd(value))) {}

  ADJOIN_INLINE static constexpr Float16 from_bits(std::uint16_t pattern) { return detail::bit_cast<Float16>(pattern); }

  template <Arithmetic T>
  ADJOIN_INLINE explicit constexpr operator T() const {
    return static_cast<T>(widen());
  }

  ADJOIN_INLINE constexpr bool is_nan() const { return (bits & 0x7fffU) > infinity; }

  ADJOIN_INLINE friend constexpr Float16 operator-(Float16 a) { return from_bits(a.bits ^ sign_mask); }
  ADJOIN_INLINE friend constexpr Float16 operator+(Float16 a, Float16 b) { return a.widen() + b.widen(); }
  ADJOIN_INLINE friend constexpr Float16 operator-(Float16 a, Float16 b) { return a.widen() - b.widen(); }
  ADJOIN_INLINE friend constexpr Float16 operator*(Float16 a, Float16 b) { return a.widen() * b.widen(); }
  ADJOIN_INLINE friend constexpr Float16 operator/(Float16 a, Float16 b) { return a.widen() / b.widen(); }
  ADJOIN_INLINE friend constexpr Float16& operator+=(Float16& a, Float16 b) { return a = a + b; }
  ADJOIN_INLINE friend constexpr Float16& operator-=(Float16& a, Float16 b) { return a = a - b; }
  ADJOIN_INLINE friend constexpr Float16& operator*=(Float16& a, Float16 b) { return a = a * b; }
  ADJOIN_INLINE friend constexpr Float16& operator/=(Float16& a, Float16 b) { return a = a / b; }
  ADJOIN_INLINE friend constexpr bool operator==(Float16 a, Float16 b) { return a.widen() == b.widen(); }
  ADJOIN_INLINE friend constexpr bool operator<(Float16 a, Float16 b) { return a.widen() < b.widen(); }
  ADJOIN_INLINE friend constexpr bool operator>(Float16 a, Float16 b) { return b < a; }
  ADJOIN_INLINE friend constexpr bool operator<=(Float16 a, Float16 b) { return a.widen() <= b.widen(); }
  ADJOIN_INLINE friend constexpr bool operator>=(Float16 a, Float16 b) { return b <= a; }

 private:
  static constexpr int dropped_bits = 23 - MantissaBits;
  static constexpr std::uint32_t bias = (1U << (14 - MantissaBits)) - 1;
  static constexpr std::uint32_t rebias = (127 - bias) << 23;
  static constexpr std::uint32_t infinity = (2 * bias + 1) << MantissaBits;
  static constexpr std::uint32_t float_infinity = 0x7f800000;
  // The float whose unit in the last place is this format's smallest subnormal. Adding it to a small number makes the
  // hardware round that number to a subnormal of this format.
  static constexpr std::uint32_t subnormal_anchor = rebias + ((dropped_bits + 1) << 23);

  // Rounding to odd first keeps the second rounding from going the wrong way at a tie.
  template <class T>
  ADJOIN_INLINE static constexpr float to_float_rounding_odd(T value) {
    const auto nearest = static_cast<float>(value);
    if constexpr (std::same_as<T, float> || sizeof(T) <= 2) {
      return nearest;
    } else {
      const auto exact = static_cast<double>(value);
      const auto pattern = detail::bit_cast<std::uint32_t>(nearest);
      if (!(nearest < exact || nearest > exact) || (pattern & 1U) != 0) return nearest;
      return detail::bit_cast<float>((nearest > exact) == (exact > 0) ? pattern - 1 : pattern + 1);
    }
  }

  ADJOIN_INLINE static constexpr std::uint16_t round(float value) {
    const auto pattern = detail::bit_cast<std::uint32_t>(value);
    const std::uint32_t size = pattern & 0x7fffffffU;
    std::uint32_t result = 0;
    if (size > float_infinity) {
      result = 0x7fff;
    } else if (rebias != 0 && size < rebias + (1U << 23)) {
      const float anchored = detail::bit_cast<float>(size) + detail::bit_cast<float>(std::uint32_t{subnormal_anchor});
      result = detail::bit_cast<std::uint32_t>(anchored) - subnormal_anchor;
    } else {
      result = (size - rebias + (1U << (dropped_bits - 1)) - 1 + ((size >> dropped_bits) & 1U)) >> dropped_bits;
      if (result > infinity) result = infinity;
    }
    return static_cast<std::uint16_t>(result | ((pattern >> 16) & sign_mask));
  }

  ADJOIN_INLINE constexpr float widen() const {
    const std::uint32_t size = bits & 0x7fffU;
    std::uint32_t result = size << dropped_bits;
    if constexpr (rebias != 0) {
      const float scaled = detail::bit_cast<float>(result) * detail::bit_cast<float>(rebias + (127U << 23));
      result = size >= infinity ? result | float_infinity : detail::bit_cast<std::uint32_t>(scaled);
    }
    return detail::bit_cast<float>(result | (static_cast<std::uint32_t>(bits & sign_mask) << 16));
  }
};

}  // namespace detail

/// IEEE 754 binary16.
using Half = detail::Float16<10>;

/// The upper half of a float.
using BFloat16 = detail::Float16<7>;

/// `Half` or `BFloat16`.
template <class T>
concept NarrowFloat = std::same_as<T, Half> || std::same_as<T, BFloat16>;

}  // namespace adjoin
