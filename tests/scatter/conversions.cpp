// Scatter and gather from one element type into another.
#include <adjoin/ad.hpp>
#include <adjoin/scatter.hpp>

#include "../support.hpp"

namespace adjoin::test {
namespace {

TEST_CASE("a source is converted to the destination's type before it is combined") {
  Queue& q = queue();
  const auto places = to_device<int>(q, {1, 0, 1});
  auto sums = to_device<double>(q, {0.5, 0});
  // The sum of the first and the last is no float.
  scatter_into(q, Sum{}, sums, to_device<float>(q, {16777216, 2, 1}), places);
  CHECK(to_host(q, sums) == std::vector<double>{2.5, 16777217});
  scatter_into(q, Mean{}, sums, to_device<int>(q, {1, 7, 2}), places, {.initial = 0});
  CHECK(to_host(q, sums) == std::vector<double>{7, 1.5});
  scatter_into(q, Max{}, sums, to_device<Half>(q, {Half(1.0F), Half(2.0F), Half(3.0F)}), places);
  CHECK(to_host(q, sums) == std::vector<double>{7, 3});
  auto gathered = zeros<float>(q, 3);
  gather_into(q, gathered, sums, places);
  CHECK(to_host(q, gathered) == std::vector<float>{3, 7, 3});
}

TEST_CASE("derivatives pass through the conversion") {
  Queue& q = queue();
  const auto places = to_device<int>(q, {1, 0, 1});
  auto x = to_device<float>(q, {2, 3, 5});
  auto products = to_device<double>(q, {1, 10});
  const auto program = [&](auto& recorder) { scatter_into(recorder, Product{}, products, x, places); };
  auto dx = zeros<float>(q, 3);
  auto seeds = to_device<double>(q, {1, 1});
  vjp(q, program, Duplicated{products, seeds}, Duplicated{x, dx});
  CHECK(to_host(q, dx) == std::vector<float>{50, 1, 20});
  CHECK(to_host(q, products) == std::vector<double>{3, 100});
}

}  // namespace
}  // namespace adjoin::test
