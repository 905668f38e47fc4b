// A run of a whole system, which owns its force field and its state. It is compiled in the library.
#pragma once

#include <adjoin/kernels/molecular/dynamics/schemes.hpp>
#include <adjoin/kernels/molecular/dynamics/snapshot.hpp>
#include <adjoin/kernels/molecular/field/force_field.hpp>

namespace adjoin::molecular {

struct SimulationOptions {
  double constraint_tolerance = 0;  ///< As in `IntegratorOptions`.
  /// The neighbour list's. 0 chooses one that suits the backend.
  double skin = 0;
  /// Makes the same calls give the same bits on every run and thread count, more slowly.
  bool deterministic = false;
};

/// The means over a simulation's steps. Before there is a step to measure, they are the present values.
struct Averages {
  double temperature;  ///< From every tenth step, by the velocities in its middle, where their error is least.
  double density;      ///< In g/mL. It is NaN unless the system is periodic.
  Index volume_trials;
  Index accepted_trials;
};

/// The density of a system in a box, in g/mL.
double density_of(const System& system, const Box& box);

namespace detail {

// Gives the system's barostat the conditions that a user has asked for, and adds one if that includes a pressure.
// Returns the temperature, which by default is the barostat's, or 300 K.
double set_conditions(System& system, std::optional<double> temperature, std::optional<double> pressure);

}  // namespace detail

/// Langevin dynamics with all that the system asks for: constraints, virtual sites, the removal of motion and the
/// barostat. A friction of 0 keeps the energy constant. It takes the steps that an `Integrator` would, in fewer
/// launches, and has no derivative.
template <Precision Real>
class Simulation {
 public:
  /// Applies the constraints to the start, and draws its velocities at the scheme's temperature if it has none. Throws
  /// `ArgumentError` for anything that the system asks for and it cannot do.
  Simulation(Queue& queue, const System& system, const Langevin& scheme, const Snapshot& start,
             const SimulationOptions& options = {});
  Simulation(Simulation&& other) noexcept;
  Simulation& operator=(Simulation&& other) noexcept;
  ~Simulation();

  /// Takes the steps, and waits for them. After a `DynamicsError` the state is of no use.
  void advance(Index steps);

  /// Molecules are whole and are not wrapped into the box, so their paths are continuous from the start's positions.
  [[nodiscard]] Snapshot snapshot();

  [[nodiscard]] Energies potential_energy();
  [[nodiscard]] double kinetic_energy();
  [[nodiscard]] Averages averages();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace adjoin::molecular
