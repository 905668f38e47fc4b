// The bytes of a file, which are inflated if they are gzip. zlib's own `gzread` would drop without a word whatever
// follows the last sound member.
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
