// Minimises a loss with NLopt's L-BFGS, preconditioned by the loss's curvature.
#pragma once

#include <adjoin/fit/loss.hpp>

namespace adjoin::fit {

// The state of the search. It holds the best point so far at every moment, even after an exception.
struct Search {
  std::vector<double> values;  // One for each group.
  double loss = std::numeric_limits<double>::infinity();
  bool has_improved = false;  // Whether any point has been better than the starting one.
  int evaluations = 0;
  std::vector<bool> has_effect;  // Whether each group has affected the loss in any round. Empty before the first round.
};

// Starts from `search.values`, and returns whether it converged. It calls `after_each` after each evaluation.
bool minimize(Loss& loss, std::span<const Group> groups, int max_evaluations, Search& search,
              const std::function<void()>& after_each);

}  // namespace adjoin::fit
