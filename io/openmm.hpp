// The reader of OpenMM's serialised System, plain or gzipped.
#pragma once

#include <adjoin/io/error.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>
#include <filesystem>

namespace adjoin::io {

/// Throws `FileError` for bad input, and for any force, option or attribute that would change the result and is not
/// supported. Thermostats, barostats, `CMMotionRemover` and constraints add no energy, and are kept for dynamics.
molecular::System read_system(const std::filesystem::path& path);

}  // namespace adjoin::io
