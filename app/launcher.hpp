// Runs a command on all the ranks that an MPI launcher has started, or on this process alone.
#pragma once

#include <adjoin/fit/common/ranks.hpp>

namespace adjoin::app {

// Runs the job on every rank, and returns the same exit status on all. If the job throws, only one rank prints the
// message. MPI is initialised only under a launcher such as mpirun.
int run_on_ranks(const std::function<int(const fit::Ranks&)>& job);

}  // namespace adjoin::app
