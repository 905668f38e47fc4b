// AMD's atomic instructions, all relaxed.
#pragma once

#include <hip/hip_runtime.h>

#include <adjoin/backends/machine/word.hpp>

namespace adjoin::detail::instructions {

inline constexpr std::size_t narrowest_cas = 4;

template <Scope S>
inline constexpr int scope_code = S == Scope::group    ? __HIP_MEMORY_SCOPE_WORKGROUP
                                  : S == Scope::device ? __HIP_MEMORY_SCOPE_AGENT
                                                       : __HIP_MEMORY_SCOPE_SYSTEM;

template <Scope S>
__device__ __forceinline__ void fence(bool /*sequential*/) {
  if constexpr (S == Scope::group)
    __threadfence_block();
  else if constexpr (S == Scope::device)
    __threadfence();
  else
    __threadfence_system();
}

template <Scope S, class W>
__device__ __forceinline__ W compare_and_swap(W* cell, W expected, W desired) {
  __hip_atomic_compare_exchange_strong(cell, &expected, desired, __ATOMIC_RELAXED, __ATOMIC_RELAXED, scope_code<S>);
  return expected;
}

template <Scope S, class W>
__device__ __forceinline__ W load(W* cell) {
  return __hip_atomic_load(cell, __ATOMIC_RELAXED, scope_code<S>);
}

// A first guess for a compare-and-swap loop. It may be stale.
template <Scope S, class W>
__device__ __forceinline__ W guess(W* cell) {
  return instructions::load<S>(cell);
}

template <Scope S, class W>
__device__ __forceinline__ void store(W* cell, W value) {
  __hip_atomic_store(cell, value, __ATOMIC_RELAXED, scope_code<S>);
}

template <Scope S, class W>
__device__ __forceinline__ W exchange(W* cell, W value) {
  return __hip_atomic_exchange(cell, value, __ATOMIC_RELAXED, scope_code<S>);
}

template <AtomicOp Op, Scope S, class T>
__device__ __forceinline__ T update(T* cell, T value) {
  constexpr int order = __ATOMIC_RELAXED;
  // AMD calls this instruction unsafe because it fails on memory that is shared with the host. For that scope the table
  // chooses a compare-and-swap loop instead.
  if constexpr (std::floating_point<T>)
    return unsafeAtomicAdd(cell, value);
  else if constexpr (Op == AtomicOp::add)
    return __hip_atomic_fetch_add(cell, value, order, scope_code<S>);
  else if constexpr (Op == AtomicOp::min)
    return __hip_atomic_fetch_min(cell, value, order, scope_code<S>);
  else if constexpr (Op == AtomicOp::max)
    return __hip_atomic_fetch_max(cell, value, order, scope_code<S>);
  else if constexpr (Op == AtomicOp::bit_and)
    return __hip_atomic_fetch_and(cell, value, order, scope_code<S>);
  else if constexpr (Op == AtomicOp::bit_or)
    return __hip_atomic_fetch_or(cell, value, order, scope_code<S>);
  else
    return __hip_atomic_fetch_xor(cell, value, order, scope_code<S>);
}

__device__ __forceinline__ bool is_global(const void* /*cell*/) { return true; }

__device__ __forceinline__ void trap() { __builtin_trap(); }

}  // namespace adjoin::detail::instructions
