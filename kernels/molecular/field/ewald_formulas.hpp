// The parts of two seldom used methods that have no kernel of their own.
#pragma once

#include <adjoin/kernels/molecular/field/model.hpp>

namespace adjoin::molecular::detail {

// The reciprocal sum of plain Ewald, with the charges' own energy and the neutralising background.
void add_ewald_sum(Formulas& formulas, const PmeSettings& sum, const Columns& particles, Index atom_count);

// Under LJPME the mesh gives every pair the long-range part of -c1 c2 / r⁶. This takes that off again for the pairs
// within the cutoff and the excepted ones, and shifts the former to 0 at the cutoff.
void add_ljpme_pairs(Formulas& formulas, const Nonbonded& force, double alpha, const Columns& particles, int list);

}  // namespace adjoin::molecular::detail
