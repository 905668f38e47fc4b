// Linear solves and roots in programs, against closed forms and finite differences.
#include <adjoin/solvers.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

// A chain of springs whose first end is fixed: spring i joins the points i - 1 and i. `drift` breaks the symmetry.
struct Springs {
  ADJOIN_KERNEL void operator()(auto item, auto forces, auto x, auto stiffness, double drift) const {
    const Index i = item.index();
    const auto tension = stiffness[i] * (i > 0 ? x[i] - x[i - 1] : x[i]);
    forces.add(i, (1 + drift) * tension);
    if (i > 0) forces.add(i - 1, -tension);
  }
};

constexpr auto springs = [](auto& q, auto forces, auto x, auto stiffness, double drift) {
  launch(q, Springs{}, x.size(), forces, x, stiffness, drift);
};

void require_passed(const GradientCheck& check) {
  INFO(check.message);
  CHECK(check.passed);
}

TEST_CASE("a linear solve has the derivatives of its equation") {
  // A pull f on the last point stretches each spring by f / k.
  auto stiffness = to_device<double>(queue(), {1, 2, 4});
  auto pull = to_device<double>(queue(), {0, 0, 8});
  auto x = to_device<double>(queue(), {5, 5, 5});
  const auto program = [&](auto& q) {
    solve_linear(q, springs, x, pull, ConjugateGradient{.tolerance = 1e-13}, stiffness, 0.0);
  };
  auto d_x = to_device<double>(queue(), {0, 0, 1});
  auto d_stiffness = zeros<double>(queue(), 3);
  auto d_pull = zeros<double>(queue(), 3);
  vjp(queue(), program, Duplicated{x, d_x}, Duplicated{stiffness, d_stiffness}, Duplicated{pull, d_pull});
  check_close(reals_of(x), {8, 12, 14}, 1e-12);
  check_close(reals_of(d_stiffness), {-8, -2, -0.5}, 1e-12);
  check_close(reals_of(d_pull), {1, 1.5, 1.75}, 1e-12);
  CHECK(reals_of(d_x) == Reals(3, 0));
  require_passed(check_gradient(queue(), program, x, stiffness));
  require_passed(check_gradient(queue(), program, x, pull));
}

// Richardson's iteration, which needs no symmetry. With `ignores_transposes` it is a solver with a fault.
struct Richardson {
  double tolerance = 1e-12;
  int iterations = 600;
  bool ignores_transposes = false;

  void operator()(Queue& on, const LinearSystem<double>& system, Span<double> x, Span<const double> b) const {
    Array<double> residual(on, x.size());
    for (int k = 0; k < iterations && !(ignores_transposes && system.is_transposed); ++k) {
      system.multiply(residual, x);
      detail::combine<double>(on, residual, 1, b, -1);
      detail::combine<double>(on, x, 0.3, residual, 1);
    }
  }
};

TEST_CASE("a matrix that is not symmetric needs a solver of the user's, and no solver is taken at its word") {
  auto stiffness = to_device<double>(queue(), {1, 1.25});
  const auto pull = to_device<double>(queue(), {1, 2});
  auto x = zeros<double>(queue(), 2);
  const auto check_with = [&](const auto& solver, double drift) {
    clear(queue(), x);
    return check_gradient(
        queue(), [&](auto& q) { solve_linear(q, springs, x, pull, solver, stiffness, drift); }, x, stiffness);
  };
  require_passed(check_with(Richardson{}, 0.5));
  test::check_throws<ConvergenceError>([&] { check_with(Richardson{.iterations = 3}, 0.5); },
                                       {"has not solved the system"});
  test::check_throws<ConvergenceError>([&] { check_with(Richardson{.ignores_transposes = true}, 0.5); },
                                       {"transposed system"});
  test::check_throws<ConvergenceError>([&] { check_with(ConjugateGradient{}, 0.01); }, {"needs a symmetric matrix"});
}

TEST_CASE("the memory of a solve's gradient does not grow with its iterations") {
  constexpr Index count = 400;
  auto stiffness = to_device(queue(), Reals(count, 1));
  const auto pull = to_device(queue(), test::random_reals(count, 1));
  auto x = zeros<double>(queue(), count);
  auto d_x = zeros<double>(queue(), count);
  auto d_stiffness = zeros<double>(queue(), count);
  static Index products = 0;
  static Index peak = 0;
  const auto measured = [](auto& q, auto... arguments) {
    ++products;
    peak = std::max(peak, allocated_bytes());
    springs(q, arguments...);
  };
  const auto measure = [&](double tolerance) {
    products = peak = 0;
    clear(queue(), x);
    fill(queue(), d_x, 1);
    const ConjugateGradient solver{.tolerance = tolerance};
    vjp(
        queue(), [&](auto& q) { solve_linear(q, measured, x, pull, solver, stiffness, 0.0); }, Duplicated{x, d_x},
        Duplicated{stiffness, d_stiffness});
    return std::pair{products, peak};
  };
  const auto [many, memory_of_many] = measure(1e-9);
  const auto [few, memory_of_few] = measure(0.9);
  CHECK(many > few + 200);
  CHECK(memory_of_many <= memory_of_few);
}

