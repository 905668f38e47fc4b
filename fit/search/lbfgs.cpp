// Calls NLopt.
#include <nlopt.h>

#include <adjoin/fit/search/lbfgs.hpp>
#include <algorithm>
#include <memory>
#include <vector>

namespace adjoin::fit::detail {

void run_lbfgs(std::span<const double> lower, std::span<const double> upper, unsigned history_length, double resolution,
               const Function& function) {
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
  std::vector<double> variables(lower.size());
  if (variables.empty()) return;
  Run run{.function = &function, .optimizer = {nlopt_create(NLOPT_LD_LBFGS, variables.size()), &nlopt_destroy}};
  nlopt_opt optimizer = run.optimizer.get();
  if (optimizer == nullptr) throw std::bad_alloc();
  nlopt_set_min_objective(optimizer, call, &run);
  nlopt_set_lower_bounds(optimizer, lower.data());
  nlopt_set_upper_bounds(optimizer, upper.data());
  nlopt_set_vector_storage(optimizer, history_length);
  nlopt_set_ftol_rel(optimizer, resolution);
  double loss = 0;
  if (nlopt_optimize(optimizer, variables.data(), &loss) == NLOPT_OUT_OF_MEMORY) throw std::bad_alloc();
  if (run.failure) std::rethrow_exception(run.failure);
}

}  // namespace adjoin::fit::detail
