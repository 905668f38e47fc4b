// Dropout, and derivatives through random draws.
#include <adjoin/random.hpp>

#include "../support.hpp"

namespace adjoin::random {
namespace {

using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

// The values, then the gradient.
Reals dropped(const Reals& values, double probability) {
  const auto x = to_device(queue(), values);
  auto y = zeros<double>(queue(), x.size());
  auto d_x = zeros<double>(queue(), x.size());
  auto d_y = to_device(queue(), Reals(values.size(), 1));
  vjp(
      queue(), [&](auto& q) { dropout(q, y, x, Generator(1).next(), probability); }, Duplicated{x, d_x},
      Duplicated{y, d_y});
  Reals both = reals_of(y);
  for (const double slope : reals_of(d_x)) both.push_back(slope);
  return both;
}

TEST_CASE("dropout at the ends of its range, and of infinities") {
  CHECK(dropped({1, -2, 3}, 1) == Reals{0, 0, 0, 0, 0, 0});
  CHECK(dropped({1, -2, 3}, 0) == Reals{1, -2, 3, 1, 1, 1});
  test::check_throws<ArgumentError>([] { dropped({1, -2, 3}, 1.5); }, {"1.5"});

  constexpr int count = 10001;
  const Reals both = dropped(Reals(count, INFINITY), 0.75);
  int kept = 0;
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    kept += both[i] == INFINITY ? 1 : 0;
    wrong += (both[i] == INFINITY && both[count + i] == 4) || (both[i] == 0 && both[count + i] == 0) ? 0 : 1;
  }
  CHECK(wrong == 0);
  CHECK(std::abs(kept - count / 4) < 5 * std::sqrt(count * 3 / 16.0));
}

TEST_CASE("dropout of halves in place has the same mask") {
  auto halves = to_device(queue(), std::vector<Half>(9, 1));
  dropout(queue(), halves, Generator(1).next(), 0.5);
  const Reals expected = dropped(Reals(9, 1), 0.5);
  const auto values = to_host(queue(), halves);
  for (int i = 0; i < 9; ++i) CHECK(static_cast<double>(values[i]) == expected[i]);
}

struct Jiggle {
  static constexpr int tape_capacity = 24;

  ADJOIN_KERNEL void operator()(auto item, auto x, auto shape, Draw draw) const {
    x.store(item.index(), shape[0] * x[item.index()] + shape[1] * draw(Normal<double>{}, item.index()));
  }
};

TEST_CASE("a program replays its draws, across checkpoints too") {
  auto x = to_device(queue(), test::random_reals(5, 1));
  auto shape = to_device<double>(queue(), {0.9, 0.3});
  const auto program = [&](auto& q) {
    checkpointed(q, 7, [&, generator = Generator(2)](auto& on, Index /*step*/) mutable {
      launch(on, Jiggle{}, 5, own(x), read_only(shape), generator.next());
    });
  };
  const GradientCheck check = check_gradient(queue(), program, x, shape, {.tolerance = 1e-8});
  INFO(check.message);
  CHECK(check.passed);

  Generator shared(2);
  const auto careless = [&](auto& q) {
    checkpointed(q, 7,
                 [&](auto& on, Index /*step*/) { launch(on, Jiggle{}, 5, own(x), read_only(shape), shared.next()); });
  };
  auto seed = zeros<double>(queue(), 5);
  test::check_throws<DerivativeError>([&] { vjp(queue(), careless, Duplicated{x, seed}); },
                                      {"random numbers", "by value"});
}

}  // namespace
}  // namespace adjoin::random
