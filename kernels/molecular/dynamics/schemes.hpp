// The settings of the integrators. Units are OpenMM's: nm, ps, daltons, kJ/mol and kelvins.
#pragma once

#include <adjoin/kernels/molecular/system/system.hpp>
#include <cstdint>

namespace adjoin::molecular {

/// Boltzmann's constant in kJ/mol/K, exact in the SI.
inline constexpr double boltzmann_constant = 1.380649e-23 * 6.02214076e23 / 1000;

/// Constant energy.
struct VelocityVerlet {
  double time_step;
};

/// Constant temperature, by the BAOAB splitting: velocity Verlet with friction and noise in the middle of the drift.
struct Langevin {
  double time_step;
  double temperature;
  double friction;  ///< In 1/ps.
  std::uint64_t seed;
};

namespace detail {

template <class Real>
struct StepConstants {
  Real half_step;
  Real kept;   // The share of the velocity that friction leaves.
  Real noise;  // The deviation of the velocity that it adds to an atom of unit mass.
};

// These throw ArgumentError for what makes no sense.
StepConstants<double> constants_of(const Langevin& scheme);
double thermal_speed(double temperature);

// They are 0 for massless atoms. It also refuses constraints.
std::vector<double> inverse_masses(const System& system);

void check_steps(Index steps);

}  // namespace detail
}  // namespace adjoin::molecular
