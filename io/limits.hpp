// What a file may hold. A reader refuses input at the place where it passes one of these.
#pragma once

#include <cstddef>

namespace adjoin::io::detail {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

inline constexpr std::size_t most_decompressed_bytes = 1024 * mebibyte;
inline constexpr std::size_t most_atoms = 10'000'000;
inline constexpr std::size_t longest_line = mebibyte;
inline constexpr std::size_t deepest_nesting = 64;
inline constexpr int most_attributes = 1024;  // They are looked up one by one.

// Expat holds a whole tag or comment in memory, and scans it again with each piece.
inline constexpr std::size_t most_bytes_between_tags = 16 * mebibyte;

}  // namespace adjoin::io::detail
