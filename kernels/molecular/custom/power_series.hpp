// Recognises a pair energy that has the form of a `Series`, however its formula is spelt.
#pragma once

#include <adjoin/kernels/molecular/custom/scope.hpp>

namespace adjoin::molecular::detail {

// Parses the energy into the graph of r, given the global parameters and the tables. The first atom is the row.
using PairEnergyReader = std::function<Expr(const Symbols& shared, Expr r)>;

// If the energy has that form within the cutoff, this adds the stage that computes its coefficients. The gradients in
// the tables and in the global parameters then follow from that stage's adjoint.
std::optional<Series> as_power_series(Formulas& formulas, const Scope& scope, const PairEnergyReader& read,
                                      double cutoff);

}  // namespace adjoin::molecular::detail
