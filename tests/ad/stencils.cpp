// A stencil's gather gives what a tape and atomics give.
#include <adjoin/ad.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;

struct Diffuse {
  static constexpr int tape_capacity = 48;
  int reach;

  ADJOIN_KERNEL void operator()(auto item, auto next, auto u, auto rate) const {
    const auto [i, j] = item.indices();
    if (i == 0 || j < reach || i + 1 == u.extent(0) || j + 1 == u.extent(1)) return;
    if (i > 12 && u(i, j) > 0.97) return;
    next.store({i, j}, u(i, j) + rate * (u(i - 1, j) * u(i + 1, j) + 2 * u(i, j - reach) - u(i, j + 1)));
  }
};

TEST_CASE("a stencil's gather agrees with its scatter") {
  constexpr int rows = 21;
  const int columns = GENERATE(23, test::sized(1300, 300));
  const auto grid = [&](unsigned seed) {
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

// It reads all four corners, which a cube has and a star lacks.
struct Corners {
  static constexpr int tape_capacity = 64;

  ADJOIN_KERNEL void operator()(auto item, auto next, auto u) const {
    const auto [i, j] = item.indices();
    if (i == 0 || j == 0 || i + 1 == u.extent(0) || j + 1 == u.extent(1)) return;
    next.store({i, j}, u(i - 1, j - 1) * u(i + 1, j + 1) + 2 * u(i - 1, j + 1) - u(i + 1, j - 1) * u(i, j));
  }
};

TEST_CASE("a cube gathers the adjoints of its corners") {
  constexpr int rows = 9;
  constexpr int columns = 37;
  const auto values = test::random_reals(std::size_t{rows} * columns, 1);
  const auto seeds = test::random_reals(values.size(), 2);
  std::vector<double> expected(values.size());
  for (int i = 1; i + 1 < rows; ++i) {
    for (int j = 1; j + 1 < columns; ++j) {
      const int centre = i * columns + j;
      const int above = centre - columns;
      const int below = centre + columns;
      expected[above - 1] += seeds[centre] * values[below + 1];
      expected[below + 1] += seeds[centre] * values[above - 1];
      expected[above + 1] += seeds[centre] * 2;
      expected[below - 1] -= seeds[centre] * values[centre];
      expected[centre] -= seeds[centre] * values[below - 1];
    }
  }

  const auto u = to_device(queue(), values, rows, columns);
  auto next = zeros<double>(queue(), rows, columns);
  const auto adjoints = [&](const auto& input) {
    auto d_next = to_device(queue(), seeds, rows, columns);
    auto d_u = zeros<double>(queue(), rows, columns);
    reverse(queue(), Corners{}, u.extents(), Duplicated{next, d_next}, Duplicated{input, d_u});
    return reals_of(d_u);
  };
  check_close(adjoints(stencil<Cube<1>>(u)), expected, 1e-14);
  test::check_throws<DerivativeError>([&] { adjoints(stencil<Star<1>>(u)); }, {"argument 2", "outside its stencil"});
}

// What it does at each position is data.
struct Medley {
  static constexpr int tape_capacity = 264;

  ADJOIN_KERNEL void operator()(auto item, auto out, auto total, auto u, auto v, auto kinds) const {
    const Index i = item.index();
    const int kind = kinds[i];
    if (kind == 0) return;
    const auto wide = u[adjoin::max(i - 2, 0)] * u[adjoin::min(i + 1, u.size() - 1)];
    const auto narrow = i > 0 ? v[i - 1][0] * v[i][1] : v[i][0];
    if (kind == 1) total.add(wide * narrow);
    if (kind >= 2) out.add(2 * i, wide);
    if (kind >= 3) out.store(2 * i + kind % 2, narrow * out[2 * i]);
    if (kind >= 5) out.add(2 * i, adjoin::sqrt(0 * u[i]) * 0 + adjoin::select(kind > 9, adjoin::sqrt(0 * u[i]), u[i]));
  }
};

TEST_CASE("stencils of two shapes, with clamped reads, sums and repeated writes") {
  constexpr int count = 1100;
  const auto u = to_device(queue(), test::random_reals(count, 1));
  const auto pairs = to_device(queue(), test::random_reals(2 * std::size_t{count}, 2));
  const Span<const Vec<double, 2>> v(reinterpret_cast<const Vec<double, 2>*>(pairs.data()), count);
  auto out = to_device(queue(), test::random_reals(2 * std::size_t{count}, 3));
  auto total = zeros<double>(queue(), 1);
  for (const double least : {0, 1, 2, 4}) {
    const auto draws = test::random_reals(count, 4, least, least == 2 ? 3 : 7);
    const auto kinds = to_device(queue(), std::vector<int>(draws.begin(), draws.end()));
    const auto adjoints = [&](const auto& first, const auto& second) {
      auto d_out = to_device(queue(), test::random_reals(2 * std::size_t{count}, 5));
      auto d_u = to_device(queue(), test::random_reals(count, 6));
      auto d_v = zeros<Vec<double, 2>>(queue(), count);
      reverse(queue(), Medley{}, count, Duplicated{out, d_out}, Duplicated{sum_into(total), 0.7},
              Duplicated{first, d_u}, Duplicated{second, d_v}, kinds);
      auto all = reals_of(d_u);
      for (const auto& more : {reals_of(d_v), reals_of(d_out)}) all.insert(all.end(), more.begin(), more.end());
      return all;
    };
    CAPTURE(least);
    check_close(adjoints(stencil<Star<2>>(u), stencil<Star<1>>(v)), adjoints(u.span(), v), 1e-13);
  }
}

struct Lagged {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto total, auto a, auto b) const {
    if (item.index() > 0) total.add(a[item.index() - 1] * b[item.index()]);
  }
};

TEST_CASE("two stencils may share a shadow only element for element") {
  const auto u = to_device<double>(queue(), {1, 2, 3, 4});
  auto d_u = zeros<double>(queue(), 4);
  auto total = zeros<double>(queue(), 1);
  const auto gather = [&](Index shift) {
    reverse(queue(), Lagged{}, 3, Duplicated{sum_into(total), 1.0},
            Duplicated{stencil<Star<1>>(u.span().rows(0, 3)), d_u.span().rows(0, 3)},
            Duplicated{stencil<Star<0>>(u.span().rows(shift, 3)), d_u.span().rows(shift, 3)});
  };
  gather(0);
  CHECK(reals_of(d_u) == std::vector<double>{2, 4, 2, 0});
  test::check_throws<DerivativeError>([&] { gather(1); }, {"arguments 2 and 3", "race"});
}

TEMPLATE_TEST_CASE("a shape lists each of its points once", "", Star<0>, Star<2>, Cube<1>, Cube<2>) {
  std::vector<int> hits(49);
  for (int k = 0; k < TestType::count(2); ++k) ++hits.at(dot(TestType::template offset<2>(k), Vec{7, 1}) + 24);
  for (int k = 0; k < 49; ++k) CHECK(hits[k] == int{TestType::contains(Indices<2>{k / 7 - 3, k % 7 - 3})});
}

}  // namespace
}  // namespace adjoin
