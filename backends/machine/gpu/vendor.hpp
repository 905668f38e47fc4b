// One spelling for the CUDA and HIP runtime APIs, which differ only in their prefix.
#pragma once

#include <adjoin/backends/machine/fork.hpp>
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

// Throws DeviceError in a forked child, where a call to the driver may fail or hang.
void require_not_forked();

// Gives the calling thread its current device back at the end of the scope, whoever has changed it.
class DeviceScope {
 public:
  DeviceScope() noexcept;
  // Also makes `device` current. Throws DeviceError.
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int callers_ = -1;
};

// For deleters: calls `release` with the device current. A forked child leaves its parent's resources alone.
template <class Release>
void release_on(int device, const Release& release) {
  if (is_forked_child()) return;
  const DeviceScope scope;
  succeeded(ADJOIN_DETAIL_GPU(SetDevice)(device));
  release();
}

}  // namespace adjoin::detail::gpu
