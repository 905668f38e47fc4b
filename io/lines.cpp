// Splits text into lines and words.
#include <fmt/format.h>

#include <adjoin/io/lines.hpp>
#include <algorithm>
#include <utility>

namespace adjoin::io::detail {

Lines::Lines(Input& input) : input_(&input), rest_(input.next()) {
  // The line formats are ASCII and are never decoded, so a comment may be in any encoding that extends ASCII.
  if (rest_.starts_with("\xff\xfe") || rest_.starts_with("\xfe\xff"))
    fail_at(path(), 1, "the text is in UTF-16; save it as UTF-8");
  if (rest_.starts_with(utf8_mark)) rest_.remove_prefix(utf8_mark.size());
}

std::optional<std::string_view> Lines::next() {
  line_.clear();
  while (!rest_.empty() || !(rest_ = input_->next()).empty()) {
    // Skip the LF of a CRLF whose CR ended the previous line. The two may lie in different chunks.
    if (std::exchange(ending_, 0) == '\r' && rest_.front() == '\n') {
      rest_.remove_prefix(1);
      continue;
    }
    const std::size_t length =
        std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; }) - rest_.begin();
    if (line_.size() + length > max_line_bytes)
      fail_at(path(), number_ + 1, fmt::format("the line is longer than the limit of {} bytes", max_line_bytes));
    line_ += rest_.substr(0, length);
    rest_.remove_prefix(length);
    if (rest_.empty()) continue;
    ending_ = rest_.front();
    rest_.remove_prefix(1);
    ++number_;
    return line_;
  }
  if (line_.empty()) return std::nullopt;
  ++number_;
  return line_;
}

double Lines::real(std::string_view word) const {
  if (const auto value = parse_real(word)) return *value;
  fail(fmt::format("\"{}\" is not a finite number", printable(word)));
}

void split_words(std::string_view text, std::vector<std::string_view>& words) {
  words.clear();
  std::size_t first = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && text[at] != ' ' && text[at] != '\t') continue;
    if (at > first) words.push_back(text.substr(first, at - first));
    first = at + 1;
  }
}

}  // namespace adjoin::io::detail
