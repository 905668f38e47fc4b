// The members of ForceField. Each precision instantiates them in a source file of its own.
#pragma once

#include <adjoin/kernels/molecular/dispersion.hpp>
#include <adjoin/kernels/molecular/force_field.hpp>
#include <adjoin/kernels/molecular/pairs.hpp>
#include <adjoin/kernels/molecular/terms.hpp>

namespace adjoin::molecular {
namespace detail {

// The cells of a force field's running energies.
enum EnergyCell : int { bond_cell, angle_cell, torsion_cell, nonbonded_cell, cell_count };

// Hands over the results, and leaves the running sums at zero for the next evaluation.
struct FinishEvaluation {
  static constexpr const char* label = "adjoin::molecular::force_field::finish";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energies, auto forces, auto cells, auto gradient,
                                auto dispersion, double inverse_volume) const {
    if (item.index() < forces.size()) {
      forces.store(item.index(), -gradient[item.index()]);
      gradient.store(item.index(), {});
    }
    if (item.index() > 0) return;
    energies.store(0, {cells[bond_cell], cells[angle_cell], cells[torsion_cell],
                       cells[nonbonded_cell] + dispersion[0] * inverse_volume});
    for (int cell = 0; cell < cell_count; ++cell) cells.store(cell, 0);
  }
};

struct TakeTangents {
  static constexpr const char* label = "adjoin::molecular::force_field::product";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto product, auto duals) const {
    product.store(item.index(), adjoin::tangent(duals[item.index()]));
  }
};

template <class Real, class Term>
auto upload(Queue& queue, const std::vector<Term>& terms) {
  std::vector<rebind_t<Term, Real>> converted;
  converted.reserve(terms.size());
  for (const Term& term : terms) converted.push_back(adjoin::convert<rebind_t<Term, Real>>(term));
  return adjoin::to_device(queue, converted);
}

// Calls `visit` on the corresponding arrays of several sets of parameters.
template <class Visit, class... Sets>
void for_each_array(const Visit& visit, Sets&... sets) {
  visit(sets.bonds...);
  visit(sets.angles...);
  visit(sets.torsions...);
  visit(sets.particles...);
  visit(sets.exceptions...);
}

}  // namespace detail

template <Precision Real>
struct ForceField<Real>::State {
  Parameters<Real> parameters;
  Array<Vec<int, 2>> bonds;
  Array<Vec<int, 3>> angles;
  Array<Vec<int, 4>> torsions;
  Array<Vec<int, 2>> exceptions;

  LennardJonesCoulomb<Real> potential;
  std::optional<NeighborList> neighbors;
  bool periodic = false;
  std::optional<DispersionCorrection> dispersion;
  Array<double> dispersion_at_unit_volume;

  // Zero between evaluations, unless one was cut short by an exception.
  Array<double> cells;
  Array<PaddedVec3<Real>> position_gradient;
  bool sums_are_zero = false;

  Array<Vec3<Dual<Real>>> dual_positions;
  Array<Vec3<Dual<Real>>> dual_gradient;
  Array<Dual<double>> dual_cells;

  template <int Arity, class Term, class Atoms, class Terms>
  static void upload(Queue& queue, const TermList<Arity, Term>& list, Atoms& atoms, Terms& terms) {
    atoms = adjoin::to_device(queue, list.atoms);
    terms = detail::upload<Real>(queue, list.terms);
  }

  void upload(Queue& queue, const Nonbonded& nonbonded, double skin) {
    upload(queue, nonbonded.exceptions, exceptions, parameters.exceptions);
    parameters.particles = detail::upload<Real>(queue, nonbonded.particles);
    if (nonbonded.method != NonbondedMethod::no_cutoff) {
      potential = LennardJonesCoulomb<Real>::reaction_field(nonbonded.cutoff, nonbonded.dielectric);
    }
    neighbors.emplace(queue, parameters.particles.size(), exceptions, potential.cutoff, skin);
    periodic = nonbonded.method == NonbondedMethod::cutoff_periodic;
    if (periodic && nonbonded.dispersion_correction) dispersion.emplace(queue, nonbonded.cutoff);
  }

