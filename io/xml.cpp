// Parses XML with Expat, which also decodes it, and enforces the limits.
#include <expat.h>
#include <fmt/format.h>

#include <adjoin/io/xml.hpp>
#include <algorithm>
#include <exception>
#include <memory>
#include <numeric>
#include <vector>

namespace adjoin::io::detail {
namespace {

// Expat 2.9 deprecates the older forms.
#if XML_MAJOR_VERSION * 100 + XML_MINOR_VERSION >= 209
constexpr auto current_line = XML_GetCurrentLineNumber64;
constexpr auto current_offset = XML_GetCurrentByteIndex64;
constexpr auto current_size = XML_GetCurrentByteCount64;
#else
constexpr auto current_line = XML_GetCurrentLineNumber;
constexpr auto current_offset = XML_GetCurrentByteIndex;
constexpr auto current_size = XML_GetCurrentByteCount;
#endif

class Reader {
 public:
  Reader(const std::filesystem::path& file, const ElementVisitor& visit) : file_(&file), visit_(&visit) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* name, const char** attributes) {
          static_cast<Reader*>(self)->guarded([&](Reader& reader) { reader.open(name, attributes); });
        },
        [](void* self, const char* /*name*/) {
          static_cast<Reader*>(self)->guarded([](Reader& reader) { reader.path_.pop_back(); });
        });
    // Expat itself decodes UTF-8, UTF-16, Latin-1 and ASCII. Every name and value that the readers use is ASCII, so any
    // other declared encoding, such as "windows-1252" or "utf8", can safely be read as Latin-1.
    XML_SetUnknownEncodingHandler(
        parser_.get(),
        [](void* /*data*/, const char* /*name*/, XML_Encoding* encoding) -> int {
          *encoding = {};
          std::iota(std::begin(encoding->map), std::end(encoding->map), 0);
          return XML_STATUS_OK;
        },
        nullptr);
    XML_SetEntityDeclHandler(parser_.get(), [](void* self, auto... /*declaration*/) {
      static_cast<Reader*>(self)->guarded(
          [](Reader& reader) { fail_at(*reader.file_, reader.line(), "entity declarations are not supported"); });
    });
  }

  // An empty chunk ends the file.
  void feed(std::string_view chunk) {
    const bool last = chunk.empty();
    if (fed_ - last_tag_ > max_bytes_between_tags) {
      fail_at(*file_, line(),
              fmt::format("more than the limit of {} MiB lies between one element and the next",
                          max_bytes_between_tags / mebibyte));
    }
    fed_ += chunk.size();
    if (XML_Parse(parser_.get(), std::to_address(chunk.begin()), static_cast<int>(chunk.size()),
                  static_cast<int>(last)) == XML_STATUS_OK)
      return;
    if (failure_) std::rethrow_exception(failure_);
    if (last && !path_.empty())
      fail_at(*file_, line(), fmt::format("the file ends inside <{}>; it is truncated", printable(path_.back())));
    fail_at(*file_, line(), fmt::format("this is not XML: {}", XML_ErrorString(XML_GetErrorCode(parser_.get()))));
  }

 private:
  [[nodiscard]] std::size_t line() const { return current_line(parser_.get()); }

  void open(const char* name, const char** attributes) {
    if (path_.size() == max_nesting) fail_at(*file_, line(), fmt::format("elements nest deeper than {}", max_nesting));
    if (XML_GetSpecifiedAttributeCount(parser_.get()) > 2 * max_attributes)
      fail_at(*file_, line(),
              fmt::format("<{}> has more attributes than the limit of {}", printable(name), max_attributes));
    const std::string& added = path_.emplace_back(name);
    if (added == "Particles" || added == "Positions") atoms_ = 0;
    if ((added == "Particle" || added == "Position") && ++atoms_ > max_atoms) fail_for_atom_count(*file_, line());
    last_tag_ = current_offset(parser_.get());
    const auto size = static_cast<std::size_t>(current_size(parser_.get()));
    (*visit_)(Element(*file_, {.line = line(), .offset = last_tag_, .size = size}, path_, attributes));
  }

  // An exception must not pass through Expat, which is C, so it is stored here and `feed` throws it again.
  template <class Action>
  void guarded(const Action& action) {
    if (failure_) return;
    try {
      action(*this);
    } catch (...) {
      failure_ = std::current_exception();
      XML_StopParser(parser_.get(), XML_FALSE);
    }
  }

  const std::filesystem::path* file_;
  const ElementVisitor* visit_;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_{XML_ParserCreate(nullptr), &XML_ParserFree};
  std::vector<std::string> path_;
  std::exception_ptr failure_;
  std::size_t fed_ = 0;
  std::size_t last_tag_ = 0;
  std::size_t atoms_ = 0;
};

}  // namespace

std::optional<std::string_view> Element::find(std::string_view attribute) const {
  for (const char** pair = attributes_; *pair != nullptr; pair += 2) {
    if (attribute == pair[0]) return pair[1];
  }
  return std::nullopt;
}

std::string_view Element::text(std::string_view attribute) const {
  if (const auto value = find(attribute)) return *value;
  fail(fmt::format("<{}> lacks the attribute {}", printable(name()), attribute));
}

double Element::real(std::string_view attribute) const {
  if (const auto value = parse_real(text(attribute))) return *value;
  fail(fmt::format("<{}> has {}=\"{}\", which is not a finite number", printable(name()), attribute,
                   printable(text(attribute))));
}

int Element::integer(std::string_view attribute, std::optional<int> fallback) const {
  if (fallback && !find(attribute)) return *fallback;
  if (const auto value = parse_integer(text(attribute))) return *value;
  fail(fmt::format("<{}> has {}=\"{}\", which is not a 32-bit integer", printable(name()), attribute,
                   printable(text(attribute))));
}

void Element::allow_only(std::span<const std::string_view> attributes) const {
  for (const char** pair = attributes_; *pair != nullptr; pair += 2) {
    if (std::ranges::find(attributes, std::string_view(pair[0])) == attributes.end()) {
      fail(fmt::format("the attribute {} of <{}> is not supported", printable(pair[0]), printable(name())));
    }
  }
}

void Element::fail_unexpected() const {
  fail(fmt::format("<{}> inside <{}> is not supported", printable(name()), printable(ancestor(depth() - 1))));
}

void read_xml(Input& input, const ElementVisitor& visit) {
  Reader reader(input.path(), visit);
  while (!input.peek().empty()) reader.feed(input.next());
  reader.feed("");
}

void read_xml(const std::filesystem::path& file, const ElementVisitor& visit) {
  Input input(file);
  read_xml(input, visit);
}

void read_xml(const std::filesystem::path& file, std::string_view contents, const ElementVisitor& visit) {
  Reader reader(file, visit);
  for (std::size_t at = 0; at < contents.size(); at += mebibyte) reader.feed(contents.substr(at, mebibyte));
  reader.feed("");
}

}  // namespace adjoin::io::detail
