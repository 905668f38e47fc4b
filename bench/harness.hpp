// Timing, input and output for the benchmarks. Each prints its results as lines of JSON, which run.py collects.
#pragma once

#include <adjoin/backends/runtime/array.hpp>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace bench {

using adjoin::Array;
using adjoin::Index;
using adjoin::Queue;

// A benchmark, chosen by name on the command line. It may exchange data with its peers through `folder`.
struct Suite {
  Suite(const char* name, void (*run)(Queue& queue, const std::string& folder));
};

// The median time of one call in ms, over 9 batches that each end with a wait for the queue.
double median_ms(Queue& queue, const std::function<void()>& work);

// The same for several contenders. Their batches take turns, so that a machine whose speed drifts treats them alike.
std::vector<double> medians_ms(Queue& queue, const std::vector<std::function<void()>>& contenders);

void report(const std::string& work, const std::string& by, double ms);

// Throws unless the two agree to `tolerance` in the L2 norm.
void require_close(const std::string& work, std::span<const double> ours, std::span<const double> theirs,
                   double tolerance);

std::vector<double> random_reals(Index count, unsigned seed, double low, double high);

void save(const std::string& path, std::span<const double> values);

// The reals of an array of scalars, vectors or structs.
template <class A>
std::vector<double> reals_of(Queue& queue, const A& array) {
  std::vector<double> reals;
  for (const auto& value : adjoin::to_host(queue, array)) {
    adjoin::detail::for_each_scalar([&](const auto& scalar) { reals.push_back(static_cast<double>(scalar)); }, value);
  }
  return reals;
}

// An array of scalars, vectors or structs with random reals.
template <class T>
Array<T> random_array(Queue& queue, Index count, unsigned seed, double low, double high) {
  std::vector<T> values(count, T{});
  Index scalars = 0;
  adjoin::detail::for_each_scalar([&](auto& /*scalar*/) { ++scalars; }, values[0]);
  const std::vector<double> reals = random_reals(count * scalars, seed, low, high);
  auto next = reals.begin();
  for (T& value : values)
    adjoin::detail::for_each_scalar([&]<class S>(S& scalar) { scalar = static_cast<S>(*next++); }, value);
  return adjoin::to_device(queue, values);
}

// Times ours and the hand-written form of one piece of work, and checks that they leave the same results.
void compare(Queue& queue, const std::string& work, const std::function<void()>& ours,
             const std::function<void()>& by_hand, const std::function<std::vector<double>()>& take_results,
             double tolerance);

}  // namespace bench
