// Integrals over [0, 1] of an energy and its derivatives, which may have jumps, or a singularity at 0.
#pragma once

#include <functional>
#include <vector>

namespace adjoin::molecular::detail {

struct QuadratureRule {
  std::vector<double> nodes;
  std::vector<double> weights;
};

// Lobatto's rule of nine points, on each quarter of [0, 1]. Unlike Gauss's it has nodes at the ends, so no jump can
// hide between an end and the first node.
QuadratureRule lobatto_rule();

// A rule's estimates for the interval from `first` to `first + width`: the energy, and then any derivatives.
using Estimate = std::function<std::vector<double>(double first, double width)>;

// Starts with 2^first_depth intervals, and halves each until its estimates agree with the sums of its halves'. An
// integral that does not converge is NaN.
std::vector<double> integrate_adaptively(const Estimate& estimate, int first_depth);

}  // namespace adjoin::molecular::detail
