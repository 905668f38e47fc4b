// Reads and writes the state of a run, as an OpenMM State.
#pragma once

#include <adjoin/io/error.hpp>
#include <adjoin/kernels/molecular/dynamics/snapshot.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <filesystem>

namespace adjoin::io {

/// Reads what `read_coordinates` does, and from a State also its velocities, step and time. The system's global
/// parameters and its barostat take the values that a State has for them. Throws `FileError`.
molecular::Snapshot read_snapshot(const std::filesystem::path& path, molecular::System& system);

/// Writes a State, with the values of the system's global parameters and its barostat. The file is complete or
/// untouched, and is gzipped if its name ends in .gz. Throws `FileError`.
void write_snapshot(const std::filesystem::path& path, const molecular::Snapshot& snapshot,
                    const molecular::System& system);

}  // namespace adjoin::io
