// Reads a vector for each atom from text.
#pragma once

#include <adjoin/core/vec.hpp>
#include <adjoin/io/error.hpp>
#include <filesystem>
#include <vector>

namespace adjoin::io::detail {

// Three numbers to a line, parted by spaces or tabs; plain or gzipped. Blank lines, and all from a `#` on, are
// skipped. Throws `FileError`.
std::vector<Vec3<double>> read_rows(const std::filesystem::path& path);

}  // namespace adjoin::io::detail
