// The processes that share a fit, and how they agree to stop it early.
#pragma once

#include <adjoin/backends/runtime/queue.hpp>
#include <functional>
#include <span>
#include <utility>

namespace adjoin::fit {

// All that a fit needs from MPI or its like. The defaults describe a process that runs alone.
struct Ranks {
  int rank = 0;
  int size = 1;

  // Replaces each value by its sum over all ranks, which must come out the same on each of them.
  std::function<void(std::span<double>)> sum = [](std::span<double> /*values*/) {};

  // Makes a queue on this rank's device.
  std::function<Queue()> make_queue = [] { return Queue(); };
};

// Unwinds a fit that its caller has asked to stop. `Fit::run` catches it.
struct Cancelled {
  int code;
};

// Asks the caller whether to stop, and makes all ranks stop at the same place. A rank that stopped alone would leave
// the others waiting in their next sum.
class Cancellation {
 public:
  explicit Cancellation(const Ranks& ranks) : ranks_(&ranks) {}

  // The callback returns 0 to go on, or a positive code to stop. With an empty one, the fit never stops early.
  void set_callback(std::function<int()> stop_code) { stop_code_ = std::move(stop_code); }

  // Throws `Cancelled`, on this rank only, if the caller asks to stop. Call it only inside `run_local`.
  void poll() const;

  // Runs work that involves no other rank. Then, if any rank was asked to stop, all throw `Cancelled` with the
  // greatest of their codes. Every rank must call it.
  void run_local(const std::function<void()>& work) const;

 private:
  const Ranks* ranks_;
  std::function<int()> stop_code_;
};

}  // namespace adjoin::fit
