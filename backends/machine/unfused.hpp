// Arithmetic that rounds in the same way wherever it is inlined, because the compiler may not fuse or reorder it.
#pragma once

#include <adjoin/backends/machine/math.hpp>

namespace adjoin::detail {

// The same number, of whose origin the optimiser then knows nothing. Without fused instructions or fast math there is
// nothing to prevent.
template <std::floating_point T>
ADJOIN_INLINE T rounded(T x) {
#if defined(__HIP_DEVICE_COMPILE__)
  asm("" : "+v"(x));
#elif !defined(__CUDA_ARCH__) && defined(__x86_64__)
#if defined(__FMA__) || defined(__FMA4__) || defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
  asm("" : "+x"(x));
#endif
#elif !defined(__CUDA_ARCH__) && defined(__aarch64__)
  asm("" : "+w"(x));
#elif !defined(__CUDA_ARCH__)
  asm("" : "+m"(x));
#endif
  return x;
}

// CUDA's assembler fuses instructions after the compiler has done, unless they name their rounding.
template <std::floating_point T>
ADJOIN_INLINE T unfused_product(T a, T b) {
#if defined(__CUDA_ARCH__)
  if constexpr (std::same_as<T, float>)
    return __fmul_rn(a, b);
  else
    return __dmul_rn(a, b);
#else
  return detail::rounded(a * b);
#endif
}

template <std::floating_point T>
ADJOIN_INLINE T unfused_sum(T a, T b) {
#if defined(__CUDA_ARCH__)
  if constexpr (std::same_as<T, float>)
    return __fadd_rn(a, b);
  else
    return __dadd_rn(a, b);
#else
  return detail::rounded(a + b);
#endif
}

// a * b + c: always rounded once on a machine that has the instruction, and always twice on one that has not.
template <std::floating_point T>
ADJOIN_INLINE T multiply_add(T a, T b, T c) {
#if ADJOIN_DETAIL_ON_GPU || defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return detail::rounded(adjoin::fma(a, b, c));
#else
  return detail::unfused_sum(detail::unfused_product(a, b), c);
#endif
}

}  // namespace adjoin::detail
