// The long-range correction of a custom nonbonded force. It is OpenMM's: 2 π N² / V times the mean, over all pairs i <=
// j, of the integral of r² E beyond the cutoff, and of what a switch takes away.
//
// Atoms with equal parameters form a class, and the integral is taken once for each pair of classes. It is written in
// the classes' mean parameters, so that each atom gets its share of the gradient.
#pragma once

#include <adjoin/kernels/molecular/custom/scope.hpp>

namespace adjoin::molecular::detail {

class LongRangeIntegral {
 public:
  virtual ~LongRangeIntegral() = default;

  // The class of each atom, numbered in the order of first appearance. `numbers` are the flat parameters, each as
  // `parts` plain numbers, of which the tangents count only if `by_tangents` is set.
  [[nodiscard]] virtual std::vector<int> classes_of(std::span<const double> numbers, int parts,
                                                    bool by_tangents) const = 0;

  // Whether the energy is a sum of powers of r. Any other may have a narrow well that a coarse rule would step over.
  [[nodiscard]] virtual bool is_sum_of_powers() const = 0;

  // The correction in a box of volume 1 is an integral over [0, 1]. These formulas estimate a part of it, in cell 0.
  // The part's start and width are the parameters `interval` and `interval + 1`.
  [[nodiscard]] virtual std::shared_ptr<Formulas> formulas(const std::vector<int>& classes, Index interval) const = 0;
};

std::shared_ptr<const LongRangeIntegral> long_range_integral(const CustomNonbonded& force, const Scope& scope,
                                                             Index atom_count);

// Has each evaluation add the correction. It is computed anew only when the parameters have changed.
void add_long_range_step(ForceSetup& setup, std::shared_ptr<const LongRangeIntegral> integral);

}  // namespace adjoin::molecular::detail
