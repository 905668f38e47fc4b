// Kernels as people write them. Each gradient is checked against finite differences of `launch`, or a closed form.
#include <adjoin/ad.hpp>
#include <adjoin/random.hpp>

#include "../support.hpp"
#include "engines.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::random_reals;
using test::reals_of;
using Reals = std::vector<double>;

// The kernel takes its output, its input and then the constants. The loss is a weighted sum of the output.
template <class Kernel, class Range, class... Constants>
void check_gradient_of(const Kernel& kernel, const Range& range, Index outputs, const Reals& at,
                       const Constants&... constants) {
  const Reals weights = random_reals(outputs, 1, 0.5, 1.5);
  const auto x = to_device(queue(), at);
  const auto seeds = to_device(queue(), weights);
  auto y = zeros<double>(queue(), outputs);
  auto d_x = zeros<double>(queue(), x.size());
  const Duplicated output{y, seeds};
  CHECK(reverse_engine(queue(), kernel, range, output, Duplicated{x, d_x}, constants...) == test::usual_engine);
  reverse(queue(), kernel, range, output, Duplicated{x, d_x}, constants...);
  CHECK(reals_of(seeds) == weights);
  const auto loss = [&](const Reals& moved) {
    clear(queue(), y);
    launch(queue(), kernel, range, y, read_only(to_device(queue(), moved)), constants...);
    const Reals result = reals_of(y);
    return std::inner_product(result.begin(), result.end(), weights.begin(), 0.0);
  };
  check_close(reals_of(d_x), test::finite_differences(loss, at), 1e-6);
}

struct Tridiagonal {
  int length;

  ADJOIN_KERNEL void operator()(auto item, auto solution, auto system) const {
    using Real = real_t<decltype(system)>;
    const Index first = item.index() * length;
    Real upper[16];
    Real right[16];
    for (int k = 0; k < length; ++k) {
      const Real pivot = system[2 * (first + k)] + (k > 0 ? upper[k - 1] : Real(0));
      upper[k] = -1 / pivot;
      right[k] = (system[2 * (first + k) + 1] + (k > 0 ? right[k - 1] : Real(0))) / pivot;
    }
    for (int k = length - 2; k >= 0; --k) right[k] -= upper[k] * right[k + 1];
    for (int k = length - 1; k >= 0; --k) solution.store(first + k, right[k]);
  }
};

// It sorts a local array of structs, by a helper that is not marked inline, and weighs the values by their rank.
struct Ranked {
  template <class Real>
  struct Entry {
    Vec<Real, 2> point;
    int origin;
  };

  template <class T>
  ADJOIN_FUNCTION static void sort(T* first, T* end) {
    for (T* next = first + 1; next < end; ++next) {
      const T held = *next;
      T* hole = next;
      for (; hole > first && hole[-1].point[0] > held.point[0]; --hole) *hole = hole[-1];
      *hole = held;
    }
  }

  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, int count) const {
    const double weights[] = {1, 2, 4, 8, 16, 32};
    Entry<real_t<decltype(x)>> entries[6] = {};
    for (int k = 0; k < count; ++k) entries[k] = {{x[item.index() + k], adjoin::sin(x[k])}, k};
    sort(entries, entries + count);
    for (int k = 0; k < count; ++k)
      y.add(item.index(), weights[k] * entries[k].point[0] * entries[k].point[1] + entries[k].origin);
  }
};

TEST_CASE("local arrays with run-time indices") {
  check_gradient_of(Tridiagonal{7}, 3, 21, random_reals(42, 2, 2.5, 4));
  check_gradient_of(Ranked{}, 4, 4, random_reals(8, 3), 5);
}

// Whether a step is taken, and how long the next one is, both depend on the state.
struct AdaptiveStep {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    using Real = real_t<decltype(x)>;
    const Real rate = x[item.index()];
    Complex<Real> z{1, 0};
    Real step = 0.5;
    for (Real time = 0; time < 1;) {
      const Complex<Real> slope = Complex<Real>{-rate, 2} * z;
      const Real error = step * step * adjoin::hypot(slope.re, slope.im);
      if (error > 0.05) {
        step /= 2;
        continue;
      }
      z = z + slope * step;
      time += step;
      step *= 1 + adjoin::exp(-40 * error);
    }
    y.store(item.index(), z.re + 2 * z.im);
  }
};

