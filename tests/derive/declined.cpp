// What the generator cannot handle goes to the tape, and kernels of one name keep their own adjoints.
#include <adjoin/ad.hpp>

#include "../support.hpp"
#include "slope.hpp"

namespace adjoin::test {
namespace {

ADJOIN_FUNCTION int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

struct Recursive {
  int n;
  ADJOIN_KERNEL void operator()(auto /*item*/, auto sum, auto x) const { sum.add(fibonacci(n) * x[0]); }
};

struct WritesElsewhere {
  int* calls;
  ADJOIN_KERNEL void operator()(auto /*item*/, auto sum, auto x) const {
    *calls = 1;
    sum.add(5 * x[0]);
  }
};

// namesake.cpp has another of this name.
struct Namesake {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto sum, auto x) const { sum.add(x[0] * x[0]); }
};

TEST_CASE("a kernel that is declined has its derivative from the tape") {
  CHECK(slope_at(3, Recursive{10}) == Slope{55, ReverseEngine::tape});
  auto calls = zeros<int>(queue(), 1);
  CHECK(slope_at(3, WritesElsewhere{calls.data()}) == Slope{5, ReverseEngine::tape});
}

TEST_CASE("kernels of one name in two files") {
  CHECK(slope_at(3, Namesake{}) == Slope{6, ReverseEngine::generated});
  CHECK(slope_of_other_namesake(3) == Slope{27, ReverseEngine::generated});
}

#if ADJOIN_BACKEND_OPENMP
// clang takes the larger alignment, and g++ 12 the last.
template <class Real>
struct alignas(16) alignas(Real) Weight {
  Real weight;
  ADJOIN_FIELDS(weight)
};

// Its size is the same under both, and the place of `other` is not.
template <class Real>
struct alignas(64) WeightAndOther {
  Weight<Real> first;
  Real other;
  ADJOIN_FIELDS(first, other)
};

struct SquareWeights {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const {
    sum.add(x[item.index()].weight * x[item.index()].weight);
  }
};

struct WeightTimesOther {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto sum, auto x) const { sum.add(x[0].first.weight * x[0].other); }
};

TEST_CASE("elements that clang lays out in another way have their derivatives") {
  const auto gradient_of = [](const auto& kernel, const auto& elements) {
    const auto x = to_device(queue(), elements);
    auto gradient = zeros<typename std::decay_t<decltype(elements)>::value_type>(queue(), x.size());
    auto sum = zeros<double>(queue(), 1);
    reverse(queue(), kernel, x.size(), Duplicated{sum_into(sum), 1.0}, Duplicated{x, gradient});
    return to_host(queue(), gradient);
  };
  const auto squares = gradient_of(SquareWeights{}, std::vector<Weight<double>>{{2}, {3}, {5}});
  CHECK(Vec{squares[0].weight, squares[1].weight, squares[2].weight} == Vec{4.0, 6.0, 10.0});
  const auto product = gradient_of(WeightTimesOther{}, std::vector<WeightAndOther<double>>{{{2}, 3}});
  CHECK(Vec{product[0].first.weight, product[0].other} == Vec{3.0, 2.0});
}

Slope slope_of_only_lambda() {
  return slope_at(3, [](auto /*item*/, auto sum, auto x) { sum.add(7 * x[0]); });
}

// g++ and clang lay out such captures differently.
Slope slope_with_captures(int factor) {
  const int count = 8;
  return slope_at(3, [=](auto item, auto sum, auto x) {
    for (int k = 0; k < count; ++k) sum.add(x[0] * factor * (item.index() * count + 1));
  });
}

TEST_CASE("a lambda has a generated adjoint unless it has captures or could be mistaken for another") {
  CHECK(slope_of_only_lambda() == Slope{7, ReverseEngine::generated});
  CHECK(slope_with_captures(5) == Slope{40, ReverseEngine::tape});
  CHECK(slope_at(3, [](auto /*item*/, auto sum, auto x) { sum.add(2 * x[0]); }) == Slope{2, ReverseEngine::tape});
  CHECK(slope_at(3, [](auto /*item*/, auto sum, auto x) { sum.add(4 * x[0]); }) == Slope{4, ReverseEngine::tape});
}
#endif

}  // namespace
}  // namespace adjoin::test
