// Regions give what plain control flow gives.
#include <adjoin/ad.hpp>

#include "../support.hpp"
#include "engines.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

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
  auto at = x;
  at.push_back(1.5);
  const auto check_gradient = [&](bool escapes) {
    clear(queue(), d_x);
    clear(queue(), d_scale);
    gradient(escapes);
    auto actual = reals_of(d_x);
    actual.push_back(reals_of(d_scale)[0]);
    const auto total = [&](const std::vector<double>& v) {
      double sum = 0;
      for (std::size_t i = 0; i + 1 < v.size(); ++i) {
        double d = v.back() * v[i];
        for (std::size_t j = 0; j < i; ++j) {
          d = (escapes ? d : v.back() * v[i]) - v[j];
          sum += d > 1 ? 0 : (d < 0 ? d * d * v.back() * v[i] : std::exp(d));
        }
      }
      return sum;
    };
    check_close(actual, test::finite_differences(total, at, 1e-7), 1e-5);
  };
  check_gradient(false);

  // To the generator a region is a plain loop, which may hand on whatever it likes.
  if (test::has_generator) return check_gradient(true);
  test::check_throws<DerivativeError>([&] { gradient(true); }, {"independent_loop"});
  CHECK(std::isnan(reals_of(d_x)[1]));
}

// The first item outgrows its room before its loop.
struct LongPrelude {
  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x) const {
    auto scale = x[0];
    for (int k = 0; k < (item.index() == 0 ? 300 : 0); ++k) scale = scale * 1;
    independent_loop(item, 0, 200, [&](Index /*k*/) { energy.add(scale * x[1]); });
  }
};

TEST_CASE("an item whose loop was swept is not run again with those that overflowed") {
  auto energy = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 2);
  reverse(queue(), LongPrelude{}, 3, Duplicated{sum_into(energy), 1.0},
          Duplicated{to_device<double>(queue(), {2, 5}), d_x});
  CHECK(reals_of(d_x) == std::vector<double>{3000, 1200});
}

// Sums powers of x[0]: one before two loops, two in each loop, and one after them. An item's row has their exponents.
struct GrowingPowers {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x, auto exponents) const {
    const auto base = x[0];
    const auto add_power = [&](Index column) {
      auto product = base;
      for (int k = 1; k < exponents(item.index(), column); ++k) product = product * base;
      sum.add(product);
    };
    add_power(0);
    independent_loop(item, 1, 3, add_power);
    independent_loop(item, 3, 5, add_power);
    add_power(5);
  }
};

template <int Capacity>
struct Powers : GrowingPowers {
  static constexpr int tape_capacity = Capacity;
};

TEST_CASE("an overflow gives a size that is enough for every item and every iteration") {
  if (test::has_generator) SKIP("a generated adjoint has no tape");
  constexpr Index items = 3;
  constexpr Index columns = 6;
  const auto x = to_device<double>(queue(), {1});
  auto sum = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 1);
  const auto run = [&](const auto& kernel, const std::vector<int>& exponents) {
    const auto table = to_device(queue(), exponents, items, columns);
    clear(queue(), d_x);
    reverse(queue(), kernel, items, Duplicated{sum_into(sum), 1.0}, Duplicated{x, d_x}, table);
    queue().synchronize();
  };
  // A product takes two entries. The longest power stands at each place in turn, and shorter ones overflow too.
  for (Index longest = 0; longest < items * columns; ++longest) {
    for (const bool first_overflows : {false, true}) {
      CAPTURE(longest, first_overflows);
      std::vector<int> exponents(items * columns, 13);
      for (Index row = 0; row < items; ++row) exponents[row * columns] = first_overflows ? 13 : 1;
      exponents[longest] = 41;
      // The first power stays on the tape under each of the others.
      const bool adds_to_another = longest % columns == 0 || first_overflows;
      const char* const size = adds_to_another ? "tape of 104 entries" : "tape of 80 entries";
      test::check_throws<DerivativeError>([&] { run(Powers<16>{}, exponents); }, {size, "has 16"});
      adds_to_another ? run(Powers<104>{}, exponents) : run(Powers<80>{}, exponents);
      CHECK(reals_of(d_x)[0] == std::accumulate(exponents.begin(), exponents.end(), 0));
    }
  }

  // The size belongs to the kernel that the error names, though a later one needs more.
  const auto table = [&](int exponent) { return to_device(queue(), std::vector{1, exponent, 1, 1, 1, 1}, 1, columns); };
  const auto shorter = table(13);
  const auto longer = table(201);
  reverse(queue(), Powers<16>{}, 1, Duplicated{sum_into(sum), 1.0}, Duplicated{x, d_x}, shorter);
  reverse(queue(), Powers<80>{}, 1, Duplicated{sum_into(sum), 1.0}, Duplicated{x, d_x}, longer);
  test::check_throws<DerivativeError>([] { queue().synchronize(); }, {"tape of 24 entries", "has 16"});
}

TEST_CASE("the size that a loop asks for is also enough for the items whose tapes could grow") {
  if (test::has_generator) SKIP("a generated adjoint has no tape");
  const auto x = to_device<double>(queue(), {1});
  auto sum = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 1);
  // The first item's tape can grow, since its long power comes before its loops. The second's cannot.
  const auto run = [&](int before_loops, int in_loop) {
    const auto table = to_device(queue(), std::vector{before_loops, 1, 1, 1, 1, 1, 1, in_loop, 1, 1, 1, 1}, 2, 6);
    reverse(queue(), GrowingPowers{}, 2, Duplicated{sum_into(sum), 1.0}, Duplicated{x, d_x}, table);
    queue().synchronize();
  };
  // On CUDA a tape that does not dissolve is a compact one from the start, and there a loop's tape can grow too.
  if constexpr (!ADJOIN_BACKEND_CUDA)
    test::check_throws<DerivativeError>([&] { run(201, 153); }, {"tape of 400 entries", "has 256"});
  clear(queue(), d_x);
  run(501, 1);
  CHECK(reals_of(d_x)[0] == 501 + 11);
  clear(queue(), d_x);
  run(201, 153);
  CHECK(reals_of(d_x)[0] == 201 + 153 + 10);
}

