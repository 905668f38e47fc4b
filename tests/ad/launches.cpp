// Forward mode, reverse mode and forward over reverse of one launch. Every loop count is a run-time value.
#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

Array<double> reals(const Reals& values) { return to_device(queue(), values); }

struct Loops {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto y, auto x, auto w, int which) const {
    real_t<decltype(x)> v = which == 1 ? 0 : 1;
    if (which == 0) {
      for (Index k = 0; k < w.size(); ++k) v *= w[k];
    } else if (which == 1) {
      for (Index k = 0; k < w.size(); ++k) v += w[k];
      v *= x[0] * x[0];
    } else if (which == 2) {
      for (Index k = 0; k < w.size(); ++k) y.add(w[k] * x[k % x.size()]);
    } else {
      for (int k = 0; k < which; ++k) v = v * x[0];
    }
    y.add(v);
  }
};

// The gradient in x, then in w.
Reals loop_gradient(int which, const Reals& x, const Reals& w, int items = 1) {
  auto d_x = zeros<double>(queue(), x.size());
  auto d_w = zeros<double>(queue(), w.size());
  reverse(queue(), Loops{}, items, Duplicated{sum_into(reals({0})), 1.0}, Duplicated{reals(x), d_x},
          Duplicated{reals(w), d_w}, which);
  Reals both = reals_of(d_x);
  for (const double value : reals_of(d_w)) both.push_back(value);
  return both;
}

TEST_CASE("loops of run-time length") {
  CHECK(loop_gradient(0, {0}, {2, 3, 5}) == Reals{0, 15, 10, 6});
  CHECK(loop_gradient(1, {3}, {1, 2, 3}) == Reals{36, 9, 9, 9});
  CHECK(loop_gradient(2, {5, 7}, {1, 2, 3, 4}) == Reals{4, 6, 5, 7, 5, 7});
}

TEST_CASE("a tape grows as far as it must") {
  CHECK(loop_gradient(500, {1}, {}) == Reals{500});
  const int items = test::sized(700, 70);
  CHECK(loop_gradient(3000, {1}, {}, items) == Reals{3000.0 * items});
}

struct Square {
  [[maybe_unused]] static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const { y.add(power<2>(x[item.index()])); }
};

TEST_CASE("a kernel's path can be asked for, and asking changes nothing") {
  auto x = reals({1, 2});
  auto y = reals({0});
  auto d_x = reals({0, 0});
  auto d_w = reals({0, 0});
  const auto path_of_loop = [&](int which) {
    return tape_path(queue(), Loops{}, 1, Duplicated{sum_into(y), 1.0}, Duplicated{x, d_x}, Duplicated{x, d_w}, which);
  };
  CHECK(path_of_loop(0) == TapePath::memory);
  CHECK(path_of_loop(500) == TapePath::arena);
#if defined(__OPTIMIZE__) && !defined(ADJOIN_DETAIL_SANITIZED) && !defined(__SANITIZE_ADDRESS__)
  CHECK(tape_path(queue(), Square{}, 2, Duplicated{sum_into(y), 1.0}, Duplicated{x, d_x}) == TapePath::registers);
#endif
  CHECK(reals_of(d_x) == Reals{0, 0});
}

struct ScaleSquare {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto x, auto c) const {
    const Index i = item.index();
    x.store(i, x[i] * x[i]);
    x.store(i, c[i] * x[i]);
  }
};

TEST_CASE("an update in place reads what it wrote, and changes no value") {
  auto x = reals({1, 2, 3});
  auto d_x = reals({1, 1, 10});
  reverse(queue(), ScaleSquare{}, 3, Duplicated{own(x), d_x}, iota(1, 3));
  CHECK(reals_of(d_x) == Reals{2, 8, 180});
  CHECK(reals_of(x) == Reals{1, 2, 3});
  auto tangents = reals({1, 1, 10});
  forward(queue(), ScaleSquare{}, 3, Duplicated{own(x), tangents}, iota(1, 3));
  CHECK(reals_of(tangents) == Reals{2, 8, 180});
  CHECK(reals_of(x) == Reals{1, 8, 27});
}

struct Outputs {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto stored, auto added, auto unwanted, auto x, auto a) const {
    const auto value = x[item.index()];
    stored.store(item.index(), a * value);
    added.add(0, value * value);
    added.atomic(1).sub(value);
    unwanted.store(item.index(), value);
  }
};

