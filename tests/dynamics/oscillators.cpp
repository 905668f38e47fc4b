// The integrators on harmonic wells, where trajectories and distributions are known in closed form.
#include <adjoin/ad.hpp>
#include <adjoin/dynamics.hpp>

#include "../support.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::check_throws;
using test::queue;
using test::reals_of;

struct Pull {
  static constexpr int tape_capacity = 40;

  ADJOIN_KERNEL void operator()(auto item, auto forces, auto x, auto k) const {
    forces.add(item.index(), -k[0] * x[item.index()]);
  }
};

struct Spread {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const { sum.add(dot(x[item.index()], x[item.index()])); }
};

constexpr double stiffness = 50;

// Each atom starts at (1, 0, 2) with velocity (0, 3, 1), in a well around the origin.
struct Wells {
  explicit Wells(std::vector<double> masses)
      : x(to_device(queue(), std::vector(masses.size(), Vec3<double>{1, 0, 2}))),
        v(to_device(queue(), std::vector(masses.size(), Vec3<double>{0, 3, 1}))) {
    system.masses = std::move(masses);
  }

  template <class Q>
  void run(Q& q, Integrator<double>& integrator, Index steps) {
    integrator.simulate(
        q, x, v, steps, [this](Q& on, auto f) { launch(on, Pull{}, x.size(), own(f), read_only(x), read_only(k)); },
        [this](Q& on, Index /*done*/) {
          launch(on, Spread{}, x.size(), sum_into(spread), read_only(x));
          peak_bytes = std::max(peak_bytes, allocated_bytes());
        });
  }

  System system;
  Array<Vec3<double>> x;
  Array<Vec3<double>> v;
  Array<double> k = to_device<double>(queue(), {stiffness});
  Array<double> spread = zeros<double>(queue(), 1);
  Index peak_bytes = 0;
};

constexpr Langevin warm{.time_step = 0.05, .temperature = 300, .friction = 4, .seed = 7};

TEST_CASE("velocity Verlet turns an oscillator by a known angle, and leaves a massless atom") {
  constexpr double h = 0.05;
  constexpr double mass = 2;
  Wells wells({mass, 0});
  Integrator<double> integrator(queue(), wells.system, VelocityVerlet{h});
  wells.run(queue(), integrator, 200);
  const double angle = std::acos(1 - stiffness / mass * h * h / 2);
  const double rate = std::sin(angle) / h;
  const double c = std::cos(200 * angle);
  const double s = std::sin(200 * angle);
  check_close(reals_of(wells.x), {c, 3 * s / rate, 2 * c + s / rate, 1, 0, 2}, 1e-11);
  check_close(reals_of(wells.v), {-s * rate, 3 * c, c - 2 * s * rate, 0, 0, 0}, 1e-11);
}

TEST_CASE("Langevin dynamics and drawn velocities have the temperature") {
  constexpr Index atoms = 4000;
  constexpr double thermal_energy = 2.494338785;  // R times 300 K.
  Wells wells(std::vector<double>(atoms, 3));
  Integrator<double> integrator(queue(), wells.system, warm);
  const auto mean_square = [](const std::vector<double>& values) {
    return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / (3 * atoms);
  };
  const double four_deviations = 4 * std::sqrt(2.0 / (3 * atoms));
  wells.run(queue(), integrator, 100);
  check_close({stiffness * mean_square(reals_of(wells.x)) / thermal_energy}, {1}, four_deviations);
  integrator.draw_velocities(queue(), wells.v, 300, 1);
  check_close({3 * mean_square(reals_of(wells.v)) / thermal_energy}, {1}, four_deviations);
}

TEST_CASE("a run in pieces draws the noise of a whole one") {
  Wells whole({1, 2});
  Wells pieces({1, 2});
  Integrator<double> integrator(queue(), whole.system, warm);
  Integrator<double> copy = integrator;
  whole.run(queue(), integrator, 30);
  for (const Index steps : {10, 0, 20}) pieces.run(queue(), copy, steps);
  CHECK(reals_of(pieces.x) == reals_of(whole.x));
}

TEST_CASE("a noisy trajectory has derivatives in its start and its parameters, in memory that grows as a root") {
  Wells wells({1, 0, 12});
  const Integrator<double> integrator(queue(), wells.system, warm);
  Index steps = 30;
  const auto program = [&](auto& q) {
    Integrator<double> replayed = integrator;
    wells.run(q, replayed, steps);
  };
  const auto require = [](const GradientCheck& check) {
    INFO(check.message);
    CHECK(check.passed);
  };
  const GradientCheckOptions tight{.step = 1e-5, .tolerance = 1e-7};
  require(check_gradient(queue(), program, wells.spread, wells.x, tight));
  require(check_gradient(queue(), program, wells.spread, wells.v, tight));
  require(check_gradient(queue(), program, wells.spread, wells.k, tight));

  Array<double> d_k(queue(), 1);
  const auto bytes_for = [&](Index count) {
    steps = count;
    wells.peak_bytes = 0;
    gradient(queue(), program, wells.spread, Duplicated{wells.k, d_k});
    return wells.peak_bytes - allocated_bytes();
  };
  CHECK(bytes_for(2000) <= 4 * bytes_for(200));
}

TEST_CASE("what cannot be integrated is refused by name") {
  Wells wells({1, 1});
  const auto refused = [&](const Langevin& scheme, const std::string& cause) {
    check_throws<ArgumentError>([&] { Integrator<double>(queue(), wells.system, scheme); }, {cause});
  };
  refused({NAN, 300, 1, 0}, "time step is nan");
  refused({0.001, -1, 1, 0}, "temperature is -1");
  refused({0.001, 300, INFINITY, 0}, "friction is inf");
  Integrator<double> integrator(queue(), wells.system, warm);
  check_throws<ArgumentError>([&] { wells.run(queue(), integrator, -1); }, {"steps is -1"});
  check_throws<ShapeError>([&] { Wells({1, 1, 1}).run(queue(), integrator, 1); }, {"positions", "(3)", "(2)"});
  wells.system.masses[1] = -2;
  refused(warm, "mass of atom 1 is -2");
  wells.system.masses[1] = 1;
  wells.system.constraint_count = 3;
  refused(warm, "counts 3 constraints, and its `constraints` lists 0");
}

}  // namespace
}  // namespace adjoin::molecular
