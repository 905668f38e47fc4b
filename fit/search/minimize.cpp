// Runs L-BFGS in rounds. Each round builds a new preconditioner at the best point so far, and starts from there.
#include <adjoin/fit/search/lbfgs.hpp>
#include <adjoin/fit/search/minimize.hpp>
#include <adjoin/fit/search/preconditioner.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace adjoin::fit::detail {
namespace {

// At this loss the errors are 1e-8 of the forces, which is finer than the digits that a file of frames holds.
constexpr double negligible_loss = 1e-16;

// Two losses whose relative difference is below this count as equal, and the point with the smaller gradient wins.
// Near the minimum the gradient keeps the digits that the loss has lost, so the result does not depend on where a line
// search happens to give up.
constexpr double resolution = 1e-12;

// The number of past steps from which L-BFGS approximates the Hessian.
constexpr unsigned history_length = 100;

// The evaluations in one round. With only the diagonal of the curvature, L-BFGS needs many steps to learn the rest.
constexpr int full_round_length = 20;
constexpr int diagonal_round_length = 500;

// The search has converged when a round lowers the loss by a smaller fraction than this. A round that used all its
// evaluations may still have been making slow progress, so less is asked of it.
constexpr double min_gain = 1e-5;
constexpr double min_gain_if_cut_short = 1e-9;

// Far from the minimum the curvature misleads, so the damping starts at 1, where only its strong directions count, and
// is divided after each round.
constexpr double damping_divisor = 100;
constexpr double min_damping = 1e-9;

// The steps are shortened by this factor after one has reached a point where the loss is not finite.
constexpr double step_divisor = 10;

struct Point {
  std::vector<double> values;
  double loss = std::numeric_limits<double>::infinity();
  double slope = std::numeric_limits<double>::infinity();  // See `slope_within_bounds`.
};

// The largest derivative along which the variables are free to descend.
double slope_within_bounds(const Preconditioner& preconditioner, std::span<const double> variables,
                           std::span<const double> gradient) {
  double slope = 0;
  for (std::size_t k = 0; k < variables.size(); ++k) {
    const bool is_held =
        gradient[k] > 0 ? variables[k] <= preconditioner.lower[k] : variables[k] >= preconditioner.upper[k];
    if (!is_held) slope = std::max(slope, std::abs(gradient[k]));
  }
  return slope;
}

// A descent from one point. One that is a trial leaves out the priors, does not change the result's values, and goes on
// only while each short round halves the loss.
class Descent {
 public:
  Descent(Objective& objective, int max_evaluations, Result& result, const std::function<void()>& after_each)
      : objective_(&objective), max_evaluations_(max_evaluations), result_(&result), after_each_(&after_each) {}

  // Returns whether it converged.
  bool run(std::vector<double> start, bool is_trial) {
    is_trial_ = is_trial;
    objective_->use_priors(!is_trial);
    best = {};
    const std::optional<double> first = evaluate(start);
    if (!first)
      throw ArgumentError(
          "at the starting values the loss has no finite gradient; look for atoms on top of one another");
    offer({.values = std::move(start), .loss = *first});
    double damping = is_trial ? 1 / damping_divisor : 1;
    double step_scale = 1;
    while (best.loss > negligible_loss) {
      if (is_exhausted()) return false;
      const double before = best.loss;
      const Matrix curvature = objective_->curvature(best.values, before);
      const int length = curvature.columns > 1 || is_trial ? full_round_length : diagonal_round_length;
      const int last = std::min(evaluations() + length, max_evaluations_);
      if (!run_round({result_->groups, best.values, curvature, step_scale * step_scale * before, damping}, last)) {
        step_scale /= step_divisor;
        continue;
      }
      const double required_gain = is_trial ? 0.5 : (evaluations() == last ? min_gain_if_cut_short : min_gain);
      if (!is_exhausted() && best.loss > (1 - required_gain) * before) break;
      damping = std::max(damping / damping_divisor, min_damping);
    }
    return true;
  }

  [[nodiscard]] bool is_exhausted() const { return evaluations() >= max_evaluations_; }

  Point best;

 private:
  [[nodiscard]] int evaluations() const { return static_cast<int>(result_->losses.size()); }

  // Returns nothing if the loss or its gradient is not finite.
  std::optional<double> evaluate(std::span<double> values) {
    gradient_.resize(values.size());
    const double value = objective_->value_and_gradient(values, gradient_);
    result_->losses.push_back(is_trial_ ? value * objective_->prior_factor(values) : value);
    if (std::isfinite(std::accumulate(gradient_.begin(), gradient_.end(), value))) return value;
    (*after_each_)();
    return std::nullopt;
  }

  // Keeps a point that has just been evaluated, if it is the best so far.
  void offer(Point point) {
    if (point.loss < (point.slope <= best.slope ? 1 + resolution : 1 - resolution) * best.loss) {
      result_->has_improved = result_->has_improved || (!is_trial_ && point.loss < result_->losses[0]);
      for (std::size_t g = 0; g < point.values.size() && !is_trial_; ++g) result_->groups[g].value = point.values[g];
      point.loss = std::min(best.loss, point.loss);
      best = std::move(point);
    }
    (*after_each_)();
  }

  // Returns false if a step reached a point where the loss is not finite. L-BFGS sees the loss as a fraction of its
  // value at the start of the round.
  bool run_round(const Preconditioner& preconditioner, int last) {
    const double before = best.loss;
    bool overshot = false;
    best.slope = Point().slope;  // Each round measures slopes in variables of its own, and starts at the best point.
    run_lbfgs(preconditioner.lower, preconditioner.upper, history_length, resolution,
              [&](std::span<const double> variables, std::span<double> scaled_gradient) -> std::optional<double> {
                if (evaluations() == last || best.loss <= negligible_loss) return std::nullopt;
                const std::vector<double> values = preconditioner.values(variables);
                std::vector<double> restored = values;  // The objective moves them onto the sums that must hold.
                const std::optional<double> value = evaluate(restored);
                overshot = !value;
                if (!value) return std::nullopt;
                const std::vector<double> all = preconditioner.gradient(values, gradient_);
                for (std::size_t k = 0; k < scaled_gradient.size(); ++k) scaled_gradient[k] = all[k] / before;
                offer({std::move(restored), *value, slope_within_bounds(preconditioner, variables, all)});
                return *value / before;
              });
    return !overshot;
  }

  Objective* objective_;
  int max_evaluations_;
  Result* result_;
  const std::function<void()>* after_each_;
  bool is_trial_ = false;
  std::vector<double> gradient_;
};

}  // namespace

// If the start is very far from values that match the frames, the priors make a second minimum near the start. A trial
// without them gets out of that, and is taken up if it ends lower even with them.
bool minimize(Objective& objective, int max_evaluations, Result& result, const std::function<void()>& after_each) {
  std::vector<double> start;
  for (const Group& group : result.groups) start.push_back(group.value);
  Descent descent(objective, max_evaluations, result, after_each);
  if (!descent.run(start, false)) return false;
  const Point first = descent.best;
  constexpr double exact_loss = 1e-10;
  if (objective.prior_factor(first.values) == 1 || first.loss < exact_loss || descent.is_exhausted()) return true;
  descent.run(first.values, true);
  if (!(descent.best.loss * objective.prior_factor(descent.best.values) < (1 - min_gain) * first.loss)) return true;
  return !descent.is_exhausted() && descent.run(descent.best.values, false);
}

}  // namespace adjoin::fit::detail
