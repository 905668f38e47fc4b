// The slope of a kernel of one number, and the engine that gave it.
#pragma once

#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin::test {

struct Slope {
  double value;
  ReverseEngine engine;
  bool operator==(const Slope&) const = default;
};

template <class Kernel>
Slope slope_at(double at, const Kernel& kernel) {
  auto sum = zeros<double>(queue(), 1);
  auto slope = zeros<double>(queue(), 1);
  const auto x = to_device(queue(), {at});
  reverse(queue(), kernel, 1, Duplicated{sum_into(sum), 1.0}, Duplicated{x, slope});
  return {reals_of(slope)[0], reverse_engine(queue(), kernel, 1, Duplicated{sum_into(sum), 1.0}, Duplicated{x, slope})};
}

Slope slope_of_other_namesake(double at);

}  // namespace adjoin::test
