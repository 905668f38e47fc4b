// Checks coordinates against their System, for `eval` and `run`. Each throws a `FileError` that names the file at
// fault.
#pragma once

#include <adjoin/kernels/molecular/dynamics/snapshot.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::app {

void require_rows(const molecular::System& system, const std::string& system_path,
                  const std::vector<Vec3<double>>& rows, const char* what, const std::string& path);

// It also warns of a molecule that was wrapped into the box atom by atom.
void check_frames(const molecular::System& system, const std::string& system_path,
                  std::span<const molecular::Snapshot> frames, const std::string& path);

}  // namespace adjoin::app
