// Bonded terms: energies of a distance, an angle or a dihedral.
#pragma once

#include <adjoin/kernels/molecular/evaluate.hpp>

namespace adjoin::molecular {
namespace detail {

template <int Capacity>
struct TermEnergy {
  static constexpr const char* label = "adjoin::molecular::terms";
  static constexpr int tape_capacity = Capacity;
  static constexpr int group_shape = 128;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energy, auto x, auto atoms, auto terms,
                                const Reporter& bad_atom) const {
    const auto at = atoms[item.index()];
    if (!detail::atoms_exist(bad_atom, item.index(), at, x.size())) return;
    const auto term = terms[item.index()];
    if constexpr (decltype(at)::size() == 2) {
      energy.add(term.energy(adjoin::distance(x[at[0]], x[at[1]])));
    } else if constexpr (decltype(at)::size() == 3) {
      energy.add(term.energy(adjoin::angle(x[at[0]], x[at[1]], x[at[2]])));
    } else {
      energy.add(term.energy(adjoin::dihedral(x[at[0]], x[at[1]], x[at[2]], x[at[3]])));
    }
  }
};

}  // namespace detail

/// Adds the energy of the terms to the one element of `energy`. Each term is a struct with an `energy` function of the
/// distance, angle or dihedral of its two, three or four `atoms`.
///
/// Pass `positions`, `terms` or both as `Duplicated` to add `scale` times the gradient to their shadows; a scale of -1
/// gives forces. An atom that does not exist is an `IndexError` at the next synchronisation.
template <AnyQueue Q, ArrayLike Energy, detail::Input Positions, ArrayLike Atoms, detail::Input Terms>
void add_terms(Q& queue, Energy&& energy, const Positions& positions, const Atoms& atoms, const Terms& terms,
               double scale = 1) {
  const auto indices = adjoin::read_only(atoms);
  const auto values = detail::values_of(terms);
  constexpr int arity = decltype(indices)::Value::size();
  static_assert(arity >= 2 && arity <= 4, "adjoin: a term's atoms are a Vec of two, three or four indices");
  using Kernel = detail::TermEnergy<detail::tape_capacity_for<typename decltype(values)::Value>()>;
  adjoin::require_size(Kernel::label, "the array of terms", values.size(), indices.size());
  detail::evaluate(queue, Kernel{}, indices.size(), energy, scale, detail::as_input(positions), indices,
                   detail::as_own_input(terms),
                   Reporter(adjoin::queue_of(queue), Kernel::label, detail::atom_out_of_range));
}

}  // namespace adjoin::molecular
