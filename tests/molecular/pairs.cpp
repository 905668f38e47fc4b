// The pair traversals against a serial loop over all pairs and images.
#include <adjoin/molecular.hpp>
#include <algorithm>

#include "../support.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;
using Points = std::vector<Vec3<double>>;
using Pairs = std::vector<Vec<int, 2>>;

// Smooth and bounded, so that atoms at random places give sums of like size: w1 w2 (1 + r²).
struct Gentle {
  double cutoff;

  template <class Real>
  ADJOIN_INLINE Real site(const Real& weight) const {
    return 2 * weight;
  }
  ADJOIN_INLINE auto energy(const auto& r2, const auto& first, const auto& second) const {
    return first * second * (1 + r2) / 4;
  }
};

// The same for the traversal that takes a pair at a time, as a GPU does.
struct Branching : Gentle {
  static constexpr bool branches = true;
};
static_assert(Branching::branches, "nvcc warns of a member that only the host's traversal reads");

// The energy, the gradient in the particles, that in the positions, and the virial.
template <class Potential, class Particle, class Source>
std::vector<double> evaluate(const Potential& potential, const Points& x, const std::vector<Particle>& particles,
                             Source&& source, const Boundary& boundary) {
  auto energy = zeros<EnergyAndVirial<double>>(queue(), 1);
  auto d_x = zeros<Vec3<double>>(queue(), x.size());
  auto d_particles = zeros<Particle>(queue(), x.size());
  add_pairs(queue(), potential, energy, Duplicated{to_device(queue(), x), d_x},
            Duplicated{to_device(queue(), particles), d_particles}, source, boundary);
  std::vector<double> results = reals_of(energy);
  for (const auto& part : {reals_of(d_particles), reals_of(d_x)})
    results.insert(results.end() - 6, part.begin(), part.end());
  return results;
}

std::vector<double> serial(double cutoff, const Points& x, const std::vector<double>& w, const Pairs& pairs,
                           const Boundary& boundary) {
  std::vector<double> results(1 + 4 * x.size() + 6);
  for (const auto& [i, j] : pairs) {
    Vec3<double> apart = x[i] - x[j];
    if (boundary) {
      apart -= std::round(apart[2] / boundary->c[2]) * boundary->c;
      apart -= std::round(apart[1] / boundary->b[1]) * boundary->b;
      apart -= std::round(apart[0] / boundary->a[0]) * boundary->a;
    }
    const double r2 = dot(apart, apart);
    if (r2 >= cutoff * cutoff) continue;
    results[0] += w[i] * w[j] * (1 + r2);
    results[1 + i] += w[j] * (1 + r2);
    results[1 + j] += w[i] * (1 + r2);
    auto virial = results.end() - 6;
    for (const auto& [a, b] : Pairs{{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}})
      *virial++ -= 2 * w[i] * w[j] * apart[a] * apart[b];
    for (std::size_t d = 0; d < 3; ++d) {
      results[1 + x.size() + 3UL * i + d] += 2 * w[i] * w[j] * apart[static_cast<int>(d)];
      results[1 + x.size() + 3UL * j + d] -= 2 * w[i] * w[j] * apart[static_cast<int>(d)];
    }
  }
  return results;
}

Points random_points(int count, unsigned seed, double reach) {
  const auto reals = test::random_reals(3UL * count, seed, -reach, reach);
  Points points;
  for (std::size_t k = 0; k < reals.size(); k += 3) points.push_back({reals[k], reals[k + 1], reals[k + 2]});
  return points;
}

TEST_CASE("no pair is lost or doubled, for any count, box and motion") {
  const std::vector<std::pair<Boundary, double>> settings{{std::nullopt, INFINITY},
                                                          {std::nullopt, 2},
                                                          {rectangular_box(3, 9, 4), 1.1},
                                                          {rectangular_box(2, 2, 2), 1},
                                                          {Box{{4, 0, 0}, {2, 4, 0}, {-2, 2, 4}}, 2},
                                                          {Box{{5, 0, 0}, {-1, 3, 0}, {2.5, -1.5, 6}}, 0.7}};
  unsigned seed = 0;
  for (const auto& setting : settings) {
    const Boundary boundary = setting.first;
    const double cutoff = setting.second;
    for (const int count :
         {0, 1, 2, 32, test::is_emulated() ? 3 : 33, test::sized(1100, 65), test::is_emulated() ? 4 : 130}) {
      CAPTURE(count, cutoff, ++seed);
      Pairs excluded;
      Pairs kept;
      for (int i = 0; i < count; ++i) {
        for (int j = 0; j < i; ++j) ((i * 7 + j * 3) % 41 == 0 ? excluded : kept).push_back({i, j});
      }
      const auto weights = test::random_reals(count, seed, 0.5, 1.5);
      NeighborList list(queue(), count, to_device(queue(), excluded), cutoff, 0.2);
      Points x = random_points(count, seed, 12);
      const auto check = [&](auto&& source) {
        const std::vector<double> expected = serial(cutoff, x, weights, kept, boundary);
        check_close(evaluate(Gentle{cutoff}, x, weights, source, boundary), expected, 1e-9);
        if constexpr (std::same_as<decltype(source), NeighborList&>)
          check_close(evaluate(Branching{{cutoff}}, x, weights, source, boundary), expected, 1e-9);
      };
      check(list);
      check(to_device(queue(), kept));
      // As on a GPU, the host now learns of an overflow only after the pairs have been added.
      if (count % 2 == 0) detail::ListAccess::state(list).waits = false;
      const Index builds = list.build_count();
      std::ranges::transform(x, random_points(count, seed + 99, 0.05), x.begin(), Sum{});
      check(list);
      CHECK(list.build_count() == builds);
      for (auto& point : x) point /= 15;
      check(list);
    }
  }
}

