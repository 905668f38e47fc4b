// Guesses the unit in which a file was really written.
#pragma once

#include <string>
#include <vector>

namespace adjoin::fit::detail {

enum class Quantity { length, energy, force };

// The names of the common units that are within the given factor of this size in OpenMM's units, the nearest first.
std::vector<std::string> units_near(Quantity quantity, double size, double factor);

}  // namespace adjoin::fit::detail
