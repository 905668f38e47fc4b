// Reads rows of three numbers.
#include <fmt/format.h>

#include <adjoin/io/lines.hpp>
#include <adjoin/io/rows.hpp>

namespace adjoin::io::detail {

std::vector<Vec3<double>> read_rows(const std::filesystem::path& path) {
  Input input(path);
  Lines lines(input);
  std::vector<Vec3<double>> rows;
  std::vector<std::string_view> words;
  while (const auto line = lines.next()) {
    split_words(line->substr(0, line->find('#')), words);
    if (words.empty()) continue;
    if (words.size() != 3) lines.fail(fmt::format("the line has {} numbers, where 3 are needed", words.size()));
    if (rows.size() == max_atoms) fail_for_atom_count(path, lines.number());
    rows.push_back({lines.real(words[0]), lines.real(words[1]), lines.real(words[2])});
  }
  return rows;
}

}  // namespace adjoin::io::detail
