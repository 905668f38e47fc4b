// Streams the elements of an XML file, so that memory does not grow with the file.
#pragma once

#include <adjoin/io/input.hpp>
#include <initializer_list>
#include <span>

namespace adjoin::io::detail {

// A start tag. It is valid only during the call that receives it.
class Element {
 public:
  Element(const std::filesystem::path& file, std::size_t line, std::span<const std::string> path,
          const char** attributes)
      : file_(&file), line_(line), path_(path), attributes_(attributes) {}

  // The root has depth 0. `ancestor(depth())` is the element's own name.
  [[nodiscard]] std::size_t depth() const { return path_.size() - 1; }
  [[nodiscard]] const std::string& ancestor(std::size_t depth) const { return path_[depth]; }
  [[nodiscard]] const std::string& name() const { return path_.back(); }
  [[nodiscard]] std::size_t line() const { return line_; }

  [[nodiscard]] std::optional<std::string_view> find(std::string_view attribute) const;

  // These fail if the attribute is malformed, or is missing and has no fallback.
  [[nodiscard]] std::string_view text(std::string_view attribute) const;
  [[nodiscard]] double real(std::string_view attribute) const;
  [[nodiscard]] int integer(std::string_view attribute, std::optional<int> fallback = {}) const;

  // Fails on any other attribute, since it might change the result.
  void allow_only(std::initializer_list<std::string_view> attributes) const;

  [[noreturn]] void fail(std::string_view cause) const { fail_at(*file_, line_, cause); }
  [[noreturn]] void fail_unexpected() const;

 private:
  const std::filesystem::path* file_;
  std::size_t line_;
  std::span<const std::string> path_;
  const char** attributes_;
};

void read_xml(const std::filesystem::path& file, const std::function<void(const Element&)>& visit);

}  // namespace adjoin::io::detail
