// Integrates the equations of motion, on a queue or in a recorded program.
//
// This folder has two drivers of one `Stepper` (stepper.hpp), which does all of a time step but the forces:
// - `Integrator` takes the caller's arrays and forces, and a program can differentiate it.
// - `Simulation` (simulation.hpp) owns a force field and a state, and adds the `Barostat` (barostat.hpp).
//
// The stepper divides the atoms into sets that constraints join (constraint_tables.hpp), and applies the two moves of
// moves.hpp to each. `Ensemble` (ensemble.hpp) differentiates averages by reweighting. Read `simulate` first, and then
// moves.hpp.
#pragma once

#include <adjoin/ad/program/checkpoints.hpp>
#include <adjoin/kernels/molecular/dynamics/stepper.hpp>

namespace adjoin::molecular {
namespace detail {

// One action of a stepper, as an operation of a program.
template <class Real>
struct StepOperation {
  static constexpr const char* label = "adjoin::molecular::simulate";
  std::shared_ptr<const Stepper<Real>> stepper;
  Action action;
  Span<Vec3<Real>> x;
  Span<Vec3<Real>> v;
  Span<Vec3<Real>> f;
  ADJOIN_FIELDS(stepper, action, x, v, f)

  [[nodiscard]] PhaseArrays<Real> in(const auto& shadows) const {
    return {shadows.of(x), shadows.of(v), shadows.of(f)};
  }

  void run(Queue& queue) const { stepper->run(queue, action, {x, v, f}); }
  void forward(Queue& queue, auto& tangents) const { stepper->forward(queue, action, {x, v, f}, in(tangents)); }
  void reverse(Queue& queue, auto& adjoints) const { stepper->reverse(queue, action, {x, v, f}, in(adjoints)); }

  template <class Shadows>
  void forward_over_reverse(Queue& queue, Shadows& tangents, Shadows& adjoints, Shadows& adjoint_tangents) const {
    stepper->forward_over_reverse(queue, action, {x, v, f}, in(tangents), in(adjoints), in(adjoint_tangents));
  }
};

}  // namespace detail

/// A scheme, the masses that it moves, and its count of steps, which is its place in its stream of noise. A copy is
/// cheap, and draws the noise that the original would. Atoms without mass stay where they are.
template <Precision Real>
class Integrator {
 public:
  /// Of the system it takes the masses, the constraints, the virtual sites and the removal of motion. It warns of a
  /// barostat, which only a `Simulation` applies.
  Integrator(Queue& queue, const System& system, const Langevin& scheme, const IntegratorOptions& options = {})
      : stepper_(std::make_shared<const detail::Stepper<Real>>(queue, system, scheme, options)),
        steps_done_(options.first_step) {
    detail::warn_of_unused_controls(system);
  }

  Integrator(Queue& queue, const System& system, const VelocityVerlet& scheme, const IntegratorOptions& options = {})
      : Integrator(queue, system, Langevin{scheme.time_step, 0, 0, 0}, options) {}

  /// Stores velocities from the Maxwell-Boltzmann distribution, which are independent of any scheme's noise.
  void draw_velocities(Queue& queue, Span<Vec3<Real>> velocities, double temperature, std::uint64_t seed) const {
    stepper_->draw_velocities(queue, velocities, temperature, seed);
  }

  /// Moves the atoms so that they meet the constraints, removes the velocities along those, and places the virtual
  /// sites. Without it the first step does so, and turns the distance moved into velocity.
  template <AnyQueue Q>
  void constrain(Q& queue, Span<Vec3<Real>> positions, Span<Vec3<Real>> velocities) const {
    auto no_forces = zeroed_forces(queue, "adjoin::molecular::constrain", positions, velocities);
    const detail::PhaseArrays<Real> arrays{positions, velocities, no_forces};
    drift(queue, {.steps_done = steps_done_, .drifts = true, .takes_no_time = true}, arrays);
    kick(queue, {.steps_done = steps_done_, .kicks = true, .takes_no_time = true}, arrays);
  }

  /// Takes `steps` steps. `forces(queue, f)` must add the forces at the current `positions` to `f`. After each step,
  /// `observe(queue, done)` is called with the number of steps done, and may change the velocities. A step that fails
  /// makes the queue throw a `DynamicsError` when it is next synchronised.
  ///
  /// In a program it is `checkpointed`: copies of both functions are called again during the reverse pass.
  template <AnyQueue Q, std::invocable<Q&, Span<Vec3<Real>>> Forces,
            std::invocable<Q&, Index> Observe = adjoin::detail::Ignore>
  void simulate(Q& queue, Span<Vec3<Real>> positions, Span<Vec3<Real>> velocities, Index steps, Forces forces,
                Observe observe = {}) {
    auto force_array = zeroed_forces(queue, "adjoin::molecular::simulate", positions, velocities);
    detail::check_steps(steps);
    const detail::PhaseArrays<Real> arrays{positions, velocities, force_array};
    if (steps_done_ == 0 && steps > 0 && stepper_->removes_motion())
      adjoin::run_operation(queue, Operation{stepper_, {.removes_motion = true}, {}, velocities, {}}, velocities);
    place_sites(queue, positions);
    forces(queue, arrays.f);
    adjoin::checkpointed(queue, steps, [=, start = *this](Q& on, Index k) mutable {
      start.drift(on, start.stepper_->drift_after(start.steps_done_ + k), arrays);
      forces(on, arrays.f);
      start.kick(on, {.steps_done = start.steps_done_ + k + 1, .kicks = true}, arrays);
      observe(on, k + 1);
    });
    steps_done_ += steps;
  }

 private:
  using Operation = detail::StepOperation<Real>;

  Array<Vec3<Real>> zeroed_forces(AnyQueue auto& queue, const char* name, Span<Vec3<Real>> x,
                                  Span<Vec3<Real>> v) const {
    adjoin::require_size(name, "the array of positions", x.size(), stepper_->atom_count());
    adjoin::require_size(name, "the array of velocities", v.size(), stepper_->atom_count());
    return adjoin::zeros<Vec3<Real>>(queue, x.size());
  }

  void place_sites(AnyQueue auto& queue, Span<Vec3<Real>> x) const {
    if (stepper_->has_sites()) adjoin::run_operation(queue, Operation{stepper_, {.places_sites = true}, x, {}, {}}, x);
  }

  void drift(AnyQueue auto& queue, const detail::Action& action, const detail::PhaseArrays<Real>& arrays) const {
    adjoin::run_operation(queue, Operation{stepper_, action, arrays.x, arrays.v, arrays.f}, arrays.x, arrays.v,
                          arrays.f);
    place_sites(queue, arrays.x);
  }

  void kick(AnyQueue auto& queue, const detail::Action& action, const detail::PhaseArrays<Real>& arrays) const {
    adjoin::run_operation(queue, Operation{stepper_, action, arrays.x, arrays.v, arrays.f}, adjoin::read_only(arrays.x),
                          arrays.v, adjoin::read_only(arrays.f));
  }

  std::shared_ptr<const detail::Stepper<Real>> stepper_;
  Index steps_done_;
};

}  // namespace adjoin::molecular
