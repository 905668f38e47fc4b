// Streams the elements of an XML file, so that memory does not grow with the file.
#pragma once

#include <adjoin/io/input.hpp>
#include <functional>
#include <initializer_list>
#include <span>

namespace adjoin::io::detail {

// A start tag. It is valid only during the call that receives it.
class Element {
 public:
  // Where the tag lies in the decompressed file. The offset and the size count bytes.
  struct Place {
    std::size_t line;
    std::size_t offset;
    std::size_t size;
  };

  Element(const std::filesystem::path& file, const Place& place, std::span<const std::string> path,
          const char** attributes)
      : file_(&file), place_(place), path_(path), attributes_(attributes) {}

  // The root has depth 0. `ancestor(depth())` is the element's own name.
  [[nodiscard]] std::size_t depth() const { return path_.size() - 1; }
  [[nodiscard]] const std::string& ancestor(std::size_t depth) const { return path_[depth]; }
  [[nodiscard]] const std::string& name() const { return path_.back(); }
  [[nodiscard]] std::size_t line() const { return place_.line; }
  [[nodiscard]] const Place& place() const { return place_; }

  [[nodiscard]] std::optional<std::string_view> find(std::string_view attribute) const;

  // These fail if the attribute is malformed, or is missing and has no fallback.
  [[nodiscard]] std::string_view text(std::string_view attribute) const;
  [[nodiscard]] double real(std::string_view attribute) const;
  [[nodiscard]] int integer(std::string_view attribute, std::optional<int> fallback = {}) const;

  // Fails if the element has an attribute that is not listed, since ignoring it might change the result.
  void allow_only(std::span<const std::string_view> attributes) const;
  void allow_only(std::initializer_list<std::string_view> attributes) const { allow_only(std::span(attributes)); }

  [[noreturn]] void fail(std::string_view cause) const { fail_at(*file_, line(), cause); }
  [[noreturn]] void fail_unexpected() const;

 private:
  const std::filesystem::path* file_;
  Place place_;
  std::span<const std::string> path_;
  const char** attributes_;
};

using ElementVisitor = std::function<void(const Element&)>;

void read_xml(Input& input, const ElementVisitor& visit);
void read_xml(const std::filesystem::path& file, const ElementVisitor& visit);

// The same for contents that were read earlier.
void read_xml(const std::filesystem::path& file, std::string_view contents, const ElementVisitor& visit);

}  // namespace adjoin::io::detail
