// Guesses the unit in which a file was really written.
#pragma once

#include <optional>
#include <string>

namespace adjoin::fit::detail {

enum class Quantity { length, energy, force };

// The name of the common unit that is nearest to this size, in OpenMM's units, if one is within the given factor.
std::optional<std::string> unit_near(Quantity quantity, double size, double factor);

}  // namespace adjoin::fit::detail
