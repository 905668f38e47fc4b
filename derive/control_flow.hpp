// Writes the body of an adjoint: the first run through the kernel, and the way back through its branches and loops.
#pragma once

#include "replay.hpp"
#include "transpose.hpp"

namespace adjoin::derive {

// All that has been decided about a probe.
struct Plan {
  const Probe& probe;
  const Analyses& analyses;
  const Memory& memory;
  const Spelling& spelling;
  const Accumulation& accumulation;
  const ReplayPlan& replays;
};

void write_sweep(const Plan& plan, Listing& out);

}  // namespace adjoin::derive
