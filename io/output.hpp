// Writes a file atomically, so that it is either complete or untouched.
#pragma once

#include <filesystem>
#include <string_view>

namespace adjoin::io::detail {

// Throws a FileError, which is a DiskError if `error`, a value of `errno`, blames the disk.
[[noreturn]] void fail_to_write(const std::filesystem::path& path, int error);

// Throws FileError unless `write_atomically` could begin. It leaves nothing behind.
void require_writable(const std::filesystem::path& path);

// Writes a temporary file and renames it. A name that ends in .gz is compressed. A link is followed, and a file that
// exists keeps its permissions. A device or a pipe is written to directly. Throws FileError.
void write_atomically(const std::filesystem::path& path, std::string_view contents);

}  // namespace adjoin::io::detail
