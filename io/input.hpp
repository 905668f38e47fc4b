// What all readers share: the bytes of a file, plain or gzipped, and the numbers in them.
#pragma once

#include <adjoin/io/error.hpp>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace adjoin::io::detail {

// Calls `consume` with one piece of the contents after another. Gzip is known by its first bytes, not by the name.
void read_pieces(const std::filesystem::path& path, const std::function<void(std::string_view)>& consume);

// The whole text as a number, in any locale. Reals must be finite.
std::optional<double> parse_real(std::string_view text);
std::optional<int> parse_integer(std::string_view text);

// Text from a file as it may appear in a message: short, and with control characters spelled out.
std::string shown(std::string_view text);

[[noreturn]] void fail_at(const std::filesystem::path& path, std::size_t line, std::string_view cause);

}  // namespace adjoin::io::detail
