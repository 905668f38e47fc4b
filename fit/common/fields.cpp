// Splits a line into fields, with the quoting of CSV.
#include <adjoin/fit/common/fields.hpp>

namespace adjoin::fit::detail {

std::vector<std::string> split_fields(const io::detail::Lines& lines, std::string_view line,
                                      std::string_view separators) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    std::string& field = fields.back();
    if (c == '"') {
      if (quoted && line.substr(at + 1).starts_with('"'))
        field += line[at++];
      else
        quoted = !quoted;
    } else if (!quoted && c == '#' &&
               (at == 0 || line[at - 1] == ' ' || io::detail::trimmed(line.substr(at + 1, 1)).empty())) {
      break;
    } else if (!quoted && separators.find(c) != std::string_view::npos) {
      fields.emplace_back();
    } else {
      field += c;
    }
  }
  if (quoted) lines.fail("a double quote is not closed");
  for (std::string& field : fields) field = std::string(io::detail::trimmed(field));
  if (separators.find(' ') != std::string_view::npos) std::erase(fields, "");
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

}  // namespace adjoin::fit::detail
