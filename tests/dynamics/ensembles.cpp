// The barostat and reweighting, on systems whose averages are known in closed form.
#include <adjoin/dynamics.hpp>

#include "../support.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::check_throws;
using test::queue;

constexpr double thermal_energy = 2.494338785;  // R times 300 K.
constexpr Langevin warm{.time_step = 0.002, .temperature = 300, .friction = 1, .seed = 7};

// Rigid dimers that do not interact. A bond with no strength makes the system periodic.
System ideal_gas(int molecules, Snapshot& start) {
  System system;
  for (int k = 0; k < molecules; ++k) {
    system.masses.insert(system.masses.end(), {12, 16});
    system.constraints.push_back({{2 * k, 2 * k + 1}, 0.1});
    start.positions.insert(start.positions.end(), {{0.3 * k, 0, 0}, {0.3 * k, 0.1, 0}});
  }
  system.bonds = {.atoms = {{0, 1}}, .terms = {{.length = 0.1, .k = 0}}, .periodic = {true}};
  system.barostat = {.pressure = 40, .temperature = 300, .interval = 1};
  return system;
}

TEST_CASE("an ideal gas under the barostat has the mean density P / kT, counted in molecules") {
  constexpr double molecules_per_nm3 = 40 * 0.0602214076 / thermal_energy;
  Snapshot start;
  const System system = ideal_gas(8, start);
  Simulation<double> simulation(queue(), system, warm, start);
  simulation.advance(test::sized(40'000, 4'000));
  const Averages averages = simulation.averages();
  // The volume's spread is a third of its mean, and it takes about 30 trials to forget its value.
  const double four_deviations = 4.0 / 3 * std::sqrt(30.0 / static_cast<double>(averages.volume_trials));
  check_close({averages.density / (molecules_per_nm3 * 28 * 1.66053906660e-3)}, {1}, four_deviations);
  const Snapshot end = simulation.snapshot();
  const Vec3<double> apart = end.positions[0] - end.positions[1];
  check_close({std::sqrt(dot(apart, apart))}, {0.1}, 1e-10);
}

TEST_CASE("a barostat is applied, refused or warned of") {
  Snapshot start;
  System system = ideal_gas(2, start);
  const bool were_errors = set_warnings_as_errors(true);
  check_throws<Error>([&] { Integrator<double>(queue(), system, warm); }, {"MonteCarloBarostat is not applied"});
  set_warnings_as_errors(were_errors);
  const auto refused = [&](const std::string& cause) {
    check_throws<ArgumentError>([&] { Simulation<double>(queue(), system, warm, start); }, {cause});
  };
  system.barostat = {.pressure = 1, .temperature = 310};
  refused("thermostat is at 300 K and the barostat at 310 K");
  system.barostat = {.pressure = NAN, .temperature = 300};
  refused("pressure nan");
  system.bonds.reset();
  refused("needs a periodic system");
}

// A spring of no length has ⟨r²⟩ = 3 kT / k. The samples are the quantiles of its distribution, found by bisection.
TEST_CASE("reweighting gives an average and its gradient at other parameters") {
  constexpr double k = 100;
  constexpr int count = 2000;
  System system;
  system.masses = {1, 1};
  system.bonds = {.atoms = {{0, 1}}, .terms = {{.length = 0, .k = k}}};
  Ensemble ensemble(queue(), system, 300);
  std::vector<double> squares;
  for (int sample = 0; sample < count; ++sample) {
    double s = 0;
    for (int digit = 2; digit > -40; --digit) {
      const double t = s + std::ldexp(1, digit);
      const double below = std::erf(t) - 2 * std::numbers::inv_sqrtpi * t * std::exp(-t * t);
      if (below < (sample + 0.5) / count) s = t;
    }
    squares.push_back(2 * thermal_energy / k * s * s);
    ensemble.add({.positions = {{0, 0, 0}, {std::sqrt(squares.back()), 0, 0}}});
  }
  for (const double stiffer : {k, 1.5 * k}) {
    const EnsembleAverage average = ensemble.average(squares, std::vector{0, stiffer});
    const double expected = 3 * thermal_energy / stiffer;
    const double share = std::pow(k * (2 * stiffer - k) / (stiffer * stiffer), 1.5);
    check_close({average.value / expected, average.gradient[1] * stiffer / expected, average.effective_samples / count},
                {1, -1, share}, 3e-3);
  }
  check_throws<ShapeError>([&] { std::ignore = ensemble.average(std::vector{1.0}, std::vector{0, k}); }, {"observed"});
}

}  // namespace
}  // namespace adjoin::molecular
