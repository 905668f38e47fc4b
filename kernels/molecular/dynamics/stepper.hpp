// All of a time step but the forces, with its derivatives. It is compiled in the library, for float and double.
#pragma once

#include <adjoin/kernels/molecular/dynamics/schemes.hpp>
#include <adjoin/kernels/molecular/field/force_field.hpp>

namespace adjoin::molecular::detail {

// Positions, velocities and forces, or the derivatives of those. What an action does not use may be empty.
template <class S>
struct PhaseArrays {
  Span<Vec3<S>> x;
  Span<Vec3<S>> v;
  Span<Vec3<S>> f;
};

// What is to be done, in the order of these members. An action that is differentiated does not both kick and drift, and
// places sites only by itself.
struct Action {
  Index steps_done = 0;  // A kick ends the last of those, and a drift starts the next.
  bool kicks = false;
  bool drifts = false;
  bool removes_motion = false;  // Of the centre of mass.
  bool places_sites = false;
  bool takes_no_time = false;  // The kick and the drift then only apply the constraints.
  ADJOIN_FIELDS(steps_done, kicks, drifts, removes_motion, places_sites, takes_no_time)
};

// It never changes once it is made, and takes its scratch memory from the queue, so threads may share one.
template <Precision Real>
class Stepper {
 public:
  using Arrays = PhaseArrays<Real>;

  Stepper(Queue& queue, const System& system, const Langevin& scheme, const IntegratorOptions& options);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  ~Stepper();

  // The drift of the next step, with the removal of motion if that is due.
  [[nodiscard]] Action drift_after(Index steps_done) const;

  // What comes before the first step of a run: the removal of motion, if the system asks for it at all.
  [[nodiscard]] bool removes_motion() const;
  [[nodiscard]] bool has_sites() const;
  [[nodiscard]] Index atom_count() const;
  [[nodiscard]] Index degrees_of_freedom() const;

  void run(Queue& queue, const Action& action, const Arrays& arrays) const;

  // These leave the values as they are, which are those from before the action.
  void forward(Queue& queue, const Action& action, const Arrays& values, const Arrays& tangents) const;
  void reverse(Queue& queue, const Action& action, const Arrays& values, const Arrays& adjoints) const;
  void forward_over_reverse(Queue& queue, const Action& action, const Arrays& values, const Arrays& tangents,
                            const Arrays& adjoints, const Arrays& adjoint_tangents) const;

  void draw_velocities(Queue& queue, Span<Vec3<Real>> v, double temperature, std::uint64_t seed) const;
  void add_kinetic_energy(Queue& queue, Span<double> sum, Span<const Vec3<Real>> v) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

// Moves each atom by `strain` times the position of the atom that is its anchor.
template <Precision Real>
void shift_molecules(Queue& queue, Span<Vec3<Real>> shifted, Span<const Vec3<Real>> x, Span<const int> anchors,
                     double strain);

}  // namespace adjoin::molecular::detail
