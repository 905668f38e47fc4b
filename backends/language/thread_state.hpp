// Memory that any code in a kernel can reach without being handed its address, and arrays that threads share out.
#pragma once

#include <adjoin/backends/language/group.hpp>
#include <adjoin/backends/machine/raw_memory.hpp>

namespace adjoin::detail {

// One T for each worker, and one for each thread. They are not initialised.
#if ADJOIN_BACKEND_OPENMP

template <class T>
ADJOIN_INLINE T& state_of_worker() {
  static thread_local T state;
  return state;
}

template <class T>
ADJOIN_INLINE T& state_of_thread() {
  return detail::state_of_worker<T>();
}

#else

template <class T>
ADJOIN_INLINE T& state_of_worker() {
  return *gpu::static_local_memory<T, 1, T>();
}

template <class T>
ADJOIN_INLINE T& state_of_thread() {
  return gpu::static_local_memory<T, max_group_size, T>()[gpu::thread()];
}

#endif

// The calling thread's share of an array in global memory. The shares of a worker's threads alternate element by
// element, so that a GPU's threads read and write whole lines together.
template <class T>
struct Interleaved {
  T* first;

  ADJOIN_INLINE T& of_thread(int thread, int k) const {
    return detail::in_global_memory(first)[Index{k} * detail::threads_in_worker() + thread];
  }
  ADJOIN_INLINE T& operator[](int k) const { return of_thread(detail::thread_in_worker(), k); }
  ADJOIN_INLINE Interleaved from(int k) const { return {first + Index{k} * detail::threads_in_worker()}; }
};

}  // namespace adjoin::detail
