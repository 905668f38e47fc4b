// Sums what the lanes of a sub-group are about to add to one address, so that a single atomic remains.
#pragma once

#include <adjoin/backends/machine/math.hpp>
#include <adjoin/core/components.hpp>

#if !ADJOIN_BACKEND_OPENMP
#include <adjoin/backends/machine/gpu/intrinsics.hpp>
#endif

namespace adjoin::detail {

#if ADJOIN_BACKEND_OPENMP

template <class T, class Add>
ADJOIN_INLINE bool aggregate(const T* /*cell*/, T& /*value*/, const Add& /*add*/) {
  return true;
}

ADJOIN_INLINE bool all_lanes_share(const void* /*cell*/) { return false; }

#else

// Whether all active lanes seem to aim at one cell.
ADJOIN_INLINE bool all_lanes_share(const void* cell) {
  const gpu::LaneMask active = gpu::active_lanes();
  // Only a hint, so the low half of the address will do.
  const auto key = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(cell));
  return gpu::ballot(active, key == gpu::shuffle<native_subgroup_width>(active, key, adjoin::lowest_bit(active))) ==
         active;
}

// The active lanes that hold the same key as the caller.
ADJOIN_INLINE gpu::LaneMask peers_of(gpu::LaneMask active, std::uintptr_t key) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
  return __match_any_sync(active, key);
#else
  gpu::LaneMask peers = 0;
  for (gpu::LaneMask left = active; left != 0;) {
    const bool same = key == gpu::shuffle<native_subgroup_width>(active, key, adjoin::lowest_bit(left));
    const gpu::LaneMask matching = gpu::ballot(active, same);
    if (same) peers = matching;
    left &= ~matching;
  }
  return peers;
#endif
}

// Returns whether the caller is the first of its peers, in which case `value` has become their sum. It may be called
// from divergent code.
template <class T, class Add>
ADJOIN_INLINE bool aggregate(const T* cell, T& value, const Add& add) {
  const gpu::LaneMask active = gpu::active_lanes();
  const gpu::LaneMask peers = detail::peers_of(active, reinterpret_cast<std::uintptr_t>(cell));
  const gpu::LaneMask self = gpu::LaneMask{1} << gpu::lane();
  const int rank = adjoin::popcount(peers & (self - 1));
  gpu::LaneMask later = peers & ~(self | (self - 1));
  // A tree reduction over the peers. In each round a lane adds the value of the next peer that is left, and then every
  // second peer drops out.
  for (int stride = 1; gpu::ballot(active, later != 0) != 0; stride *= 2) {
    const T next =
        gpu::shuffle<native_subgroup_width>(active, value, later != 0 ? adjoin::lowest_bit(later) : gpu::lane());
    if (later != 0) add(value, next);
    later &= gpu::ballot(active, (rank & stride) == 0);
  }
  return rank == 0;
}

#endif

}  // namespace adjoin::detail
