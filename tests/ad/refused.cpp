// Derivatives that cannot be had are errors, and leave no shadow that looks valid.
#include <adjoin/ad.hpp>

#include "../support.hpp"
#include "engines.hpp"

namespace adjoin {
namespace {

using test::check_throws;
using test::queue;

struct Power {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, int exponent) const {
    const auto base = x[item.index()];
    auto value = base;
    for (int k = 1; k < exponent; ++k) value *= base;
    y.store(item.index(), value);
  }
};

TEST_CASE("a declared tape that overflows gives the size needed") {
  auto x = to_device<double>(queue(), {1});
  auto y = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 1);
  auto d_y = to_device<double>(queue(), {1});
  reverse(queue(), Power{}, 1, Duplicated{y, d_y}, Duplicated{x, d_x}, 101);
  if (test::has_generator) {
    // A generated adjoint has no tape, and takes no notice of its capacity.
    CHECK(to_host(queue(), d_x)[0] == 101);
    return;
  }
  check_throws<DerivativeError>([] { queue().synchronize(); }, {"Power", "200 entries", "has 16"});
  CHECK(std::isnan(to_host(queue(), d_x)[0]));
}

TEST_CASE("shadows of the wrong shape, and arguments that alias") {
  auto x = to_device<double>(queue(), {1, 2});
  auto y = zeros<double>(queue(), 2);
  auto d_x = zeros<double>(queue(), 2);
  auto d_y = zeros<double>(queue(), 2);
  auto longer = zeros<double>(queue(), 3);
  check_throws<ShapeError>([&] { reverse(queue(), Power{}, 2, Duplicated{y, d_y}, Duplicated{x, longer}, 2); },
                           {"shadow", "(3)", "(2)"});
  check_throws<ShapeError>([&] { forward(queue(), Power{}, 2, Duplicated{y, d_y}, Duplicated{x, longer}, 2); },
                           {"shadow", "(3)", "(2)"});
  check_throws<DerivativeError>([&] { reverse(queue(), Power{}, 2, Duplicated{y, d_y}, Duplicated{x, y}, 2); },
                                {"shadow of argument 2", "argument 1"});
  check_throws<DerivativeError>([&] { forward(queue(), Power{}, 2, Duplicated{x, d_y}, Duplicated{x, d_x}, 2); },
                                {"share memory"});
  check_throws<DerivativeError>(
      [&] {
        forward(queue(), Power{}, 2, Duplicated{x, longer.span().rows(1, 2)}, Duplicated{x, longer.span().rows(0, 2)},
                2);
      },
      {"share memory"});
  reverse(queue(), Power{}, 2, Duplicated{x, d_y}, Duplicated{x, d_x}, 2);
  check_throws<DerivativeError>([] { queue().synchronize(); }, {"argument 1 is written"});
  CHECK(std::isnan(to_host(queue(), d_x)[0]));
}

TEST_CASE("columns of one matrix do not alias") {
  auto values = to_device<double>(queue(), {0, 3, 0, 4});
  auto shadows = to_device<double>(queue(), {1, 0, 1, 0});
  const auto column = [](Array<double>& matrix, int which) {
    return StridedSpan<double>(matrix.data() + which, {2}, {2});
  };
  reverse(queue(), Power{}, 2, Duplicated{column(values, 0), column(shadows, 0)},
          Duplicated{column(values, 1), column(shadows, 1)}, 2);
  CHECK(to_host(queue(), shadows) == std::vector<double>{0, 6, 0, 8});
}

}  // namespace
}  // namespace adjoin
