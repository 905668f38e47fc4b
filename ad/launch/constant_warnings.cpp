// The search for hidden arrays, and the warnings about constants.
#include <fmt/format.h>

#include <adjoin/ad/launch/constant_warnings.hpp>
#include <adjoin/ad/launch/warnings.hpp>
#include <cstring>

namespace adjoin::detail {
namespace {

// No array lies in the first page, and no processor has addresses of more than 57 bits. That rules out most numbers.
constexpr std::uintptr_t lowest_address = 4096;
constexpr std::uintptr_t end_of_addresses = std::uintptr_t{1} << 57;

}  // namespace

void for_each_address(std::span<const std::byte> value, const std::function<void(std::byte*)>& visit) {
  for (; value.size() >= sizeof(std::byte*); value = value.subspan(sizeof(std::byte*))) {
    std::byte* address = nullptr;
    std::memcpy(static_cast<void*>(&address), value.data(), sizeof(address));
    if (const auto number = reinterpret_cast<std::uintptr_t>(address);
        number >= lowest_address && number < end_of_addresses)
      visit(address);
  }
}

void warn_of_hidden_array(std::string_view label, int position) {
  warn(Warning::hidden_array, label,
       fmt::format("{} holds a span or pointer into an array that has derivatives, and what is read through it is a "
                   "constant; pass the array as an argument of its own",
                   position == 0 ? "the kernel" : fmt::format("argument {}", position)));
}

void warn_of_constant_field(std::string_view label, int position) {
  warn(Warning::constant_field, label,
       fmt::format("argument {} has a real field whose type is not its struct's template parameter, so no derivative "
                   "passes through that field",
                   position));
}

void check_hidden_arrays(std::string_view label, std::span<const Footprint> footprints, int position,
                         std::span<const std::byte> value) {
  for_each_address(value, [&](const std::byte* address) {
    const auto holds_address = [&](const Footprint& values) {
      const auto is_its_shadow = [&](const Footprint& other) {
        return other.is_shadow && other.argument == values.argument;
      };
      return !values.is_shadow && !std::less{}(address, values.begin) && std::less{}(address, values.end) &&
             std::ranges::any_of(footprints, is_its_shadow);
    };
    if (std::ranges::any_of(footprints, holds_address)) warn_of_hidden_array(label, position);
  });
}

}  // namespace adjoin::detail
