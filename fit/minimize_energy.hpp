// Moves atoms to a nearby minimum of the energy, by NLopt's L-BFGS.
#pragma once

#include <adjoin/force_field.hpp>
#include <functional>

namespace adjoin::fit {

struct Minimization {
  double first_energy = 0;
  double energy = 0;
  double force = 0;  ///< The root mean square of the components that the constraints do not bear, in kJ/mol/nm.
  int evaluations = 0;
  bool converged = false;
};

struct MinimizationOptions {
  double tolerance = 10;  ///< For `Minimization::force`.
  int max_evaluations = 2000;
  /// It is called after each evaluation, and stops the search by returning false.
  std::function<bool(const Minimization&)> goes_on{};
};

/// It works in double precision. Atoms without mass stay where they are, and so do the rows of virtual sites. Once it
/// has converged, the constraints are met to 1e-3 of their distances, and a `Simulation` does the rest. Throws
/// `ArgumentError` if the forces at the start are not finite.
Minimization minimize_energy(Queue& queue, const molecular::System& system, std::span<Vec3<double>> positions,
                             const molecular::Box& box, const MinimizationOptions& options = {});

}  // namespace adjoin::fit
