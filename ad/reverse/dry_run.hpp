// A run of a kernel that only finds out whether its tape would dissolve into registers.
#pragma once

#include <adjoin/ad/reverse/counting_tape.hpp>
#include <adjoin/ad/reverse/reverse_arguments.hpp>

namespace adjoin {

/// Where the tapes of a kernel lie under `reverse`, from fastest to slowest.
enum class TapePath {
  registers,  ///< The tape has dissolved, and the adjoint is straight-line code.
  memory,     ///< Its length depends on run-time values. It lies on each thread's stack, or else in the arena.
  arena       ///< In the queue's memory: it outgrew its room, or the kernel has phases.
};

namespace detail {

// Records the kernel and sweeps nothing. It raises the mark to one more than the path that the item would take.
template <class Kernel, class Tape, int Capacity>
struct DryRun : NamedAfter<Kernel> {
  using Room = LocalRoom<Capacity, false, TapePath>;
  Kernel kernel;

  template <class Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const HighWaterMark& path, const Views&... views) const {
    detail::with_trackers<Tape>(
        Room{}, 0, 0,
        [&](Tracking<Tape>& recording, auto&&... trackers)
            ADJOIN_LAMBDA { path.raise(1 + static_cast<int>(path_of(item, recording, trackers...))); },
        views...);
  }

  template <class Item, class... Trackers>
  ADJOIN_INLINE TapePath path_of(const Item& item, Tracking<Tape>& recording, Trackers&... trackers) const {
    bool length_varies = false;
    const auto note_length = [&]() ADJOIN_LAMBDA {
      if (recording.has_output && !detail::may_be_constant(recording.tape.mark().edges, item.index()))
        length_varies = true;
    };
    const auto iterate = [&](Index first, Index end, const auto& body, const auto&... marks) ADJOIN_LAMBDA {
      const auto start = recording.tape.mark();
      ADJOIN_UNROLL_BY(1)
      for (Index k = first; k < end; ++k) {
        recording.has_output = false;
        body(k);
        note_length();
        (trackers.rewind(marks), ...);
        recording.tape.rewind(start);
      }
      recording.has_output = true;
    };
    const auto loop = [&](Index first, Index end, const auto& body)
                          ADJOIN_LAMBDA { iterate(first, end, body, trackers.mark()...); };
    detail::run_on_tape<Room>(kernel, TapedItem<Item, decltype(loop)>{item, loop}, trackers.argument()...);
    note_length();
    return recording.tape.overflowed() ? TapePath::arena : (length_varies ? TapePath::memory : TapePath::registers);
  }
};

// Math functions keep a few words on the stack, and the smallest tape needs more.
inline constexpr Index stack_without_tape = 128;

// Whether CUDA's compiler has found that the length of the kernel's tape varies. It launches nothing.
template <class Real, class Form, class Kernel, class... Arguments>
bool has_tape_that_varies() {
  using Run = DryRun<Kernel, CountingTape<Real>, tape_capacity_of<Kernel>>;
  static const Index stack = detail::stack_bytes<Form, Run, HighWaterMark, Arguments...>();
  return stack > stack_without_tape;
}

}  // namespace detail
}  // namespace adjoin
