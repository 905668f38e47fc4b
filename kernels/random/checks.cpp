// The checks of a distribution's parameters.
#include <fmt/format.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/random/checks.hpp>
#include <cmath>

namespace adjoin::random::detail {

double checked_probability(const char* name, double probability) {
  if (probability >= 0 && probability <= 1) return probability;
  throw ArgumentError(
      fmt::format("adjoin::random::{}: the probability is {}, and must lie in [0, 1]", name, probability));
}

void check_interval(double low, double high) {
  if (low < high && std::isfinite(high - low)) return;
  throw ArgumentError(fmt::format(
      "adjoin::random::UniformBetween: the interval [{}, {}) is empty, or its width is not finite", low, high));
}

void check_normal(double mean, double deviation) {
  if (std::isfinite(mean) && std::isfinite(deviation) && deviation >= 0) return;
  throw ArgumentError(
      fmt::format("adjoin::random::Normal: the mean is {} and the deviation {}; both must be finite, and the deviation "
                  "not negative",
                  mean, deviation));
}

}  // namespace adjoin::random::detail
