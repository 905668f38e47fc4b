// Says what is doubtful about the result of a fit.
#pragma once

#include <adjoin/fit/search/objective.hpp>

namespace adjoin::fit::detail {

// Marks the groups that ended on a bound or are hardly determined, and warns. The errors must have been measured.
void judge(Context& context, const Objective& objective, Result& result);

}  // namespace adjoin::fit::detail
