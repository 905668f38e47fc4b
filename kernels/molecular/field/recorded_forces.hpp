// A force field as an operation of a recorded program. Its tangent and its adjoint are each one evaluation in dual
// numbers, and so is the tangent of its adjoint, in nested ones.
#pragma once

#include <adjoin/kernels/molecular/energy/second_order.hpp>
#include <adjoin/kernels/molecular/field/evaluation.hpp>

namespace adjoin::molecular {
namespace detail {

// Adds `scale` times the tangents. If there is a weight and it is not 0, it also subtracts `scale * weight[0]` times
// the values.
struct AddResults {
  static constexpr const char* label = "adjoin::molecular::add_forces";
  double scale;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto duals, auto weight) const {
    using Real = real_t<decltype(to)>;
    const Dual<Real> dual = duals[item.index()];
    to.add(item.index(), static_cast<Real>(scale) * dual.tangent[0]);
    if (weight.size() > 0 && weight[0] != 0) to.add(item.index(), static_cast<Real>(-scale * weight[0]) * dual.value);
  }
};

struct AddForcesAndEnergies {
  static constexpr const char* label = "adjoin::molecular::add_forces";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energy, auto forces, auto new_energies,
                                auto new_forces) const {
    if (item.index() < forces.size()) forces.add(item.index(), new_forces[item.index()]);
    if (item.index() < energy.size()) energy.add(item.index(), new_energies[0].total());
  }
};

template <class Real>
struct AddForces {
  ForceField<Real>* field;
  Span<double> energy;
  Span<Vec3<Real>> forces;
  Span<const Vec3<Real>> positions;
  Span<const Real> parameters;
  Box box;
  ADJOIN_FIELDS(field, energy, forces, positions, parameters, box)

  // Results that lie in the field's scratch memory.
  Results<Real> scratch_results(Queue& queue) const {
    ForceScratch<Real>& scratch = field->scratch();
    if (scratch.energies.size() == 0) scratch = {{queue, 1}, {queue, positions.size()}};
    return {.energies = scratch.energies.span().rows(0, energy.size()), .forces = scratch.forces};
  }

  void add(Queue& queue, Span<double> to_energy, Span<Vec3<Real>> to_forces, const Results<Real>& results) const {
    adjoin::launch(queue, AddForcesAndEnergies{}, adjoin::max(forces.size(), 1), to_energy, to_forces,
                   adjoin::read_only(results.energies), adjoin::read_only(results.forces));
  }

  void run(Queue& queue) const {
    const Results<Real> results = scratch_results(queue);
    field->evaluate_at(queue, results, positions, parameters, box);
    add(queue, energy, forces, results);
  }

  void forward(Queue& queue, auto& tangents) const {
    const Results<Real> changes = scratch_results(queue);
    field->differentiate_at(queue, {}, changes, positions, parameters, box,
                            {tangents.of(positions), tangents.of(parameters)}, 1);
    add(queue, tangents.of(energy), tangents.of(forces), changes);
  }

  // The forces are minus a gradient, and the Hessian is symmetric. So the positions' adjoint is the change of the
  // forces along the forces' adjoint, which one evaluation in dual numbers gives.
  void reverse(Queue& queue, auto& adjoints) const {
    using adjoin::detail::as_parts;
    const Outputs<Dual<Real>> duals =
        field->evaluate_duals(queue, {.values = energy.size() > 0, .forces = true, .parameter_gradients = true},
                              positions, parameters, box, {adjoints.of(forces), {}});
    const auto add_to = [&](Span<Real> to, Span<const Dual<Real>> from, double scale) {
      adjoin::launch(queue, AddResults{scale}, from.size(), adjoin::own(to), from,
                     adjoin::read_only(adjoints.of(energy)));
    };
    add_to(as_parts<Real>(adjoints.of(positions)), as_parts<Dual<Real>>(duals.forces), 1);
    add_to(adjoints.of(parameters), duals.parameter_gradients, -1);
  }

  template <class Shadows>
  void forward_over_reverse(Queue& queue, Shadows& tangents, Shadows& adjoints, Shadows& adjoint_tangents) const {
    const SecondOrderShadows<Shadows> shadows{&queue, &tangents, &adjoints, &adjoint_tangents};
    TwiceDualArrays& arrays = field->twice_dual_arrays(queue);
    shadows.nest(arrays.positions, positions, forces);
    shadows.nest(arrays.parameters, parameters);
    field->evaluate_twice_dual(queue, box);
    shadows.add_adjoints({.sign = -1, .scale = -1}, positions, arrays.forces, energy);
    shadows.add_adjoints({.sign = 1, .scale = -1}, parameters, arrays.parameter_gradients, energy);
  }
};

}  // namespace detail

/// Adds the field's forces to `forces`, and its energy to the one element of `energy` unless that is empty. It uses the
/// given flat parameters in place of the field's own. In a recorded program both results have derivatives in the
/// positions and the parameters, and the field must outlive the program's derivative. The field has one frame.
template <AnyQueue Q, Precision Real>
void add_forces(Q& queue, ForceField<Real>& field, Span<double> energy, Span<Vec3<std::type_identity_t<Real>>> forces,
                Span<const Vec3<std::type_identity_t<Real>>> positions,
                Span<const std::type_identity_t<Real>> parameters, const Box& box) {
  constexpr const char* name = "adjoin::molecular::add_forces";
  if (field.frame_count() != 1) throw ArgumentError(std::string(name) + ": the force field is for a batch of frames");
  if (energy.size() > 0) adjoin::require_size(name, "the energy", energy.size(), 1);
  adjoin::require_size(name, "the array of forces", forces.size(), field.atom_count());
  adjoin::require_size(name, "the array of positions", positions.size(), field.atom_count());
  adjoin::require_size(name, "the array of parameters", parameters.size(), field.parameters().size());
  const detail::AddForces<Real> operation{&field, energy, forces, positions, parameters, box};
  adjoin::run_operation(queue, operation, energy, forces, positions, parameters);
}

}  // namespace adjoin::molecular
