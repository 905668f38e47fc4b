// Minimises an objective with NLopt's L-BFGS, preconditioned by its curvature. Read `minimize` first, and then
// objective.hpp and loss.hpp.
#pragma once

#include <adjoin/fit/search/objective.hpp>

namespace adjoin::fit::detail {

// Starts from the groups' values, and returns whether it converged. They are the best so far at every moment, even
// after an exception. It also fills in the result's losses and `has_improved`, and calls `after_each` after each
// evaluation.
bool minimize(Objective& objective, int max_evaluations, Result& result, const std::function<void()>& after_each);

}  // namespace adjoin::fit::detail
