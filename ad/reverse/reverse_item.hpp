// The reverse of one item: run the kernel on a tape, sweep it, and deliver the adjoints.
#pragma once

#include <adjoin/ad/reverse/array_tracker.hpp>

namespace adjoin::detail {

inline constexpr int default_tape_capacity = 256;

// What a reverse launch tells its items.
struct ReverseControl {
  Reporter reporter;
  HighWaterMark needed;
  std::uint64_t aliased = 0;
  int capacity = 0;    // Of a tape in the arena.
  int done_up_to = 0;  // Items that need no more than this were served by an earlier launch.
  bool may_grow = true;
};

// Hands out room among the locals. A `Site` makes each place of use a function of its own, which nvcc then inlines.
template <int Capacity, class Site = void>
struct LocalRoom {
  static constexpr int unrolled = Capacity <= default_tape_capacity ? Capacity : 0;

  ADJOIN_INLINE static int capacity() { return Capacity; }
  template <class T, int Divisor = 1>
  ADJOIN_INLINE static Registers<T, Capacity / Divisor> take() {
    return {};
  }
};

// Hands out a thread's share of the queue's arena.
struct ArenaRoom {
  static constexpr int unrolled = 0;
  std::byte* next;
  int entries;

  template <class T>
  struct Piece {
    T* first;
    ADJOIN_INLINE T* data() const { return first; }
  };

  template <class T, int Divisor = 1>
  ADJOIN_INLINE static Index bytes(int entries) {
    return detail::round_up(entries / Divisor * static_cast<Index>(sizeof(T)), 16);
  }

  ADJOIN_INLINE int capacity() const { return entries; }
  template <class T, int Divisor = 1>
  ADJOIN_INLINE Piece<T> take() {
    next += bytes<T, Divisor>(entries);
    return {reinterpret_cast<T*>(next - bytes<T, Divisor>(entries))};
  }
};

template <class Tape, class... Views>
Index arena_bytes(int capacity) {
  using Real = typename Tape::Real;
  return 2 * ArenaRoom::bytes<Real>(capacity) + ArenaRoom::bytes<int>(capacity) +
         ArenaRoom::bytes<Edge<typename Tape::Real>>(capacity) +
         ((ArenaRoom::bytes<typename Tracker<Views, Tape>::Read, entries_per_access>(capacity) +
           ArenaRoom::bytes<typename Tracker<Views, Tape>::Write, entries_per_access>(capacity)) +
          ...);
}

// Calls `body(recording, trackers...)`. Every array is an object of its own, or none could go to registers.
template <class Tape, class Room, class Body, int... I, class... Views>
ADJOIN_INLINE void with_trackers(Room& room, std::uint64_t aliased, const Body& body,
                                 std::integer_sequence<int, I...> /*indices*/, const Views&... views) {
  auto adjoints = room.template take<typename Tape::Real>();
  auto stamps = room.template take<int>();
  auto edges = room.template take<Edge<typename Tape::Real>>();
  auto slopes = room.template take<typename Tape::Real>();
  Tape tape(room.capacity(), adjoints.data(), stamps.data(), edges.data(), slopes.data());
  Tracking<Tape> recording{tape, aliased};
  body(recording,
       Tracker<Views, Tape>(views, recording, I,
                            room.template take<typename Tracker<Views, Tape>::Read, entries_per_access>().data(),
                            room.template take<typename Tracker<Views, Tape>::Write, entries_per_access>().data())...);
}

// The capacity that is enough for the tape as it stands, and for every iteration that has overflowed and been rewound.
template <class Tape>
ADJOIN_INLINE int capacity_needed(const Tracking<Tape>& recording) {
  const int of_iterations = recording.fault == tape_overflow ? recording.faulty_argument : 0;
  return detail::round_up(adjoin::max(of_iterations, recording.tape.needed()), entries_per_access);
}

// Reports why there is no derivative, and leaves NaN where there would have been one.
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
  (trackers.template poison<Unrolled>(), ...);
}

