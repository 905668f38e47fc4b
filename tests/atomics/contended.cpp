// The aggregated add and the exact sum.
#include <adjoin/kernel.hpp>
#include <algorithm>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

struct Aggregate {
  ADJOIN_KERNEL void operator()(auto item, auto sums, auto targets) const {
    const int target = targets[item.index()];
    if (target >= 0) sums.atomic(target).aggregated_add({1, static_cast<double>(item.index())});
  }
};

TEST_CASE("an aggregated add is right for any pattern of cells, in divergent code") {
  for (const int cells : {1, 2, 7, 1000}) {
    std::vector<int> targets;
    std::vector<Vec<double, 2>> expected(cells);
    for (const double value : test::random_reals(10007, cells, -0.3 * cells, cells)) {
      const auto target = static_cast<int>(std::floor(value));
      if (target >= 0) expected[target] += Vec<double, 2>{1, static_cast<double>(targets.size())};
      targets.push_back(target);
    }
    auto sums = zeros<Vec<double, 2>>(queue(), cells);
    launch(queue(), Aggregate{}, targets.size(), sums, to_device(queue(), targets));
    CHECK((to_host(queue(), sums) == expected));
  }
}

struct AddTerms {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto terms) const { sum.add(0, terms[item.index()]); }
};

template <class T>
T exact_sum(const std::vector<T>& terms) {
  auto sum = zeros<ExactSum<T>>(queue(), 1);
  launch(queue(), AddTerms{}, terms.size(), sum, to_device(queue(), terms));
  return to_host(queue(), sum)[0].value();
}

TEMPLATE_TEST_CASE("an exact sum is the correctly rounded sum, in any order", "", float, double) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 engine(5);
  for (int trial = 0; trial < 10; ++trial) {
    // Whole numbers have an exact sum in 128 bits. Pairs that cancel, of any size, must leave it alone.
    __extension__ __int128 whole = 0;
    std::vector<T> terms;
    for (int k = 0; k < 2000; ++k) {
      const T term = std::ldexp(static_cast<T>(static_cast<std::int32_t>(engine())), static_cast<int>(engine() % 80));
      const T noise = std::ldexp(static_cast<T>(engine() % 999),
                                 Limits::min_exponent - 20 + static_cast<int>(engine() % (2UL * Limits::max_exponent)));
      whole += static_cast<decltype(whole)>(term);
      terms.insert(terms.end(), {term, noise, -noise});
    }
    std::ranges::shuffle(terms, engine);
    CHECK(exact_sum(terms) == static_cast<T>(whole));
  }
  CHECK(exact_sum<T>({}) == 0);
  CHECK(exact_sum<T>({1, Limits::epsilon() / 2}) == 1);
  CHECK(exact_sum<T>({1, Limits::epsilon() / 2, Limits::denorm_min()}) == 1 + Limits::epsilon());
  CHECK(exact_sum<T>({Limits::min(), -Limits::denorm_min()}) == Limits::min() - Limits::denorm_min());
  CHECK(exact_sum<T>({Limits::max(), Limits::max(), -Limits::max()}) == Limits::max());
  CHECK(exact_sum<T>({-Limits::max(), -Limits::max()}) == -Limits::infinity());
  CHECK(exact_sum<T>({1, Limits::infinity()}) == Limits::infinity());
  CHECK(std::isnan(exact_sum<T>({-Limits::infinity(), Limits::infinity()})));
  CHECK(std::isnan(exact_sum<T>({1, Limits::quiet_NaN()})));
}

}  // namespace
}  // namespace adjoin