struct Switched {
  double coefficients[4];

  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, random::Draw draw) const {
    const auto [row, column] = item.indices();
    auto value = x[row] * draw(random::Normal<double>{}, item.index());
    for (Index k = 0; k <= column; ++k) {
      switch ((row + k) % 4) {
        case 0:
          value = adjoin::sin(value);
          break;
        case 1:
          value *= coefficients[k % 4];
          [[fallthrough]];
        case 2:
          value += x[k];
          break;
        default:
          if (value < 0) return;
      }
    }
    y.store(item.index(), value + static_cast<double>(item.local_index()) * x[0]);
  }
};

TEST_CASE("adaptive steps, switches, members, random draws and the item's geometry") {
  check_gradient_of(AdaptiveStep{}, 5, 5, random_reals(5, 4, 0.5, 2));
  check_gradient_of(Switched{{2, -3, 0.5, 1.5}}, NDRange{5, 5}.in_groups_of(2, 4), 25, random_reals(5, 5),
                    random::Generator(7).next());
}

// The functions are found as a user's calls are, and the pointers to the two buffers change places.
struct PingPong {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, auto colours, int length) const {
    using Real = real_t<decltype(x)>;
    const auto [red, green, blue] = colours[item.index()];
    std::array<Real, 4> first;
    std::array<Real, 4> second;
    Real* now = first.data();
    Real* next = second.data();
    for (int k = 0; k < length; ++k) now[k] = pow(x[k], x[item.index()]) + std::numeric_limits<Real>::epsilon();
    for (int step = 0; step < blue; ++step) {
      for (int k = 0; k < length; ++k)
        next[k] = atan2(now[k], now[(k + 1) % length]) * hypot(now[k], red / 256.0) + green;
      next = std::exchange(now, next);
    }
    y.store(item.index(), now[item.index() % length]);
  }
};

TEST_CASE("pointers to local arrays, functions of two numbers, and pixels of three bytes") {
  using Pixel = Vec<std::uint8_t, 3>;
  check_gradient_of(PingPong{}, 3, 3, random_reals(3, 10, 0.5, 2),
                    to_device<Pixel>(queue(), {{200, 1, 3}, {7, 0, 0}, {255, 2, 2}}), 3);
}

struct StoresAgain {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, auto places) const {
    const Index i = item.index();
    y.add(3 * i + 1, x[i]);
    for (Index k = 0; k < 4; ++k) y.store(3 * i + places[4 * i + k], adjoin::pow(x[i], static_cast<double>(k + 2)));
  }
};

TEST_CASE("a later store takes a read-only seed from an earlier write") {
  const auto places = to_device<int>(queue(), {0, 1, 2, 2, 2, 0, 2, 0, 1, 1, 1, 1});
  for (int call = 0; call < 2; ++call) check_gradient_of(StoresAgain{}, 3, 9, {0.5, 1.5, 2}, places);
}

TEST_CASE("one read-only seed may stand for all") {
  const auto places = to_device<int>(queue(), {0, 1, 2, 2, 2, 0, 2, 0});
  const auto one = to_device<double>(queue(), {1});
  auto y = zeros<double>(queue(), 6);
  auto d_x = zeros<double>(queue(), 2);
  reverse(queue(), StoresAgain{}, 2, Duplicated{y, StridedSpan<const double>(one.data(), {6}, {0})},
          Duplicated{to_device<double>(queue(), {1, 2}), d_x}, places);
  // The first item leaves x² + x³ + x⁵, and the second x + x⁴ + x⁵.
  check_close(reals_of(d_x), {2 + 3 + 5, 1 + 32 + 80}, 1e-12);
}

// Gauss-Seidel sweeps along a row, with a counter in an array without derivatives.
struct Relax {
  ADJOIN_KERNEL void operator()(auto item, auto u, auto sweeps) const {
    const Index row = item.index();
    for (; sweeps[row] > 0; sweeps.add(row, -1)) {
      for (Index k = 1; k < u.extent(1); ++k) u.store({row, k}, adjoin::sin(u(row, k - 1)) * u(row, k));
    }
  }
};

