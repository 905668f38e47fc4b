// Splices new numbers into the text of a System.
#include <fmt/core.h>

#include <adjoin/io/openmm_common.hpp>
#include <adjoin/io/output.hpp>
#include <adjoin/io/system_writer.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::io {
namespace {

using detail::Element;

// A start tag in any encoding that Expat reads. Its markup is ASCII, in units of one byte or of two.
class Tag {
 public:
  explicit Tag(std::string_view bytes) : low_(bytes[0] == '\0' ? 1 : 0), width_(low_ == 1 || bytes[1] == '\0' ? 2 : 1) {
    for (std::size_t at = 0; at < bytes.size(); at += width_)
      text_ += width_ == 1 || bytes[at + 1 - low_] == '\0' ? bytes[at + low_] : '?';
  }

  // The first byte of an attribute's value, and the one after its last. The attribute must be there.
  [[nodiscard]] std::pair<std::size_t, std::size_t> value_of(std::string_view attribute) const {
    const std::string_view text = text_;
    for (std::size_t at = text.find_first_of(detail::white_space); at < text.size();) {
      const std::size_t equals = text.find('=', at);
      const std::size_t open = text.find_first_of("\"'", equals);
      const std::size_t close = text.find(text.at(open), open + 1);
      if (detail::trimmed(text.substr(at, equals - at)) == attribute) return {(open + 1) * width_, close * width_};
      at = close + 1;
    }
    throw std::logic_error("adjoin::io: a tag lacks an attribute that its element has");
  }

  [[nodiscard]] std::string encoded(std::string_view ascii) const {
    std::string bytes(ascii.size() * width_, '\0');
    for (std::size_t k = 0; k < ascii.size(); ++k) bytes[k * width_ + low_] = ascii[k];
    return bytes;
  }

 private:
  std::size_t low_;
  std::size_t width_;
  std::string text_;
};

struct Edit {
  std::size_t first;
  std::size_t end;
  std::string bytes;
};

std::vector<Edit> edits_for(const std::filesystem::path& path, std::string_view contents,
                            std::span<const NamedValues> columns) {
  std::vector<Edit> edits;
  std::vector<std::size_t> seen(columns.size());
  std::string owner;
  detail::read_xml(path, contents, [&](const Element& element) {
    if (element.depth() == 0) detail::require_root(element, "System");
    if (element.depth() <= 2) owner = element.name() == "Force" ? element.find("type").value_or("") : "System";
    const std::string prefix = owner + '.' + element.name() + '.';
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const NamedValues& column = columns[k];
      if (!column.name.starts_with(prefix)) continue;
      const std::string_view attribute = std::string_view(column.name).substr(prefix.size());
      if (!element.find(attribute) || seen[k]++ >= column.values.size()) continue;
      const double value = column.values[seen[k] - 1];
      if (value == element.real(attribute)) continue;
      const Element::Place& place = element.place();
      const Tag tag(contents.substr(place.offset, place.size));
      const auto [first, end] = tag.value_of(attribute);
      edits.push_back({place.offset + first, place.offset + end, tag.encoded(fmt::format("{}", value))});
    }
  });
  for (std::size_t k = 0; k < columns.size(); ++k) {
    if (seen[k] == columns[k].values.size()) continue;
    throw ShapeError(fmt::format("adjoin::io::SystemWriter: there are {} values of {}, and {} has {}",
                                 columns[k].values.size(), columns[k].name, path.string(), seen[k]));
  }
  std::ranges::sort(edits, {}, &Edit::first);
  return edits;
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
  std::string result;
  std::size_t done = 0;
  for (const Edit& edit : edits_for(original_, contents_, columns)) {
    result.append(contents_, done, edit.first - done).append(edit.bytes);
    done = edit.end;
  }
  detail::write_atomically(output_, result.append(contents_, done));
}

}  // namespace adjoin::io
