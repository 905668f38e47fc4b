// Thread numbers, barriers and the exchange of words between the lanes of a warp or wavefront.
//
// This folder serves CUDA and HIP alike. Start here, with `LaneMask`, `ballot` and `shuffle`, on which the collectives
// are built. vendor.hpp and native.cpp wrap the host's side of the two APIs, and each vendor has a file of atomic
// instructions.
#pragma once

#include <adjoin/backends/machine/gpu/vendor.hpp>
#include <adjoin/core/scalar.hpp>
#include <cstdint>

// The host's pass over a file sees these functions but never runs them.
#if defined(__CUDA_ARCH__)
#define ADJOIN_DETAIL_PER_VENDOR(cuda, hip) cuda
#elif defined(__HIP_DEVICE_COMPILE__)
#define ADJOIN_DETAIL_PER_VENDOR(cuda, hip) hip
#else
#define ADJOIN_DETAIL_PER_VENDOR(cuda, hip) __builtin_unreachable()
#endif

namespace adjoin::detail::gpu {

// One bit for each lane.
using LaneMask = std::conditional_t<native_subgroup_width == 64, std::uint64_t, std::uint32_t>;

inline constexpr LaneMask all_lanes = ~LaneMask{0};

#if defined(__HIP_DEVICE_COMPILE__) && defined(__GFX9__)
static_assert(native_subgroup_width == 64, "adjoin: the library was configured for wavefronts of 32 lanes");
#elif defined(__HIP_DEVICE_COMPILE__) && (defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__))
static_assert(native_subgroup_width == 32, "adjoin: the library was configured for wavefronts of 64 lanes");
#endif

ADJOIN_INLINE int thread() {
  ADJOIN_DETAIL_PER_VENDOR(return static_cast<int>(threadIdx.y), return static_cast<int>(threadIdx.y));
}

ADJOIN_INLINE int thread_count() {
  ADJOIN_DETAIL_PER_VENDOR(return static_cast<int>(blockDim.y), return static_cast<int>(blockDim.y));
}

// Asks the hardware, so that it holds in a user's own Kokkos or CUDA kernel too.
ADJOIN_INLINE int lane() {
  ADJOIN_DETAIL_PER_VENDOR(int id; asm("mov.u32 %0, %%laneid;" : "=r"(id));
                           return id, return static_cast<int>(__lane_id()));
}

ADJOIN_INLINE void block_barrier() { ADJOIN_DETAIL_PER_VENDOR(__syncthreads(), __syncthreads()); }

// A wavefront runs in lockstep, so it only needs its memory accesses kept in order.
ADJOIN_INLINE void lane_barrier([[maybe_unused]] LaneMask members) {
  ADJOIN_DETAIL_PER_VENDOR(__syncwarp(members), __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
                           __builtin_amdgcn_wave_barrier(); __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront"));
}

ADJOIN_INLINE LaneMask active_lanes() {
  ADJOIN_DETAIL_PER_VENDOR(return __activemask(), return static_cast<LaneMask>(__ballot(1)));
}

ADJOIN_INLINE LaneMask ballot([[maybe_unused]] LaneMask members, [[maybe_unused]] bool vote) {
  ADJOIN_DETAIL_PER_VENDOR(return __ballot_sync(members, vote), return static_cast<LaneMask>(__ballot(vote)) & members);
}

template <int Width>
ADJOIN_INLINE int shuffle_word([[maybe_unused]] LaneMask members, [[maybe_unused]] int word,
                               [[maybe_unused]] int source) {
  ADJOIN_DETAIL_PER_VENDOR(return __shfl_sync(members, word, source, Width),
                                  return __shfl(word, source & (Width - 1), Width));
}

// The value that lane `source`, modulo `Width`, holds in the caller's run of `Width` lanes.
template <int Width, class T>
ADJOIN_INLINE T shuffle(LaneMask members, const T& value, int source) {
  constexpr int count = (sizeof(T) + 3) / 4;
  int words[count] = {};
  __builtin_memcpy(words, __builtin_addressof(value), sizeof(T));
  adjoin::unrolled<count>([&](int i) ADJOIN_LAMBDA { words[i] = gpu::shuffle_word<Width>(members, words[i], source); });
  T result = value;
  __builtin_memcpy(static_cast<void*>(__builtin_addressof(result)), words, sizeof(T));
  return result;
}

// Local memory for `Count` values, one array for each `Tag` in a kernel.
template <class T, int Count, class Tag>
ADJOIN_INLINE T* static_local_memory() {
#if ADJOIN_DETAIL_ON_GPU
  __shared__ __attribute__((aligned(alignof(T)))) unsigned char bytes[sizeof(T) * Count];
  return reinterpret_cast<T*>(bytes);
#else
  return nullptr;
#endif
}

}  // namespace adjoin::detail::gpu

#undef ADJOIN_DETAIL_PER_VENDOR
