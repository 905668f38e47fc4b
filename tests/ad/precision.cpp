// Kernels that compute in floats and doubles side by side. Every mode must round at each step as `launch` does.
#include <adjoin/ad.hpp>

#include "../support.hpp"
#include "engines.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

enum Formula : int {
  far_phase,
  there_and_back,
  tiny_terms,
  index_of_double,
  index_of_float,
  leaky,
  total,
  local_slope,
  formulas
};

template <class Real>
ADJOIN_INLINE Real evaluate(int formula, const Real& x, double t) {
  switch (formula) {
    case far_phase:
      return static_cast<Real>(adjoin::sin(x + t));
    case there_and_back:
      return static_cast<Real>(x * 1e-60 / 1e-60);
    case tiny_terms:
      return static_cast<Real>((1e-70 * x * x + adjoin::max(x * 3e-70, 0.0)) * 1e70);
    case index_of_double:
      return x * static_cast<int>(x * 10.0);
    case index_of_float:
      return x * static_cast<int>(x * 10);
    case leaky:
      return static_cast<Real>(x > 1 ? x : 0.25 * x);
    case local_slope:
      return std::get<1>(adjoin::value_and_derivative([](auto u) ADJOIN_LAMBDA { return 0.25 * u * u * u; }, x));
    default: {
      // In floats, each term would vanish beside the first.
      std::common_type_t<Real, double> sum = x;
      sum += t - x;
      for (int k = 1; k <= formula; ++k) sum += x * x;
      return static_cast<Real>(adjoin::power<2>(sum - t));
    }
  }
}

// The value, the slope and the curvature, worked out by hand.
std::array<double, 3> expected(int formula, float at, double t) {
  const double x = at;
  switch (formula) {
    case far_phase:
      return {std::sin(x + t), std::cos(x + t), -std::sin(x + t)};
    case there_and_back:
      return {x, 1, 0};
    case tiny_terms:
      return {x * x + 3 * x, 2 * x + 3, 2};
    case index_of_double:
      return {6 * x, 6, 0};
    case index_of_float:
      return {7 * x, 7, 0};
    case leaky:
      return {x / 4, 0.25, 0};
    case local_slope:
      return {0.75 * x * x, 1.5 * x, 1.5};
    default:
      return {36 * x * x * x * x, 144 * x * x * x, 432 * x * x};
  }
}

struct EachFormula {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, double t) const {
    const auto i = static_cast<int>(item.index());
    y.store(i, evaluate(i, x[i], t));
  }
};

// Each item hands its x to its neighbour through a local array of doubles, in which it is far from zero.
struct ThroughLocalDoubles {
  static constexpr int group_shape = 2;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto tile, double t) const {
    auto shifted = group.private_value(x[0] * 0.0);
    group.each([&](auto item) { tile.store(item.local_index(), x[item.index()] + t); });
    group.each([&](auto item) { shifted[item] = tile[1 - item.local_index()]; });
    const auto swapped = group.shuffle(shifted, [](int lane) { return lane ^ 1; });
    group.each([&](auto item) { y.store(item.index(), adjoin::sin(swapped[item])); });
  }
};

template <class Output>
void check_formulas() {
  constexpr float at = 0.7F;
  constexpr double t = 1e8;
  constexpr double tolerance = 2e-6;
  std::array<Reals, 3> wanted;
  for (int formula = 0; formula < formulas; ++formula) {
    for (int order = 0; order < 3; ++order) wanted[order].push_back(expected(formula, at, t)[order]);
  }
  const auto x = to_device(queue(), std::vector(formulas, at));
  const auto direction = to_device(queue(), std::vector(formulas, 1.0F));
  const auto seeds = to_device(queue(), std::vector(formulas, Output{1}));
  auto y = zeros<Output>(queue(), int{formulas});
  launch(queue(), EachFormula{}, int{formulas}, y, x, t);
  const Reals launched = reals_of(y);
  check_close(launched, wanted[0], tolerance);

  auto d_y = zeros<Output>(queue(), int{formulas});
  forward(queue(), EachFormula{}, int{formulas}, Duplicated{y, d_y}, Duplicated{x, direction}, t);
  check_close(reals_of(y), launched, 1e-7);
  check_close(reals_of(d_y), wanted[1], tolerance);

  auto d_x = zeros<float>(queue(), int{formulas});
  CHECK(reverse_engine(queue(), EachFormula{}, int{formulas}, Duplicated{y, seeds}, Duplicated{x, d_x}, t) ==
        test::usual_engine);
  reverse(queue(), EachFormula{}, int{formulas}, Duplicated{y, seeds}, Duplicated{x, d_x}, t);
  check_close(reals_of(d_x), wanted[1], tolerance);

  clear(queue(), d_x);
  reverse(queue(), EachFormula{}, int{formulas}, Duplicated{y, seeds}, Duplicated{stencil<Star<0>>(x), d_x}, t);
  check_close(reals_of(d_x), wanted[1], tolerance);

  auto curvatures = zeros<float>(queue(), int{formulas});
  auto d_seeds = zeros<Output>(queue(), int{formulas});
  auto own_seeds = to_device(queue(), std::vector(formulas, Output{1}));
  clear(queue(), d_x);
  reverse(queue(), EachFormula{}, int{formulas}, Duplicated{Duplicated{y, d_y}, Duplicated{own_seeds, d_seeds}},
          Duplicated{Duplicated{x, direction}, Duplicated{d_x, curvatures}}, t);
  check_close(reals_of(d_x), wanted[1], tolerance);
  check_close(reals_of(curvatures), wanted[2], tolerance);
}

