// Integrates the equations of motion, on a queue or in a recorded program.
//
// `Integrator` turns a scheme (schemes.hpp) into `StepConstants`, and launches the two kernels of steps.hpp around each
// evaluation of the forces. Velocity Verlet is the Langevin scheme without friction. Read `simulate` first.
#pragma once

#include <adjoin/ad/program/checkpoints.hpp>
#include <adjoin/kernels/molecular/dynamics/steps.hpp>
#include <adjoin/kernels/molecular/field/force_field.hpp>

namespace adjoin::molecular {

/// A scheme, the masses that it moves, and its place in its stream of noise. A copy is cheap, and draws the noise that
/// the original would. Atoms without mass stay where they are.
template <Precision Real>
class Integrator {
 public:
  /// Of the system it takes only the masses. Throws `ArgumentError` if the system has constraints.
  Integrator(Queue& queue, const System& system, const Langevin& scheme) : seed_(scheme.seed) {
    const detail::StepConstants<double> step = detail::constants_of(scheme);
    step_ = {static_cast<Real>(step.half_step), static_cast<Real>(step.kept), static_cast<Real>(step.noise)};
    const std::vector<double> inverses = detail::inverse_masses(system);
    inverse_masses_ = std::make_shared<const Array<Real>>(
        adjoin::to_device(queue, std::vector<Real>(inverses.begin(), inverses.end())));
  }

  Integrator(Queue& queue, const System& system, const VelocityVerlet& scheme)
      : Integrator(queue, system, Langevin{scheme.time_step, 0, 0, 0}) {}

  /// Stores velocities from the Maxwell-Boltzmann distribution, which are independent of any scheme's noise.
  void draw_velocities(Queue& queue, Span<Vec3<Real>> velocities, double temperature, std::uint64_t seed) const {
    adjoin::require_size(detail::DrawVelocities::label, "the array", velocities.size(), inverse_masses_->size());
    adjoin::launch(queue, detail::DrawVelocities{}, velocities.size(), velocities, *inverse_masses_,
                   static_cast<Real>(detail::thermal_speed(temperature)), random::Generator(seed).split().next());
  }

  /// Takes `steps` steps. `forces(queue, f)` must add the forces at the current `positions` to `f`. After each step,
  /// `observe(queue, done)` is called with the number of steps done, and may change the velocities.
  ///
  /// In a program it is `checkpointed`: copies of both functions are called again during the reverse pass.
  template <AnyQueue Q, std::invocable<Q&, Span<Vec3<Real>>> Forces,
            std::invocable<Q&, Index> Observe = adjoin::detail::Ignore>
  void simulate(Q& queue, Span<Vec3<Real>> positions, Span<Vec3<Real>> velocities, Index steps, Forces forces,
                Observe observe = {}) {
    const Index atoms = inverse_masses_->size();
    adjoin::require_size("adjoin::molecular::simulate", "the array of positions", positions.size(), atoms);
    adjoin::require_size("adjoin::molecular::simulate", "the array of velocities", velocities.size(), atoms);
    detail::check_steps(steps);
    auto force_array = adjoin::zeros<Vec3<Real>>(queue, atoms);
    const Span<Vec3<Real>> f = force_array;
    forces(queue, f);
    adjoin::checkpointed(queue, steps, [=, start = *this](Q& on, Index k) mutable {
      const auto inverse_masses = adjoin::inactive(adjoin::read_only(*start.inverse_masses_));
      adjoin::launch(on, detail::KickAndDrift{}, atoms, adjoin::own(positions), adjoin::own(velocities), adjoin::own(f),
                     inverse_masses, start.step_, random::Draw(start.seed_, start.draws_ + k));
      forces(on, f);
      adjoin::launch(on, detail::Kick{}, atoms, adjoin::own(velocities), adjoin::own(adjoin::read_only(f)),
                     inverse_masses, start.step_.half_step);
      observe(on, k + 1);
    });
    if (step_.noise > 0) draws_ += steps;
  }

 private:
  std::shared_ptr<const Array<Real>> inverse_masses_;
  detail::StepConstants<Real> step_{};
  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
};

}  // namespace adjoin::molecular