// An item through which `independent_loop` reaches the tape.
template <class Item, class Loop>
struct TapedItem : Item {
  Loop loop_on_tape;
};

// Sweeps and rewinds after each iteration, so that the tape stays as short as one of them.
template <int Unrolled, class Tape, class Body, class... Trackers>
ADJOIN_INLINE void sweep_each_iteration(Index first, Index end, const Body& body, Tracking<Tape>& recording,
                                        const Both<Trackers*, Both<int, int>>&... marked) {
  Tape& tape = recording.tape;
  const auto mark = tape.mark();
  const bool is_valid = !tape.overflowed() && recording.fault == no_fault;
  ADJOIN_UNROLL_BY(1)
  for (Index k = first; k < end; ++k) {
    recording.has_output = false;
    body(k);
    if (recording.has_output) {
      // Iterations are measured even after an earlier overflow, so that the error's size is enough for them too.
      if (tape.overflowed()) {
        recording.refuse(tape_overflow, detail::capacity_needed(recording) - 1);
      } else if (is_valid) {
        (marked.first->template seed<Unrolled>(marked.second), ...);
        tape.template sweep<Unrolled>(mark);
        (marked.first->template deliver<Unrolled>(marked.second), ...);
      }
    }
    if (is_valid && (recording.fault != no_fault || tape.used_stale_value()))
      (marked.first->template poison<Unrolled>(), ...);
    (marked.first->rewind(marked.second), ...);
    tape.rewind(mark);
  }
  recording.has_delivered = recording.has_delivered || is_valid;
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
    const bool nested = recording.in_region;
    recording.in_region = true;
    if constexpr (std::same_as<Room, ArenaRoom>) {
      // An item that got this far within its first room swept the loop in that launch, though here it needs more.
      recording.has_delivered = recording.has_delivered || tape.needed() <= default_tape_capacity;
      for (Index k = first; k < end; ++k) body(k);
    } else {
      detail::sweep_each_iteration<Room::unrolled>(
          first, end, body, recording,
          Both<Trackers*, Both<int, int>>{__builtin_addressof(trackers), trackers.mark()}...);
    }
    recording.in_region = nested;
  };
  detail::run_on_tape<Room>(kernel, TapedItem<Item, decltype(loop)>{item, loop}, trackers.argument()...);
  if (std::same_as<Room, ArenaRoom> && recording.has_delivered) return;
  // Taking an early return apart first lets the compiler see that the other path's tape has a fixed length.
  if (Room::unrolled > 0 && !recording.has_output && !tape.overflowed() && recording.fault == no_fault) {
    (trackers.finish(false), ...);
    return;
  }
  if (tape.overflowed() && control.may_grow && !recording.has_delivered) {
    // If another item's loop overflows, the error asks for a tape_capacity, and this item must then fit in it too.
    if constexpr (!std::same_as<Room, ArenaRoom>)
      ReporterAccess::note_greatest(control.reporter[tape_overflow], detail::capacity_needed(recording));
    return control.needed.raise(tape.needed());
  }
  if (Room::unrolled == 0 && tape.needed() <= control.done_up_to) return;
  if (tape.overflowed() || tape.used_stale_value() || recording.fault != no_fault)
    return detail::give_up<Room::unrolled>(control, recording, trackers...);
  (trackers.template seed<Room::unrolled>({}), ...);
  tape.template sweep<Room::unrolled>();
  (trackers.template deliver<Room::unrolled>({}), ...);
  (trackers.finish(true), ...);
}

template <class Real, class Room, class Kernel, class Item, class... Views>
ADJOIN_DETAIL_SIMPLIFY_FIRST void reverse_item(Room room, const Kernel& kernel, const Item& item,
                                               const ReverseControl& control, const Views&... views) {
  detail::with_trackers<Tape<Real>>(
      room, control.aliased,
      [&](Tracking<Tape<Real>>& recording, auto&&... trackers)
          ADJOIN_LAMBDA { detail::reverse_tracked<Room>(kernel, item, control, recording, trackers...); },
      Upto<sizeof...(Views)>{}, views...);
}

}  // namespace adjoin::detail
