// Checks an integrator's settings, and works out its constants.
#include <fmt/core.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/dynamics/schemes.hpp>
#include <cmath>

namespace adjoin::molecular::detail {
namespace {

bool is_amount(double value) { return std::isfinite(value) && value >= 0; }

[[noreturn]] void refuse(std::string_view what, double value) {
  throw ArgumentError(
      fmt::format("adjoin::molecular::Integrator: {} is {}; it must be finite and not negative", what, value));
}

}  // namespace

double thermal_speed(double temperature) {
  if (!is_amount(temperature)) refuse("the temperature", temperature);
  return std::sqrt(boltzmann_constant * temperature);
}

StepConstants<double> constants_of(const Langevin& scheme) {
  if (!is_amount(scheme.time_step)) refuse("the time step", scheme.time_step);
  if (!is_amount(scheme.friction)) refuse("the friction", scheme.friction);
  const double decay = scheme.friction * scheme.time_step;
  return {scheme.time_step / 2, std::exp(-decay),
          thermal_speed(scheme.temperature) * std::sqrt(-std::expm1(-2 * decay))};
}

std::vector<double> inverse_masses(const System& system) {
  if (system.constraint_count > 0) {
    throw ArgumentError(
        fmt::format("adjoin::molecular::Integrator: constraints are not supported, and the system has {}; make it "
                    "with constraints=None and rigidWater=False",
                    system.constraint_count));
  }
  std::vector<double> inverses;
  for (const double mass : system.masses) {
    if (!is_amount(mass)) refuse(fmt::format("the mass of atom {}", inverses.size()), mass);
    inverses.push_back(mass > 0 ? 1 / mass : 0);
  }
  return inverses;
}

void check_steps(Index steps) {
  if (steps < 0) throw ArgumentError(fmt::format("adjoin::molecular::simulate: the number of steps is {}", steps));
}

}  // namespace adjoin::molecular::detail
