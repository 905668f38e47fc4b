// Devices, streams, events and pinned memory on CUDA and HIP.
#include <adjoin/backends/machine/gpu/vendor.hpp>
#include <adjoin/backends/machine/native.hpp>
#include <adjoin/core/error.hpp>

namespace adjoin::detail {

bool gpu::succeeded(Status status) {
  if (status == ADJOIN_DETAIL_GPU(Success)) return true;
  static_cast<void>(ADJOIN_DETAIL_GPU(GetLastError)());
  return false;
}

void gpu::check(Status status, const char* action) {
  if (!succeeded(status)) {
    throw DeviceError(std::string(action) + " failed: " + ADJOIN_DETAIL_GPU(GetErrorString)(status));
  }
}

namespace native {
namespace {

// Kokkos keeps 8 bytes of local memory for each item of the largest group, and collectives and sums need some too.
// Both runtimes state the same limit, so that a kernel that runs under one runs under the other.
constexpr Index reserved_local_bytes = Index{12} * 1024;

gpu::StreamHandle as_stream(void* stream) { return static_cast<gpu::StreamHandle>(stream); }
gpu::EventHandle as_event(void* event) { return static_cast<gpu::EventHandle>(event); }

}  // namespace

int device_count() {
  int count = 0;
  return gpu::succeeded(ADJOIN_DETAIL_GPU(GetDeviceCount)(&count)) ? count : 0;
}

std::string why_no_device() {
  int count = 0;
  const gpu::Status status = ADJOIN_DETAIL_GPU(GetDeviceCount)(&count);
  return gpu::succeeded(status) ? "" : std::string(" (") + ADJOIN_DETAIL_GPU(GetErrorString)(status) + ")";
}

DeviceInfo describe(int device) {
#if ADJOIN_BACKEND_CUDA
  cudaDeviceProp properties{};
  gpu::check(cudaGetDeviceProperties(&properties, device), "querying the device");
  const std::string architecture = "sm_" + std::to_string(10 * properties.major + properties.minor);
#else
  hipDeviceProp_t properties{};
  gpu::check(hipGetDeviceProperties(&properties, device), "querying the device");
  const std::string with_features = properties.gcnArchName;
  const std::string architecture = with_features.substr(0, with_features.find(':'));
#endif
  return {.name = properties.name,
          .architecture = architecture,
          .compute_units = properties.multiProcessorCount,
          .subgroup_width = properties.warpSize,
          .max_local_bytes = static_cast<Index>(properties.sharedMemPerBlock) - reserved_local_bytes,
          .memory_bytes = static_cast<Index>(properties.totalGlobalMem)};
}

Index free_bytes(int device) {
  gpu::select(device);
  std::size_t available = 0;
  std::size_t total = 0;
  gpu::check(ADJOIN_DETAIL_GPU(MemGetInfo)(&available, &total), "querying the device's memory");
  return static_cast<Index>(available);
}

Handle create_stream(int device, int priority) {
  gpu::select(device);
  int least = 0;
  int greatest = 0;
  gpu::check(ADJOIN_DETAIL_GPU(DeviceGetStreamPriorityRange)(&least, &greatest), "querying stream priorities");
  const int level = priority == 0 ? (least + greatest) / 2 : (priority > 0 ? greatest : least);
  gpu::StreamHandle stream = nullptr;
  gpu::check(ADJOIN_DETAIL_GPU(StreamCreateWithPriority)(&stream, ADJOIN_DETAIL_GPU(StreamNonBlocking), level),
             "creating a stream");
  return {stream, [](void* done) { gpu::succeeded(ADJOIN_DETAIL_GPU(StreamDestroy)(as_stream(done))); }};
}

Handle create_event(int device) {
  gpu::select(device);
  gpu::EventHandle event = nullptr;
  gpu::check(ADJOIN_DETAIL_GPU(EventCreateWithFlags)(&event, ADJOIN_DETAIL_GPU(EventDisableTiming)),
             "creating an event");
  return {event, [](void* done) { gpu::succeeded(ADJOIN_DETAIL_GPU(EventDestroy)(as_event(done))); }};
}

void record(void* event, void* stream) {
  gpu::check(ADJOIN_DETAIL_GPU(EventRecord)(as_event(event), as_stream(stream)), "recording an event");
}

void wait_on_stream(void* stream, void* event) {
  gpu::check(ADJOIN_DETAIL_GPU(StreamWaitEvent)(as_stream(stream), as_event(event), 0), "waiting for an event");
}

void wait_on_host(void* event) {
  gpu::check(ADJOIN_DETAIL_GPU(EventSynchronize)(as_event(event)), "waiting for an event");
}

bool is_done(void* event) {
  const gpu::Status status = ADJOIN_DETAIL_GPU(EventQuery)(as_event(event));
  if (status == ADJOIN_DETAIL_GPU(ErrorNotReady)) return gpu::succeeded(status);
  gpu::check(status, "querying an event");
  return true;
}

Handle allocate_pinned(std::size_t bytes) {
  void* data = nullptr;
#if ADJOIN_BACKEND_CUDA
  if (!gpu::succeeded(cudaHostAlloc(&data, bytes, cudaHostAllocPortable | cudaHostAllocMapped))) return nullptr;
  return {data, [](void* done) { gpu::succeeded(cudaFreeHost(done)); }};
#else
  constexpr unsigned flags = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
  if (!gpu::succeeded(hipHostMalloc(&data, bytes, flags))) return nullptr;
  return {data, [](void* done) { gpu::succeeded(hipHostFree(done)); }};
#endif
}

void clear(void* stream, void* data, std::size_t bytes) {
  gpu::check(ADJOIN_DETAIL_GPU(MemsetAsync)(data, 0, bytes, as_stream(stream)), "clearing memory");
}

}  // namespace native
}  // namespace adjoin::detail
