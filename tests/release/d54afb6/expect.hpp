// How the examples check their results.
#pragma once

#include <cmath>
#include <cstdio>
#include <vector>

// Says whether the values are the expected ones, and prints the first that is not.
template <class T>
bool expect(const char* what, const std::vector<T>& values, const std::vector<T>& expected, double tolerance = 0) {
  bool right = values.size() == expected.size();
  for (std::size_t i = 0; right && i < values.size(); ++i) {
    right = std::abs(static_cast<double>(values[i]) - static_cast<double>(expected[i])) <= tolerance;
    if (!right)
      std::printf("%s[%zu] is %.9g, not %.9g\n", what, i, static_cast<double>(values[i]),
                  static_cast<double>(expected[i]));
  }
  std::printf("%s: %s\n", what, right ? "right" : "wrong");
  return right;
}
