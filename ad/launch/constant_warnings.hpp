// The warnings about inputs that a kernel can only read as constants.
#pragma once

#include <adjoin/ad/launch/footprint.hpp>
#include <functional>

namespace adjoin::detail {

// C++ cannot list the members of a functor or the captures of a lambda, so each word is taken for an address.
void for_each_address(std::span<const std::byte> value, const std::function<void(std::byte*)>& visit);

// Positions count the arguments from 1, and 0 is the kernel.
void warn_of_hidden_array(std::string_view label, int position);
void warn_of_constant_field(std::string_view label, int position);

// Warns if a value points into an argument that has a shadow.
void check_hidden_arrays(std::string_view label, std::span<const Footprint> footprints, int position,
                         std::span<const std::byte> value);

}  // namespace adjoin::detail