TEST_CASE("a box that changes a little keeps its list until the skin is used up, and no pair is lost") {
  const int count = test::sized(600, 100);
  const std::vector<double> weights = test::random_reals(count, 1, 0.5, 1.5);
  Pairs all;
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < i; ++j) all.push_back({i, j});
  }
  for (const bool atoms_follow : {true, false}) {
    Box box{{5, 0, 0}, {-1, 4, 0}, {1.5, -1, 6}};
    Points x = random_points(count, 2, 9);
    NeighborList list(queue(), count, {}, 1, 0.2);
    evaluate(Gentle{1}, x, weights, list, box);
    const Index builds = list.build_count();
    for (unsigned round = 0; round < 24; ++round) {
      CAPTURE(atoms_follow, round);
      const std::vector<double> by = test::random_reals(6, round, -0.02, 0.005);
      const auto strain = [&](Vec3<double>& v) {
        v += Vec{by[0] * v[0] + (by[1] * v[1] + by[2] * v[2]) / 8, by[3] * v[1] + by[4] * v[2] / 8, by[5] * v[2]};
      };
      for (Vec3<double>* side : {&box.a, &box.b, &box.c}) strain(*side);
      if (atoms_follow) std::ranges::for_each(x, strain);
      const std::vector<double> expected = serial(1, x, weights, all, box);
      check_close(evaluate(Gentle{1}, x, weights, list, box), expected, 1e-9);
      check_close(evaluate(Branching{{1}}, x, weights, list, box), expected, 1e-9);
      if (atoms_follow && round < 5) CHECK(list.build_count() == builds);
    }
    CHECK(list.build_count() > builds);
  }
}

TEST_CASE("a list that overflows unseen loses no pair, and then grows") {
  constexpr int count = 1100;
  const std::vector<double> weights = test::random_reals(count, 1, 0.5, 1.5);
  Pairs excluded;
  Pairs kept;
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < i; ++j) (i - j < 4 ? excluded : kept).push_back({i, j});
  }
  NeighborList list(queue(), count, to_device(queue(), excluded), 1);
  evaluate(Branching{{1}}, random_points(count, 2, 50), weights, list, std::nullopt);
  detail::ListState& state = detail::ListAccess::state(list);
  state.waits = false;

  const Box box{{5, 0, 0}, {-1, 3, 0}, {2.5, -1.5, 6}};
  const Points x = random_points(count, 3, 12);
  const std::vector<double> expected = serial(1, x, weights, kept, box);
  check_close(evaluate(Branching{{1}}, x, weights, list, box), expected, 1e-9);
  CHECK(state.counts_on_host[0].tiles > state.tile_capacity());
  CHECK(list.build_count() == 1);
  check_close(evaluate(Branching{{1}}, x, weights, list, box), expected, 1e-9);
  CHECK(state.counts_on_host[0].tiles < state.tile_capacity());
  CHECK(list.build_count() == 2);
}

TEST_CASE("a skewed box finds its one pair, and a new box is noticed") {
  const Box skewed{{4, 0, 0}, {2, 4, 0}, {0, 0, 4}};
  const Points x{{0, 0, 0}, {2.5, 3, 0}};
  const std::vector<double> weights{1, 1};
  NeighborList list(queue(), 2, {}, 1.5);
  check_close({std::sqrt(evaluate(Gentle{1.5}, x, weights, list, skewed)[0] - 1)}, {1.118034}, 1e-7);
  CHECK(evaluate(Gentle{1.5}, x, weights, list, rectangular_box(9, 9, 9))[0] == 0);

  NeighborList too_long(queue(), 2, {}, 2.1);
  test::check_throws<ArgumentError>([&] { evaluate(Gentle{2.1}, x, weights, too_long, skewed); },
                                    {"cutoff 2.1", "limit is 2"});
  test::check_throws<ArgumentError>([&] { evaluate(Gentle{1.5}, x, weights, list, rectangular_box(9, 0, 9)); },
                                    {"flat"});
  test::check_throws<ArgumentError>([&] { evaluate(Gentle{1.5}, {{0, 0, 0}, {0, NAN, 0}}, weights, list, skewed); },
                                    {"atom 1", "not finite"});
  test::check_throws<ShapeError>([&] { evaluate(Gentle{1.5}, {{0, 0, 0}}, weights, list, skewed); }, {"(1)", "(2)"});
  test::check_throws<IndexError>([&] { const NeighborList bad(queue(), 2, to_device(queue(), Pairs{{0, 5}}), 1); },
                                 {"exclusion 0 names atom 5"});
  CHECK(evaluate(Gentle{1.5}, x, weights, list, skewed)[0] == 2.25);
}

