// Reads the bytes of a file, and decompresses them if they are gzip.
//
// This calls zlib's `inflate` and not `gzread`, which reports a clean end of file as soon as a gzip member is followed
// by anything but another's header. It would silently drop appended text, a member with a damaged header, and a member
// that comes after zero padding.
#pragma once

#include <zlib.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

namespace adjoin::io::detail {

// All its functions throw FileError.
class Source {
 public:
  explicit Source(std::filesystem::path path);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source();

  // Fills the buffer, unless the file ends first, and returns the number of bytes.
  std::size_t read(std::span<char> buffer);

  [[nodiscard]] bool is_gzip() const { return is_gzip_; }

 private:
  // Refills the input buffer if it is empty, and returns false at the end of the file.
  bool has_input();
  bool start_member();
  void inflate_some();

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::vector<Bytef> input_;
  z_stream stream_{};
  bool is_gzip_ = false;
  bool in_member_ = false;
};

}  // namespace adjoin::io::detail
