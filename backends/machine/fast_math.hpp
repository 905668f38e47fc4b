// Functions that take a GPU's own instructions in float, at the cost of a little accuracy.
#pragma once

#include <adjoin/backends/machine/math.hpp>
#include <numbers>

namespace adjoin {
namespace detail {

// One instruction each. They take numbers below 2^-126 as 0, and give 0 for them. A generated adjoint calls them by
// name, so the generator sees no body.
#if ADJOIN_DETAIL_ON_GPU && ADJOIN_DETAIL_DERIVING
#define ADJOIN_DETAIL_APPROXIMATE(name, instruction, builtin, on_host) __device__ float name(float x);
#elif defined(__CUDA_ARCH__)
#define ADJOIN_DETAIL_APPROXIMATE(name, instruction, builtin, on_host) \
  __device__ __forceinline__ float name(float x) {                     \
    float y;                                                           \
    asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));     \
    return y;                                                          \
  }
#elif ADJOIN_DETAIL_ON_GPU
#define ADJOIN_DETAIL_APPROXIMATE(name, instruction, builtin, on_host) \
  __device__ inline float name(float x) { return builtin(x); }
#else
#define ADJOIN_DETAIL_APPROXIMATE(name, instruction, builtin, on_host) \
  inline float name(float x) { return on_host; }
#endif

ADJOIN_DETAIL_APPROXIMATE(approximate_exp2, "ex2", ::exp2f, std::exp2(x))
ADJOIN_DETAIL_APPROXIMATE(approximate_inverse, "rcp", __builtin_amdgcn_rcpf, 1 / x)
ADJOIN_DETAIL_APPROXIMATE(approximate_rsqrt, "rsqrt", __builtin_amdgcn_rsqf, 1 / std::sqrt(x))

#undef ADJOIN_DETAIL_APPROXIMATE

template <class T>
concept PlainReal = std::floating_point<T> || Packed<T>;

}  // namespace detail

/// In float on a GPU these three are the hardware's own, which treats subnormal numbers as 0. The exponential is within
/// about 2 + |x| units in the last place, and the others within 2. Elsewhere they are `exp(x)`, `1 / x` and `rsqrt(x)`.
template <detail::PlainReal T>
ADJOIN_INLINE T fast_exp(const T& x) {
#if ADJOIN_DETAIL_ON_GPU
  if constexpr (std::same_as<T, float>)
    return detail::approximate_exp2(std::numbers::log2e_v<float> * x);
  else
#endif
    return adjoin::exp(x);
}

template <detail::PlainReal T>
ADJOIN_INLINE T fast_inverse(const T& x) {
#if ADJOIN_DETAIL_ON_GPU
  if constexpr (std::same_as<T, float>)
    return detail::approximate_inverse(x);
  else
#endif
    return 1 / x;
}

template <detail::PlainReal T>
ADJOIN_INLINE T fast_rsqrt(const T& x) {
#if ADJOIN_DETAIL_ON_GPU
  if constexpr (std::same_as<T, float>)
    return detail::approximate_rsqrt(x);
  else
#endif
    return adjoin::rsqrt(x);
}

/// For x in [-π, π]. In float on a GPU it is the hardware's own, within 2^-21; elsewhere it is `sin_cos`.
template <detail::PlainReal T>
ADJOIN_INLINE SinCos<T> fast_sin_cos(T x) {
#if ADJOIN_DETAIL_ON_GPU
  if constexpr (std::same_as<T, float>)
    return {__sinf(x), __cosf(x)};
  else
#endif
    return adjoin::sin_cos(x);
}

}  // namespace adjoin
