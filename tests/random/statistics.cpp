// Moments, distributions and independence, each within five standard errors or at a like level.
#include <adjoin/random.hpp>
#include <algorithm>

#include "../support.hpp"

namespace adjoin::random {
namespace {

using test::queue;
using Sample = std::vector<double>;

constexpr int count = 200000;
const double root = std::sqrt(count);

template <class T, class Distribution>
Sample sample(const Draw& draw, const Distribution& distribution) {
  Array<T> values(queue(), count);
  fill(queue(), values, draw, distribution);
  Sample result;
  for (const T value : to_host(queue(), values)) result.push_back(static_cast<double>(value));
  return result;
}

double moment(const Sample& values, int order) {
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus{},
                               [=](double x) { return std::pow(x, order); }) /
         count;
}

// Kolmogorov's statistic, which passes 2.7 / sqrt(n) once in a million times.
double distance_from(Sample values, const std::function<double(double)>& cumulative) {
  std::ranges::sort(values);
  double largest = 0;
  for (int i = 0; i < count; ++i) largest = std::max(largest, std::abs(cumulative(values[i]) - (i + 0.5) / count));
  return largest;
}

// The step of a 16-bit type's grid, which its values cannot beat.
template <class T>
constexpr double grid_step = std::same_as<T, Half> ? 0x1p-11 : (std::same_as<T, BFloat16> ? 0x1p-8 : 0);

TEMPLATE_TEST_CASE("uniform and normal values", "", Half, BFloat16, float, double) {
  Generator generator(11);
  const Sample uniform = sample<TestType>(generator.next(), Uniform<TestType>{});
  CHECK(std::ranges::min(uniform) >= 0);
  CHECK(std::ranges::max(uniform) < 1);
  CHECK(std::abs(moment(uniform, 1) - (1 - grid_step<TestType>) / 2) < 5 * std::sqrt(1 / 12.0) / root);
  CHECK(distance_from(uniform, [](double x) { return x; }) < 2.7 / root + grid_step<TestType>);

  Sample normal = sample<TestType>(generator.next(), Normal<TestType>(0.5, 2));
  for (double& value : normal) value = (value - 0.5) / 2;
  CHECK(std::abs(moment(normal, 1)) < 5 / root);
  CHECK(std::abs(moment(normal, 2) - 1) < 5 * std::sqrt(2) / root);
  CHECK(std::abs(moment(normal, 4) - 3) < 5 * std::sqrt(96) / root);
  CHECK(distance_from(normal, [](double x) { return std::erfc(-x / std::sqrt(2)) / 2; }) <
        2.7 / root + grid_step<TestType>);
}

TEST_CASE("Bernoulli values, and integers without bias") {
  Generator generator(12);
  for (const double p : {0.0, 0.25, 1.0}) {
    CHECK(std::abs(moment(sample<char>(generator.next(), Bernoulli(p)), 1) - p) <= 5 * std::sqrt(p * (1 - p)) / root);
  }
  const Sample dice = sample<int>(generator.next(), Integers<int>(-2, 4));
  for (int face = -2; face < 4; ++face)
    CHECK(std::abs(static_cast<double>(std::ranges::count(dice, face)) / count - 1 / 6.0) <
          5 * std::sqrt(5 / 36.0) / root);

  // Over three quarters of all words, a plain multiplication would make multiples of 3 twice as likely as the others.
  const Integers<std::uint64_t> wide(0, std::uint64_t{3} << 62);
  const Draw draw = generator.next();
  double multiples = 0;
  for (Index i = 0; i < count; ++i) multiples += draw(wide, i) % 3 == 0 ? 1 : 0;
  CHECK(std::abs(multiples / count - 1 / 3.0) < 5 * std::sqrt(2 / 9.0) / root);
}

TEST_CASE("calls, splits, seeds and neighbouring positions are independent") {
  Generator parent(13);
  Generator child = parent.split();
  std::vector<Sample> streams;
  for (const Draw& draw : {parent.next(), parent.next(), child.next(), parent.split().next(), child.split().next(),
                           Generator(14, 1).next()}) {
    streams.push_back(sample<float>(draw, Normal<float>{}));
  }
  for (const int lag : {1, 2, 4}) {
    Sample shifted(count);
    for (int i = 0; i < count; ++i) shifted[i] = streams[0][(i + lag) % count];
    streams.push_back(shifted);
  }
  for (std::size_t a = 0; a < streams.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      Sample products(count);
      std::ranges::transform(streams[a], streams[b], products.begin(), std::multiplies{});
      CHECK(std::abs(moment(products, 1)) < 5 / root);
      CHECK(std::abs(moment(products, 2) - 1) < 5 * std::sqrt(8) / root);
    }
  }
}

}  // namespace
}  // namespace adjoin::random
