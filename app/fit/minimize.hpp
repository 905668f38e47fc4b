// Minimises a misfit by NLopt's L-BFGS, with each group scaled by its effect.
#pragma once

#include "misfit.hpp"

namespace adjoin::app {

// The best point so far. It is valid at any moment, also after an exception.
struct Search {
  std::vector<double> values;
  double loss = std::numeric_limits<double>::infinity();
  bool has_moved = false;
  int evaluations = 0;
  std::vector<bool> has_effect;  // By group, in any round so far. Empty before the first.
};

// Starts from the search's values, and says whether it converged. It calls `after_each` after each evaluation.
bool minimize(Misfit& misfit, std::span<const Group> groups, int most_evaluations, Search& search,
              const std::function<void()>& after_each);

}  // namespace adjoin::app
