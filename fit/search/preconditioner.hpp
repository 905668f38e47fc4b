// Changes from the groups' values to variables in which the loss is about equally curved in every direction.
//
// The values are origin + S L⁻ᵀ y for the variables y. The diagonal matrix S scales each group by its effect on the
// loss, and L is the Cholesky factor of the damped correlations between those effects. L covers only the "coupled"
// groups. A group that lies on a bound keeps a variable of its own, since L-BFGS can bound only single variables.
#pragma once

#include <adjoin/ad/program/gradient_check.hpp>
#include <adjoin/fit/parameters/kinds.hpp>

namespace adjoin::fit::detail {

class Preconditioner {
 public:
  // `curvature` is the loss's Gauss-Newton matrix at the origin, or its diagonal as one column. A unit step in one
  // variable changes the loss by about `loss_scale`. `damping` is added to the diagonal of the correlations, which
  // limits how far flat directions are stretched. A group that has no effect on the loss gets no variable.
  Preconditioner(std::span<const Group> groups, std::vector<double> origin, const Matrix& curvature, double loss_scale,
                 double damping);

  // The bounds of the variables, which are all 0 at the origin. Coupled variables are unbounded.
  std::vector<double> lower;
  std::vector<double> upper;

  // The values of all groups at these variables, each clamped to its trust region.
  [[nodiscard]] std::vector<double> values(std::span<const double> variables) const;

  // Turns the gradient with respect to the groups, taken at `values`, into that with respect to the variables.
  [[nodiscard]] std::vector<double> gradient(std::span<const double> values,
                                             std::span<const double> group_gradient) const;

 private:
  struct Variable {
    Index group;
    double step;  // Its element of S.
    Interval trust_region;
  };

  std::vector<double> origin_;
  std::vector<Variable> variables_;  // The coupled ones come first.
  Index coupled_ = 0;
  std::vector<double> factor_;  // L, by columns. It is a plain vector to keep Eigen out of this header.
};

}  // namespace adjoin::fit::detail
