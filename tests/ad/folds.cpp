// Device-wide reduce and scans in programs.
#include <adjoin/ad.hpp>
#include <adjoin/algorithms.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

template <class Real>
struct Line {
  Real scale, shift;
  ADJOIN_FIELDS(scale, shift)
};

// It does not commute.
struct Compose {
  template <class L>
  ADJOIN_INLINE L operator()(const L& first, const L& second) const {
    return {first.scale * second.scale, first.shift * second.scale + second.shift};
  }
};

// The scans are in place, and the total replaces an element of its own input.
template <class T, class Op>
void check_folds(const Op& op, int reals) {
  for (const Index count : {1, 2, 7, 12}) {
    const Reals values = test::random_reals(count * reals, 5, 0.6, 1.2);
    auto storage = to_device(queue(), values);
    const Span<T> x(reinterpret_cast<T*>(storage.data()), count);
    for (const bool inclusive : {false, true}) {
      CAPTURE(count, inclusive);
      const auto program = [&](auto& q) {
        inclusive ? inclusive_scan(q, x, x, op) : exclusive_scan(q, x, x, op);
        if constexpr (std::same_as<T, double>) reduce(q, x.rows(count / 2, 1), x, op);
      };
      const GradientCheck check = check_gradient(queue(), program, x, x, {.tolerance = 1e-8});
      CAPTURE(check.message);
      CHECK(check.passed);
      program(queue());
      const Reals expected = reals_of(storage);
      copy(queue(), storage, values);
      auto seeds = zeros<T>(queue(), count);
      vjp(queue(), program, Duplicated{x, seeds});
      test::check_close(reals_of(storage), expected, 1e-14);
      copy(queue(), storage, values);
    }
  }
}

TEST_CASE("folds in a program have their plain values, and agree with finite differences") {
  check_folds<double>(Sum{}, 1);
  check_folds<Line<double>>(Monoid{Compose{}, Line<double>{1, 0}}, 2);
}

TEST_CASE("the Hessian of a product of prefix sums, with a zero among them") {
  auto x = to_device<double>(queue(), {2, -2, 3});
  auto sums = zeros<double>(queue(), 3);
  auto y = zeros<double>(queue(), 1);
  auto counts = to_device<int>(queue(), {1, 2, 3});
  const auto program = [&](auto& q) {
    inclusive_scan(q, counts, counts);
    inclusive_scan(q, sums, x);
    reduce(q, y, sums, Product{});
  };
  // y = a (a + b) (a + b + c)
  CHECK(hessian(queue(), program, y, x).values == Reals{10, 7, 2, 7, 4, 2, 2, 2, 0});
  CHECK(to_host(queue(), counts) == std::vector{1, 2, 3});
}

TEST_CASE("a tied maximum shares its gradient, and that of nothing is the identity") {
  auto x = to_device<double>(queue(), {3, 1, 3});
  auto d_x = zeros<double>(queue(), 3);
  auto y = zeros<double>(queue(), 1);
  const auto gradient_of_first = [&](Index count) {
    gradient(queue(), [&](auto& q) { reduce(q, y, x.span().rows(0, count), Max{}); }, y, Duplicated{x, d_x});
    return reals_of(d_x);
  };
  CHECK(gradient_of_first(3) == Reals{0.5, 0, 0.5});
  CHECK(gradient_of_first(0) == Reals{0, 0, 0});
  CHECK(reals_of(y) == Reals{-INFINITY});
}

}  // namespace
}  // namespace adjoin
