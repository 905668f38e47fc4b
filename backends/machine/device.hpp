// Which devices there are, and what they can do.
#pragma once

#include <adjoin/backends/machine/target.hpp>
#include <adjoin/core/scalar.hpp>
#include <string>

namespace adjoin {

/// The capabilities of one device. The OpenMP backend has one device, the host.
struct DeviceInfo {
  std::string name;
  std::string architecture;  ///< Such as "sm_90", "gfx90a" or "x86_64".
  int compute_units = 0;     ///< Multiprocessors, or OpenMP threads.
  int subgroup_width = native_subgroup_width;
  int max_group_size = adjoin::max_group_size;
  Index max_local_bytes = 0;  ///< The local memory that one group may ask for.
  Index memory_bytes = 0;
  bool shares_host_memory = false;  ///< Whether kernels can reach ordinary host memory.
};

/// How the library was built.
struct BuildInfo {
  std::string version;
  std::string backend;         ///< "openmp", "cuda" or "hip".
  std::string architecture;    ///< The oldest one built for.
  std::string runtime;         ///< "kokkos" or "standalone".
  std::string kokkos_version;  ///< Empty under the standalone runtime.
  bool bounds_checks = false;
};

/// The number of usable devices; 0 on a GPU backend that finds no GPU or no driver.
int device_count();

/// Throws `NoDeviceError` if there is no such device.
DeviceInfo device_info(int device = 0);

BuildInfo build_info();

}  // namespace adjoin
