// Scales each group by its effect, and takes out what the effects have in common.
#include "scaling.hpp"

#include <algorithm>
#include <cmath>

namespace adjoin::app {

Scaling::Scaling(std::span<const Group> groups, std::vector<double> origin, const Matrix& curvature, double height,
                 double damping)
    : origin_(std::move(origin)) {
  const bool whole = curvature.columns > 1;
  std::vector<Free> single;
  for (Index g = 0; g < std::ssize(groups); ++g) {
    double step = std::sqrt(height / curvature(g, whole ? g : 0));
    if (!(step > 0) || !std::isfinite(step)) continue;
    if (groups[g].longest_step > 0) step = std::min(step, groups[g].longest_step);
    const Interval trusted = groups[g].trusted_from(origin_[g]);
    (whole && trusted.surrounds(origin_[g]) ? free_ : single).push_back({g, step, trusted});
  }
  coupled_ = std::ssize(free_);
  lower.assign(coupled_, Interval().lower);
  upper.assign(coupled_, Interval().upper);
  for (const Free& free : single) {
    free_.push_back(free);
    lower.push_back((free.trusted.lower - origin_[free.group]) / free.step);
    upper.push_back((free.trusted.upper - origin_[free.group]) / free.step);
  }

  factor_ = {coupled_, coupled_, std::vector<double>(coupled_ * coupled_)};
  for (Index i = 0; i < coupled_; ++i) {
    for (Index j = 0; j <= i; ++j) {
      double rest =
          i == j ? 1 + damping : curvature(free_[i].group, free_[j].group) * free_[i].step * free_[j].step / height;
      for (Index k = 0; k < j; ++k) rest -= factor(i, k) * factor(j, k);
      factor(i, j) = i == j ? std::sqrt(std::max(rest, damping)) : rest / factor(j, j);
    }
  }
}

std::vector<Index> Scaling::groups() const {
  std::vector<Index> result(free_.size());
  std::ranges::transform(free_, result.begin(), &Free::group);
  return result;
}

std::vector<double> Scaling::values(std::span<const double> variables) const {
  std::vector<double> steps(variables.begin(), variables.end());
  for (Index i = coupled_; i-- > 0;) {
    steps[i] /= factor_(i, i);
    for (Index k = 0; k < i; ++k) steps[k] -= factor_(i, k) * steps[i];
  }
  std::vector<double> result = origin_;
  for (std::size_t k = 0; k < steps.size(); ++k) {
    const auto [g, step, trusted] = free_[k];
    result[g] = std::clamp(origin_[g] + step * steps[k], trusted.lower, trusted.upper);
  }
  return result;
}

std::vector<double> Scaling::slopes(std::span<const double> values, std::span<const double> gradient) const {
  std::vector<double> result;
  for (const Free& free : free_) result.push_back(free.step * gradient[free.group]);
  for (Index i = 0; i < coupled_; ++i) {
    if (!free_[i].trusted.surrounds(values[free_[i].group])) result[i] = 0;
    for (Index k = 0; k < i; ++k) result[i] -= factor_(i, k) * result[k];
    result[i] /= factor_(i, i);
  }
  return result;
}

}  // namespace adjoin::app
