// Loads and stores through untyped addresses, for code that knows only the bytes of its data.
#pragma once

#include <adjoin/backends/machine/target.hpp>
#include <adjoin/core/vec.hpp>

namespace adjoin::detail {

template <class T, int Alignment = alignof(T)>
ADJOIN_INLINE T load(const char* from) {
  T value;
  __builtin_memcpy(&value, __builtin_assume_aligned(from, Alignment), sizeof(T));
  return value;
}

template <class T, int Alignment = alignof(T)>
ADJOIN_INLINE void store(char* to, const T& value) {
  __builtin_memcpy(__builtin_assume_aligned(to, Alignment), &value, sizeof(T));
}

// The same load, from a kernel's own parameters. nvcc copies them all to the stack if their address goes to a function.
template <class T, int Alignment = alignof(T)>
ADJOIN_INLINE T load_parameter(const char* from) {
#if defined(__CUDA_ARCH__)
  if constexpr (Alignment >= alignof(T))
    return *reinterpret_cast<const T*>(from);
  else
#endif
    return detail::load<T, Alignment>(from);
}

// The same load, from global memory that the running launch does not write. CUDA may then move it past atomics.
template <class T, int Alignment = alignof(T)>
ADJOIN_INLINE T load_unchanging(const char* from) {
#if defined(__CUDA_ARCH__)
  if constexpr (Alignment >= sizeof(T) && std::floating_point<T>) {
    return __ldg(reinterpret_cast<const T*>(from));
  } else if constexpr (Alignment >= sizeof(T)) {
    using Narrow = std::conditional_t<sizeof(T) == 1, char, std::conditional_t<sizeof(T) == 2, short, int>>;
    using Wide = std::conditional_t<sizeof(T) == 16, int4, std::conditional_t<is_vec<T>, int2, long long>>;
    return detail::bit_cast<T>(__ldg(reinterpret_cast<const std::conditional_t<sizeof(T) <= 4, Narrow, Wide>*>(from)));
  } else
#endif
  {
    return detail::load<T, Alignment>(from);
  }
}

// Tells CUDA that an address is in global memory, which spares each atomic a test for local memory.
template <class T>
ADJOIN_INLINE T* in_global_memory(T* address) {
#if defined(__CUDA_ARCH__)
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

}  // namespace adjoin::detail
