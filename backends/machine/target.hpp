// What the library was built for, as compile-time constants.
#pragma once

#include <adjoin/config.hpp>

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define ADJOIN_DETAIL_ON_GPU 1
#else
#define ADJOIN_DETAIL_ON_GPU 0
#endif

namespace adjoin {

enum class Backend { openmp, cuda, hip };

/// A backend and one of its architectures: 90 for sm_90, 0x90a for gfx90a, 0 on the host.
struct Target {
  Backend backend;
  int architecture;
};

/// The backend of this build, and the oldest architecture that it was built for.
inline constexpr Target build_target{ADJOIN_BACKEND_CUDA  ? Backend::cuda
                                     : ADJOIN_BACKEND_HIP ? Backend::hip
                                                          : Backend::openmp,
                                     ADJOIN_DETAIL_ARCHITECTURE};

/// Whether kernels run on a GPU.
inline constexpr bool on_gpu = !ADJOIN_BACKEND_OPENMP;

/// The lanes of a sub-group, unless a kernel asks for another `subgroup_width`.
inline constexpr int native_subgroup_width = ADJOIN_DETAIL_SUBGROUP_WIDTH;

/// The most items that a group can have.
inline constexpr int max_group_size = 1024;

}  // namespace adjoin
