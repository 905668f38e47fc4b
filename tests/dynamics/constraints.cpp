// Constraints of every shape: that they are kept, and the derivatives of trajectories that have them.
#include <adjoin/ad.hpp>
#include <adjoin/dynamics.hpp>
#include <adjoin/molecular.hpp>

#include "../support.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::check_throws;
using test::queue;
using test::reals_of;
using Rows = std::vector<Vec3<double>>;

// Molecules with random shapes, which repel each other softly: a water with a virtual site, stars of one to three
// constraints, a triangle, a chain, a ring with a triangle in it, a free atom and a fixed one.
struct Molecules {
  explicit Molecules(unsigned seed) : engine(seed) {
    add({{0, 1}, {0, 2}, {1, 2}}, 4);
    positions[2] = positions[0] + Vec{positions[1][1] - positions[0][1], positions[0][0] - positions[1][0],
                                      positions[1][2] - positions[0][2]};
    system.masses[2] = system.masses[1];
    system.masses[3] = 0;
    system.virtual_sites = {{VirtualSite::Kind::out_of_plane, 3, {0, 1, 2}, {0.3, 0.3, 2}}};
    add({{1, 0}}, 2);
    add({{0, 1}, {2, 1}}, 3);
    add({{0, 1}, {0, 2}, {3, 0}}, 4);
    add({{0, 1}, {1, 2}, {2, 0}}, 3);
    add({{0, 1}, {1, 2}, {2, 3}}, 4);
    add({{0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 0}, {1, 3}}, 5);
    add({}, 2);
    system.masses.back() = 0;
    for (Constraint& constraint : system.constraints)
      constraint.distance = norm(positions[constraint.atoms[0]] - positions[constraint.atoms[1]]);
    system.constraints[1].distance = system.constraints[0].distance;

    auto& bonds = system.bonds.emplace();
    for (int atom = 0; atom < system.atom_count(); ++atom) {
      bonds.atoms.push_back({atom, (atom + 7) % static_cast<int>(system.atom_count())});
      bonds.terms.push_back({.length = real(0.3, 0.6), .k = real(100, 400)});
    }
    system.motion_removal_interval = 3;
  }

  double real(double low, double high) { return std::uniform_real_distribution(low, high)(engine); }

  // The atoms lie near a puckered circle, so that no three are in a line.
  void add(const std::vector<Vec<int, 2>>& pairs, int count) {
    const auto first = static_cast<int>(positions.size());
    const Vec3<double> centre{real(0, 1), real(0, 1), real(0, 1)};
    for (int k = 0; k < count; ++k) {
      const double angle = 2 * std::numbers::pi * k / count;
      positions.push_back(centre + real(0.09, 0.12) * Vec{std::cos(angle), std::sin(angle), k % 2 * 0.5});
      system.masses.push_back(real(1, 16));
    }
    for (const Vec<int, 2>& pair : pairs) system.constraints.push_back({{first + pair[0], first + pair[1]}, 0});
  }

  std::mt19937 engine;
  System system;
  Rows positions;
};

// A loss that reads the virtual site's row too.
struct Mixture {
  static constexpr int tape_capacity = 64;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x, auto v) const {
    sum.add(sin(dot(x[item.index()], x[item.index()] + v[item.index()])));
  }
};

template <class Real>
struct Trajectory {
  explicit Trajectory(const Molecules& molecules, const Langevin& scheme)
      : field(queue(), molecules.system),
        integrator(queue(), molecules.system, scheme),
        x(to_device(queue(), detail::converted<Real>(molecules.positions))),
        v(queue(), x.size()),
        parameters(to_device(queue(), to_host(queue(), field.parameters()))) {
    integrator.draw_velocities(queue(), v, 300, scheme.seed);
    integrator.constrain(queue(), x, v);
  }

  template <class Q>
  void run(Q& q, Index steps) {
    Integrator<Real>(integrator).simulate(q, x, v, steps, [this](Q& on, auto f) {
      add_forces(on, field, {}, f, x, parameters, {});
    });
  }

