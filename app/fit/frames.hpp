// Reads a rank's share of the frames, and checks them against the system.
#pragma once

#include <adjoin/io/coordinates.hpp>
#include <adjoin/kernels/molecular/system/system.hpp>

#include "../commands.hpp"
#include "ranks.hpp"

namespace adjoin::app {

// The ranks take the frames of a file in turn. Each frame has forces and a box.
struct Share {
  std::vector<io::Frame> frames;
  Index total = 0;  // On all ranks.
};

struct Shares {
  Share training;
  Share held_out;
};

Shares read_shares(const Ranks& ranks, const molecular::System& system, const FitOptions& options);

}  // namespace adjoin::app
