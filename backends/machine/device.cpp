// Device queries that are the same on every backend.
#include <fmt/format.h>

#include <adjoin/backends/machine/device.hpp>
#include <adjoin/backends/machine/native.hpp>
#include <adjoin/backends/machine/runtime.hpp>
#include <adjoin/core/error.hpp>

namespace adjoin {

void detail::require_device(int device) {
  native::require_usable();
  const int count = device_count();
  if (device >= 0 && device < count) return;
  throw NoDeviceError(fmt::format("{} device {} was asked for, and this machine has {}{}", build_info().backend, device,
                                  count, native::why_no_device()),
                      device, count);
}

int device_count() { return detail::native::device_count(); }

DeviceInfo device_info(int device) {
  detail::require_device(device);
  return detail::native::describe(device);
}

BuildInfo build_info() {
  BuildInfo info{.version = ADJOIN_VERSION,
                 .backend = "openmp",
                 .architecture = "host",
                 .runtime = ADJOIN_USE_KOKKOS ? "kokkos" : "standalone",
                 .kokkos_version = detail::runtime::kokkos_version(),
                 .bounds_checks = ADJOIN_BOUNDS_CHECK != 0};
  if constexpr (build_target.backend == Backend::cuda) {
    info.backend = "cuda";
    info.architecture = fmt::format("sm_{}", build_target.architecture);
  } else if constexpr (build_target.backend == Backend::hip) {
    info.backend = "hip";
    info.architecture = fmt::format("gfx{:x}", build_target.architecture);
  }
  return info;
}

}  // namespace adjoin
