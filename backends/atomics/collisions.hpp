// How the lanes of a sub-group find out that they aim at the same cells, and share out the work.
#pragma once

#include <adjoin/backends/atomics/aggregate.hpp>

namespace adjoin::detail {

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

// The greatest of a number over the lanes that happen to be active.
ADJOIN_INLINE int greatest_of_active_lanes(int number) {
#if ADJOIN_BACKEND_OPENMP
  return number;
#else
  const gpu::LaneMask active = gpu::active_lanes();
  int greatest = gpu::shuffle<native_subgroup_width>(active, number, adjoin::lowest_bit(active));
  while (const gpu::LaneMask above = gpu::ballot(active, number > greatest))
    greatest = gpu::shuffle<native_subgroup_width>(active, number, adjoin::lowest_bit(above));
  return greatest;
#endif
}

// Calls `task(value, k)` for each k below `Count`, for the `value` of each lane where `has` is true. The calls are
// spread over all active lanes, so that a few lanes with much work do not leave the others idle.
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
