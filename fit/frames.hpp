// Reads this rank's frames, and checks them against the System.
#pragma once

#include <adjoin/fit/options.hpp>
#include <adjoin/fit/ranks.hpp>
#include <adjoin/io/coordinates.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::fit {

// A set of frames, which is dealt out to the ranks in turn.
struct FrameSet {
  std::vector<io::Frame> frames;  // Those of this rank. Each has forces and a box.
  Index total = 0;                // The number of frames on all ranks together.
};

struct FrameSets {
  FrameSet training;
  FrameSet held_out;  // The last frames of the file, which only test the fit.
};

// Every rank reads and checks the whole file. Throws `io::FileError`.
FrameSets read_frame_sets(const Ranks& ranks, const Cancellation& cancellation, const molecular::System& system,
                          const Options& options);

}  // namespace adjoin::fit
