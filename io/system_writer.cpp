// Splices new numbers into the text of a System.
#include <fmt/format.h>
#include <iconv.h>

#include <adjoin/io/openmm_common.hpp>
#include <adjoin/io/openmm_forces.hpp>
#include <adjoin/io/output.hpp>
#include <adjoin/io/system_writer.hpp>
#include <algorithm>
#include <cmath>
#include <cstdint>

namespace adjoin::io {
namespace {

using detail::Element;

// A start tag of the original, in which the values of attributes can be replaced.
class Tag {
 public:
  // Expat has accepted the bytes, and they begin with '<', whose spelling tells the two byte orders of UTF-16 from the
  // encodings that extend ASCII. Those need no conversion, since only ASCII is searched for and written.
  Tag(const std::filesystem::path& file, std::string_view bytes)
      : file_(&file),
        utf16_(bytes[0] == '\0' ? "UTF-16BE" : (bytes[1] == '\0' ? "UTF-16LE" : nullptr)),
        text_(converted(std::string(bytes), utf16_, "UTF-8")) {}

  // The attribute must be there.
  void set(std::string_view attribute, double value) {
    const std::string_view text = text_;
    for (std::size_t at = text.find_first_of(detail::white_space); at < text.size();) {
      const std::size_t equals = text.find('=', at);
      const std::size_t open = text.find_first_of("\"'", equals);
      const std::size_t close = text.find(text.at(open), open + 1);
      if (detail::trimmed(text.substr(at, equals - at)) == attribute) {
        text_.replace(open + 1, close - open - 1, fmt::format("{}", value));
        return;
      }
      at = close + 1;
    }
    throw std::logic_error("adjoin::io: a tag lacks an attribute that its element has");
  }

  // The tag in the file's own encoding.
  [[nodiscard]] std::string bytes() const { return converted(text_, "UTF-8", utf16_); }

 private:
  [[nodiscard]] std::string converted(std::string text, const char* from, const char* to) const {
    if (utf16_ == nullptr) return text;
    iconv_t converter = iconv_open(to, from);
    if (reinterpret_cast<std::intptr_t>(converter) == -1)
      detail::fail_in(*file_, fmt::format("the C library cannot convert {}; save the file as UTF-8", utf16_));
    std::string result(2 * text.size(), '\0');  // Neither of UTF-8 and UTF-16 takes more than twice the other's bytes.
    char* in = text.data();
    char* out = result.data();
    std::size_t in_left = text.size();
    std::size_t out_left = result.size();
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    if (in_left != 0) detail::fail_in(*file_, fmt::format("a tag is not valid {}", utf16_));
    result.resize(result.size() - out_left);
    return result;
  }

  const std::filesystem::path* file_;
  const char* utf16_;  // iconv's name for the encoding, or null if the encoding extends ASCII.
  std::string text_;
};

// Returns the contents with the new values. The k-th element that has a column's attribute gets its k-th value. A
// global parameter has one value, which becomes its default in every force that declares it.
std::string with_values(const std::filesystem::path& path, std::string_view contents,
                        std::span<const NamedValues> columns) {
  std::string result;
  std::size_t copied = 0;  // The contents before this offset are in the result.
  std::vector<std::size_t> seen(columns.size());
  std::string owner;
  detail::read_xml(path, contents, [&](const Element& element) {
    if (element.depth() == 0) detail::require_root(element, "System");
    if (element.depth() <= detail::force_depth)
      owner = element.name() == "Force" ? element.find("type").value_or("") : "System";
    const std::string prefix = owner + '.' + element.name() + '.';
    std::optional<std::string> global;
    if (detail::is_item(element, "GlobalParameters", "Parameter"))
      global = fmt::format("Global.{}", element.text("name"));
    const Element::Place& place = element.place();
    std::optional<Tag> tag;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const NamedValues& column = columns[k];
      const bool is_global = column.name == global;
      if (!is_global && !column.name.starts_with(prefix)) continue;
      const std::string_view attribute = is_global ? "default" : std::string_view(column.name).substr(prefix.size());
      if (is_global) seen[k] = 0;
      if (!element.find(attribute) || seen[k]++ >= column.values.size()) continue;
      const double value = column.values[seen[k] - 1];
      if (value == element.real(attribute)) continue;
      if (!tag) tag.emplace(path, contents.substr(place.offset, place.size));
      tag->set(attribute, value);
    }
    if (!tag) return;
    result.append(contents, copied, place.offset - copied).append(tag->bytes());
    copied = place.offset + place.size;
  });
  for (std::size_t k = 0; k < columns.size(); ++k) {
    if (seen[k] == columns[k].values.size()) continue;
    throw ShapeError(fmt::format("adjoin::io::SystemWriter: there are {} values of {}, and {} has {}",
                                 columns[k].values.size(), columns[k].name, path.string(), seen[k]));
  }
  result.append(contents, copied);
  return result;
}

void check_columns(std::span<const NamedValues> columns) {
  for (const NamedValues& column : columns) {
    if (std::ranges::count(columns, column.name, &NamedValues::name) > 1)
      throw ArgumentError(fmt::format("adjoin::io::SystemWriter: {} is given twice", column.name));
    const auto bad = std::ranges::find_if(column.values, [](double value) { return !std::isfinite(value); });
    if (bad == column.values.end()) continue;
    throw ArgumentError(
        fmt::format("adjoin::io::SystemWriter: value {} of {} is {}", bad - column.values.begin(), column.name, *bad));
  }
}

}  // namespace

SystemWriter::SystemWriter(std::filesystem::path original, std::filesystem::path output)
    : original_(std::move(original)), output_(std::move(output)) {
  if (std::error_code absent; std::filesystem::is_other(original_, absent))
    detail::fail_in(original_, "a System that is to be written again must be a file, not a pipe or a device");
  for (detail::Input input(original_); !input.peek().empty();) contents_ += input.next();
  detail::require_writable(output_);
}

void SystemWriter::write(std::span<const NamedValues> columns) const {
  check_columns(columns);
  detail::write_atomically(output_, with_values(original_, contents_, columns));
}

}  // namespace adjoin::io
