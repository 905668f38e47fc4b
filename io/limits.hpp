// Limits on what a file may hold. A reader fails at the place where its input exceeds one of them.
#pragma once

#include <cstddef>

namespace adjoin::io::detail {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

inline constexpr std::size_t max_decompressed_bytes = 1024 * mebibyte;
inline constexpr std::size_t max_atoms = 10'000'000;
inline constexpr std::size_t max_line_bytes = mebibyte;
inline constexpr std::size_t max_nesting = 64;
inline constexpr int max_attributes = 1024;  // Attributes are found by linear search.

// Expat holds a whole tag or comment in memory, and scans it again with each chunk.
inline constexpr std::size_t max_bytes_between_tags = 16 * mebibyte;

}  // namespace adjoin::io::detail
