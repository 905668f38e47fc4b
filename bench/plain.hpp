// What the hand-written peers use: a loop in plain CUDA, HIP or OpenMP, with nothing of the library's in it.
#pragma once

#include "harness.hpp"

#if ADJOIN_BACKEND_CUDA
#include <cuda_runtime.h>
#define BENCH_GPU(name) cuda##name
#elif ADJOIN_BACKEND_HIP
#include <hip/hip_runtime.h>
#define BENCH_GPU(name) hip##name
#else
#include <omp.h>

#include <algorithm>
#endif

namespace bench {

#if !ADJOIN_BACKEND_OPENMP

inline auto stream_of(const Queue& queue) { return static_cast<BENCH_GPU(Stream_t)>(queue.native_stream()); }

template <class Body>
__global__ void plain_kernel(int count, Body body) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) body(i);
}

template <class Body>
void plain_for(const Queue& queue, int count, const Body& body) {
  plain_kernel<<<(count + 255) / 256, 256, 0, stream_of(queue)>>>(count, body);
}

#else

template <class Body>
void plain_for(const Queue& /*queue*/, int count, Body body) {
#pragma omp parallel for schedule(static) firstprivate(body)
  for (int i = 0; i < count; ++i) body(i);
}

// Sets `sums` to what `body(i, own)` adds to `own`, of which each thread has a copy.
template <class Point, class Body>
void plain_for_in_copies(int count, adjoin::Span<Point> sums, std::vector<Point>& copies, Body body) {
  const auto size = static_cast<std::size_t>(sums.size());
  copies.resize((omp_get_max_threads() - 1) * size);
#pragma omp parallel firstprivate(body)
  {
    Point* const own = omp_get_thread_num() == 0 ? sums.data() : &copies[(omp_get_thread_num() - 1) * size];
    std::fill_n(own, size, Point{});
#pragma omp for schedule(static)
    for (int i = 0; i < count; ++i) body(i, own);
#pragma omp for schedule(static)
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t at = i; at < copies.size(); at += size) sums.data()[i].vector += copies[at].vector;
    }
  }
}

#endif

template <class Real>
ADJOIN_INLINE void plain_atomic_add([[maybe_unused]] adjoin::PaddedVec3<Real>& to,
                                    [[maybe_unused]] const adjoin::Vec3<Real>& term) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  atomicAdd(reinterpret_cast<float4*>(&to), make_float4(term[0], term[1], term[2], 0));
#elif defined(__CUDA_ARCH__)
  for (int d = 0; d < 3; ++d) atomicAdd(&to[d], term[d]);
#elif defined(__HIP_DEVICE_COMPILE__)
  for (int d = 0; d < 3; ++d) unsafeAtomicAdd(&to[d], term[d]);
#elif ADJOIN_BACKEND_OPENMP
  for (int d = 0; d < 3; ++d) {
#pragma omp atomic
    to[d] += term[d];
  }
#endif
}

// The results, after which the arrays are cleared so that the next contender must write them anew.
template <class... Arrays>
std::vector<double> take(Queue& queue, Arrays&... arrays) {
  std::vector<double> all;
  for (const auto& reals : {bench::reals_of(queue, arrays)...}) all.insert(all.end(), reals.begin(), reals.end());
  (adjoin::clear(queue, arrays), ...);
  return all;
}

}  // namespace bench
