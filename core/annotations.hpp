// The annotation macros that let one function compile for the host and for a GPU.
#pragma once

#if defined(__CUDACC__)
#define ADJOIN_FUNCTION __host__ __device__
#elif defined(__HIP__)
#define ADJOIN_FUNCTION __attribute__((host, device))
#else
/// Marks a function that kernels may call, and leaves its inlining to the compiler.
#define ADJOIN_FUNCTION
#endif

// Set while the adjoint generator compiles a file to read its kernels. Nothing that is compiled then ever runs.
#ifndef ADJOIN_DETAIL_DERIVING
#define ADJOIN_DETAIL_DERIVING 0
#endif

// Marks a function that must appear in the code for the device, though nothing calls it.
#if defined(__CUDACC__) || defined(__HIP__)
#define ADJOIN_DETAIL_ENTRY __attribute__((global, used))
#else
#define ADJOIN_DETAIL_ENTRY __attribute__((used))
#endif

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ADJOIN_DETAIL_SANITIZED
#endif
#endif

// A tape only dissolves into registers when all is inlined. Unoptimised and sanitised builds gain nothing from that,
// and would take many times longer to compile.
#if !defined(__CUDA_ARCH__) && \
    (!defined(__OPTIMIZE__) || defined(__SANITIZE_ADDRESS__) || defined(ADJOIN_DETAIL_SANITIZED))
#define ADJOIN_LAMBDA
#define ADJOIN_DETAIL_FLATTEN
#else
/// Forces a lambda inline: `[&](auto item) ADJOIN_LAMBDA { ... }`.
#define ADJOIN_LAMBDA __attribute__((always_inline))
#if defined(__CUDACC__) || defined(__HIP__)
#define ADJOIN_DETAIL_FLATTEN
#else
#define ADJOIN_DETAIL_FLATTEN __attribute__((flatten))
#endif
#endif

/// Marks a helper that kernels call, and forces it inline.
#define ADJOIN_INLINE ADJOIN_LAMBDA ADJOIN_FUNCTION inline

// Marks a rare path, which would only swell the kernels that it was inlined into.
#define ADJOIN_DETAIL_APART __attribute__((noinline)) ADJOIN_FUNCTION

/// Marks the call operator of a kernel.
#define ADJOIN_KERNEL ADJOIN_INLINE

#define ADJOIN_DETAIL_PRAGMA(text) _Pragma(#text)

#if defined(__CUDA_ARCH__) || defined(__clang__)
#define ADJOIN_UNROLL ADJOIN_DETAIL_PRAGMA(unroll)
#define ADJOIN_UNROLL_BY(count) ADJOIN_DETAIL_PRAGMA(unroll count)
#elif defined(__CUDACC__)
#define ADJOIN_UNROLL
#define ADJOIN_UNROLL_BY(count)
#else
/// Asks for the loop that follows, whose length is known at compile time, to be unrolled.
#define ADJOIN_UNROLL ADJOIN_DETAIL_PRAGMA(GCC unroll 32)
/// The same, `count` iterations at a time.
#define ADJOIN_UNROLL_BY(count) ADJOIN_DETAIL_PRAGMA(GCC unroll count)
#endif

// For a loop that indexes local arrays, which on a GPU stay in registers only if it is unrolled.
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
#define ADJOIN_DETAIL_UNROLL_ON_GPU ADJOIN_UNROLL
#else
#define ADJOIN_DETAIL_UNROLL_ON_GPU
#endif

// Whether two copies of the same arithmetic round alike, within a function marked `ADJOIN_DETAIL_AS_WRITTEN`.
#if defined(__CUDACC__) || defined(__clang__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#define ADJOIN_DETAIL_ROUNDS_ALIKE 0
#else
#define ADJOIN_DETAIL_ROUNDS_ALIKE 1
#endif
#if ADJOIN_DETAIL_ROUNDS_ALIKE && defined(__FP_FAST_FMA)
#define ADJOIN_DETAIL_AS_WRITTEN __attribute__((noinline, flatten, optimize("fp-contract=off")))
#else
#define ADJOIN_DETAIL_AS_WRITTEN ADJOIN_INLINE
#endif

// Zeroes the padding of an object, and tells whether the compiler could.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define ADJOIN_DETAIL_CLEAR_PADDING(address) (__builtin_clear_padding(address), true)
#else
#define ADJOIN_DETAIL_CLEAR_PADDING(address) false
#endif

// Says that no turn of the loop that follows touches what another writes. clang would warn where that does not help it.
#if defined(__CUDACC__) || defined(__clang__)
#define ADJOIN_DETAIL_INDEPENDENT
#else
#define ADJOIN_DETAIL_INDEPENDENT _Pragma("GCC ivdep")
#endif

// g++ can unroll a loop whose length only becomes a constant after inlining. The LLVM-based compilers learn it too
// late.
#if defined(__CUDACC__) || defined(__clang__)
#define ADJOIN_DETAIL_LATE_UNROLLING 0
#else
#define ADJOIN_DETAIL_LATE_UNROLLING 1
#endif

// nvcc simplifies a function before it inlines it, unless forced. A tape needs those extra rounds to reach registers.
#if defined(__CUDA_ARCH__)
#define ADJOIN_DETAIL_SIMPLIFY_FIRST ADJOIN_FUNCTION inline
#else
#define ADJOIN_DETAIL_SIMPLIFY_FIRST ADJOIN_INLINE
#endif

// clang's CUDA headers have `pow` and its like for any two types whose `numeric_limits` are specialised, and prefer
// those to ours. This member of such a specialisation is still true, but fails their test, which joins two with &&.
#if defined(__clang__) && defined(__CUDA__)
#define ADJOIN_DETAIL_NOT_FOR_CUDA_MATH                 \
  static constexpr struct Specialised {                 \
    constexpr operator bool() const { return true; }    \
    friend void operator&&(Specialised, bool) = delete; \
    friend void operator&&(bool, Specialised) = delete; \
  } is_specialized{};
#else
#define ADJOIN_DETAIL_NOT_FOR_CUDA_MATH
#endif

// Marks a deduction guide that kernels use. From version 22.1 on, clang takes all of them so, and warns of the mark.
#if defined(__clang__) && !defined(__NVCC__) && 100 * __clang_major__ + __clang_minor__ >= 2201
#define ADJOIN_DETAIL_GUIDE
#else
#define ADJOIN_DETAIL_GUIDE ADJOIN_FUNCTION
#endif
