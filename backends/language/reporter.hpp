// How a kernel reports a fault, and prints.
#pragma once

#include <adjoin/backends/atomics/atomic_ref.hpp>
#include <adjoin/backends/runtime/queue.hpp>
#include <cstdio>
#include <span>

namespace adjoin {
namespace detail {

// Records a fault unless an earlier one has been. A generated adjoint calls it by name, so the generator sees no body.
#if ADJOIN_DETAIL_DERIVING
ADJOIN_FUNCTION void report_fault(FaultChannel* channel, const Fault* fault, const char* source, Index first,
                                  Index second, Index third);
#else
ADJOIN_INLINE void report_fault(FaultChannel* channel, const Fault* fault, const char* source, Index first,
                                Index second, Index third) {
  if (AtomicRef(&channel->claimed).exchange(1) == 0) channel->record->first = {fault, source, {first, second, third}};
}
#endif

struct ReporterAccess;

}  // namespace detail

/// A kernel argument through which items report faults. `Queue::synchronize` throws the first one.
class Reporter {
 public:
  /// `source` starts the message. It and the faults must be in static storage.
  Reporter(const Queue& queue, const char* source, std::span<const Fault> faults)
      : channel_(detail::QueueAccess::faults(queue)), source_(source), faults_(faults.data()) {}

  Reporter(const Queue& queue, const char* source, const Fault& fault) : Reporter(queue, source, {&fault, 1}) {}

  /// Reports the first fault of the list, with the numbers for its message. The item goes on.
  ADJOIN_INLINE void report(Index first = 0, Index second = 0, Index third = 0) const {
    detail::report_fault(channel_, faults_, source_, first, second, third);
  }

  /// The reporter of another fault of the list: `reporter[too_large].report(size)`.
  ADJOIN_INLINE Reporter operator[](int fault) const {
    Reporter other = *this;
    other.faults_ += fault;
    return other;
  }

 private:
  friend struct detail::ReporterAccess;
  detail::FaultChannel* channel_;
  const char* source_;
  const Fault* faults_;
};

namespace detail {

struct ReporterAccess {
  ADJOIN_INLINE static FaultChannel* channel(const Reporter& reporter) { return reporter.channel_; }

  // Reports nothing, but if any item reports this fault, the message's first number is the greatest that was noted.
  // Later launches of other kernels may note theirs before the host looks, so only the first source is counted.
  ADJOIN_INLINE static void note_greatest(const Reporter& reporter, int number) {
    GreatestReport& greatest = reporter.channel_->greatest;
    const auto source = reinterpret_cast<std::uintptr_t>(reporter.source_);
    std::uintptr_t counted = 0;
    if (AtomicRef(&greatest.source).compare_exchange(counted, source)) greatest.fault = reporter.faults_;
    if (counted == 0 || counted == source) AtomicRef(&greatest.number).max(number);
  }
};

// The greatest of the numbers that items give it, such as the memory that they found they need. The host copies it back
// only if some item has raised it.
class HighWaterMark {
 public:
  explicit HighWaterMark(const Queue& queue) : channel_(QueueAccess::faults(queue)) {}

  ADJOIN_INLINE void raise(int level) const {
    if (AtomicRef(&channel_->high_water_mark).fetch_max(level) == 0) channel_->record->mark_raised = true;
  }

 private:
  FaultChannel* channel_;
};

}  // namespace detail

/// Prints from a kernel, with a `printf` format. A GPU's output appears when the queue is synchronised.
template <class... Values>
  requires((Arithmetic<Values> || std::is_pointer_v<Values>) && ...)
ADJOIN_INLINE void print(const char* format, Values... values) {
  // The spare argument keeps compilers from warning about a format without any.
  printf(format, values..., 0);
}

}  // namespace adjoin