TEST_CASE("an item reads what it has written, in strided arrays") {
  const Reals start = random_reals(12, 6, 0.5, 1.5);
  const std::vector<int> counts{3, 0, 5};
  const auto columns = [](Array<double>& array) { return StridedSpan<double, 2>(array.data(), {3, 4}, {1, 3}); };
  auto u = to_device(queue(), start);
  auto d_u = to_device(queue(), Reals(12, 1));
  auto sweeps = to_device(queue(), counts);
  CHECK(reverse_engine(queue(), Relax{}, 3, Duplicated{columns(u), columns(d_u)}, sweeps) == test::usual_engine);
  reverse(queue(), Relax{}, 3, Duplicated{columns(u), columns(d_u)}, sweeps);
  CHECK(reals_of(u) == start);
  CHECK(to_host(queue(), sweeps) == counts);
  const auto total = [&](Reals values) {
    for (int row = 0; row < 3; ++row) {
      for (int step = 0; step < 3 * counts[row]; ++step)
        values[row + 3 * (1 + step % 3)] *= std::sin(values[row + 3 * (step % 3)]);
    }
    return std::accumulate(values.begin(), values.end(), 0.0);
  };
  check_close(reals_of(d_u), test::finite_differences(total, start), 1e-6);
}

// x (1 + r)^(outer * inner), by two loops whose slopes depend on the state.
struct Compound {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, auto rate, auto outer, int inner) const {
    auto value = x[item.index()];
    for (int i = 0; i < outer[item.index()]; ++i) {
      for (int j = 0; j < inner; ++j) value += value * rate;
    }
    y.add(value);
  }
};

void check_compound(const std::vector<int>& outer, int inner) {
  constexpr double rate = 1e-6;
  const Index count = std::ssize(outer);
  auto y = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), count);
  auto d_rate = zeros<double>(queue(), 1);
  reverse_and_sum(queue(), Compound{}, count, Duplicated{sum_into(y), 1.0},
                  Duplicated{to_device(queue(), Reals(count, 2)), d_x}, Duplicated{rate, d_rate},
                  to_device(queue(), outer), inner);
  Reals factors;
  Reals totals{0, 0};
  for (const int rounds : outer) {
    const double steps = static_cast<double>(rounds) * inner;
    factors.push_back(std::exp(steps * std::log1p(rate)));
    totals[0] += 2 * factors.back();
    totals[1] += 2 * steps * factors.back() / (1 + rate);
  }
  check_close(reals_of(d_x), factors, 1e-9);
  check_close({reals_of(y)[0], reals_of(d_rate)[0]}, totals, 1e-9);
}

TEST_CASE("long loops are neither cut short nor counted twice") {
  check_compound({1, 0, 300, 2}, 3);
  check_compound({2, 1, 0}, 700);
  if (!test::has_generator) return;
  check_compound({test::sized(1000000, 10000), 5}, 1);
  // These stacks are too long for a GPU to have those of a whole group at once.
  std::vector<int> mostly_short(300, 1);
  mostly_short[170] = test::sized(4000000, 10);
  check_compound(mostly_short, 1);
}

// Its reads are uniform, scattered in runs of every alignment, or the item's own, as the arguments decide.
struct Gathers {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto table, auto places, auto common, int terms) const {
    const Index at = places[item.index()];
    sum.add(table[at] + 2 * table[at + 1] + 3 * table[at + 2]);
    if (at % 3 == 0) sum.add(4 * table[at / 2] + 5 * table[at / 2 + 1]);
    for (Index k = 0; k < terms + at % 2; ++k) sum.add(common[3 * k] + 2 * common[3 * k + 1] - common[3 * k + 2]);
  }
};

TEST_CASE("adjoints reach their cells whatever the size and alignment of the shadow") {
  constexpr int terms = 2;
  for (const auto& [items, cells] : {std::pair{5, 3}, {40000, 7}, {40000, 900}, {3000, 50000}}) {
    for (const int skew : {0, 1, 2, 3}) {
      CAPTURE(items, cells, skew);
      std::mt19937 engine(cells);
      std::vector<int> places(items);
      // The shadows lie in one array, between cells that nothing may touch.
      const int second = skew + cells + 1;
      Reals expected(second + 3 * (terms + 1) + 4);
      for (int& at : places) {
        at = static_cast<int>(engine() % (cells - 2));
        for (int k = 0; k < 3; ++k) expected[skew + at + k] += k + 1;
        for (int k = 0; at % 3 == 0 && k < 2; ++k) expected[skew + at / 2 + k] += k + 4;
        for (int k = 0; k < 3 * (terms + at % 2); ++k) expected[second + k] += k % 3 == 2 ? -1 : k % 3 + 1;
      }
      auto shadows = zeros<float>(queue(), expected.size());
      const auto values = zeros<float>(queue(), expected.size());
      const auto part = [&](Index first, Index count) {
        return Duplicated{values.span().rows(first, count), shadows.span().rows(first, count)};
      };
      auto sum = zeros<float>(queue(), 1);
      reverse(queue(), Gathers{}, items, Duplicated{sum_into(sum), 1.0F}, part(skew, cells), to_device(queue(), places),
              part(second, 3 * (terms + 1)), terms);
      CHECK(reals_of(shadows) == expected);
    }
  }
}

