// CUDA's atomic instructions, all relaxed.
#pragma once

#include <adjoin/backends/machine/word.hpp>

static_assert(__CUDA_ARCH__ >= ADJOIN_DETAIL_ARCHITECTURE * 10,
              "adjoin: this file is compiled for an older GPU than the library was configured for");

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_SCOPED_CALL(name, ...) \
  if constexpr (S == Scope::group)           \
    return name##_block(__VA_ARGS__);        \
  else if constexpr (S == Scope::device)     \
    return name(__VA_ARGS__);                \
  else                                       \
    return name##_system(__VA_ARGS__)

#define ADJOIN_DETAIL_SCOPED_PTX(before, after, ...) \
  if constexpr (S == Scope::group)                   \
    asm volatile(before ".cta" after __VA_ARGS__);   \
  else if constexpr (S == Scope::device)             \
    asm volatile(before ".gpu" after __VA_ARGS__);   \
  else                                               \
    asm volatile(before ".sys" after __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

namespace adjoin::detail::instructions {

inline constexpr std::size_t narrowest_cas = 4;

template <Scope S>
__device__ __forceinline__ void fence(bool /*sequential*/) {
  ADJOIN_DETAIL_SCOPED_CALL(__threadfence);
}

template <Scope S, class W>
__device__ __forceinline__ W compare_and_swap(W* cell, W expected, W desired) {
  if constexpr (sizeof(W) == 16) {
    W old;
    ADJOIN_DETAIL_SCOPED_PTX("{.reg .b128 a, b, c; mov.b128 b, {%3, %4}; mov.b128 c, {%5, %6}; atom.relaxed",
                             ".cas.b128 a, [%2], b, c; mov.b128 {%0, %1}, a;}", : "=l"(old.low),
                             "=l"(old.high) : "l"(cell), "l"(expected.low), "l"(expected.high), "l"(desired.low),
                             "l"(desired.high) : "memory");
    return old;
  } else {
    ADJOIN_DETAIL_SCOPED_CALL(atomicCAS, cell, expected, desired);
  }
}

// Before Volta there is no scoped load, and a volatile one is coherent at every scope.
template <Scope S, class W>
__device__ __forceinline__ W load(W* cell) {
  W value;
  if constexpr (sizeof(W) == 16) {
    ADJOIN_DETAIL_SCOPED_PTX("{.reg .b128 a; ld.relaxed", ".b128 a, [%2]; mov.b128 {%0, %1}, a;}", : "=l"(value.low),
                             "=l"(value.high) : "l"(cell) : "memory");
  } else if constexpr (sizeof(W) == 8 && __CUDA_ARCH__ >= 700) {
    ADJOIN_DETAIL_SCOPED_PTX("ld.relaxed", ".b64 %0, [%1];", : "=l"(value) : "l"(cell) : "memory");
  } else if constexpr (sizeof(W) == 4 && __CUDA_ARCH__ >= 700) {
    ADJOIN_DETAIL_SCOPED_PTX("ld.relaxed", ".b32 %0, [%1];", : "=r"(value) : "l"(cell) : "memory");
  } else {
    value = *static_cast<volatile W*>(cell);
  }
  return value;
}

// A first guess for a compare-and-swap loop. It may be stale, so the multiprocessor's own cache may serve it.
template <Scope S, class W>
__device__ __forceinline__ W guess(W* cell) {
  return instructions::load<Scope::group>(cell);
}

template <Scope S, class W>
__device__ __forceinline__ void store(W* cell, W value) {
  if constexpr (sizeof(W) == 16) {
    ADJOIN_DETAIL_SCOPED_PTX("{.reg .b128 a; mov.b128 a, {%1, %2}; st.relaxed", ".b128 [%0], a;}", : : "l"(cell),
                             "l"(value.low), "l"(value.high) : "memory");
  } else if constexpr (sizeof(W) == 8 && __CUDA_ARCH__ >= 700) {
    ADJOIN_DETAIL_SCOPED_PTX("st.relaxed", ".b64 [%0], %1;", : : "l"(cell), "l"(value) : "memory");
  } else if constexpr (sizeof(W) == 4 && __CUDA_ARCH__ >= 700) {
    ADJOIN_DETAIL_SCOPED_PTX("st.relaxed", ".b32 [%0], %1;", : : "l"(cell), "r"(value) : "memory");
  } else {
    *static_cast<volatile W*>(cell) = value;
  }
}

template <Scope S, class W>
__device__ __forceinline__ W exchange(W* cell, W value) {
  if constexpr (sizeof(W) == 16) {
    W old;
    ADJOIN_DETAIL_SCOPED_PTX("{.reg .b128 a, b; mov.b128 b, {%3, %4}; atom.relaxed",
                             ".exch.b128 a, [%2], b; mov.b128 {%0, %1}, a;}", : "=l"(old.low),
                             "=l"(old.high) : "l"(cell), "l"(value.low), "l"(value.high) : "memory");
    return old;
  } else {
    ADJOIN_DETAIL_SCOPED_CALL(atomicExch, cell, value);
  }
}

template <Scope S, class T>
__device__ __forceinline__ T add(T* cell, T value) {
  ADJOIN_DETAIL_SCOPED_CALL(atomicAdd, cell, value);
}

template <AtomicOp Op, Scope S, class T>
__device__ __forceinline__ T update(T* cell, T value) {
  if constexpr (std::same_as<T, Half>) {
    ADJOIN_DETAIL_SCOPED_PTX("atom.relaxed", ".add.noftz.f16 %0, [%1], %0;", : "+h"(value.bits) : "l"(cell) : "memory");
    return value;
  } else if constexpr (std::same_as<T, BFloat16>) {
    ADJOIN_DETAIL_SCOPED_PTX("atom.relaxed",
                             ".add.noftz.bf16 %0, [%1], %0;", : "+h"(value.bits) : "l"(cell) : "memory");
    return value;
  } else if constexpr (FloatVector<T>) {
    using Vector = std::conditional_t<sizeof(T) == 8, float2, float4>;
    return detail::bit_cast<T>(instructions::add<S>(reinterpret_cast<Vector*>(cell), detail::bit_cast<Vector>(value)));
  } else if constexpr (Op == AtomicOp::add) {
    return instructions::add<S>(cell, value);
  } else if constexpr (Op == AtomicOp::min) {
    ADJOIN_DETAIL_SCOPED_CALL(atomicMin, cell, value);
  } else if constexpr (Op == AtomicOp::max) {
    ADJOIN_DETAIL_SCOPED_CALL(atomicMax, cell, value);
  } else if constexpr (Op == AtomicOp::bit_and) {
    ADJOIN_DETAIL_SCOPED_CALL(atomicAnd, cell, value);
  } else if constexpr (Op == AtomicOp::bit_or) {
    ADJOIN_DETAIL_SCOPED_CALL(atomicOr, cell, value);
  } else {
    ADJOIN_DETAIL_SCOPED_CALL(atomicXor, cell, value);
  }
}

template <NarrowFloat T>
__device__ __forceinline__ void add_pair(unsigned* pair, unsigned values) {
  if constexpr (std::same_as<T, Half>) {
    asm volatile("red.relaxed.gpu.add.noftz.f16x2 [%0], %1;" : : "l"(pair), "r"(values) : "memory");
  } else {
    asm volatile("red.relaxed.gpu.add.noftz.bf16x2 [%0], %1;" : : "l"(pair), "r"(values) : "memory");
  }
}

// Vector adds exist for global memory alone.
__device__ __forceinline__ bool is_global(const void* cell) { return __isGlobal(cell) != 0; }

__device__ __forceinline__ void trap() { __trap(); }

}  // namespace adjoin::detail::instructions

#undef ADJOIN_DETAIL_SCOPED_CALL
#undef ADJOIN_DETAIL_SCOPED_PTX
