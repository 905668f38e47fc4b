// Prefetches and streaming stores, for host kernels that do little but move memory.
#pragma once

#include <adjoin/backends/machine/target.hpp>
#include <adjoin/core/scalar.hpp>

#if ADJOIN_BACKEND_OPENMP && defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace adjoin::detail {

// Starts to fetch memory that the host will soon use. A GPU hides the wait behind other threads.
ADJOIN_INLINE void prefetch([[maybe_unused]] const void* first, [[maybe_unused]] Index bytes = 1) {
#if ADJOIN_BACKEND_OPENMP
  // Only the start of a long range is requested, since the hardware's prefetcher then follows by itself.
  for (Index at = 0; at < bytes && at < 512; at += 64) __builtin_prefetch(static_cast<const char*>(first) + at);
#endif
}

// Copies whole 16-byte words past the host's caches, which spares reading what is about to be overwritten. The thread
// calls `end_streaming` after its last.
ADJOIN_INLINE void stream_words(void* to, const void* from, Index count) {
#if ADJOIN_BACKEND_OPENMP && defined(__SSE2__)
  for (Index k = 0; k < count; ++k)
    _mm_stream_si128(static_cast<__m128i*>(to) + k, _mm_load_si128(static_cast<const __m128i*>(from) + k));
#else
  __builtin_memcpy(to, from, 16 * count);
#endif
}

ADJOIN_INLINE void end_streaming() {
#if ADJOIN_BACKEND_OPENMP && defined(__SSE2__)
  _mm_sfence();
#endif
}

}  // namespace adjoin::detail