TEST_CASE("doubles among floats keep their precision and their range") { check_formulas<float>(); }

TEST_CASE("floats among doubles are rounded as floats") { check_formulas<double>(); }

struct LookUp {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto y, auto x, auto table, auto scale) const {
    y.add(table[static_cast<int>(x[0] * 10)] + table[static_cast<int>(scale * 10)]);
  }
};

TEST_CASE("a gradient lands on the element that the launch read") {
  const auto x = to_device<float>(queue(), {0.7F});
  const auto table = to_device(queue(), test::counting<double>(8));
  auto y = zeros<double>(queue(), 1);
  auto d_x = zeros<float>(queue(), 1);
  auto d_scale = zeros<float>(queue(), 1);
  auto d_table = zeros<double>(queue(), 8);
  reverse_and_sum(queue(), LookUp{}, 1, Duplicated{sum_into(y), 1.0}, Duplicated{x, d_x}, Duplicated{table, d_table},
                  Duplicated{0.7F, d_scale});
  CHECK(reals_of(y) == Reals{14});
  CHECK(reals_of(d_table) == Reals{0, 0, 0, 0, 0, 0, 0, 2});
}

struct Halve {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto y, auto x, auto weight) const {
    y.store(0, x[0] * 0.5);
    y.add(0, x[0] * weight[0]);
  }
};

TEST_CASE("a double constant may take part in a float result among doubles") {
  const auto x = to_device<float>(queue(), {3});
  const auto weight = to_device<double>(queue(), {2});
  const auto d_x = to_device<float>(queue(), {1});
  const auto d_weight = to_device<double>(queue(), {10});
  auto y = zeros<float>(queue(), 1);
  auto d_y = zeros<float>(queue(), 1);
  forward(queue(), Halve{}, 1, Duplicated{y, d_y}, Duplicated{x, d_x}, Duplicated{weight, d_weight});
  CHECK(reals_of(y) == Reals{7.5});
  CHECK(reals_of(d_y) == Reals{32.5});
}

struct SumFarFromZero {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto y, auto x) const { y.add(x[0] * x[0] + 1e8); }
};

TEST_CASE("a sum of doubles keeps the digits of its terms") {
  const auto x = to_device<float>(queue(), {0.5F});
  auto d_x = zeros<float>(queue(), 1);
  auto y = zeros<double>(queue(), 1);
  auto d_y = zeros<double>(queue(), 1);
  reverse_and_sum(queue(), SumFarFromZero{}, 1, Duplicated{sum_into(y), 1.0}, Duplicated{x, d_x});
  CHECK(reals_of(y) == Reals{100000000.25});
  CHECK(reals_of(d_x) == Reals{1});
  forward(queue(), SumFarFromZero{}, 1, Duplicated{sum_into(y), d_y}, Duplicated{x, d_x});
  CHECK(reals_of(y) == Reals{200000000.5});
  CHECK(reals_of(d_y) == Reals{1});
}

TEST_CASE("doubles pass through the local arrays and shuffles of a workgroup of floats") {
  const auto x = to_device<float>(queue(), {0.5F, 1.5F});
  const auto ones = to_device<float>(queue(), {1, 1});
  const Reals slopes{std::cos(1e8 + 0.5), std::cos(1e8 + 1.5)};
  auto y = zeros<float>(queue(), 2);
  auto result = zeros<float>(queue(), 2);
  reverse(queue(), ThroughLocalDoubles{}, 2, Duplicated{y, ones}, Duplicated{x, result}, local<double, 2>(), 1e8);
  check_close(reals_of(result), slopes, 1e-6);
  forward(queue(), ThroughLocalDoubles{}, 2, Duplicated{y, result}, Duplicated{x, ones}, local<double, 2>(), 1e8);
  check_close(reals_of(result), slopes, 1e-6);
}

TEST_CASE("a formula has the same bits with derivatives as without") {
  const auto formula = [](auto x) {
    const Vec3<decltype(x)> v{x, x * x, 1 / x};
    return power<6>(x) + adjoin::hypot(x, 0.1) * power<4>(x * 0.1) - norm(v) / adjoin::pow(x, 1.7);
  };
  for (const double at : test::random_reals(200, 5, 0.1, 3)) {
    const auto x = static_cast<float>(at);
    CHECK(formula(Dual<float>(x, 1)).value == formula(x));
  }
}

TEST_CASE("a double beside a float dual goes wherever the dual does") {
  const Dual<float> x(3, 1);
  const auto half = x * 0.5;
  CHECK(half.value == 1.5);
  CHECK(half.tangent[0] == 0.5F);
  CHECK(tangent(half) == 0.5F);
  Dual<float> y = half;
  y += 2.0 * adjoin::pow(x, 2.0) - select(x > 0, 0.0, x);
  CHECK(y.tangent[0] == 12.5F);
  CHECK((x > 0 ? half : y).tangent[0] == 0.5F);
  CHECK((x < 0 ? Dual<float>(0) : half).tangent[0] == 0.5F);
  const Vec3<Dual<float>> v = Vec3<Dual<float>>{x, x, x} * 0.5;
  CHECK(norm2(v).tangent[0] == 4.5F);

  const auto [value, by_a, by_b] = value_and_gradient([](auto a, auto b) { return 0.5 * a * b; }, 3.0F, 4.0F);
  CHECK(Reals{value, by_a, by_b} == Reals{6, 2, 1.5});
  const auto far = value_and_derivative([](auto a) { return adjoin::sin(a + 1e8); }, 0.5F);
  check_close({std::get<1>(far)}, {std::cos(1e8 + 0.5)}, 1e-6);
}

}  // namespace
}  // namespace adjoin
