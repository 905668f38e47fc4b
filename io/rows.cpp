// Reads rows of three numbers.
#include <fmt/core.h>

#include <adjoin/io/input.hpp>
#include <adjoin/io/rows.hpp>

namespace adjoin::io {
namespace {

constexpr std::size_t longest_line = 4096;

void read_line(const std::filesystem::path& path, std::size_t number, std::string_view line,
               std::vector<Vec3<double>>& rows) {
  constexpr std::string_view space = " \t\r";
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (number == 1 && line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  line = line.substr(0, line.find('#'));
  Vec3<double> row{};
  int count = 0;
  for (std::size_t first = line.find_first_not_of(space); first != std::string_view::npos; ++count) {
    const std::size_t end = line.find_first_of(space, first);
    const std::string_view word = line.substr(first, end - first);
    const auto value = detail::parse_real(word);
    if (!value) detail::fail_at(path, number, fmt::format("\"{}\" is not a finite number", detail::shown(word)));
    if (count < 3) row[count] = *value;
    first = line.find_first_not_of(space, end);
  }
  if (count == 0) return;
  if (count != 3) detail::fail_at(path, number, fmt::format("the line has {} numbers, where 3 are needed", count));
  rows.push_back(row);
}

}  // namespace

std::vector<Vec3<double>> read_rows(const std::filesystem::path& path) {
  std::vector<Vec3<double>> rows;
  std::string line;
  std::size_t number = 1;
  detail::read_pieces(path, [&](std::string_view piece) {
    for (const char c : piece) {
      if (c == '\n') {
        read_line(path, number++, line, rows);
        line.clear();
      } else if (line.size() < longest_line) {
        line += c;
      } else {
        detail::fail_at(path, number, fmt::format("the line is longer than {} characters", longest_line));
      }
    }
  });
  read_line(path, number, line, rows);
  return rows;
}

}  // namespace adjoin::io
