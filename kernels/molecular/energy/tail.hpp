// The integrals over the part of Lennard-Jones that a cutoff and a switch leave out.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <optional>

namespace adjoin::molecular::detail {

// The factors of ε σ¹² and of -ε σ⁶.
struct TailWeights {
  double twelfth;
  double sixth;
};

// Of r² r⁻¹² and r² r⁻⁶. Both functions throw ArgumentError.
TailWeights tail_integrals(double cutoff, std::optional<double> switching_distance);

// For the sum over all ordered pairs of `count` atoms, with each atom's pair with itself taken twice.
TailWeights tail_weights(const TailWeights& integrals, Index count, double volume);

}  // namespace adjoin::molecular::detail
