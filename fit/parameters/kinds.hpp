// What is known of a parameter from its kind alone: its bounds, its prior, and how far one step may take it.
#pragma once

#include <adjoin/fit/common/result.hpp>

namespace adjoin::fit::detail {

// For each group, the largest size of a start among the groups of its parameter.
std::vector<double> largest_starts(std::span<const Group> groups);

// The values that OpenMM accepts, and at which the energy has a derivative.
Interval usual_bounds(std::string_view column, double start);

double usual_width(std::string_view column, double start, double largest);

// Keeps a group with almost no effect from being sent far away. 0 means no limit.
double max_step_of(const Group& group, double largest);

// The part of the bounds that the search may reach from this value before it estimates the curvature again.
Interval trust_region(const Group& group, double value);

}  // namespace adjoin::fit::detail