TEST_CASE("a solve that cannot be done says why") {
  auto x = zeros<double>(queue(), 3);
  const auto pull = to_device<double>(queue(), {1, 2, 3});
  const auto solve_with = [&](const Reals& stiffness, const ConjugateGradient& solver) {
    clear(queue(), x);
    solve_linear(queue(), springs, x, pull, solver, to_device(queue(), stiffness), 0.0);
  };
  test::check_throws<ConvergenceError>([&] { solve_with({1, 2, 4}, {.most_iterations = 1}); },
                                       {"most_iterations", "tolerance"});
  test::check_throws<ConvergenceError>([&] { solve_with({1, -2, 4}, {}); }, {"not definite"});
  test::check_throws<ConvergenceError>([&] { solve_with({1, NAN, 4}, {}); }, {"not finite"});
  test::check_throws<ArgumentError>([&] { solve_linear(queue(), springs, x, x, ConjugateGradient{}, pull, 0.0); },
                                    {"share memory"});
  test::check_throws<ShapeError>(
      [&] { solve_linear(queue(), springs, x, zeros<double>(queue(), 2), ConjugateGradient{}, pull, 0.0); }, {"b"});
}

// x³ + x - p, in each component.
struct Cubic {
  ADJOIN_KERNEL void operator()(auto item, auto r, auto x, auto p) const {
    const auto at = x[item.index()];
    r.store(item.index(), Vec{power<3>(at[0]), power<3>(at[1])} + at - p[item.index()]);
  }
};

TEMPLATE_TEST_CASE("a root has the derivatives of its equation", "", float, double) {
  using Pair = Vec<TestType, 2>;
  auto p = to_device<Pair>(queue(), {{2, 10}, {0, -30}});
  auto x = zeros<Pair>(queue(), 2);
  auto d_x = to_device<Pair>(queue(), {{1, 1}, {1, 1}});
  auto d_p = zeros<Pair>(queue(), 2);
  const auto cubic = [](auto& q, auto r, auto at, auto given) { launch(q, Cubic{}, r.size(), r, at, given); };
  const auto program = [&](auto& q) { solve_root(q, cubic, x, Newton{}, p); };
  const double tolerance = 4 * std::sqrt(std::numeric_limits<TestType>::epsilon());
  const Reals slopes{1.0 / 4, 1.0 / 13, 1, 1.0 / 28};
  vjp(queue(), program, Duplicated{x, d_x}, Duplicated{p, d_p});
  check_close(reals_of(x), {1, 2, 0, -3}, tolerance);
  check_close(reals_of(d_p), slopes, tolerance);

  // This starts from the root, as it would after a solver of the user's own.
  fill(queue(), d_p, Pair{1, 1});
  jvp(queue(), program, Duplicated{x, d_x}, Duplicated{p, d_p});
  check_close(reals_of(d_x), slopes, tolerance);
  clear(queue(), x);
  test::check_throws<ConvergenceError>([&] { solve_root(queue(), cubic, x, Newton<>{.most_iterations = 2}, p); },
                                       {"solve_root", "most_iterations"});
}

// A step of backward Euler for du/dt = -k u³.
struct Decay {
  ADJOIN_KERNEL void operator()(auto item, auto r, auto u, auto before, auto k) const {
    r.store(item.index(), u[item.index()] - before[item.index()] + 0.1 * k[0] * power<3>(u[item.index()]));
  }
};

TEST_CASE("implicit steps can be checkpointed") {
  auto u = to_device<double>(queue(), {1, 2});
  auto before = zeros<double>(queue(), 2);
  auto k = to_device<double>(queue(), {1.5});
  const auto decay = [](auto& q, auto r, auto at, auto... given) { launch(q, Decay{}, r.size(), r, at, given...); };
  const auto program = [&](auto& outer) {
    checkpointed(outer, 5, [&](auto& q, Index /*step*/) {
      copy(q, before, u);
      solve_root(q, decay, u, Newton{}, before, k);
    });
  };
  require_passed(check_gradient(queue(), program, u, k));
  require_passed(check_gradient(queue(), program, u, u));
}

TEST_CASE("an array with derivatives that a solve's function captures is refused") {
  auto stiffness = to_device<double>(queue(), {1, 2, 4});
  auto pull = to_device<double>(queue(), {0, 0, 8});
  auto x = zeros<double>(queue(), 3);
  auto d_x = to_device<double>(queue(), {0, 0, 1});
  auto d_stiffness = zeros<double>(queue(), 3);
  const auto captures = [&](auto& q, auto forces, auto at) { springs(q, forces, at, read_only(stiffness), 0.0); };
  test::check_throws<DerivativeError>(
      [&] {
        vjp(
            queue(), [&](auto& q) { solve_linear(q, captures, x, pull, ConjugateGradient{}); }, Duplicated{x, d_x},
            Duplicated{stiffness, d_stiffness});
      },
      {"adjoin::solve_linear", "Springs", "pass the array as a parameter"});
}

}  // namespace
}  // namespace adjoin