  ForceField<Real> field;
  Integrator<Real> integrator;
  Array<Vec3<Real>> x;
  Array<Vec3<Real>> v;
  Array<Real> parameters;
};

constexpr Langevin warm{.time_step = 0.002, .temperature = 300, .friction = 5, .seed = 7};
constexpr Langevin frictionless{.time_step = 0.002, .temperature = 300, .friction = 0, .seed = 7};

TEMPLATE_TEST_CASE("constraints hold in positions and velocities, and sites follow their parents", "", float, double) {
  const double tolerance = std::same_as<TestType, float> ? 2e-5 : 1e-11;
  for (unsigned seed = 0; seed < test::sized(4U, 1U); ++seed) {
    const Molecules molecules(seed);
    Trajectory<TestType> trajectory(molecules, warm);
    trajectory.run(queue(), test::sized(60, 20));
    const Rows x = detail::converted<double>(to_host(queue(), trajectory.x));
    const Rows v = detail::converted<double>(to_host(queue(), trajectory.v));
    for (const auto& [atoms, distance] : molecules.system.constraints) {
      const Vec3<double> apart = x[atoms[0]] - x[atoms[1]];
      check_close({norm(apart) / distance, dot(apart, v[atoms[0]] - v[atoms[1]])}, {1, 0}, tolerance);
    }
    const Vec3<double> u = x[1] - x[0];
    const Vec3<double> w = x[2] - x[0];
    check_close(reals_of(Rows{x[3]}), reals_of(Rows{x[0] + 0.3 * (u + w) + 2 * cross(u, w)}), tolerance);
    CHECK(norm(x[0] - molecules.positions[0]) > 1e-3);
    check_close(reals_of(Rows{x.back()}), reals_of(Rows{molecules.positions.back()}), tolerance);
  }
}

TEST_CASE("the centre of mass comes to rest only if the system asks for it") {
  Molecules molecules(1);
  molecules.system.masses.back() = 5;
  const auto momentum_after = [&](int interval, Index steps) {
    molecules.system.motion_removal_interval = interval;
    Trajectory<double> trajectory(molecules, frictionless);
    trajectory.run(queue(), steps);
    const Rows v = to_host(queue(), trajectory.v);
    return norm(
        std::inner_product(molecules.system.masses.begin(), molecules.system.masses.end(), v.begin(), Vec3<double>{}));
  };
  CHECK(momentum_after(0, 0) > 1);
  check_close({momentum_after(0, 20), momentum_after(4, 20)}, {momentum_after(0, 0), 0}, 1e-11);
}

TEST_CASE("a simulation takes the steps of an integrator") {
  const Molecules molecules(2);
  Trajectory<double> trajectory(molecules, warm);
  Simulation<double> simulation(queue(), molecules.system, warm, {molecules.positions});
  trajectory.run(queue(), 50);
  for (const Index steps : {20, 0, 30}) simulation.advance(steps);
  const Snapshot end = simulation.snapshot();
  check_close(reals_of(end.positions), reals_of(trajectory.x), 1e-10);
  check_close(reals_of(end.velocities), reals_of(trajectory.v), 1e-9);
  check_close({static_cast<double>(end.step), end.time}, {50, 0.1}, 1e-15);
}

TEST_CASE("constrained steps have derivatives in the start and the parameters") {
  for (const Langevin& scheme : {warm, frictionless}) {
    Trajectory<double> trajectory(Molecules(3), scheme);
    auto loss = zeros<double>(queue(), 1);
    const auto program = [&](auto& q) {
      trajectory.run(q, test::sized(100, 4));
      launch(q, Mixture{}, trajectory.x.size(), sum_into(loss), read_only(trajectory.x), read_only(trajectory.v));
    };
    const GradientCheckOptions options{.step = 1e-6, .tolerance = 1e-5, .most_inputs = test::sized(90, 3)};
    for (const GradientCheck& check : {check_gradient(queue(), program, loss, trajectory.x, options),
                                       check_gradient(queue(), program, loss, trajectory.v, options),
                                       check_gradient(queue(), program, loss, trajectory.parameters, options)}) {
      INFO(check.message);
      CHECK(check.passed);
    }
  }
}

