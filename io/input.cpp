// Reads files within the limits, and parses numbers.
#include <fmt/format.h>

#include <adjoin/io/input.hpp>
#include <adjoin/io/source.hpp>
#include <charconv>
#include <cmath>
#include <system_error>
#include <utility>

namespace adjoin::io::detail {
namespace {

constexpr std::size_t chunk_bytes = mebibyte / 4;
constexpr std::size_t large_file_bytes = 64 * mebibyte;

template <class T>
std::optional<T> parse(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

}  // namespace

Input::Input(std::filesystem::path path)
    : path_(std::move(path)), source_(std::make_shared<Source>(path_)), buffer_(chunk_bytes) {}

std::string_view Input::next() {
  const std::string_view chunk = peek();
  peeked_.reset();
  return chunk;
}

std::string_view Input::peek() {
  if (peeked_) return *peeked_;
  const std::size_t count = source_->read(buffer_);
  total_ += count;
  if (source_->is_gzip()) check_expansion();
  return peeked_.emplace(buffer_.data(), count);
}

// Enforces the limit on decompressed size. Once a file proves large, it is opened again and decompressed to its end
// without being parsed, so that an oversized file is refused before its parsed contents fill the memory.
void Input::check_expansion() {
  if (total_ > max_decompressed_bytes) {
    fail_in(path_, fmt::format("the gzip data expands to more than the limit of {} MiB; decompress it first",
                               max_decompressed_bytes / mebibyte));
  }
  if (total_ < large_file_bytes || std::exchange(is_measured_, true)) return;
  if (std::error_code absent; !std::filesystem::is_regular_file(path_, absent)) return;
  Input again(path_);
  again.is_measured_ = true;
  again.verify_rest();
}

void Input::verify_rest() {
  while (source_->is_gzip() && !next().empty()) {
  }
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(white_space), text.size()));
  return text.substr(0, text.find_last_not_of(white_space) + 1);
}

std::optional<double> parse_real(std::string_view text) {
  const auto value = parse<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<int> parse_integer(std::string_view text) { return parse<int>(text); }

std::string printable(std::string_view text) {
  constexpr std::size_t max_length = 60;
  std::string result;
  for (const char c : text.substr(0, max_length)) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte < 0x20 || byte >= 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return text.size() > max_length ? result + "..." : result;
}

void fail_in(const std::filesystem::path& path, std::string_view cause) {
  throw FileError(fmt::format("{}: {}", path.string(), cause));
}

void fail_at(const std::filesystem::path& path, std::size_t line, std::string_view cause) {
  throw FileError(fmt::format("{}:{}: {}", path.string(), line, cause));
}

void fail_for_atom_count(const std::filesystem::path& path, std::size_t line) {
  fail_at(path, line, fmt::format("there are more atoms than the limit of {}", max_atoms));
}

}  // namespace adjoin::io::detail
