// Reads a vector for each atom from text.
#pragma once

#include <adjoin/core/vec.hpp>
#include <adjoin/io/error.hpp>
#include <filesystem>
#include <vector>

namespace adjoin::io::detail {

// Each line has three numbers, separated by spaces or tabs. Blank lines are skipped, and `#` starts a comment. The file
// may be gzipped. Throws `FileError`.
std::vector<Vec3<double>> read_rows(const std::filesystem::path& path);

}  // namespace adjoin::io::detail
