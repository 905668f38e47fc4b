// Kernels that the manual promises a tape in registers have one, and their gradients are right.
#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;
using Reals = std::vector<double>;

// Only the optimiser removes a tape, and a sanitiser keeps it from that.
#if defined(__OPTIMIZE__) && !defined(ADJOIN_DETAIL_SANITIZED) && !defined(__SANITIZE_ADDRESS__)
constexpr bool removes_tapes = true;
#else
constexpr bool removes_tapes = false;
#endif

#if defined(__GNUC__) && !defined(__clang__)
constexpr bool kernels_by_gcc = !on_gpu;
#else
constexpr bool kernels_by_gcc = false;
#endif

// The gradient of the kernel's sum in x. It also checks that the tape is in registers.
template <bool ChecksPath = true, class Kernel, class T, class... More>
Reals gradient_in_registers(const Kernel& kernel, Index count, const Array<T>& x, const More&... more) {
  using Real = real_t<T>;
  auto sum = zeros<Real>(queue(), 1);
  auto d_x = zeros<T>(queue(), x.size());
  if constexpr (ChecksPath && removes_tapes) {
    CHECK(tape_path(queue(), kernel, count, Duplicated{sum_into(sum), Real{1}}, Duplicated{x, d_x}, more...) ==
          TapePath::registers);
  }
  reverse(queue(), kernel, count, Duplicated{sum_into(sum), Real{1}}, Duplicated{x, d_x}, more...);
  return test::reals_of(d_x);
}

template <class Real>
constexpr double rounding = 16 * std::numeric_limits<Real>::epsilon();

// k (1 + cos(2θ - phase))
struct Torsion {
  static constexpr int tape_capacity = 40;

  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto atoms, auto terms) const {
    const auto [a, b, c, d] = atoms[item.index()];
    const auto [phase, k] = terms[item.index()];
    energy.add(k * (1 + adjoin::cos(2 * dihedral(x[a], x[b], x[c], x[d]) - phase)));
  }
};

TEMPLATE_TEST_CASE("a torsion stays in registers", "", float, double) {
  using Real = TestType;
  // The middle bond lies along z, and the outer ones have length 1 and stand at right angles to it. So θ is the azimuth
  // of the last atom, and each outer atom and its neighbour feel opposite forces around the axis.
  constexpr double theta = 0.75;
  const double sine = std::sin(theta);
  const double cosine = std::cos(theta);
  const auto x = to_device<Vec3<Real>>(queue(), {{1, 0, 0}, {0, 0, 0}, {0, 0, 1}, {Real(cosine), Real(sine), 1}});
  const auto atoms = to_device<Vec<int, 4>>(queue(), {{0, 1, 2, 3}});
  const auto terms = to_device<Vec<Real, 2>>(queue(), {{0.5, 0.25}});
  auto d_terms = zeros<Vec<Real, 2>>(queue(), 1);
  const Reals d_x = gradient_in_registers(Torsion{}, 1, x, atoms, Duplicated{own(terms), d_terms});

  const double by_phase = 0.25 * std::sin(2 * theta - 0.5);
  const double s = -2 * by_phase;
  test::check_close(d_x, {0, -s, 0, 0, s, 0, s * sine, -s * cosine, 0, -s * sine, s * cosine, 0}, rounding<Real>);
  test::check_close(test::reals_of(d_terms), {by_phase, 1 + std::cos(2 * theta - 0.5)}, rounding<Real>);
}

// x³ below 0, and exp(x) from there on. The arms record tapes of different lengths.
struct Piecewise {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const {
    const auto value = x[item.index()];
    sum.add(branch(
        value < 0, [](auto a) ADJOIN_LAMBDA { return a * a * a; }, [](auto a) ADJOIN_LAMBDA { return exp(a); }, value));
  }
};

TEMPLATE_TEST_CASE("a branch stays in registers", "", float, double) {
  test::check_close(gradient_in_registers(Piecewise{}, 3, to_device<TestType>(queue(), {-2, 0.5, -1})),
                    {12, std::exp(0.5), 3}, rounding<TestType>);
}

// The sum of (x[i] - x[j])² over all j below i.
struct AllPairs {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const {
    const auto centre = x[item.index()];
    independent_loop(item, 0, item.index(), [&](Index j) ADJOIN_LAMBDA { sum.add(power<2>(centre - x[j])); });
  }
};

TEMPLATE_TEST_CASE("an independent_loop stays in registers", "", float, double) {
  // With x[i] = i, the slope in x[i] is 2 Σ (i - j) over all j.
  constexpr int count = 50;
  Reals expected;
  for (int i = 0; i < count; ++i) expected.push_back(count * (2 * i - (count - 1)));
  const auto x = to_device(queue(), test::counting<TestType>(count));
  CHECK(gradient_in_registers<!kernels_by_gcc>(AllPairs{}, count, x) == expected);
  if (kernels_by_gcc) SKIP("the path is not checked: g++ 12 leaves the tape of every independent_loop in memory");
}

}  // namespace
}  // namespace adjoin
