// The settings of the integrators. Units are OpenMM's: nm, ps, daltons, kJ/mol and kelvins.
#pragma once

#include <adjoin/core/error.hpp>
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

struct IntegratorOptions {
  /// The relative error that a constrained distance may have. 0 stands for 1e-7 in float, and 1e-13 in double.
  double constraint_tolerance = 0;
  /// The steps taken so far, if this goes on with an earlier run. It is the place in the stream of noise.
  Index first_step = 0;
  /// An atom that moves farther than this in one step has blown up. So has one whose position is not finite.
  double longest_move = std::numeric_limits<double>::infinity();
};

/// A run has blown up, or a constraint has not converged. The message names the step, counted from 1, and the atoms.
class DynamicsError : public Error {
 public:
  using Error::Error;
};

namespace detail {

struct StepConstants {
  double half_step = 0;
  double kept = 1;   // The share of the velocity that friction leaves.
  double noise = 0;  // The deviation of the velocity that it adds to an atom of unit mass.
};

// These throw ArgumentError for what makes no sense.
StepConstants constants_of(const Langevin& scheme);
double thermal_speed(double temperature);
void check_options(const IntegratorOptions& options);
void check_steps(Index steps);

// They are 0 for massless atoms.
std::vector<double> inverse_masses(const System& system);

// An `Integrator` is given no energy and no box, so it can apply no barostat.
void warn_of_unused_controls(const System& system);

}  // namespace detail
}  // namespace adjoin::molecular
