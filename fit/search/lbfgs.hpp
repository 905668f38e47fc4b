// One run of L-BFGS, within bounds.
#pragma once

#include <functional>
#include <optional>
#include <span>

namespace adjoin::fit::detail {

// Returns the value and stores its gradient, or returns nothing to end the run.
using Function = std::function<std::optional<double>(std::span<const double>, std::span<double>)>;

// All variables start at 0. The Hessian is approximated from `history_length` past steps, and the run ends when a step
// changes the value by a smaller fraction than `resolution`. NLopt's status is not returned, because it reports a
// failed line search even when it has merely reached the limit of precision. The caller judges by the values that it
// saw.
void run_lbfgs(std::span<const double> lower, std::span<const double> upper, unsigned history_length, double resolution,
               const Function& function);

}  // namespace adjoin::fit::detail
