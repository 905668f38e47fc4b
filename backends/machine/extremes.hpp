// The minimum and the maximum of two numbers, without a branch on their order.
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
    // Each selection is one instruction. The two differ only for zeros of either sign, where their bitwise or is the
    // minimum and their bitwise and the maximum, and for a NaN, which becomes the one with all bits set.
    using Bits = Word<T>;
    const auto first = detail::bit_cast<Bits>((least ? a < b : a > b) ? a : b);
    const auto second = detail::bit_cast<Bits>((least ? b < a : b > a) ? b : a);
    const Bits unordered = Bits{0} - static_cast<Bits>(__builtin_isunordered(a, b));
    return detail::bit_cast<T>((least ? first | second : first & second) | unordered);
  }
#endif
  else {
    return Op{}(a, b);
  }
}

// The same for a loop that cannot be vectorised. There the host takes half the time if it branches around ties and NaN.
template <class Op, class T>
ADJOIN_INLINE T single_extreme_of(const T& a, const T& b) {
#if ADJOIN_BACKEND_OPENMP
  if constexpr (std::floating_point<T>) {
    if (__builtin_islessgreater(a, b)) [[likely]]
      return (std::same_as<Op, Min> ? a < b : a > b) ? a : b;
  }
#endif
  return detail::extreme_of<Op>(a, b);
}

}  // namespace adjoin::detail
