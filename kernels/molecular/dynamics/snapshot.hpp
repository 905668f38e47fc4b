// The state of a run, on the host.
#pragma once

#include <adjoin/kernels/molecular/system/box.hpp>
#include <algorithm>
#include <vector>

namespace adjoin::molecular {

/// Positions and velocities of the same time, in nm and nm/ps.
struct Snapshot {
  std::vector<Vec3<double>> positions;
  std::vector<Vec3<double>> velocities{};  ///< Empty if they are not known.
  Boundary box{};                          ///< Empty for the system's own.
  Index step = 0;
  double time = 0;
};

namespace detail {

template <class To, class From>
std::vector<Vec3<To>> converted(const std::vector<Vec3<From>>& rows) {
  std::vector<Vec3<To>> result(rows.size());
  std::transform(rows.begin(), rows.end(), result.begin(),
                 [](const Vec3<From>& row) { return adjoin::convert<Vec3<To>>(row); });
  return result;
}

}  // namespace detail
}  // namespace adjoin::molecular
