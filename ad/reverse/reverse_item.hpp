// The reverse of one item: run the kernel on a tape, sweep it, and deliver the adjoints.
#pragma once

#include <adjoin/ad/reverse/arena.hpp>
#include <adjoin/ad/reverse/array_tracker.hpp>
#include <adjoin/ad/reverse/control.hpp>
#include <adjoin/backends/language/stack_size.hpp>

namespace adjoin::detail {

// Hands out room among the locals. A `Site` makes each place of use a function of its own, which nvcc then inlines.
template <int Capacity, bool MayGrow, class Site = void>
struct LocalRoom {
  static constexpr bool may_grow = MayGrow;
  static constexpr int unrolled = Capacity <= default_tape_capacity ? Capacity : 0;

  ADJOIN_INLINE static int capacity() { return Capacity; }
  template <class T, int Divisor = 1>
  ADJOIN_INLINE static Registers<T, Capacity / Divisor> take() {
    return {};
  }
};

template <class Tape, class Room, class Body, int... I, class... Views>
ADJOIN_INLINE void track_on(Tape& tape, Room& room, std::uint64_t aliased, const Body& body,
                            std::integer_sequence<int, I...> /*indices*/, const Views&... views) {
  Tracking<Tape> recording{tape, aliased};
  body(recording,
       Tracker<Views, Tape>(views, recording, I,
                            room.template take<typename Tracker<Views, Tape>::Read, entries_per_access>().data(),
                            room.template take<typename Tracker<Views, Tape>::Write, entries_per_access>().data())...);
}

// Calls `body(recording, trackers...)`. Every array is an object of its own, or none could go to registers.
template <class Tape, class Room, class Body, class... Views>
ADJOIN_INLINE void with_trackers(Room room, std::uint64_t aliased, [[maybe_unused]] int earlier_capacity,
                                 const Body& body, const Views&... views) {
  if constexpr (is_compact<Tape>) {
    Tape tape(earlier_capacity);
    detail::track_on(tape, room, aliased, body, Upto<sizeof...(Views)>{}, views...);
  } else {
    auto adjoints = room.template take<typename Tape::Real>();
    auto stamps = room.template take<int>();
    auto edges = room.template take<Edge<typename Tape::Real>>();
    auto slopes = room.template take<typename Tape::Real>();
    Tape tape(room.capacity(), adjoints.data(), stamps.data(), edges.data(), slopes.data());
    detail::track_on(tape, room, aliased, body, Upto<sizeof...(Views)>{}, views...);
  }
}

// Where a tracker's logs stood at some time.
template <class Tracker>
using MarkedTracker = Both<Tracker*, Both<int, int>>;

// Seeds, sweeps and delivers what has been recorded since the marks.
template <int Unrolled, class Tape, class... Trackers>
ADJOIN_INLINE void sweep_since(Tape& tape, typename Tape::Mark mark, const MarkedTracker<Trackers>&... marked) {
  (marked.first->template seed<Unrolled>(marked.second), ...);
  if constexpr (is_compact<Tape>) {
    tape.sweep_between(adjoin::max(mark, 1), tape.mark(), *marked.first...);
  } else {
    tape.template sweep<Unrolled>(mark);
    (marked.first->template deliver<Unrolled>(marked.second), ...);
  }
}

// Leaves NaN where there would have been a derivative.
template <int Unrolled, class Tape, class... Trackers>
ADJOIN_INLINE void poison([[maybe_unused]] Tape& tape, Trackers&... trackers) {
  if constexpr (is_compact<Tape>) tape.poison(trackers...);
  (trackers.template poison<Unrolled>(), ...);
}

// The capacity that is enough for the tape as it stands, and for every iteration that has overflowed and been rewound.
template <class Tape>
ADJOIN_INLINE int capacity_needed(const Tracking<Tape>& recording) {
  const int of_iterations = recording.fault == tape_overflow ? recording.faulty_argument : 0;
  return detail::round_up(adjoin::max(of_iterations, recording.tape.needed()), entries_per_access);
}

// Reports why there is no derivative.
template <int Unrolled, class Tape, class... Trackers>
ADJOIN_INLINE void give_up(const ReverseControl& control, const Tracking<Tape>& recording, Trackers&... trackers) {
  if (recording.fault != no_fault && recording.fault != tape_overflow) {
    control.reporter[recording.fault].report(recording.faulty_argument, recording.tape.capacity());
  } else if (recording.fault == tape_overflow || recording.tape.overflowed()) {
    const int needed = detail::capacity_needed(recording);
    ReporterAccess::note_greatest(control.reporter[tape_overflow], needed);
    control.reporter[tape_overflow].report(needed, recording.tape.capacity());
  } else {
    control.reporter[stale_value].report();
  }
  detail::poison<Unrolled>(recording.tape, trackers...);
}

// Whether a tape among the locals has not dissolved, as far as the compiler will say.
template <class Tape>
ADJOIN_INLINE bool is_out_of_registers([[maybe_unused]] const Tape& tape) {
  if constexpr (is_compact<Tape>)
    return false;
  else
    return detail::is_known_to_vary(tape.mark().edges);
}

// An item through which `independent_loop` reaches the tape.
template <class Item, class Loop>
struct TapedItem : Item {
  Loop loop_on_tape;
};

// Sweeps and rewinds after each iteration, so that the tape stays as short as one of them.
template <int Unrolled, class Tape, class Body, class... Trackers>
ADJOIN_INLINE void sweep_each_iteration(Index first, Index end, const Body& body, Tracking<Tape>& recording,
                                        const MarkedTracker<Trackers>&... marked) {
  Tape& tape = recording.tape;
  const auto mark = tape.mark();
  const bool is_valid = !tape.overflowed() && recording.fault == no_fault;
  if constexpr (is_compact<Tape>) tape.rewind(mark);  // From here on it stamps its nodes.
  ADJOIN_UNROLL_BY(1)
  for (Index k = first; k < end; ++k) {
    recording.has_output = false;
    body(k);
    if (recording.has_output) {
      // Iterations are measured even after an earlier overflow, so that the error's size is enough for them too.
      if (tape.overflowed()) {
        if (!is_compact<Tape>) recording.refuse(tape_overflow, detail::capacity_needed(recording) - 1);
      } else if (is_valid) {
        detail::sweep_since<Unrolled>(tape, mark, marked...);
      }
    }
    if (is_valid && (recording.fault != no_fault || tape.used_stale_value()))
      detail::poison<Unrolled>(tape, *marked.first...);
    (marked.first->rewind(marked.second), ...);
    tape.rewind(mark);
  }
  recording.has_delivered = recording.has_delivered || (is_valid && !is_compact<Tape>);
  recording.has_output = true;
}

template <class Room, class Kernel, class Item, class... Arguments>
ADJOIN_DETAIL_SIMPLIFY_FIRST void run_on_tape(const Kernel& kernel, const Item& item, const Arguments&... arguments) {
  static_cast<void>(kernel(item, arguments...));
}

template <class Room, class Kernel, class Item, class Tape, class... Trackers>
ADJOIN_INLINE void reverse_tracked(const Kernel& kernel, const Item& item, const ReverseControl& control,
                                   Tracking<Tape>& recording, Trackers&... trackers) {
  Tape& tape = recording.tape;
  const auto loop = [&](Index first, Index end, const auto& body) ADJOIN_LAMBDA {
    if constexpr (is_compact<Tape>) {
      recording.expects_regions = true;
      if (recording.has_writable_leaf) return;
    }
    const bool nested = recording.in_region;
    recording.in_region = true;
    detail::sweep_each_iteration<Room::unrolled>(
        first, end, body, recording, MarkedTracker<Trackers>{__builtin_addressof(trackers), trackers.mark()}...);
    recording.in_region = nested;
  };
  detail::run_on_tape<Room>(kernel, TapedItem<Item, decltype(loop)>{item, loop}, trackers.argument()...);
  if (is_compact<Tape> && recording.expects_regions && recording.has_writable_leaf) return;
  // Taking an early return apart first lets the compiler see that the other path's tape has a fixed length.
  if (Room::unrolled > 0 && !recording.has_output && !tape.overflowed() && recording.fault == no_fault) {
    (trackers.finish(false), ...);
    return;
  }
  if (Room::may_grow && !recording.has_delivered && (tape.overflowed() || detail::is_out_of_registers(tape))) {
    // If another item's loop overflows, the error asks for a tape_capacity, and this item must then fit in it too.
    if (!is_compact<Tape> && tape.overflowed())
      ReporterAccess::note_greatest(control.reporter[tape_overflow], detail::capacity_needed(recording));
    control.left_over.leave(item.ordinal());
    return control.needed.raise(tape.needed());
  }
  if constexpr (is_compact<Tape>) control.left_over.serve(item.ordinal());
  if (tape.overflowed() || tape.used_stale_value() || recording.fault != no_fault)
    return detail::give_up<Room::unrolled>(control, recording, trackers...);
  detail::sweep_since<Room::unrolled>(tape, {}, MarkedTracker<Trackers>{__builtin_addressof(trackers), {}}...);
  (trackers.finish(true), ...);
}

template <class Tape, class Room, class Kernel, class Item, class... Views>
ADJOIN_DETAIL_SIMPLIFY_FIRST void reverse_item(Room room, const Kernel& kernel, const Item& item,
                                               const ReverseControl& control, const Views&... views) {
  // On a compact tape, a run that meets a region too late has done nothing, and is made again.
  bool is_void = false;
  do {
    detail::with_trackers<Tape>(
        room, control.aliased, control.earlier_capacity,
        [&](Tracking<Tape>& recording, auto&&... trackers) ADJOIN_LAMBDA {
          recording.expects_regions = is_void;
          detail::reverse_tracked<Room>(kernel, item, control, recording, trackers...);
          is_void = recording.expects_regions && recording.has_writable_leaf;
        },
        views...);
  } while (is_compact<Tape> && is_void);
}

}  // namespace adjoin::detail
