// Streams, memory and fences straight from OpenMP, CUDA or HIP, for machines without Kokkos.
//
// It implements machine/runtime.hpp. Read `open` first, and then `run_workers` in launch.hpp.
#include <adjoin/backends/machine/runtime.hpp>

#if ADJOIN_BACKEND_OPENMP
#include <omp.h>

#include <cstring>
#else
#include <adjoin/backends/machine/gpu/vendor.hpp>
#endif

namespace adjoin::detail::runtime {

std::string kokkos_version() { return ""; }

#if ADJOIN_BACKEND_OPENMP

std::shared_ptr<Stream> open(int /*device*/, int /*priority*/) {
  return std::make_shared<Stream>(Stream{.concurrency = omp_get_max_threads()});
}

native::Handle allocate(const Stream& /*stream*/, std::size_t bytes) { return native::allocate_pinned(bytes); }

void copy(const Stream& /*stream*/, void* to, const void* from, std::size_t bytes, Direction /*direction*/) {
  std::memcpy(to, from, bytes);
}

void fence(const Stream& /*stream*/) {}

#else

std::shared_ptr<Stream> open(int device, int priority) {
  struct OwningStream : Stream {
    native::Handle owned;
  };
  if (device < 0) gpu::check(ADJOIN_DETAIL_GPU(GetDevice)(&device), "finding the current device");
  const native::Handle stream = native::create_stream(device, priority);
  return std::make_shared<OwningStream>(OwningStream{{.device = device, .native = stream.get()}, stream});
}

native::Handle allocate(const Stream& stream, std::size_t bytes) {
  const gpu::DeviceScope scope(stream.device);
  void* data = nullptr;
  if (!gpu::succeeded(ADJOIN_DETAIL_GPU(Malloc)(&data, bytes))) return nullptr;
  return {data, [device = stream.device](void* done) {
            gpu::release_on(device, [&] { gpu::succeeded(ADJOIN_DETAIL_GPU(Free)(done)); });
          }};
}

void copy(const Stream& stream, void* to, const void* from, std::size_t bytes, Direction /*direction*/) {
  gpu::require_not_forked();
  gpu::check(ADJOIN_DETAIL_GPU(MemcpyAsync)(to, from, bytes, ADJOIN_DETAIL_GPU(MemcpyDefault),
                                            static_cast<gpu::StreamHandle>(stream.native)),
             "copying memory");
}

void fence(const Stream& stream) {
  gpu::require_not_forked();
  gpu::check(ADJOIN_DETAIL_GPU(StreamSynchronize)(static_cast<gpu::StreamHandle>(stream.native)), "a kernel or copy");
}

#endif

}  // namespace adjoin::detail::runtime