  void update_dispersion(Queue& queue) {
    adjoin::clear(queue, dispersion_at_unit_volume);
    if (dispersion) dispersion->add(queue, dispersion_at_unit_volume, parameters.particles, 1);
  }

  // `of(member)` gives each array of parameters, with its shadow if the gradient is wanted. The pairs go first, so that
  // the device has work while the host launches the rest.
  template <class Cells, class Positions, class Of>
  void add_all(Queue& queue, Cells& energies, const Positions& x, const Box& box, const Of& of) {
    using Set = Parameters<Real>;
    const auto cell = [&](detail::EnergyCell which) { return energies.span().rows(which, 1); };
    if (neighbors) {
      molecular::add_pairs(queue, potential, cell(detail::nonbonded_cell), x, of(&Set::particles), *neighbors,
                           periodic ? Boundary(box) : std::nullopt);
    }
    molecular::add_terms(queue, cell(detail::nonbonded_cell), x, exceptions, of(&Set::exceptions));
    molecular::add_terms(queue, cell(detail::bond_cell), x, bonds, of(&Set::bonds));
    molecular::add_terms(queue, cell(detail::angle_cell), x, angles, of(&Set::angles));
    molecular::add_terms(queue, cell(detail::torsion_cell), x, torsions, of(&Set::torsions));
  }

  auto constants() const {
    return [this](auto member) { return adjoin::read_only(parameters.*member); };
  }

  void begin(Queue& queue, Index energies, Index forces, Index positions) {
    constexpr const char* name = "adjoin::molecular::ForceField::evaluate";
    adjoin::require_size(name, "the array of energies", energies, 1);
    adjoin::require_size(name, "the array of forces", forces, position_gradient.size());
    adjoin::require_size(name, "the array of positions", positions, position_gradient.size());
    if (std::exchange(sums_are_zero, false)) return;
    adjoin::clear(queue, cells);
    adjoin::clear(queue, position_gradient);
  }

  void finish(Queue& queue, Span<Energies> energies, Span<Vec3<Real>> forces, double inverse_volume) {
    adjoin::launch(queue, detail::FinishEvaluation{}, adjoin::max(forces.size(), 1), energies, forces, cells,
                   position_gradient, adjoin::read_only(dispersion_at_unit_volume), inverse_volume);
    sums_are_zero = true;
  }
};

template <Precision Real>
ForceField<Real>::ForceField(Queue& queue, const System& system, double skin) : state_(std::make_unique<State>()) {
  molecular::check_system(system);
  State& state = *state_;
  if (system.bonds) State::upload(queue, *system.bonds, state.bonds, state.parameters.bonds);
  if (system.angles) State::upload(queue, *system.angles, state.angles, state.parameters.angles);
  if (system.torsions) State::upload(queue, *system.torsions, state.torsions, state.parameters.torsions);
  if (system.nonbonded) state.upload(queue, *system.nonbonded, skin);
  state.cells = Array<double>(queue, int{detail::cell_count});
  state.position_gradient = Array<PaddedVec3<Real>>(queue, system.atom_count());
  state.dispersion_at_unit_volume = Array<double>(queue, 1);
  state.update_dispersion(queue);
}

template <Precision Real>
ForceField<Real>::ForceField(ForceField&& other) noexcept = default;

template <Precision Real>
ForceField<Real>& ForceField<Real>::operator=(ForceField&& other) noexcept = default;

template <Precision Real>
ForceField<Real>::~ForceField() = default;

