// Reads files through zlib, and parses numbers.
#include <fmt/core.h>
#include <zlib.h>

#include <adjoin/io/input.hpp>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <memory>
#include <system_error>
#include <vector>

namespace adjoin::io::detail {
namespace {

template <class T>
std::optional<T> parse(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  text = text.substr(0, text.find_last_not_of(space) + 1);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

}  // namespace

void read_pieces(const std::filesystem::path& path, const std::function<void(std::string_view)>& consume) {
  const auto unreadable = [&](const std::string& why) { return FileError(fmt::format("{}: {}", path.string(), why)); };
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), &gzclose);
  if (!file) throw unreadable(std::generic_category().message(errno));
  std::vector<char> buffer(std::size_t{1} << 16);
  while (true) {
    const int count = gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
    const int system_error = errno;
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) throw unreadable(std::generic_category().message(system_error));
    if (status == Z_BUF_ERROR) throw unreadable("the gzip data ends too early; the file is truncated");
    if (status != Z_OK) throw unreadable("the gzip data is corrupt");
    if (count == 0) return;
    consume({buffer.data(), static_cast<std::size_t>(count)});
  }
}

std::optional<double> parse_real(std::string_view text) {
  const auto value = parse<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<int> parse_integer(std::string_view text) { return parse<int>(text); }

std::string shown(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string result;
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte < 0x20 || byte >= 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return text.size() > longest ? result + "..." : result;
}

void fail_at(const std::filesystem::path& path, std::size_t line, std::string_view cause) {
  throw FileError(fmt::format("{}:{}: {}", path.string(), line, cause));
}

}  // namespace adjoin::io::detail
