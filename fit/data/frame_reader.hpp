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

// The middle one of values that are not empty.
double median_of(std::vector<double> values);

}  // namespace adjoin::fit::detail
