// The consumer's own kernel, and its derivative.
#pragma once

#include <adjoin/ad.hpp>

template <int Exponent>
struct Power {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const {
    sum.add(adjoin::power<Exponent>(x[item.index()]));
  }
};

template <class Kernel>
adjoin::ReverseEngine engine_of(const Kernel& kernel) {
  using namespace adjoin;
  Queue queue;
  auto cell = zeros<double>(queue, 1);
  return reverse_engine(queue, kernel, 1, Duplicated{sum_into(cell), 1.0}, Duplicated{cell, cell});
}

template <class Kernel>
double slope_of(const Kernel& kernel, double at) {
  using namespace adjoin;
  Queue queue;
  auto sum = zeros<double>(queue, 1);
  auto slope = zeros<double>(queue, 1);
  reverse(queue, kernel, 1, Duplicated{sum_into(sum), 1.0}, Duplicated{to_device(queue, {at}), slope});
  return to_host(queue, slope)[0];
}
