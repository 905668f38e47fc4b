// Every function and rule on the host's packs, lane by lane against the same on plain numbers.
#include <adjoin/ad/scalars/geometry.hpp>
#include <adjoin/ad/scalars/local_gradient.hpp>
#include <adjoin/ad/scalars/rules.hpp>
#include <adjoin/backends/machine/packs/pack.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

#if ADJOIN_BACKEND_OPENMP

TEMPLATE_TEST_CASE("the packs' own functions agree with the C library's over the whole range", "", float, double) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  std::vector<T> points{0, 1, Limits::infinity(), Limits::quiet_NaN(), Limits::min(), Limits::max(), Limits::min() / 8};
  for (const double power : test::random_reals(3000, 1, -3, 10)) points.push_back(static_cast<T>(std::exp2(power)));
  for (const double power : test::random_reals(1000, 2, Limits::min_exponent, Limits::max_exponent - 1))
    points.push_back(static_cast<T>(std::exp2(power)));

  const auto check = [&](const auto& function, const auto& ulps) {
    for (const T size : points) {
      for (const T x : {size, -size}) {
        const T actual = function(detail::Pack<T, detail::pack_width<T>>(x)).lanes[1];
        const T expected = function(x);
        if (actual == expected || (std::isnan(actual) && std::isnan(expected))) continue;
        CAPTURE(x, actual, expected);
        REQUIRE(std::abs(actual - expected) <= ulps(x) * Limits::epsilon() * (std::abs(expected) + Limits::min()));
      }
    }
  };
  const auto few = [](T /*x*/) { return 3; };
  check([](auto x) { return adjoin::sqrt(x); }, few);
  check([](auto x) { return adjoin::rsqrt(x); }, few);
  check([](auto x) { return adjoin::exp(x); }, few);
  check([](auto x) { return adjoin::log(x); }, few);
  check([](auto x) { return adjoin::erfc(x); }, [](T x) { return 5 + std::min<T>(x * x, 800); });
}

TEST_CASE("rules and their policies hold in each lane, in forward and reverse mode") {
  const auto function = [](const auto& x, const auto& y) {
    return select(x > 0, adjoin::sqrt(x), 0) + adjoin::abs(x) * adjoin::max(x, y) + adjoin::atan2(x, y) +
           adjoin::pow(y, 2) + weighted(x, adjoin::cos(y)) + adjoin::clamp(adjoin::fma(x, y, 1), -1, 2) +
           adjoin::copysign(adjoin::lgamma(y), x) + adjoin::floor(y) * select(adjoin::isfinite(x) && y != 1, x, y);
  };
  using Pack = detail::Pack<double, 2>;
  for (const double x : {-1.5, 0.0, 0.3, 2.0}) {
    for (const double y : {0.3, 1.0}) {
      const auto [value, by_x, by_y] = value_and_gradient<96>(function, x, y);
      const Pack xs(Pack::Native{0.7, x});
      const auto [values, by_xs, by_ys] = value_and_gradient<96>(function, xs, Pack(y));
      const Dual<Pack> along_x = function(Dual<Pack>(xs, 1), Dual<Pack>(y));
      test::check_close({values.lanes[1], by_xs.lanes[1], by_ys.lanes[1], along_x.tangent[0].lanes[1]},
                        {value, by_x, by_y, by_x}, 1e-14);
    }
  }
}

TEST_CASE("each lane takes its own side of a kink") {
  using Pack = detail::Pack<double, 2>;
  // Near 0 this is x² + cos(√5 x) + cos(√2 x) + x² + 1.
  const auto function = []<class R>(const R& x) {
    return power<2>(adjoin::abs(x)) + adjoin::cos(norm(Vec{x, 2 * x})) + adjoin::cos(adjoin::hypot(x, x)) +
           (adjoin::min(x, 0) + adjoin::max(x, 0)) * adjoin::max(x, std::numeric_limits<R>::lowest()) +
           adjoin::clamp(x, 0, 0) + adjoin::pow(x, 0);
  };
  const auto [value, slope] = value_and_gradient(function, Dual<Pack>(0, Pack(Pack::Native{1, -2})));
  test::check_close({slope.tangent[0].lanes[0], slope.tangent[0].lanes[1]}, {-3, 6}, 1e-14);
}

TEST_CASE("each lane has its own range") {
  using Pack = detail::Pack<double, 2>;
  CHECK(std::numeric_limits<Pack>::epsilon().lanes[1] == 0x1p-52);
  const auto beside_one = [](double x) { return Dual<Pack>(Pack(Pack::Native{1, x}), 1); };
  for (const double x : {1e-200, 1e200}) {
    const Dual<Pack> length = norm(Vec{3 * beside_one(x), 4 * beside_one(x)});
    test::check_close({length.value.lanes[0], length.value.lanes[1] / x, length.tangent[0].lanes[1]}, {5, 5, 5}, 1e-14);
  }
  test::check_close({adjoin::asinh(beside_one(1e200)).tangent[0].lanes[1] * 1e200,
                     adjoin::tanh(beside_one(25)).tangent[0].lanes[1] * std::pow(std::cosh(25.0), 2),
                     adjoin::pow(beside_one(0x1p-1000), -0x1p-5).tangent[0].lanes[0]},
                    {1, 1, -0x1p-5}, 1e-14);
}

#else

TEST_CASE("packs") { SKIP("only the host has packs"); }

#endif

}  // namespace
}  // namespace adjoin
