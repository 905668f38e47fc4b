// What the tests share: a queue, random input, and comparison within a tolerance.
#pragma once

#include <adjoin/backends/runtime/array.hpp>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <string>
#include <vector>

namespace adjoin::test {

// The shared queue. Without a GPU it skips the test, or fails it under ADJOIN_REQUIRE_GPU.
Queue& queue();

// Whether ADJOIN_TEST_SMALL is 1. An emulator is far slower still than a build without the optimiser.
bool is_emulated();

// On an emulator or without the optimiser, tests leave out what would take many minutes.
bool takes_large_sizes();

template <class T>
T sized(T large, T small) {
  return takes_large_sizes() ? large : small;
}

// Checks that the action throws an E whose message has each of the parts, and returns it.
void check_message(const std::string& message, const std::vector<std::string>& parts);

template <class E>
E check_throws(const std::function<void()>& action, const std::vector<std::string>& parts) {
  try {
    action();
  } catch (const E& error) {
    check_message(error.what(), parts);
    return error;
  }
  FAIL("nothing was thrown");
  throw std::logic_error("unreachable");
}

// Each value must be within `tolerance` times the larger of 1 and its expected size.
void check_close(const std::vector<double>& actual, const std::vector<double>& expected, double tolerance);

std::vector<double> random_reals(std::size_t count, unsigned seed, double low = -1, double high = 1);

// The reals of scalars, vectors or structs, one after another.
template <class T>
std::vector<double> reals_of(const std::vector<T>& values) {
  std::vector<double> reals;
  for (const T& value : values) {
    detail::for_each_scalar(
        [&]<class S>([[maybe_unused]] const S& scalar) {
          if constexpr (std::floating_point<S>) reals.push_back(scalar);
        },
        value);
  }
  return reals;
}

template <ArrayLike A>
std::vector<double> reals_of(const A& array) {
  return test::reals_of(adjoin::to_host(queue(), array));
}

template <class T>
std::vector<T> counting(Index count, T first = 0) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// Central differences of a function of all the values.
std::vector<double> finite_differences(const std::function<double(const std::vector<double>&)>& function,
                                       std::vector<double> at, double step = 1e-6);

}  // namespace adjoin::test
