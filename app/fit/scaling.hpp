// The optimiser's variables, in which the loss is about equally curved in every direction.
#pragma once

#include <adjoin/ad/program/gradient_check.hpp>

#include "groups.hpp"

namespace adjoin::app {

class Scaling {
 public:
  // `curvature` is the loss's Gauss-Newton matrix at the origin, or its diagonal as one column. A unit of one variable
  // changes the loss by about `height`. Directions that are flatter than `damping` times a single group are not
  // stretched further. Groups without effect get no variable.
  Scaling(std::span<const Group> groups, std::vector<double> origin, const Matrix& curvature, double height,
          double damping);

  // Of the variables, which are 0 at the origin. Only those that move a single group have finite bounds.
  std::vector<double> lower;
  std::vector<double> upper;

  // The groups that have a variable.
  [[nodiscard]] std::vector<Index> groups() const;

  // The values of the groups, brought within what is trusted from the origin.
  [[nodiscard]] std::vector<double> values(std::span<const double> variables) const;

  // The gradient in the variables, from that in the groups.
  [[nodiscard]] std::vector<double> slopes(std::span<const double> values, std::span<const double> gradient) const;

 private:
  struct Free {
    Index group;
    double step;
    Interval trusted;
  };

  double& factor(Index row, Index column) { return factor_.values[row * coupled_ + column]; }

  std::vector<double> origin_;
  std::vector<Free> free_;  // The coupled ones come first.
  Index coupled_ = 0;
  Matrix factor_;  // The lower Cholesky factor of their correlations.
};

}  // namespace adjoin::app
