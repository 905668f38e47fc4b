// The host's atomic instructions, all relaxed. A group runs on one thread, so group scope needs none.
#pragma once

#include <adjoin/backends/machine/word.hpp>
#include <cstring>

namespace adjoin::detail::instructions {

inline constexpr std::size_t narrowest_cas = 1;

template <Scope S>
inline void fence(bool sequential) {
  if constexpr (S != Scope::group) {
    if (sequential) {
      __atomic_thread_fence(__ATOMIC_SEQ_CST);
    } else {
      __atomic_thread_fence(__ATOMIC_ACQ_REL);
    }
  }
}

// The cell's own type may be any other, so plain accesses go through memcpy.
template <class W>
ADJOIN_INLINE W replace_plainly(W* cell, W value) {
  W old;
  std::memcpy(&old, cell, sizeof(W));
  std::memcpy(cell, &value, sizeof(W));
  return old;
}

// Returns what the cell held.
template <Scope S, class W>
ADJOIN_INLINE W compare_and_swap(W* cell, W expected, W desired) {
  if constexpr (S == Scope::group) {
    W old;
    std::memcpy(&old, cell, sizeof(W));
    if (old == expected) std::memcpy(cell, &desired, sizeof(W));
    return old;
  } else if constexpr (sizeof(W) == 16) {
    // The compiler's builtin would call libatomic, which may take a lock.
#if defined(__x86_64__)
    asm volatile("lock cmpxchg16b %0"
                 : "+m"(*cell), "+a"(expected.low), "+d"(expected.high)
                 : "b"(desired.low), "c"(desired.high)
                 : "cc", "memory");
#endif
    return expected;
  } else {
    __atomic_compare_exchange_n(cell, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
  }
}

template <Scope S, class W>
ADJOIN_INLINE W load(W* cell) {
  if constexpr (S == Scope::group) {
    W value;
    std::memcpy(&value, cell, sizeof(W));
    return value;
  } else if constexpr (sizeof(W) == 16) {
    return instructions::compare_and_swap<S>(cell, W{}, W{});
  } else {
    return __atomic_load_n(cell, __ATOMIC_RELAXED);
  }
}

// A first guess for a compare-and-swap loop. It may be stale.
template <Scope S, class W>
ADJOIN_INLINE W guess(W* cell) {
  return instructions::load<S>(cell);
}

template <Scope S, class W>
ADJOIN_INLINE void store(W* cell, W value) {
  if constexpr (S == Scope::group) {
    instructions::replace_plainly(cell, value);
  } else {
    __atomic_store_n(cell, value, __ATOMIC_RELAXED);
  }
}

template <Scope S, class W>
ADJOIN_INLINE W exchange(W* cell, W value) {
  if constexpr (S == Scope::group) {
    return instructions::replace_plainly(cell, value);
  } else {
    return __atomic_exchange_n(cell, value, __ATOMIC_RELAXED);
  }
}

template <AtomicOp Op, Scope S, class T>
ADJOIN_INLINE T update(T* cell, T value) {
  if constexpr (Op == AtomicOp::add)
    return __atomic_fetch_add(cell, value, __ATOMIC_RELAXED);
  else if constexpr (Op == AtomicOp::bit_and)
    return __atomic_fetch_and(cell, value, __ATOMIC_RELAXED);
  else if constexpr (Op == AtomicOp::bit_or)
    return __atomic_fetch_or(cell, value, __ATOMIC_RELAXED);
  else
    return __atomic_fetch_xor(cell, value, __ATOMIC_RELAXED);
}

ADJOIN_INLINE bool is_global(const void* /*cell*/) { return true; }

[[noreturn]] inline void trap() { __builtin_trap(); }

}  // namespace adjoin::detail::instructions
