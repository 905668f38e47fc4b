// Judges the frames by what the Systems, with their own parameters, make of them.
#pragma once

#include <adjoin/fit/data/comparison.hpp>

namespace adjoin::fit::detail {

// Refuses what is surely wrong, warns of what is doubtful, sets placeholder energies aside, and leaves out outliers if
// the options say so. Every rank comes to the same verdict.
void check_frames(Context& context, Frames& frames, const Comparison& comparison);

}  // namespace adjoin::fit::detail