struct Chain {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, int length) const {
    real_t<decltype(x)> window[3] = {x[item.index()], x[item.index() + 1], 1};
    for (int k = 0; k < length; ++k)
      window[k % 3] = adjoin::sin(window[(k + 1) % 3] * window[(k + 2) % 3]) + window[k % 3];
    y.add(window[0] * window[1] + window[2]);
  }
};

TEST_CASE("forward over reverse through a loop and a local array, in two directions") {
  using Pair = Vec<double, 2>;
  const Reals at = random_reals(4, 8);
  const Reals directions = random_reals(8, 9);
  auto y = zeros<double>(queue(), 1);
  const auto gradient_at = [&](const Reals& x) {
    auto d_x = zeros<double>(queue(), 4);
    reverse(queue(), Chain{}, 3, Duplicated{sum_into(y), 1.0}, Duplicated{to_device(queue(), x), d_x}, 5);
    return reals_of(d_x);
  };
  const auto v = to_device(queue(), directions);
  auto gradient = zeros<double>(queue(), 4);
  auto products = zeros<Pair>(queue(), 4);
  const auto x = to_device(queue(), at);
  const Duplicated input{Duplicated{x, Span<const Pair>(reinterpret_cast<const Pair*>(v.data()), 4)},
                         Duplicated{gradient, products}};
  CHECK(reverse_engine(queue(), Chain{}, 3, Duplicated{sum_into(y), 1.0}, input, 5) == test::usual_engine);
  reverse(queue(), Chain{}, 3, Duplicated{sum_into(y), 1.0}, input, 5);
  check_close(reals_of(gradient), gradient_at(at), 1e-12);
  Reals expected(8);
  for (int i = 0; i < 4; ++i) {
    const Reals row = test::finite_differences([&](const Reals& moved) { return gradient_at(moved)[i]; }, at);
    for (int k = 0; k < 8; ++k) expected[2 * i + k % 2] += row[k / 2] * directions[k];
  }
  check_close(reals_of(products), expected, 1e-6);
}

// The tangent of sin along x[1] is x[1] cos(x[0]). The loop's length is one half of an aligned pair.
struct InnerTangent {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto sum, auto x, auto bounds) const {
    const auto [first, last] = bounds[0];
    for (int k = 0; k <= last; ++k)
      sum.add(adjoin::sin(Dual<real_t<decltype(x)>>(x[first + k], x[first + k + 1])).tangent[0]);
  }
};

TEST_CASE("a tangent of the kernel's own that is zero still has a Hessian") {
  auto sum = zeros<double>(queue(), 1);
  auto product = zeros<double>(queue(), 2);
  reverse(queue(), InnerTangent{}, 1, Duplicated{sum_into(sum), 1.0},
          Duplicated{Duplicated{to_device<double>(queue(), {1, 0}), to_device<double>(queue(), {1, 0})},
                     tangents_only(product)},
          to_device<Vec<int, 2>>(queue(), {{0, 0}}));
  check_close(reals_of(product), {0, -std::sin(1.0)}, 1e-12);
}

struct Neighbor {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const { sum.add(x[1 - item.index()]); }
};

TEST_CASE("another item's element of an array marked own is an error") {
  auto sum = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 2);
  reverse(queue(), Neighbor{}, 2, Duplicated{sum_into(sum), 1.0},
          Duplicated{own(to_device<double>(queue(), {1, 2})), d_x});
  test::check_throws<KernelError>([] { queue().synchronize(); }, {"own()"});
}

}  // namespace
}  // namespace adjoin
