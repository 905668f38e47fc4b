// The processes that share a fit.
#pragma once

#include <adjoin/backends/runtime/queue.hpp>
#include <functional>
#include <span>

namespace adjoin::fit {

/// All that a fit needs from MPI or its like. The defaults describe a process that runs alone.
struct Ranks {
  int rank = 0;
  int size = 1;

  /// Replaces each value by its sum over all ranks, which must come out the same on each of them.
  std::function<void(std::span<double>)> sum = [](std::span<double> /*values*/) {};

  /// Makes a queue on this rank's device.
  std::function<Queue()> make_queue = [] { return Queue(); };
};

}  // namespace adjoin::fit
