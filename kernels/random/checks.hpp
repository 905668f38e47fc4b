// The checks of a distribution's parameters. Each throws ArgumentError.
#pragma once

namespace adjoin::random::detail {

// Returns the probability.
double checked_probability(const char* name, double probability);
void check_interval(double low, double high);
void check_normal(double mean, double deviation);

}  // namespace adjoin::random::detail
