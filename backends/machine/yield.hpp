// How a thread that waits for another gives up its turn.
#pragma once

#include <adjoin/backends/machine/math.hpp>

#if ADJOIN_BACKEND_OPENMP
#include <sched.h>
#endif

namespace adjoin::detail {

// Called in a spin loop, so that the thread which is being waited for gets time to run. A GPU's thread pauses for
// about a quarter of a microsecond.
ADJOIN_INLINE void give_way() {
#if ADJOIN_BACKEND_OPENMP
  sched_yield();
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
  __nanosleep(250);
#elif defined(__HIP_DEVICE_COMPILE__)
  __builtin_amdgcn_s_sleep(4);
#endif
}

}  // namespace adjoin::detail
