// Finds out where a kernel's tapes would lie.
#pragma once

#include <adjoin/ad/reverse.hpp>
#include <adjoin/ad/reverse/counting_tape.hpp>
#include <adjoin/backends/language/stack_size.hpp>

namespace adjoin {

/// Where the tapes of a kernel lie under `reverse`, from fastest to slowest.
enum class TapePath {
  registers,  ///< The tape has dissolved, and the adjoint is straight-line code.
  memory,     ///< On each thread's stack, since its length depends on run-time values.
  arena       ///< In the queue's memory: it outgrew its room, or the kernel has phases.
};

namespace detail {

// Records the kernel and sweeps nothing. It raises the mark to one more than the path that the item would take.
template <class Kernel, class Tape, int Capacity>
struct DryRun : NamedAfter<Kernel> {
  using Room = LocalRoom<Capacity, TapePath>;
  Kernel kernel;

  template <class Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const HighWaterMark& path, const Views&... views) const {
    Room room;
    detail::with_trackers<Tape>(
        room, 0,
        [&](Tracking<Tape>& recording, auto&&... trackers)
            ADJOIN_LAMBDA { path.raise(1 + static_cast<int>(path_of(item, recording, trackers...))); },
        Upto<sizeof...(Views)>{}, views...);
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

// Where a generated adjoint has taken the tape's place, the tape is only counted, since it may take minutes to compile.
template <bool IsCounted, class Real, class Form, class Kernel, class... Arguments>
TapePath find_path(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range,
                   const Arguments&... arguments) {
  constexpr int capacity = tape_capacity_of<Kernel>;
  using Run = DryRun<Kernel, std::conditional_t<IsCounted, CountingTape<Real>, Tape<Real>>, capacity>;
  detail::launch_as<Form>(queue, Run{{}, kernel}, range, HighWaterMark(queue), arguments...);
  const auto path = static_cast<TapePath>(adjoin::max(QueueAccess::take_high_water_mark(queue) - 1, 0));
  if (path != TapePath::registers) return path;

  Index stack = 0;
  if constexpr (IsCounted) {
    stack = detail::stack_bytes<Form, Run, HighWaterMark, Arguments...>();
  } else {
    stack = detail::stack_bytes<Form, ReverseInLocals<Kernel, Real, capacity>, ReverseControl, Arguments...>();
  }
  // Math functions keep a few words on the stack, and the smallest tape needs more.
  constexpr Index stack_without_tape = 128;
  return capacity > default_tape_capacity || stack > stack_without_tape ? TapePath::memory : path;
}

}  // namespace detail

/// The slowest path that any item's tape would take under `reverse` with these arguments, leaving aside a rule and a
/// generated adjoint. It runs the kernel without changing anything, and waits for the queue.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
TapePath tape_path([[maybe_unused]] Queue& queue, [[maybe_unused]] const Kernel& kernel, const Range& range,
                   [[maybe_unused]] Arguments&&... arguments) {
  [[maybe_unused]] const NDRange items{range};
  using Form = detail::FormOf<Kernel, decltype(items.extents)::size(), false>;
  if constexpr (detail::Accepts<Kernel, detail::Item<Form>, Form, detail::CoreOf<detail::ArgumentType<Arguments>>...>) {
    using Real = typename detail::TapeScalar<float, detail::ArgumentType<Arguments>...>::Type;
    using Call = detail::Payload<false, Form::rank, Kernel, detail::ArgumentType<Arguments>...>;
    return detail::find_path<detail::is_covered<detail::AdjointsOfFile, Call>, Real, Form>(
        queue, kernel, items, detail::without_stencil(detail::as_argument(arguments), "adjoin::tape_path")...);
  } else {
    return TapePath::arena;
  }
}

}  // namespace adjoin
