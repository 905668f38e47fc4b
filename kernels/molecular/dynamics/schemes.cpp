// Checks an integrator's settings, and works out its constants.
#include <fmt/format.h>

#include <adjoin/ad/launch/warnings.hpp>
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

StepConstants constants_of(const Langevin& scheme) {
  if (!is_amount(scheme.time_step)) refuse("the time step", scheme.time_step);
  if (!is_amount(scheme.friction)) refuse("the friction", scheme.friction);
  const double decay = scheme.friction * scheme.time_step;
  return {scheme.time_step / 2, std::exp(-decay),
          thermal_speed(scheme.temperature) * std::sqrt(-std::expm1(-2 * decay))};
}

void check_options(const IntegratorOptions& options) {
  if (!is_amount(options.constraint_tolerance)) refuse("the constraint tolerance", options.constraint_tolerance);
  if (options.first_step < 0) refuse("the first step", static_cast<double>(options.first_step));
  if (!(options.longest_move >= 0)) refuse("the longest move", options.longest_move);
}

std::vector<double> inverse_masses(const System& system) {
  std::vector<double> inverses;
  for (const double mass : system.masses) {
    if (!is_amount(mass)) refuse(fmt::format("the mass of atom {}", inverses.size()), mass);
    inverses.push_back(mass > 0 ? 1 / mass : 0);
  }
  for (const VirtualSite& site : system.virtual_sites) inverses.at(site.atom) = 0;
  return inverses;
}

void warn_of_unused_controls(const System& system) {
  const auto warn = [](std::string_view control, std::string_view remedy) {
    adjoin::detail::warn(Warning::unused_control, "adjoin::molecular::Integrator",
                         fmt::format("the system's {} is not applied{}", control, remedy));
  };
  if (system.barostat && system.barostat->interval != 0)
    warn("MonteCarloBarostat", ", so the volume stays constant; a `Simulation` applies it");
  for (const std::string& control : system.other_controls) warn(control, "");
}

void check_steps(Index steps) {
  if (steps < 0) throw ArgumentError(fmt::format("adjoin::molecular::simulate: the number of steps is {}", steps));
}

}  // namespace adjoin::molecular::detail
