// Derivatives of workgroup kernels.
#include <adjoin/ad.hpp>

#include "../../examples/matrix_product.hpp"
#include "../support.hpp"
#include "engines.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

struct Mirror {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto a, auto tile, bool through_y) const {
    group.each([&](auto item) {
      through_y ? y.store(item.index(), x[item.index()]) : tile.store(item.index(), x[item.index()]);
    });
    auto mirrored = group.private_value(real_t<decltype(x)>{0});
    group.each([&](auto item) { mirrored[item] = through_y ? y[3 - item.index()] : tile[3 - item.index()]; });
    group.each([&](auto item) { y.store(item.index(), a * power<2>(mirrored[item])); });
  }
};

TEST_CASE("adjoints pass back through local memory, and through global memory unless they are on the tape") {
  const auto x = to_device<double>(queue(), {1, 2, 3, 4});
  auto y = zeros<double>(queue(), 4);
  auto d_y = to_device<double>(queue(), {1, 2, 3, 4});
  auto d_x = zeros<double>(queue(), 4);
  auto d_a = zeros<double>(queue(), 1);
  const auto run = [&](bool through_y) {
    reverse(queue(), Mirror{}, 4, Duplicated{y, d_y}, Duplicated{x, d_x}, Duplicated{1.0, d_a}, local<double, 4>(),
            through_y);
    queue().synchronize();
  };
  run(false);
  CHECK(reals_of(d_x) == Reals{8, 12, 12, 8});
  CHECK(reals_of(d_a) == Reals{50});
  copy(queue(), d_y, x);
  if constexpr (test::has_generator) {
    run(true);
    CHECK(reals_of(d_x) == Reals{16, 24, 24, 16});
    CHECK(reals_of(d_a) == Reals{100});
    CHECK(reals_of(y) == Reals(4, 0));
  } else {
    test::check_throws<DerivativeError>([&] { run(true); }, {"argument 1", "read in a later one"});
  }
}

struct Collectives {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto cell) const {
    auto own = group.private_value(real_t<decltype(x)>{0});
    group.once([&] { cell.store(0, 1); });
    group.each([&](auto item) {
      own[item] = x[item.index()];
      cell.atomic(0).add(own[item] * own[item]);
      y.store(item.index(), own[item]);
    });
    const auto squares = cell[0];
    const auto largest = group.reduce(own, Max{});
    const auto near = group.subgroup_reduce(own);
    const auto before = group.exclusive_scan(own);
    const auto first = group.broadcast(own, 0);
    group.each([&](auto item) {
      const auto value = own[item] * near[item] / squares + largest * before[item] + first * own[item];
      y.add(group.group_origin()[0] + (item.local_index() + 1) % group.group_extents()[0], value);
    });
  }
};

TEST_CASE("collectives and local atomics agree with finite differences in both modes") {
  for (const int size : {5, 70}) {
    auto x = to_device(queue(), test::random_reals(2 * size + 3, size));
    auto y = zeros<double>(queue(), x.size());
    const auto program = [&](auto& q) {
      launch(q, Collectives{}, NDRange{x.size()}.in_groups_of(size), y, read_only(x), local<double, 1>());
    };
    const GradientCheck check = check_gradient(queue(), program, y, x);
    INFO(check.message);
    CHECK(check.passed);
  }
}

// The sum, over the groups, of the square of each group's sum of squares. Each output is stored twice.
struct SquaredNorms {
  static constexpr int group_shape = 4;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto sum, auto y, auto x, auto tile, bool between_phases) const {
    group.each([&](auto item) {
      tile.store(item.local_index(), power<2>(x[item.index()]));
      y.store(item.index() ^ 1, 7 * x[item.index()]);
    });
    auto other = group.private_value(real_t<decltype(x)>{0});
    group.each([&](auto item) {
      other[item] = tile[3 - item.local_index()];
      y.store(item.index(), other[item]);
    });
    const auto norm = group.reduce(other);
    if (between_phases) sum.add(norm);
    group.once([&] { sum.add(norm * norm); });
  }
};

