// What the search minimises: the loss, with the priors, among the values that keep the sums.
#pragma once

#include <adjoin/fit/parameters/sums.hpp>
#include <adjoin/fit/search/loss.hpp>

namespace adjoin::fit::detail {

// The objective is L (1 + weight Σ ((x - start) / width)² / n), for the loss L. This is how a Gaussian prior acts on n
// independent observations whose noise is unknown, and is judged by L itself. So the priors hold back a fit that the
// force field cannot match, and yield to one that it can. More frames of a molecule repeat the same systematic errors,
// so n counts its coordinates, and not its frames.
class Objective {
 public:
  Objective(const Context& context, const Frames& frames, Loss& loss, Sums& sums, std::span<const Group> groups);

  // Without them the objective is the loss. `prior_factor` is the same either way.
  void use_priors(bool used) { uses_priors_ = used && prior_weight_ > 0; }
  [[nodiscard]] double prior_factor(std::span<const double> values) const;

  // First moves the values to where they keep the sums. It returns NaN if that fails.
  double value_and_gradient(std::span<double> values, std::span<double> gradient);

  // As `Loss::curvature`, at values where the objective is `value`.
  Matrix curvature(std::span<const double> values, double value);

  // These judge by the last curvature, and are empty if there was none.
  [[nodiscard]] const std::vector<bool>& has_effect() const { return has_effect_; }
  [[nodiscard]] std::vector<bool> hardly_determined(double loss) const;

 private:
  void restrict_to_sums(Matrix& matrix) const;

  Loss* loss_;
  Sums* sums_;
  std::span<const Group> groups_;
  double observations_ = 0;
  double prior_weight_;
  bool uses_priors_ = false;
  Matrix last_curvature_{};       // Of the loss alone.
  std::vector<bool> has_effect_;  // On the loss, in any round.
};

}  // namespace adjoin::fit::detail
