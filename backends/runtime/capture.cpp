// Captures a queue's work, and replays it.
//
// The user's code only leaves a list of steps. A GPU's graph is made by running those afterwards, so that code is not
// bound by the driver's rules for a stream under capture.
#include <adjoin/backends/runtime/capture.hpp>
#include <adjoin/backends/runtime/observer.hpp>
#include <cstring>
#include <new>

namespace adjoin {

void detail::submit(const runtime::Stream& stream, const std::string& label, const Schedule& schedule, const void* work,
                    std::size_t bytes, RunWorkers run) {
  if (stream.capture == nullptr) return run(stream, label, schedule, work);
  constexpr std::align_val_t widest{256};
  const native::Handle copy(::operator new(bytes, widest), [](void* done) { ::operator delete(done, widest); });
  std::memcpy(copy.get(), work, bytes);
  stream.capture->steps.emplace_back(
      [&stream, label, schedule, copy, run] { run(stream, label, schedule, copy.get()); });
}

struct Replay::State {
  Queue queue;
  detail::runtime::Capture capture;
  detail::native::Handle graph;  // Null where the steps are run one by one.

  void run_steps() const {
    for (const auto& step : capture.steps) step();
  }
};

Replay::Replay(Queue& queue, const std::function<void()>& steps) {
  const auto state = std::make_shared<State>(State{queue, {}, {}});
  const detail::runtime::Stream& stream = detail::QueueAccess::stream(queue);
  stream.capture = &state->capture;
  try {
    steps();
  } catch (...) {
    stream.capture = nullptr;
    throw;
  }
  stream.capture = nullptr;
  state->graph = detail::native::make_graph(stream.device, stream.native, [&] { state->run_steps(); });
  state_ = state;
}

void Replay::run(Index times) const {
  if (detail::current_observer() != nullptr)
    throw DerivativeError(
        "adjoin::Replay: a program cannot differentiate a replay; launch its steps on the program's queue");
  const detail::runtime::Stream& stream = detail::QueueAccess::stream(state_->queue);
  for (Index k = 0; k < times; ++k) {
    if (state_->graph)
      detail::native::launch_graph(stream.device, stream.native, state_->graph.get());
    else
      state_->run_steps();
  }
}

}  // namespace adjoin
