// The checks that the forces of a system share. Each throws an `ArgumentError` that names the item at fault.
#pragma once

#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::molecular::detail {

// `kind` and `number` name the owner of the atoms, as in "bond 7".
void check_atoms(std::string_view kind, std::size_t number, std::span<const int> atoms, Index atom_count);

// That a list has as many sets of atoms as terms, and as many periodic flags or none.
void check_counts(std::string_view kind, std::size_t atoms, std::size_t terms, std::size_t flags);

template <int Arity, class Term>
void check_term_atoms(std::string_view kind, const TermList<Arity, Term>& list, Index atom_count) {
  detail::check_counts(kind, list.atoms.size(), list.terms.size(), list.periodic.size());
  for (std::size_t i = 0; i < list.atoms.size(); ++i)
    detail::check_atoms(kind, i, list.atoms[i].components, atom_count);
}

void check_cutoff(std::string_view force, NonbondedMethod method, double cutoff,
                  std::optional<double> switching_distance = {});

}  // namespace adjoin::molecular::detail
