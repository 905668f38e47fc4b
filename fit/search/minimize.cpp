// Runs L-BFGS in rounds. Each round builds a new preconditioner at the best point so far, and starts from there.
#include <nlopt.h>

#include <adjoin/fit/search/minimize.hpp>
#include <adjoin/fit/search/preconditioner.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace adjoin::fit::detail {
namespace {

// At this loss the errors are 1e-8 of the forces, which is finer than the digits that a file of frames holds.
constexpr double negligible_loss = 1e-16;

// Two losses whose relative difference is below this count as equal, and the later point wins. Rounding error then
// decides nothing, so the search takes the same path on any number of ranks.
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

// Returns the loss and stores its gradient, or returns nothing to end the round.
using Function = std::function<std::optional<double>(std::span<const double>, std::span<double>)>;

// Runs one round, with all variables starting at 0. NLopt's status is not returned, because it reports a failed line
// search even when it has merely reached the limit of precision. The caller judges by the losses that it saw.
void run_lbfgs(const Preconditioner& preconditioner, const Function& function) {
  struct Run {
    const Function* function;
    std::unique_ptr<nlopt_opt_s, decltype(&nlopt_destroy)> optimizer;
    bool stopped = false;
    std::exception_ptr failure = nullptr;
  };
  // An exception must not pass through NLopt, which is C. NLopt may also call a few more times after being told to
  // stop.
  const auto call = [](unsigned count, const double* variables, double* gradient_data, void* data) {
    Run& run = *static_cast<Run*>(data);
    const std::span<double> gradient(gradient_data, gradient_data == nullptr ? 0 : count);
    try {
      if (const auto loss = run.stopped ? std::nullopt : (*run.function)({variables, count}, gradient)) return *loss;
    } catch (...) {
      run.failure = std::current_exception();
    }
    run.stopped = true;
    nlopt_force_stop(run.optimizer.get());
    std::ranges::fill(gradient, 0);
    return 0.0;
  };
  std::vector<double> variables(preconditioner.lower.size());
  if (variables.empty()) return;
  Run run{.function = &function, .optimizer = {nlopt_create(NLOPT_LD_LBFGS, variables.size()), &nlopt_destroy}};
  nlopt_opt optimizer = run.optimizer.get();
  if (optimizer == nullptr) throw std::bad_alloc();
  nlopt_set_min_objective(optimizer, call, &run);
  nlopt_set_lower_bounds(optimizer, preconditioner.lower.data());
  nlopt_set_upper_bounds(optimizer, preconditioner.upper.data());
  nlopt_set_vector_storage(optimizer, history_length);
  nlopt_set_ftol_rel(optimizer, resolution);
  double loss = 0;
  if (nlopt_optimize(optimizer, variables.data(), &loss) == NLOPT_OUT_OF_MEMORY) throw std::bad_alloc();
  if (run.failure) std::rethrow_exception(run.failure);
}

}  // namespace

bool minimize(Objective& objective, int max_evaluations, Result& result, const std::function<void()>& after_each) {
  std::vector<Group>& groups = result.groups;
  struct {
    std::vector<double> values;
    double loss = std::numeric_limits<double>::infinity();
    int evaluations = 0;
  } search;
  for (const Group& group : groups) search.values.push_back(group.value);
  std::vector<double> gradient(groups.size());
  const auto evaluate = [&](std::vector<double> values) -> std::optional<double> {
    const double value = objective.value_and_gradient(values, gradient);
    const bool is_finite = std::isfinite(std::accumulate(gradient.begin(), gradient.end(), value));
    if (is_finite && value < (1 + resolution) * search.loss) {
      result.has_improved = result.has_improved || (search.evaluations > 0 && value < search.loss);
      for (std::size_t g = 0; g < groups.size(); ++g) groups[g].value = values[g];
      search.values = std::move(values);
      search.loss = std::min(search.loss, value);
    }
    ++search.evaluations;
    result.losses.push_back(value);
    after_each();
    return is_finite ? std::optional(value) : std::nullopt;
  };
  if (!evaluate(search.values))
    throw ArgumentError("at the starting values the loss has no finite gradient; look for atoms on top of one another");

  double damping = 1;
  double step_scale = 1;
  while (search.loss > negligible_loss) {
    if (search.evaluations >= max_evaluations) return false;
    const double before = search.loss;
    const Matrix curvature = objective.curvature(search.values, before);
    const Preconditioner preconditioner(groups, search.values, curvature, step_scale * step_scale * before, damping);
    const int length = curvature.columns > 1 ? full_round_length : diagonal_round_length;
    const int last = search.evaluations + std::min(length, max_evaluations - search.evaluations);
    bool overshot = false;
    // L-BFGS sees the loss as a fraction of its value at the start of the round.
    run_lbfgs(preconditioner,
              [&](std::span<const double> variables, std::span<double> scaled_gradient) -> std::optional<double> {
                if (search.evaluations == last || search.loss <= negligible_loss) return std::nullopt;
                const std::vector<double> values = preconditioner.values(variables);
                const std::optional<double> value = evaluate(values);
                overshot = !value;
                if (!value) return std::nullopt;
                const std::vector<double> all = preconditioner.gradient(values, gradient);
                for (std::size_t k = 0; k < scaled_gradient.size(); ++k) scaled_gradient[k] = all[k] / before;
                return *value / before;
              });
    if (overshot) {
      step_scale /= step_divisor;
      continue;
    }
    const double required_gain = search.evaluations == last ? min_gain_if_cut_short : min_gain;
    if (search.evaluations < max_evaluations && search.loss > (1 - required_gain) * before) break;
    damping = std::max(damping / damping_divisor, min_damping);
  }
  return true;
}

}  // namespace adjoin::fit::detail