TEST_CASE("a bad coordinate stops a loop that never synchronises") {
  NeighborList list(queue(), 2, {}, 1);
  auto energy = zeros<double>(queue(), 1);
  const auto weights = to_device<double>(queue(), {1, 1});
  const auto good = to_device(queue(), Points{{}, {0.5, 0, 0}});
  const auto bad = to_device(queue(), Points{{}, {NAN, 0, 0}});
  const auto add = [&](const auto& x) {
    add_pairs(queue(), Gentle{1}, energy, x, weights, list, std::nullopt);
    queue().record().wait();
  };
  add(good);
  test::check_throws<ArgumentError>([&] { add(bad), add(bad); }, {"atom 1", "not finite"});
  add(good);
  CHECK(to_host(queue(), energy)[0] == 2.5);
}

template <class Real>
struct alignas(std::max(alignof(Real), std::size_t{16})) PaddedWeight {
  Real weight;
  ADJOIN_FIELDS(weight)
};

struct Padded : Gentle {
  template <class Real>
  ADJOIN_INLINE PaddedWeight<Real> site(const Real& weight) const {
    return {Gentle::site(weight)};
  }
  ADJOIN_INLINE auto energy(const auto& r2, const auto& first, const auto& second) const {
    return Gentle::energy(r2, first.weight, second.weight);
  }
};

TEST_CASE("a site may have padding") {
  STATIC_REQUIRE(sizeof(PaddedWeight<double>) > sizeof(double));
  const Points x{{0, 0, 0}, {0.5, 0.25, 0}};
  const std::vector<double> weights{2, 3};
  NeighborList list(queue(), 2, {}, 1);
  CHECK(evaluate(Padded{{1}}, x, weights, list, std::nullopt) == serial(1, x, weights, {{0, 1}}, std::nullopt));
}

struct Cramped : Gentle {
  static constexpr int tape_capacity = 5;
};

TEST_CASE("a potential that outgrows its tape is refused") {
  NeighborList list(queue(), 2, {}, 1);
  test::check_throws<DerivativeError>(
      [&] { evaluate(Cramped{{1}}, {{}, {0.5, 0, 0}}, std::vector<double>{1, 1}, list, std::nullopt); },
      {"more than 5 entries", "tape_capacity"});
}

// With σ = 1 and ε = 1, 8 π N² / V (1 / (9 rc⁹) - 1 / (3 rc³)); it is linear in each of N like ε.
TEST_CASE("the dispersion correction of like atoms") {
  const auto particles = to_device(queue(), std::vector<Particle<double>>(100, {0, 1, 1}));
  auto gradient = zeros<Particle<double>>(queue(), 100);
  auto cell = zeros<EnergyAndVirial<double>>(queue(), 1);
  DispersionCorrection(2).add(queue(), cell, Duplicated{particles, gradient}, 500);
  const double twelfth = 160 * std::numbers::pi / (9 * 512);
  const double sixth = 160 * std::numbers::pi / (3 * 8);
  const double energy = twelfth - sixth;
  check_close(reals_of(cell), {energy, energy, energy, energy, 0, 0, 0}, 1e-13);
  check_close(reals_of(gradient.span().rows(7, 1)), {0, (12 * twelfth - 6 * sixth) / 100, energy / 100}, 1e-13);
}

TEST_CASE("an epsilon of zero spoils no other gradient") {
  const std::vector<Particle<double>> particles{{0, 1, 1}, {0, 1, 1}, {0, 1, 0}};
  NeighborList list(queue(), 3, {}, INFINITY);
  auto results =
      evaluate(LennardJonesCoulomb<double>{}, {{0, 0, 0}, {2, 0, 0}, {4, 0, 0}}, particles, list, std::nullopt);
  check_close({results[0], results[3] + results[6]}, {-0.0615234375, -0.0615234375}, 1e-14);
  CHECK(!std::isfinite(std::exchange(results[9], 0)));
  CHECK(std::ranges::all_of(results, [](double value) { return std::isfinite(value); }));
}

}  // namespace
}  // namespace adjoin::molecular
