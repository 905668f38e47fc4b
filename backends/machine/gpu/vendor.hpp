// One spelling for the CUDA and HIP runtime APIs, which differ only in their prefix.
#pragma once

#include <adjoin/backends/machine/target.hpp>

#if ADJOIN_BACKEND_CUDA
#include <cuda_runtime.h>
#define ADJOIN_DETAIL_GPU(name) cuda##name
#else
#include <hip/hip_runtime.h>
#define ADJOIN_DETAIL_GPU(name) hip##name
#endif

namespace adjoin::detail::gpu {

using Status = ADJOIN_DETAIL_GPU(Error_t);
using StreamHandle = ADJOIN_DETAIL_GPU(Stream_t);
using EventHandle = ADJOIN_DETAIL_GPU(Event_t);

// Throws DeviceError unless the call succeeded.
void check(Status status, const char* action);

// Whether the call succeeded. A failure is taken off the record, so that later calls do not report it again.
bool succeeded(Status status);

inline void select(int device) { check(ADJOIN_DETAIL_GPU(SetDevice)(device), "selecting the device"); }

}  // namespace adjoin::detail::gpu
