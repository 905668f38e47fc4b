// The memory in which a launch's compact tapes lie, and the argument that brings it.
#pragma once

#include <adjoin/ad/reverse/compact_tape.hpp>
#include <adjoin/ad/reverse/trackers.hpp>

namespace adjoin::detail {

// A launch has fewer workers if their tapes would need more, but at least one.
inline constexpr Index most_arena_bytes = Index{1} << 30;

// Hands out the arrays of a worker's threads. A `Divisor` makes one that is so many times shorter than the tape.
struct ArenaRoom {
  static constexpr bool may_grow = true;
  static constexpr int unrolled = 0;
  std::byte* next;
  int capacity;

  template <class T>
  struct Piece {
    T* first;
    ADJOIN_INLINE Interleaved<T> data() const { return {first}; }
  };

  template <class T, int Divisor = 1>
  ADJOIN_INLINE static Index bytes_of_thread(int capacity) {
    return std::is_empty_v<T> ? 0 : detail::round_up(capacity / Divisor * Index{sizeof(T)}, 64);
  }

  template <class T, int Divisor = 1>
  ADJOIN_INLINE Piece<T> take() {
    const Piece<T> piece{reinterpret_cast<T*>(next)};
    next += bytes_of_thread<T, Divisor>(capacity) * detail::threads_in_worker();
    return piece;
  }
};

// Room for a compact tape of each thread, and for the logs of the trackers of these views.
template <class Real, class... Views>
struct Arena {
  int capacity;
};

template <class Real, class... Views>
struct Binding<Arena<Real, Views...>> : Stateless {
  using Tape = CompactTape<Real>;
  int capacity;
  Index bytes;

  Binding(const Arena<Real, Views...>& arena, Request& request)
      : capacity(arena.capacity),
        bytes(ArenaRoom::bytes_of_thread<TapeEntry<Real>>(capacity) + ArenaRoom::bytes_of_thread<Real>(capacity) +
              (ArenaRoom::bytes_of_thread<typename Tracker<Views, Tape>::Write, entries_per_access>(capacity) + ...)) {
    request.resources.scratch_bytes = bytes;
    request.resources.most_scratch_bytes = most_arena_bytes;
  }

  // It gives what is left for the logs.
  template <class Form>
  ADJOIN_INLINE ArenaRoom view(State& /*state*/, const Context<Form>& context) const {
    ArenaRoom room{context.scratch + bytes * detail::threads_in_worker() * context.worker, capacity};
    const typename Tape::Storage storage{room.take<TapeEntry<Real>>().first, room.take<Real>().first, capacity};
    if (detail::thread_in_worker() == 0) Tape::storage() = storage;
    Lanes<GroupForm<false, 1, 0>>::barrier();
    return room;
  }
};

}  // namespace adjoin::detail
