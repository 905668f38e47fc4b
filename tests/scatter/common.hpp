// What the tests of scatter and gather share.
#pragma once

#include <adjoin/scatter.hpp>
#include <limits>

#include "../support.hpp"

namespace adjoin::test {

// Every strategy of this backend.
inline std::vector<ScatterStrategy> strategies() {
  using enum ScatterStrategy;
  std::vector all{automatic, atomics, subgroups, local_memory, segments};
  if (!on_gpu) all.push_back(copies);
  return all;
}

template <class T>
Array<T> device(std::initializer_list<T> values) {
  return adjoin::to_device(queue(), values);
}

template <class A>
auto host(const A& array) {
  return adjoin::to_host(queue(), array);
}

// A higher power piles more of them on the first places.
inline std::vector<int> random_indices(std::mt19937& engine, Index count, Index limit, int power = 1) {
  std::vector<int> indices(count);
  for (int& index : indices)
    index = static_cast<int>(std::pow(static_cast<double>(engine()) / 0x1p32, power) * static_cast<double>(limit));
  return indices;
}

}  // namespace adjoin::test
