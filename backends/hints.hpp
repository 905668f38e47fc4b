// Shortcuts that only some machines have, for kernels that do little but move memory or wait.
#pragma once

#include <adjoin/backends/atomics/aggregate.hpp>
#include <adjoin/backends/atomics/word.hpp>

#if ADJOIN_BACKEND_OPENMP
#include <sched.h>
#endif
#if ADJOIN_BACKEND_OPENMP && defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace adjoin::detail {

// Lets others run, between two looks at a cell that one of them is to change.
ADJOIN_INLINE void give_way() {
#if ADJOIN_BACKEND_OPENMP
  sched_yield();
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
  __nanosleep(1000);
#elif defined(__HIP_DEVICE_COMPILE__)
  __builtin_amdgcn_s_sleep(16);
#endif
}

// Starts to fetch memory that the host will soon use. A GPU hides the wait behind other threads.
ADJOIN_INLINE void prefetch([[maybe_unused]] const void* first, [[maybe_unused]] Index bytes = 1) {
#if ADJOIN_BACKEND_OPENMP
  // The hardware follows a longer stretch by itself.
  for (Index at = 0; at < bytes && at < 512; at += 64) __builtin_prefetch(static_cast<const char*>(first) + at);
#endif
}

// Copies whole 16-byte words past the host's caches, which spares reading what is about to be overwritten. The thread
// calls `end_streaming` after its last.
ADJOIN_INLINE void stream_words(void* to, const void* from, Index count) {
#if ADJOIN_BACKEND_OPENMP && defined(__SSE2__)
  for (Index k = 0; k < count; ++k)
    _mm_stream_si128(static_cast<__m128i*>(to) + k, _mm_load_si128(static_cast<const __m128i*>(from) + k));
#else
  __builtin_memcpy(to, from, 16 * count);
#endif
}

ADJOIN_INLINE void end_streaming() {
#if ADJOIN_BACKEND_OPENMP && defined(__SSE2__)
  _mm_sfence();
#endif
}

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
    // Joining the bits of the operands that do not lose needs no branch. Both remain only if they are equal, or zeros,
    // or one is NaN, and then the join is the minimum. A maximum is the same with the signs flipped.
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

// Whether some lane seems to aim at the same cell as the lane `distance` further on, which makes `aggregate` worth its
// cost. All active lanes get the same answer.
ADJOIN_INLINE bool lanes_collide([[maybe_unused]] const void* cell, [[maybe_unused]] int distance) {
#if ADJOIN_BACKEND_OPENMP
  return false;
#else
  const gpu::LaneMask active = gpu::active_lanes();
  const auto key = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(cell));
  return gpu::ballot(active, key == gpu::shuffle<native_subgroup_width>(active, key, gpu::lane() + distance)) != 0;
#endif
}

// A lane that `has` work wants `task(value, k)` called for each k below `Count`. Those that run with it help, so that a
// few lanes with a long way to go do not hold up the rest.
template <int Count, class T, class Task>
ADJOIN_INLINE void share_with_lanes(bool has, const T& value, const Task& task) {
#if ADJOIN_BACKEND_OPENMP
  for (int k = 0; has && k < Count; ++k) task(value, k);
#else
  const gpu::LaneMask active = gpu::active_lanes();
  const gpu::LaneMask owners = gpu::ballot(active, has);
  if (owners == 0) return;
  const int helpers = adjoin::popcount(active);
  const int place = adjoin::popcount(active & ((gpu::LaneMask{1} << gpu::lane()) - 1));
  const int owner_count = adjoin::popcount(owners);
  for (int first = 0; first < owner_count * Count; first += helpers) {
    int owner = gpu::lane();
    if (owners != active) {
      gpu::LaneMask rest = owners;
      for (int skipped = (first + place) % owner_count; skipped > 0; --skipped) rest &= rest - 1;
      owner = adjoin::lowest_bit(rest);
    }
    const T theirs = gpu::shuffle<native_subgroup_width>(active, value, owner);
    if (const int k = (first + place) / owner_count; k < Count) task(theirs, k);
  }
#endif
}

}  // namespace adjoin::detail
