// Runs the workers of a launch straight on OpenMP, CUDA or HIP.
#pragma once

#include <adjoin/backends/machine/fork.hpp>
#include <adjoin/backends/machine/runtime.hpp>
#include <adjoin/backends/runtime/schedule.hpp>
#include <string>

#if !ADJOIN_BACKEND_OPENMP
#include <adjoin/backends/machine/gpu/vendor.hpp>
#endif

namespace adjoin::detail::runtime {

#if ADJOIN_BACKEND_OPENMP

template <int MaxThreads, class Body>
void run_workers(const Stream& stream, const std::string& /*label*/, const Schedule& schedule, const Body& body) {
  const int workers = schedule.workers;
#pragma omp parallel for schedule(static) num_threads(stream.concurrency) if (workers > 1 && !is_forked_child())
  for (int worker = 0; worker < workers; ++worker) body.run(worker, nullptr);
}

template <int MaxThreads, class Body>
int max_threads(const Stream& /*stream*/, const Body& /*body*/) {
  return max_group_size;
}

#else

__device__ __forceinline__ std::byte* local_memory() {
  extern __shared__ __attribute__((aligned(local_alignment))) std::byte adjoin_local_memory[];
  return adjoin_local_memory;
}

template <class Body>
__global__ void unbounded_entry(const Body body) {
  body.run(static_cast<int>(blockIdx.x), runtime::local_memory());
}

template <int MaxThreads, class Body>
__global__ void __launch_bounds__(MaxThreads) bounded_entry(const Body body) {
  body.run(static_cast<int>(blockIdx.x), runtime::local_memory());
}

template <int MaxThreads, class Body>
const void* entry() {
  if constexpr (MaxThreads == 0) {
    return reinterpret_cast<const void*>(&unbounded_entry<Body>);
  } else {
    return reinterpret_cast<const void*>(&bounded_entry<MaxThreads, Body>);
  }
}

// Threads are laid out along y, as Kokkos lays out a team.
template <int MaxThreads, class Body>
void run_workers(const Stream& stream, const std::string& label, const Schedule& schedule, Body body) {
  void* arguments[] = {std::addressof(body)};
  const gpu::DeviceScope scope(stream.device);
  gpu::check(ADJOIN_DETAIL_GPU(LaunchKernel)(runtime::entry<MaxThreads, Body>(), dim3(schedule.workers),
                                             dim3(1, schedule.threads), arguments, schedule.local_bytes,
                                             static_cast<gpu::StreamHandle>(stream.native)),
             label.c_str());
}

template <int MaxThreads, class Body>
int max_threads(const Stream& stream, const Body& /*body*/) {
  ADJOIN_DETAIL_GPU(FuncAttributes) attributes{};
  const gpu::DeviceScope scope(stream.device);
  gpu::check(ADJOIN_DETAIL_GPU(FuncGetAttributes)(&attributes, runtime::entry<MaxThreads, Body>()), "loading a kernel");
  return attributes.maxThreadsPerBlock;
}

#endif

}  // namespace adjoin::detail::runtime
