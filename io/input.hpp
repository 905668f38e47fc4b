// What all readers share: the bytes of a file, plain or gzipped, and the numbers in them.
#pragma once

#include <adjoin/io/error.hpp>
#include <adjoin/io/limits.hpp>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace adjoin::io::detail {

inline constexpr std::string_view white_space = " \t\r\n";
inline constexpr std::string_view utf8_mark = "\xef\xbb\xbf";

class Source;

// The contents of a file, piece by piece. Gzip is known by its first bytes, not by the name. The file is opened once
// and read in order, so it may be a pipe.
class Input {
 public:
  explicit Input(std::filesystem::path path);

  // The next piece, which is valid until another is read. It is empty at the end.
  std::string_view next();

  // The piece that `next` will give.
  std::string_view peek();

  // For a reader that stops early: gzip's checksum comes last.
  void verify_rest();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  void check_expansion();

  std::filesystem::path path_;
  std::shared_ptr<Source> source_;
  std::vector<char> buffer_;
  std::optional<std::string_view> peeked_;
  std::size_t total_ = 0;
  bool is_measured_ = false;
};

std::string_view trimmed(std::string_view text);

// The whole text as a number, in any locale. Reals must be finite.
std::optional<double> parse_real(std::string_view text);
std::optional<int> parse_integer(std::string_view text);

// Text from a file as it may appear in a message: short, and with control characters spelled out.
std::string shown(std::string_view text);

[[noreturn]] void fail_in(const std::filesystem::path& path, std::string_view cause);
[[noreturn]] void fail_at(const std::filesystem::path& path, std::size_t line, std::string_view cause);
[[noreturn]] void fail_for_atom_count(const std::filesystem::path& path, std::size_t line);

}  // namespace adjoin::io::detail
