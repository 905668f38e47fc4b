// Scales each group by its effect on the loss, and decorrelates the effects with Eigen's Cholesky factorisation.
#include <Eigen/Cholesky>
#include <adjoin/fit/search/preconditioner.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::fit::detail {

Preconditioner::Preconditioner(std::span<const Group> groups, std::vector<double> origin, const Matrix& curvature,
                               double loss_scale, double damping)
    : origin_(std::move(origin)) {
  const bool is_full = curvature.columns > 1;
  const std::vector<double> largest = largest_starts(groups);
  std::vector<Variable> uncoupled;
  for (Index g = 0; g < std::ssize(groups); ++g) {
    double step = std::sqrt(loss_scale / curvature(g, is_full ? g : 0));
    if (!(step > 0) || !std::isfinite(step)) continue;
    if (const double limit = max_step_of(groups[g], largest[g]); limit > 0) step = std::min(step, limit);
    const Interval region = trust_region(groups[g], origin_[g]);
    const bool is_coupled = is_full && region.strictly_contains(origin_[g]);
    (is_coupled ? variables_ : uncoupled).push_back({.group = g, .step = step, .trust_region = region});
  }
  coupled_ = std::ssize(variables_);
  lower.assign(coupled_, Interval().lower);
  upper.assign(coupled_, Interval().upper);
  for (const Variable& variable : uncoupled) {
    variables_.push_back(variable);
    lower.push_back((variable.trust_region.lower - origin_[variable.group]) / variable.step);
    upper.push_back((variable.trust_region.upper - origin_[variable.group]) / variable.step);
  }

  // The lower triangle is filled with the correlations, and then factorised in place.
  factor_.resize(coupled_ * coupled_);
  Eigen::Map<Eigen::MatrixXd> factor(factor_.data(), coupled_, coupled_);
  for (Index i = 0; i < coupled_; ++i) {
    factor(i, i) = 1 + damping;
    for (Index j = 0; j < i; ++j) {
      const Variable& a = variables_[i];
      const Variable& b = variables_[j];
      factor(i, j) = curvature(a.group, b.group) * a.step * b.step / loss_scale;
    }
  }
  // Damping makes the matrix positive definite, unless the curvature has lost its digits to underflow. The search is
  // still correct without the correlations, only slower.
  if (Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(factor).info() != Eigen::Success) factor.setIdentity();
}

std::vector<double> Preconditioner::values(std::span<const double> variables) const {
  std::vector<double> steps(variables.begin(), variables.end());
  const auto factor = Eigen::MatrixXd::Map(factor_.data(), coupled_, coupled_);
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace(Eigen::VectorXd::Map(steps.data(), coupled_));
  std::vector<double> result = origin_;
  for (std::size_t k = 0; k < steps.size(); ++k) {
    const auto [g, step, region] = variables_[k];
    result[g] = std::clamp(origin_[g] + step * steps[k], region.lower, region.upper);
  }
  return result;
}

std::vector<double> Preconditioner::gradient(std::span<const double> values,
                                             std::span<const double> group_gradient) const {
  std::vector<double> result;
  for (const Variable& variable : variables_) result.push_back(variable.step * group_gradient[variable.group]);
  // A group that has been clamped no longer follows the variables.
  for (Index i = 0; i < coupled_; ++i) {
    if (!variables_[i].trust_region.strictly_contains(values[variables_[i].group])) result[i] = 0;
  }
  const auto factor = Eigen::MatrixXd::Map(factor_.data(), coupled_, coupled_);
  factor.triangularView<Eigen::Lower>().solveInPlace(Eigen::VectorXd::Map(result.data(), coupled_));
  return result;
}

}  // namespace adjoin::fit::detail