struct ReadThenUpdate {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, bool before) const {
    if (before) x.add(item.index(), 1);
    independent_loop(item, 0, 2, [&](Index /*k*/) { energy.add(x[item.index()]); });
    if (!before) x.store(item.index(), 0);
  }
};

TEST_CASE("a loop region may not read an array that the kernel writes") {
  auto energy = zeros<double>(queue(), 1);
  auto x = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 1);
  for (const bool before : {false, true}) {
    reverse(queue(), ReadThenUpdate{}, 1, Duplicated{sum_into(energy), 1.0}, Duplicated{own(x), d_x}, before);
    if (test::has_generator) {
      // To the generator it is a plain loop. The add keeps the seed that the first call has left.
      CHECK(reals_of(d_x)[0] == (before ? 4 : 2));
      continue;
    }
    test::check_throws<DerivativeError>([] { queue().synchronize(); }, {"argument 2", "independent_loop"});
  }
}

// (2x)^exponent, by a loop that would overflow this tape if its steps were recorded.
struct PowerInOneStep {
  static constexpr int tape_capacity = 16;
  int exponent;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const {
    const auto raise = [count = exponent](const auto& base) {
      auto product = base;
      for (int k = 1; k < count; ++k) product = product * base;
      return product;
    };
    sum.add(in_one_step(raise, 2 * x[item.index()]));
  }
};

TEST_CASE("in_one_step differentiates a long loop on a short tape, in every mode") {
  constexpr int n = 40;
  const auto x = to_device<double>(queue(), {0.55});
  const auto direction = to_device<double>(queue(), {1});
  const double value = std::pow(1.1, n);
  const double slope = 2 * n * std::pow(1.1, n - 1);
  const double curvature = 4 * n * (n - 1) * std::pow(1.1, n - 2);

  auto sum = zeros<double>(queue(), 1);
  auto d_sum = zeros<double>(queue(), 1);
  forward(queue(), PowerInOneStep{n}, 1, Duplicated{sum_into(sum), d_sum}, Duplicated{x, direction});
  check_close(reals_of(sum), {value}, 1e-13);
  check_close(reals_of(d_sum), {slope}, 1e-13);

  auto d_x = zeros<double>(queue(), 1);
  reverse(queue(), PowerInOneStep{n}, 1, Duplicated{sum_into(sum), 1.0}, Duplicated{x, d_x});
  check_close(reals_of(d_x), {slope}, 1e-13);

  auto product = zeros<double>(queue(), 1);
  reverse(queue(), PowerInOneStep{n}, 1, Duplicated{sum_into(sum), 1.0},
          Duplicated{Duplicated{x, direction}, tangents_only(product)});
  check_close(reals_of(product), {curvature}, 1e-13);
}

// The chain before the loop outgrows the registers. The iterations grow longer, so that the first ones fit the first
// compact tape and the later ones do not. The array is read before the loop and stored after it.
struct LongRegions {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto u, auto w, int rounds) const {
    const auto start = u[item.index()];
    auto chain = start;
    for (int k = 0; k < 18 * rounds; ++k) chain = adjoin::sin(chain) + 0.5 * start;
    independent_loop(item, 0, rounds, [&](Index k) ADJOIN_LAMBDA {
      auto term = start * w[k][0];
      for (Index step = 0; step < 20 * k; ++step) term = adjoin::cos(term * w[k][1]) + chain;
      sum.add(term);
    });
    u.store(item.index(), chain * start);
  }
};

TEST_CASE("an independent_loop delivers once, however often its tape has to grow") {
  constexpr int rounds = 5;
  using Pair = Vec<double, 2>;
  const Reals at = test::random_reals(3 + 2 * rounds, 7, 0.1, 0.4);
  const auto split = [](Array<double>& all) {
    return std::pair{all.span().rows(2 * rounds, 3), Span<Pair>(reinterpret_cast<Pair*>(all.data()), rounds)};
  };
  auto sum = zeros<double>(queue(), 1);
  const auto loss = [&](const Reals& moved) {
    auto all = to_device(queue(), moved);
    const auto [u, w] = split(all);
    clear(queue(), sum);
    launch(queue(), LongRegions{}, 3, sum_into(sum), u, read_only(w), rounds);
    const Reals stored = reals_of(u);
    return reals_of(sum)[0] + stored[0] + stored[1] + stored[2];
  };
  // The second call starts with the room that the first one needed.
  for (int call = 0; call < 2; ++call) {
    Reals seeds(at.size(), 0);
    std::fill(seeds.end() - 3, seeds.end(), 1);
    auto all = to_device(queue(), at);
    auto shadows = to_device(queue(), seeds);
    const auto [u, w] = split(all);
    const auto [d_u, d_w] = split(shadows);
    reverse(queue(), LongRegions{}, 3, Duplicated{sum_into(sum), 1.0}, Duplicated{u, d_u},
            Duplicated{read_only(w), d_w}, rounds);
    test::check_close(reals_of(shadows), test::finite_differences(loss, at), 1e-6);
  }
}

}  // namespace
}  // namespace adjoin
