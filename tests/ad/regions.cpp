// Regions and stencils give what plain control flow and atomics give.
#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;

struct Neighbors {
  static constexpr int tape_capacity = 32;
  bool escapes;

  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto scale) const {
    const auto centre = scale * x[item.index()];
    auto last = centre;
    independent_loop(item, 0, item.index(), [&](Index j) {
      const auto apart = (escapes ? last : centre) - x[j];
      if (escapes) last = apart;
      if (apart > 1) return;
      energy.add(branch(
          apart < 0, [](auto d, auto c) { return d * d * c; }, [](auto d, auto /*c*/) { return exp(d); }, apart,
          centre));
    });
  }
};

TEST_CASE("a loop region of any length needs the tape of one iteration") {
  auto x = test::random_reals(60, 1);
  auto energy = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), x.size());
  auto d_scale = zeros<double>(queue(), 1);
  const auto gradient = [&](bool escapes) {
    reverse(queue(), Neighbors{escapes}, x.size(), Duplicated{sum_into(energy), 1.0},
            Duplicated{to_device(queue(), x), d_x}, Duplicated{1.5, d_scale});
    queue().synchronize();
  };
  gradient(false);
  auto at = x;
  at.push_back(1.5);
  auto actual = reals_of(d_x);
  actual.push_back(reals_of(d_scale)[0]);
  check_close(actual,
              test::finite_differences(
                  [](const auto& v) {
                    double sum = 0;
                    for (std::size_t i = 0; i + 1 < v.size(); ++i) {
                      for (std::size_t j = 0; j < i; ++j) {
                        const double d = v.back() * v[i] - v[j];
                        sum += d > 1 ? 0 : (d < 0 ? d * d * v.back() * v[i] : std::exp(d));
                      }
                    }
                    return sum;
                  },
                  at, 1e-7),
              1e-5);

  test::check_throws<DerivativeError>([&] { gradient(true); }, {"independent_loop"});
  CHECK(std::isnan(reals_of(d_x)[1]));
}

struct Diffuse {
  static constexpr int tape_capacity = 40;
  int reach;

  ADJOIN_KERNEL void operator()(auto item, auto next, auto u, auto rate) const {
    const auto [i, j] = item.indices();
    if (i == 0 || j < reach || i + 1 == u.extent(0) || j + 1 == u.extent(1)) return;
    next.store({i, j}, u(i, j) + rate * (u(i - 1, j) * u(i + 1, j) + 2 * u(i, j - reach) - u(i, j + 1)));
  }
};

TEST_CASE("a stencil's gather agrees with its scatter") {
  constexpr int rows = 7;
  constexpr int columns = 9;
  const auto grid = [](unsigned seed) {
    return to_device(queue(), test::random_reals(std::size_t{rows} * columns, seed), rows, columns);
  };
  const auto u = grid(1);
  auto next = grid(2);
  const auto adjoints = [&](const auto& input, int reach) {
    auto d_next = grid(3);
    auto d_u = grid(4);
    auto d_rate = zeros<double>(queue(), 1);
    reverse(queue(), Diffuse{reach}, u.extents(), Duplicated{next, d_next}, Duplicated{input, d_u},
            Duplicated{0.3, d_rate});
    auto all = reals_of(d_u);
    for (const auto& more : {reals_of(d_next), reals_of(d_rate)}) all.insert(all.end(), more.begin(), more.end());
    return all;
  };
  check_close(adjoints(stencil<Star<1>>(u), 1), adjoints(u.span(), 1), 1e-13);
  test::check_throws<DerivativeError>([&] { adjoints(stencil<Star<1>>(u), 2); }, {"argument 2", "outside its stencil"});
}

TEST_CASE("a cube lists each of its points once") {
  std::vector<int> hits(25);
  for (int k = 0; k < Cube<2>::count(2); ++k) ++hits.at(dot(Cube<2>::offset<2>(k), Vec{5, 1}) + 12);
  CHECK(hits == std::vector(25, 1));
}

}  // namespace
}  // namespace adjoin
