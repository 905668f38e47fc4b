// Runs L-BFGS in rounds. Each scales the groups anew, and starts from the best point of the one before.
#include "minimize.hpp"

#include <nlopt.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "scaling.hpp"

namespace adjoin::app {
namespace {

// At this loss the errors are 1e-8 of the forces, and below the digits of a file.
constexpr double negligible_loss = 1e-16;

// Losses that differ by a smaller share are equal, and the later point wins. Rounding then decides nothing, and any
// number of ranks takes the same path.
constexpr double resolution = 1e-12;

// Gives the loss and stores its gradient, or gives nothing to end the run.
using Objective = std::function<std::optional<double>(std::span<const double>, std::span<double>)>;

// Starts from zeros. NLopt reports a line search that finds nothing as a failure, but that is also how it meets the
// limit of the precision, so the caller must judge by the losses that it saw.
void run_lbfgs(const Scaling& scaling, const Objective& objective) {
  struct Run {
    const Objective* objective;
    std::unique_ptr<nlopt_opt_s, decltype(&nlopt_destroy)> optimizer;
    bool stopped = false;
    std::exception_ptr failure = nullptr;
  };
  // An exception must not pass through NLopt, which is C. It may go on calling for a while after it was told to stop.
  const auto call = [](unsigned count, const double* variables, double* slopes, void* data) {
    Run& run = *static_cast<Run*>(data);
    const std::span<double> gradient(slopes, slopes == nullptr ? 0 : count);
    try {
      if (const auto loss = run.stopped ? std::nullopt : (*run.objective)({variables, count}, gradient)) return *loss;
    } catch (...) {
      run.failure = std::current_exception();
    }
    run.stopped = true;
    nlopt_force_stop(run.optimizer.get());
    std::ranges::fill(gradient, 0);
    return 0.0;
  };
  std::vector<double> variables(scaling.lower.size());
  if (variables.empty()) return;
  Run run{&objective, {nlopt_create(NLOPT_LD_LBFGS, variables.size()), &nlopt_destroy}};
  nlopt_opt optimizer = run.optimizer.get();
  if (optimizer == nullptr) throw std::bad_alloc();
  nlopt_set_min_objective(optimizer, call, &run);
  nlopt_set_lower_bounds(optimizer, scaling.lower.data());
  nlopt_set_upper_bounds(optimizer, scaling.upper.data());
  nlopt_set_vector_storage(optimizer, 100);
  nlopt_set_ftol_rel(optimizer, resolution);
  double loss = 0;
  if (nlopt_optimize(optimizer, variables.data(), &loss) == NLOPT_OUT_OF_MEMORY) throw std::bad_alloc();
  if (run.failure) std::rethrow_exception(run.failure);
}

}  // namespace

bool minimize(Misfit& misfit, std::span<const Group> groups, int most_evaluations, Search& search,
              const std::function<void()>& after_each) {
  std::vector<double> gradient(groups.size());
  const auto evaluate = [&](std::vector<double> values) -> std::optional<double> {
    const double loss = misfit.loss(values, gradient);
    const bool is_finite = std::isfinite(std::accumulate(gradient.begin(), gradient.end(), loss));
    if (is_finite && loss < (1 + resolution) * search.loss) {
      search.has_moved = search.has_moved || (search.evaluations > 0 && loss < search.loss);
      search.values = std::move(values);
      search.loss = std::min(search.loss, loss);
    }
    ++search.evaluations;
    after_each();
    return is_finite ? std::optional(loss) : std::nullopt;
  };
  if (!evaluate(search.values))
    throw ArgumentError("at the starting values the loss has no finite gradient; look for atoms on top of one another");

  // Far from the minimum the curvature misleads, so the first rounds follow only its strong directions.
  constexpr double least_damping = 1e-9;
  double damping = 1;
  double reach = 1;
  while (search.loss > negligible_loss) {
    if (search.evaluations >= most_evaluations) return false;
    const double before = search.loss;
    const Matrix curvature = misfit.curvature(search.values);
    const Scaling scaling(groups, search.values, curvature, reach * reach * before, damping);
    search.has_effect.resize(groups.size());
    for (const Index group : scaling.groups()) search.has_effect[group] = true;
    // With the diagonal alone, L-BFGS needs long to learn the rest.
    const int length = curvature.columns > 1 ? 20 : 500;
    const int last = search.evaluations + std::min(length, most_evaluations - search.evaluations);
    bool overshot = false;
    run_lbfgs(scaling, [&](std::span<const double> variables, std::span<double> slopes) -> std::optional<double> {
      if (search.evaluations == last || search.loss <= negligible_loss) return std::nullopt;
      const std::vector<double> values = scaling.values(variables);
      const std::optional<double> loss = evaluate(values);
      overshot = !loss;
      if (!loss) return std::nullopt;
      const std::vector<double> all = scaling.slopes(values, gradient);
      for (std::size_t k = 0; k < slopes.size(); ++k) slopes[k] = all[k] / before;
      return *loss / before;
    });
    if (overshot) {
      reach /= 10;
      continue;
    }
    // A round that ran out of evaluations may have been gaining slowly.
    const double least_gain = search.evaluations == last ? 1e-9 : 1e-5;
    if (search.evaluations < most_evaluations && search.loss > (1 - least_gain) * before) break;
    damping = std::max(damping / 100, least_damping);
  }
  return true;
}

}  // namespace adjoin::app