TEST_CASE("a store consumes its seed, an add keeps it, and inputs accumulate") {
  auto stored = reals({0, 0});
  auto added = reals({0, 0});
  auto unwanted = reals({0, 0});
  auto d_stored = reals({1, 2});
  auto d_added = reals({10, 100});
  auto d_x = reals({1000, 1000});
  auto d_a = reals({0.5});
  reverse(queue(), Outputs{}, 2, Duplicated{stored, d_stored}, Duplicated{added, d_added}, inactive(unwanted),
          Duplicated{uniform(reals({3, 4})), d_x}, Duplicated{7.0, d_a});
  CHECK(reals_of(d_x) == Reals{1000 + 7 + 60 - 100, 1000 + 14 + 80 - 100});
  CHECK(reals_of(d_a) == Reals{11.5});
  CHECK(reals_of(d_stored) == Reals{0, 0});
  CHECK(reals_of(d_added) == Reals{10, 100});
  CHECK(reals_of(unwanted) == Reals{0, 0});
}

struct Bin {
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto bins, auto x) const { bins.add(item.index() % 2, x[item.index()]); }
};

TEST_CASE("an output that many items add to gives its seeds") {
  auto bins = reals({0, 0});
  auto d_bins = reals({3, 4});
  auto d_x = reals({0, 0, 0});
  reverse(queue(), Bin{}, 3, Duplicated{privatized(bins), d_bins}, Duplicated{uniform(reals({1, 1, 1})), d_x});
  CHECK(reals_of(d_x) == Reals{3, 4, 3});
  CHECK(reals_of(d_bins) == Reals{3, 4});
}

struct Cubic {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto y, auto points) const {
    if (item.index() == 1) return;
    const auto [a, b] = points[item.index()];
    y.add(a * a * b);
  }
};

TEST_CASE("several directions at once, and forward over reverse") {
  using Point = Vec<double, 2>;
  const auto x = to_device<Point>(queue(), {{3, 2}, {5, 5}});
  auto y = reals({0});
  auto slopes = zeros<Vec<double, 2>>(queue(), 1);
  const auto directions = to_device<Vec<Point, 2>>(queue(), {{{{1, 0}, {0, 1}}}, {}});
  forward(queue(), Cubic{}, 2, Duplicated{sum_into(y), slopes}, Duplicated{x, directions});
  CHECK(reals_of(y) == Reals{18});
  CHECK(reals_of(slopes) == Reals{12, 9});

  const auto direction = to_device<Point>(queue(), {{1, 1}, {1, 1}});
  auto gradient = to_device<Point>(queue(), {{-1, -1}, {-1, -1}});
  auto product = to_device<Point>(queue(), {{-1, -1}, {-1, -1}});
  reverse(queue(), Cubic{}, 2, Duplicated{sum_into(y), 1.0},
          Duplicated{Duplicated{own(x), direction}, overwrite(Duplicated{gradient, product})});
  CHECK(reals_of(gradient) == Reals{12, 9, 0, 0});
  CHECK(reals_of(product) == Reals{10, 6, 0, 0});
}

TEST_CASE("tangents_only gives the Hessian's product without the gradient") {
  using Point = Vec<double, 2>;
  const auto x = to_device<Point>(queue(), {{3, 2}, {5, 5}});
  const auto direction = to_device<Point>(queue(), {{1, 10}, {1, 10}});
  auto y = reals({0});
  auto product = to_device<Point>(queue(), {{100, 200}, {300, 400}});
  // The Hessian of a²b is ((2b, 2a), (2a, 0)).
  reverse(queue(), Cubic{}, 2, Duplicated{sum_into(y), 1.0},
          Duplicated{Duplicated{x, direction}, tangents_only(product)});
  CHECK(reals_of(product) == Reals{100 + 64, 200 + 6, 300, 400});
  reverse(queue(), Cubic{}, 2, Duplicated{sum_into(y), 1.0},
          Duplicated{Duplicated{own(x), direction}, overwrite(tangents_only(product))});
  CHECK(reals_of(product) == Reals{64, 6, 0, 0});
}

TEST_CASE("reverse_and_sum adds the value, whatever the seed, where reverse leaves it") {
  const auto x = reals({1, 2, 3});
  auto y = reals({100});
  auto d_x = reals({0, 0, 0});
  reverse(queue(), Square{}, 3, Duplicated{sum_into(y), 5.0}, Duplicated{x, d_x});
  CHECK(reals_of(y) == Reals{100});
  CHECK(reals_of(d_x) == Reals{10, 20, 30});
  reverse_and_sum(queue(), Square{}, 3, Duplicated{sum_into(y), 5.0}, Duplicated{x, d_x});
  CHECK(reals_of(y) == Reals{114});
  CHECK(reals_of(d_x) == Reals{20, 40, 60});
}

TEST_CASE("reverse_and_sum counts an item once, though its tape has to grow") {
  auto y = reals({0});
  auto d_x = reals({0});
  auto d_w = reals({0});
  reverse_and_sum(queue(), Loops{}, 7, Duplicated{sum_into(y), 1.0}, Duplicated{reals({-1}), d_x},
                  Duplicated{reals({0}), d_w}, 501);
  CHECK(reals_of(y) == Reals{-7});
  CHECK(reals_of(d_x) == Reals{7 * 501});
}

}  // namespace
}  // namespace adjoin
