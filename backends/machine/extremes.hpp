// The minimum and the maximum of two numbers, without a branch.
#pragma once

#include <adjoin/backends/machine/word.hpp>
#include <adjoin/core/operators.hpp>

namespace adjoin::detail {

// `Min` or `Max` without a branch, and in one instruction where there is one. A NaN may lose its payload.
template <class Op, class T>
ADJOIN_INLINE T extreme_of(const T& a, const T& b) {
  [[maybe_unused]] constexpr bool least = std::same_as<Op, Min>;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (std::same_as<T, float>) {
    float result;
    if constexpr (least)
      asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    else
      asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
  }
#else
  if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    // This avoids a branch by taking the bitwise or of the operands that are not greater than the other. Both qualify
    // only if they are equal, are zeros of either sign, or one is NaN, and in each case the or is the minimum. A
    // maximum is the same with the signs flipped.
    using Bits = Word<T>;
    constexpr Bits flip = least ? 0 : Bits{1} << (8 * sizeof(T) - 1);
    const Bits first = (detail::bit_cast<Bits>(a) ^ flip) & (static_cast<Bits>(least ? b < a : a < b) - 1);
    const Bits second = (detail::bit_cast<Bits>(b) ^ flip) & (static_cast<Bits>(least ? a < b : b < a) - 1);
    return detail::bit_cast<T>((first | second) ^ flip);
  }
#endif
  else {
    return Op{}(a, b);
  }
}

}  // namespace adjoin::detail
