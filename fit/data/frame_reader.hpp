// Reads the frames of one molecule, brings them into its System's form, and makes the checks that need no force field.
#pragma once

#include <adjoin/fit/data/frames.hpp>

namespace adjoin::fit::detail {

struct ReadFrames {
  std::vector<FrameInfo> all;
  std::vector<Sample> own;  // Their `frame` is a place in `all`.
};

// `keeps(k)` says whether this rank holds the k-th frame.
ReadFrames read_frames_of(Context& context, Index molecule, const std::function<bool(Index)>& keeps);

// The value below which that share of them lie. They must not be empty.
double quantile_of(std::vector<double> values, double share = 0.5);

}  // namespace adjoin::fit::detail
