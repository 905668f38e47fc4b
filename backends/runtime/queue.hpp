// Queues, which run work in order on one device, and events, which order work between them.
//
// This folder holds what the host does around a kernel. Read `Queue` first: it owns a stream of the runtime (kokkos/ or
// standalone/), a `FaultChannel` through which kernels report errors (fault.hpp), and buffers that outlive a launch
// (`Workspace`). array.hpp has the owners of memory, and schedule.hpp cuts a launch into groups and workers.
#pragma once

#include <adjoin/backends/machine/device.hpp>
#include <adjoin/backends/machine/runtime.hpp>
#include <adjoin/backends/runtime/fault.hpp>
#include <cstddef>
#include <memory>

namespace adjoin {

class Queue;

enum class Priority { low = -1, normal = 0, high = 1 };

struct QueueOptions {
  /// Counts from 0. The default is Kokkos's device, or the calling thread's under the standalone runtime.
  int device = default_device;
  Priority priority = Priority::normal;

  static constexpr int default_device = -1;
};

/// A point in a queue's work. One that was never recorded counts as reached.
class Event {
 public:
  /// Blocks the calling thread until the point is reached.
  void wait() const;
  [[nodiscard]] bool done() const;

 private:
  friend class Queue;
  detail::native::Handle handle_;
  int device_ = 0;
};

namespace detail {

// Buffers that a queue keeps between launches, because freeing device memory waits for the whole device.
enum class Workspace {
  local_memory,
  private_copies,
  algorithm,
  sort,
  scratch,
  working_copies,
  left_over,
  operation,
  converted,
  targets,
  segments,
  partials,
  totals,
  counts,
  count
};

struct QueueAccess {
  static Queue from(std::shared_ptr<runtime::Stream> stream);
  // This and `workspace` throw ArgumentError while the queue is captured, since a replay would miss what is done with
  // them.
  static const runtime::Stream& stream(const Queue& queue);
  static void require_not_captured(const Queue& queue);
  static FaultChannel* faults(const Queue& queue);
  // Throws DerivativeError if work given to this very object would escape a program's recorder.
  static void require_not_lent(const Queue& queue, const char* operation);
  // Waits for the queue, and returns the level of its `HighWaterMark`, which goes back to 0.
  static int take_high_water_mark(Queue& queue);
  // At least `bytes` of device memory, valid until the same workspace is next asked for.
  static std::byte* workspace(Queue& queue, Workspace which, Index bytes);

  // What a replay can repeat.
  static const runtime::Stream& launch_stream(const Queue& queue);
  static std::byte* launch_workspace(Queue& queue, Workspace which, Index bytes);
  static void copy(Queue& queue, void* to, const void* from, std::size_t bytes, runtime::Direction direction);
  static void clear(Queue& queue, void* data, std::size_t bytes);
};

}  // namespace detail

/// Runs launches and copies in the order given, and on a GPU asynchronously. Copies of a queue are the same queue.
/// One host thread uses a queue at a time; separate queues may be used from separate threads.
class Queue {
 public:
  Queue();
  /// Throws `NoDeviceError` if there is no such device.
  explicit Queue(const QueueOptions& options);

  /// Waits for all work given so far, and throws the first fault that a kernel reported. The queue stays usable.
  void synchronize();

  /// Marks the end of the work given so far.
  [[nodiscard]] Event record();
  /// The same, reusing an event, which saves creating one.
  void record(Event& event);

  /// Makes later work wait for the event, without blocking the host.
  void wait(const Event& event);

  [[nodiscard]] int device() const;
  [[nodiscard]] const DeviceInfo& info() const;

  /// The `cudaStream_t` or `hipStream_t`; null on the host.
  [[nodiscard]] void* native_stream() const;

 private:
  friend struct detail::QueueAccess;
  struct State;
  explicit Queue(std::shared_ptr<detail::runtime::Stream> stream);
  std::shared_ptr<State> state_;
};

}  // namespace adjoin