template <Precision Real>
void ForceField<Real>::evaluate(Queue& queue, Span<Energies> energies, Span<Vec3<Real>> forces,
                                Span<const Vec3<Real>> positions, const Box& box) {
  State& state = *state_;
  state.begin(queue, energies.size(), forces.size(), positions.size());
  state.add_all(queue, state.cells, Duplicated{positions, state.position_gradient}, box, state.constants());
  state.finish(queue, energies, forces, state.dispersion ? 1 / box.volume() : 0);
}

template <Precision Real>
void ForceField<Real>::evaluate(Queue& queue, Span<Energies> energies, Span<Vec3<Real>> forces,
                                Parameters<Real>& gradient, Span<const Vec3<Real>> positions, const Box& box) {
  State& state = *state_;
  detail::for_each_array(
      [](const auto& given, const auto& own) {
        adjoin::require_size("adjoin::molecular::ForceField::evaluate", "an array of the gradient", given.size(),
                             own.size());
      },
      gradient, state.parameters);
  const auto with_shadow = [&](auto member) {
    return Duplicated{adjoin::read_only(state.parameters.*member), gradient.*member};
  };
  state.begin(queue, energies.size(), forces.size(), positions.size());
  state.add_all(queue, state.cells, Duplicated{positions, state.position_gradient}, box, with_shadow);
  if (state.dispersion) {
    state.dispersion->add(queue, state.cells.span().rows(detail::nonbonded_cell, 1),
                          with_shadow(&Parameters<Real>::particles), box.volume());
  }
  state.finish(queue, energies, forces, 0);
}

// Forward over reverse: the same gradient, of positions that are dual numbers.
template <Precision Real>
void ForceField<Real>::hessian_product(Queue& queue, Span<Vec3<Real>> product, Span<const Vec3<Real>> direction,
                                       Span<const Vec3<Real>> positions, const Box& box) {
  constexpr const char* name = "adjoin::molecular::ForceField::hessian_product";
  State& state = *state_;
  const Index count = state.position_gradient.size();
  adjoin::require_size(name, "the product", product.size(), count);
  adjoin::require_size(name, "the direction", direction.size(), count);
  adjoin::require_size(name, "the array of positions", positions.size(), count);
  if (state.dual_cells.size() == 0) {
    state.dual_positions = Array<Vec3<Dual<Real>>>(queue, count);
    state.dual_gradient = Array<Vec3<Dual<Real>>>(queue, count);
    state.dual_cells = adjoin::zeros<Dual<double>>(queue, int{detail::cell_count});
  }
  adjoin::clear(queue, state.dual_gradient);
  adjoin::launch(queue, detail::CopyDuals{}, count, state.dual_positions, Duplicated{positions, direction});
  state.add_all(queue, state.dual_cells, Duplicated{state.dual_positions, state.dual_gradient}, box, state.constants());
  adjoin::launch(queue, detail::TakeTangents{}, count, product, adjoin::read_only(state.dual_gradient));
}

template <Precision Real>
const Parameters<Real>& ForceField<Real>::parameters() const {
  return state_->parameters;
}

template <Precision Real>
void ForceField<Real>::set_parameters(Queue& queue, const Parameters<Real>& values) {
  detail::for_each_array(
      [](const auto& given, const auto& own) {
        adjoin::require_size("adjoin::molecular::ForceField::set_parameters", "an array", given.size(), own.size());
      },
      values, state_->parameters);
  detail::for_each_array([&](auto& own, const auto& given) { adjoin::copy(queue, own, given); }, state_->parameters,
                         values);
  state_->update_dispersion(queue);
}

template <Precision Real>
Parameters<Real> ForceField<Real>::zero_gradient(Queue& queue) const {
  Parameters<Real> gradient;
  detail::for_each_array(
      [&]<class T>(Array<T>& zeroed, const Array<T>& own) { zeroed = adjoin::zeros<T>(queue, own.size()); }, gradient,
      state_->parameters);
  return gradient;
}

template <Precision Real>
void ForceField<Real>::invalidate_neighbors() {
  if (auto& neighbors = state_->neighbors) neighbors->invalidate();
}

}  // namespace adjoin::molecular