TEST_CASE("a workgroup takes own arrays, read-only seeds, kept sums and tangents") {
  const auto x = to_device<double>(queue(), {1, 2, 0, 1, 1, 1, 1, 1});
  const auto seeds = to_device<double>(queue(), {1, 0, 0, 2, 0, 0, 0, 0});
  auto y = zeros<double>(queue(), 8);
  auto sum = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 8);
  const auto tile = local<double, 4>();
  const Duplicated total{sum_into(sum), 1.0};
  const Duplicated output{y, seeds};

  // The norms are 6 and 4, which gives 4 norm x. The seeds add 2 x[3] and 4 x[0].
  CHECK(reverse_engine(queue(), SquaredNorms{}, 8, total, output, Duplicated{own(x), d_x}, tile, false) ==
        test::usual_engine);
  reverse_and_sum(queue(), SquaredNorms{}, 8, total, output, Duplicated{own(x), d_x}, tile, false);
  CHECK(reals_of(sum) == Reals{52});
  CHECK(reals_of(d_x) == Reals{28, 48, 0, 26, 16, 16, 16, 16});

  // Along x[0], that changes by 4 norm + 4 in the first place, and by 8 x in all four.
  const auto direction = to_device<double>(queue(), {1, 0, 0, 0, 0, 0, 0, 0});
  auto product = zeros<double>(queue(), 8);
  auto y_tangents = zeros<double>(queue(), 8);
  const auto no_tangents = zeros<double>(queue(), 8);
  clear(queue(), d_x);
  const Duplicated dual_output{Duplicated{y, y_tangents}, Duplicated{seeds, no_tangents}};
  const Duplicated dual_input{Duplicated{x, direction}, Duplicated{d_x, product}};
  CHECK(reverse_engine(queue(), SquaredNorms{}, 8, total, dual_output, dual_input, tile, false) == test::usual_engine);
  reverse(queue(), SquaredNorms{}, 8, total, dual_output, dual_input, tile, false);
  CHECK(reals_of(d_x) == Reals{28, 48, 0, 26, 16, 16, 16, 16});
  CHECK(reals_of(product) == Reals{36, 16, 0, 8, 0, 0, 0, 0});

  test::check_throws<DerivativeError>(
      [&] {
        reverse(queue(), SquaredNorms{}, 8, total, output, Duplicated{own(x), d_x}, tile, true);
        queue().synchronize();
      },
      {"argument 1", "writes only in its phases"});
  CHECK(std::isnan(reals_of(d_x)[0]));
}

TEST_CASE("a tiled matrix product is right without a rule") {
  constexpr std::size_t rows = 18;
  constexpr std::size_t inner = 50;
  constexpr std::size_t columns = 7;
  const Reals a = test::random_reals(rows * inner, 1);
  const Reals b = test::random_reals(inner * columns, 2);
  const Reals seed = test::random_reals(rows * columns, 3);
  Reals by_a(a.size());
  Reals by_b(b.size());
  for (std::size_t at = 0; at < seed.size(); ++at) {
    for (std::size_t k = 0; k < inner; ++k) {
      by_a[at / columns * inner + k] += seed[at] * b[k * columns + at % columns];
      by_b[k * columns + at % columns] += seed[at] * a[at / columns * inner + k];
    }
  }
  const auto check_with = [&](const auto& kernel) {
    auto c = zeros<double>(queue(), rows, columns);
    auto d_c = to_device(queue(), seed, rows, columns);
    auto d_a = zeros<double>(queue(), rows, inner);
    auto d_b = zeros<double>(queue(), inner, columns);
    const auto tile = local<double, MatrixProduct::side, MatrixProduct::side>();
    reverse(queue(), kernel, MatrixProduct::range(rows, columns), Duplicated{c, d_c},
            Duplicated{to_device(queue(), a, rows, inner), d_a}, Duplicated{to_device(queue(), b, inner, columns), d_b},
            tile, tile);
    check_close(reals_of(d_a), by_a, 1e-13);
    check_close(reals_of(d_b), by_b, 1e-13);
    CHECK(reals_of(d_c) == Reals(seed.size(), 0));
  };
  check_with(MatrixProduct{});
  check_with(MatrixProductWithRule{});
}

}  // namespace
}  // namespace adjoin
