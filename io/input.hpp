// What all readers share: the bytes of a file, plain or gzipped, and the numbers in them.
//
// Every reader in this folder streams its file through these data structures:
//
//   Source   (source.hpp)  The open file, which is decompressed if it is gzip.
//   Input    (here)        Its contents in chunks, with one chunk of look-ahead to recognise the format.
//   Lines    (lines.hpp)   The chunks as numbered lines, for PDB (pdb.cpp) and XYZ (xyz.cpp).
//   Element  (xml.hpp)     The chunks as XML start tags, for OpenMM's System and State (openmm_*.cpp).
//
// The results are `Coordinates` and `Frame` (coordinates.hpp), and `molecular::System` (openmm.hpp). `SystemWriter`
// (system_writer.hpp) writes a System back with new values. Read `read_coordinates` in coordinates.cpp first, and then
// `read_system` in openmm_system.cpp.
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

// The contents of a file, chunk by chunk. Gzip is recognised by the first bytes, not by the file's name. The file is
// opened once and read in order, so it may be a pipe.
class Input {
 public:
  explicit Input(std::filesystem::path path);

  // The next chunk, which is valid until another is read. It is empty at the end.
  std::string_view next();

  // The chunk that `next` will return.
  std::string_view peek();

  // Reads a gzipped file to its end, where the checksum is. A reader that stops early calls this to detect corruption.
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

// Only ASCII letters change.
std::string lower_case(std::string_view text);

// These parse the whole text as one number, whatever the locale, or return nothing. A real must be finite.
std::optional<double> parse_real(std::string_view text);
std::optional<int> parse_integer(std::string_view text);

// Makes text from a file fit for an error message, by shortening it and escaping all but printable ASCII.
std::string printable(std::string_view text);

// These throw a `FileError` whose message starts with the path, and with the line if one is given.
[[noreturn]] void fail_in(const std::filesystem::path& path, std::string_view cause);
[[noreturn]] void fail_at(const std::filesystem::path& path, std::size_t line, std::string_view cause);
[[noreturn]] void fail_for_atom_count(const std::filesystem::path& path, std::size_t line);

}  // namespace adjoin::io::detail
