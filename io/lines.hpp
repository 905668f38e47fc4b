// Text files, line by line and word by word.
#pragma once

#include <adjoin/io/input.hpp>

namespace adjoin::io::detail {

// Lines may end in LF, CRLF or CR, and the first may follow a byte-order mark.
class Lines {
 public:
  explicit Lines(Input& input);

  // The next line without its ending, valid until another is read.
  std::optional<std::string_view> next();

  // These concern the line that was read last.
  [[nodiscard]] std::size_t number() const { return number_; }
  [[nodiscard]] bool has_ending() const { return ending_ != 0; }
  [[nodiscard]] double real(std::string_view word) const;
  [[noreturn]] void fail(std::string_view cause) const { fail_at(input_->path(), number_, cause); }

  [[nodiscard]] const std::filesystem::path& path() const { return input_->path(); }

 private:
  Input* input_;
  std::string_view rest_;
  std::string line_;
  std::size_t number_ = 0;
  char ending_ = 0;
};

// Replaces `words` by the parts of the text between spaces and tabs.
void split_words(std::string_view text, std::vector<std::string_view>& words);

}  // namespace adjoin::io::detail
