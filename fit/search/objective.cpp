// Adds the priors and the sums to a loss, and estimates how well the loss determines each group.
#include <Eigen/Cholesky>
#include <adjoin/fit/search/objective.hpp>
#include <algorithm>
#include <limits>

namespace adjoin::fit::detail {
namespace {

// For each atom of a molecule: its three coordinates, each in so many independent configurations.
constexpr double observations_per_atom = 3 * 4;

Index diagonal_of(const Matrix& matrix, Index group) { return group * (matrix.columns == 1 ? 1 : matrix.columns + 1); }

}  // namespace

Objective::Objective(const Context& context, const Frames& frames, Loss& loss, Sums& sums,
                     std::span<const Group> groups)
    : loss_(&loss), sums_(&sums), groups_(groups), prior_weight_(context.options.prior_weight) {
  std::vector<bool> is_fitted(context.molecules.size());
  for (const FrameInfo& frame : frames.all) {
    if (frame.role == Role::training) is_fitted[context.first_with_name[frame.molecule]] = true;
  }
  for (std::size_t molecule = 0; molecule < is_fitted.size(); ++molecule) {
    if (is_fitted[molecule])
      observations_ += observations_per_atom * static_cast<double>(context.molecules[molecule].system.atom_count());
  }
}

double Objective::prior_factor(std::span<const double> values) const {
  double sum = 0;
  for (std::size_t g = 0; g < values.size() && prior_weight_ > 0; ++g)
    sum += power<2>((values[g] - groups_[g].start) / groups_[g].width);
  return 1 + prior_weight_ * sum / observations_;
}

double Objective::value_and_gradient(std::span<double> values, std::span<double> gradient) {
  if (!sums_->restore(values)) return std::numeric_limits<double>::quiet_NaN();
  const double loss = loss_->value_and_gradient(values, gradient);
  const double factor = uses_priors_ ? prior_factor(values) : 1;
  for (std::size_t g = 0; g < values.size() && uses_priors_; ++g)
    gradient[g] = factor * gradient[g] + 2 * loss * prior_weight_ / observations_ * (values[g] - groups_[g].start) /
                                             power<2>(groups_[g].width);
  sums_->project(gradient);
  return loss * factor;
}

// With P the projection, this gives P H P. Nothing moves across the sums, so those directions may have any curvature,
// and they get that of H's diagonal to keep the matrix well conditioned.
void Objective::restrict_to_sums(Matrix& matrix) const {
  if (sums_->is_empty() || matrix.columns == 1) return;
  const Index count = matrix.rows;
  Eigen::MatrixXd along = Eigen::MatrixXd::Identity(count, count);
  for (Index g = 0; g < count; ++g) sums_->project({along.col(g).data(), static_cast<std::size_t>(count)});
  const Eigen::MatrixXd across = Eigen::MatrixXd::Identity(count, count) - along;
  Eigen::Map<Eigen::MatrixXd> whole(matrix.values.data(), count, count);
  whole = (along * whole * along + across * whole.diagonal().asDiagonal() * across).eval();
}

Matrix Objective::curvature(std::span<const double> values, double value) {
  Matrix matrix = loss_->curvature(values);
  has_effect_.resize(values.size());
  for (Index g = 0; g < matrix.rows; ++g) has_effect_[g] = has_effect_[g] || matrix.values[diagonal_of(matrix, g)] > 0;
  restrict_to_sums(matrix);
  last_curvature_ = matrix;
  if (!uses_priors_) return matrix;
  const double factor = prior_factor(values);
  for (double& entry : matrix.values) entry *= factor;
  for (Index g = 0; g < matrix.rows; ++g)
    matrix.values[diagonal_of(matrix, g)] +=
        2 * value / factor * prior_weight_ / observations_ / power<2>(groups_[g].width);
  return matrix;
}

// The covariance of the values is the inverse of n H / (2 L). It is taken in units of the widths, with a prior ten
// times as wide so that it exists. The floor on L stands for the digits that a file of frames has.
std::vector<bool> Objective::hardly_determined(double loss) const {
  const Index count = last_curvature_.rows;
  Eigen::VectorXd scales(count);
  for (Index g = 0; g < count; ++g)
    scales[g] = groups_[g].width * std::sqrt(observations_ / (2 * std::max(loss, 1e-10)));
  const auto curvature = Eigen::MatrixXd::Map(last_curvature_.values.data(), count, last_curvature_.columns);
  constexpr double wide_prior = 0.01;
  Eigen::VectorXd variances;
  if (last_curvature_.columns == 1) {
    variances = (scales.array().square() * curvature.array() + wide_prior).inverse();
  } else if (count > 0) {
    const auto identity = Eigen::MatrixXd::Identity(count, count);
    const Eigen::MatrixXd precision = scales.asDiagonal() * curvature * scales.asDiagonal();
    variances = (precision + wide_prior * identity).ldlt().solve(identity).diagonal();
  }
  std::vector<bool> uncertain;
  for (const double variance : variances) uncertain.push_back(!(variance > 0 && variance < 1));
  return uncertain;
}

}  // namespace adjoin::fit::detail
