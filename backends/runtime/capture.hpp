// Work that a queue keeps for a `Replay`, instead of running it.
#pragma once

#include <adjoin/backends/runtime/schedule.hpp>
#include <functional>
#include <vector>

namespace adjoin {
namespace detail {

struct runtime::Capture {
  std::vector<std::function<void()>> steps;
  std::vector<native::Handle> workspaces;  // The queue may later replace them by larger ones.
};

using RunWorkers = void (*)(const runtime::Stream&, const std::string& label, const Schedule&, const void* work);

// Runs a launch, or else adds it to the stream's capture with a copy of the `bytes` of its work.
void submit(const runtime::Stream& stream, const std::string& label, const Schedule& schedule, const void* work,
            std::size_t bytes, RunWorkers run);

}  // namespace detail

/// A fixed sequence of launches that is captured once and run many times: as a graph on CUDA and HIP, which spares most
/// of the cost of each launch, and as a loop on the host.
class Replay {
 public:
  /// Calls `steps`, and keeps the launches, fills and copies on the device that it gives the queue. None runs yet.
  /// Anything else on the queue, such as waiting for it or making an array, is an `ArgumentError`. The arguments keep
  /// the values that they have now, and their arrays must outlive the last `run`.
  Replay(Queue& queue, const std::function<void()>& steps);

  /// Gives the whole sequence to the queue, `times` in a row.
  void run(Index times = 1) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace adjoin