TEST_CASE("a constrained trajectory has Hessian products") {
  const Molecules molecules(4);
  const std::vector<double> along = test::random_reals(3 * molecules.positions.size(), 5);
  Trajectory<double> trajectory(molecules, warm);
  const Rows start_x = to_host(queue(), trajectory.x);
  const Rows start_v = to_host(queue(), trajectory.v);
  Rows direction;
  for (std::size_t k = 0; k < along.size(); k += 3) direction.push_back({along[k], along[k + 1], along[k + 2]});
  auto loss = zeros<double>(queue(), 1);
  const auto program = [&](auto& q) {
    trajectory.run(q, test::sized(10, 3));
    launch(q, Mixture{}, trajectory.x.size(), sum_into(loss), read_only(trajectory.x), read_only(trajectory.v));
  };
  const auto start_at = [&](double shift) {
    Rows x = start_x;
    for (std::size_t atom = 0; atom < x.size(); ++atom) x[atom] += shift * direction[atom];
    copy(queue(), trajectory.x, x);
    copy(queue(), trajectory.v, start_v);
    queue().synchronize();
  };
  Array<Vec3<double>> result(queue(), start_x.size());
  const auto gradient_at = [&](double shift) {
    start_at(shift);
    gradient(queue(), program, loss, Duplicated{trajectory.x, result});
    return reals_of(result);
  };
  constexpr double step = 1e-8;
  std::vector<double> expected = gradient_at(step);
  std::ranges::transform(expected, gradient_at(-step), expected.begin(),
                         [](double a, double b) { return (a - b) / (2 * step); });
  start_at(0);
  hvp(queue(), program, result, loss, trajectory.x, to_device(queue(), direction));
  const double size = std::ranges::max(expected);
  std::vector<double> actual = reals_of(result);
  for (std::size_t k = 0; k < actual.size(); ++k) check_close({actual[k] / size}, {expected[k] / size}, 1e-6);
}

TEST_CASE("a constraint that cannot be met names the step and its atoms") {
  // Each of these is in another kind of solver. The first atom is thrown sideways, by more than its constraint's
  // length.
  for (const int atom : {1, 4, 16}) {
    const Molecules molecules(5);
    Trajectory<double> trajectory(molecules, frictionless);
    Rows v = to_host(queue(), trajectory.v);
    const auto throw_atom = [&](Queue& q, Index done) {
      v[atom] = {300, -200, 900};
      if (done == 6) copy(q, trajectory.v, v);
    };
    const auto run = [&] {
      trajectory.integrator.simulate(
          queue(), trajectory.x, trajectory.v, 7, [](Queue& /*q*/, auto /*f*/) {}, throw_atom);
      queue().synchronize();
    };
    check_throws<DynamicsError>(run, {"at step 7, the constraint between atoms", "did not converge"});
  }
}

TEST_CASE("constraints that make no sense are refused") {
  const auto refused = [](const std::vector<Constraint>& constraints, const std::string& cause) {
    System system;
    system.masses = {1, 1, 1, 0};
    system.constraints = constraints;
    check_throws<ArgumentError>([&] { Integrator<float>(queue(), system, warm); }, {cause});
  };
  refused({{{0, 4}, 1}}, "constraint 0 names atom 4");
  refused({{{1, 1}, 1}}, "joins an atom to itself");
  refused({{{0, 1}, 0}}, "has the distance 0");
  refused({{{0, 1}, 1}, {{1, 0}, 1}}, "constraint 1, between atoms 1 and 0, repeats");
  refused({{{0, 3}, 1}}, "joins an atom with mass to one without");
  refused({{{0, 1}, 1}, {{1, 2}, 1}, {{0, 2}, 2}}, "make no triangle");
}

}  // namespace
}  // namespace adjoin::molecular
