// Devices, streams, events and pinned memory on CUDA and HIP.
#include <adjoin/backends/machine/gpu/vendor.hpp>
#include <adjoin/backends/machine/native.hpp>
#include <adjoin/backends/machine/table.hpp>
#include <adjoin/core/error.hpp>

#if ADJOIN_BACKEND_CUDA
#include <cuda.h>
#endif

namespace adjoin::detail {
namespace {

// Returns -1 if it cannot be asked.
int current_device() {
  int device = 0;
  return !is_forked_child() && gpu::succeeded(ADJOIN_DETAIL_GPU(GetDevice)(&device)) ? device : -1;
}

// Whether selecting the device would create a context on it. Only CUDA's driver can say, and it is not linked.
bool lacks_context([[maybe_unused]] int device) {
#if ADJOIN_BACKEND_CUDA
  static const auto get_state = [] {
    constexpr unsigned version = 12000;
    void* entry = nullptr;
    gpu::succeeded(cudaGetDriverEntryPointByVersion("cuDevicePrimaryCtxGetState", &entry, version, cudaEnableDefault));
    return reinterpret_cast<decltype(&cuDevicePrimaryCtxGetState)>(entry);
  }();
  unsigned flags = 0;
  int active = 0;
  return get_state != nullptr && get_state(device, &flags, &active) == CUDA_SUCCESS && active == 0;
#else
  return false;
#endif
}

}  // namespace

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

void gpu::require_not_forked() {
  if (!is_forked_child()) return;
  throw DeviceError(
      "a process that was forked after its parent made a queue cannot use a GPU; fork before the first "
      "queue, or start the child with exec");
}

gpu::DeviceScope::DeviceScope() noexcept : callers_(current_device()) {}

gpu::DeviceScope::DeviceScope(int device) : DeviceScope() {
  require_not_forked();
  check(ADJOIN_DETAIL_GPU(SetDevice)(device), "selecting the device");
}

// A thread that has chosen no device is on device 0. If nothing uses that device, going back would cost a context
// there, with its memory, for every rank of a node.
gpu::DeviceScope::~DeviceScope() {
  if (callers_ < 0 || current_device() == callers_ || lacks_context(callers_)) return;
  succeeded(ADJOIN_DETAIL_GPU(SetDevice)(callers_));
}

namespace native {
namespace {

// Kokkos keeps 8 bytes of local memory for each item of the largest group, and collectives and sums need some too.
// Both runtimes state the same limit, so that a kernel that runs under one runs under the other.
constexpr Index reserved_local_bytes = Index{12} * 1024;

gpu::StreamHandle as_stream(void* stream) { return static_cast<gpu::StreamHandle>(stream); }
gpu::EventHandle as_event(void* event) { return static_cast<gpu::EventHandle>(event); }

}  // namespace

void require_usable() { gpu::require_not_forked(); }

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
  const gpu::DeviceScope scope(device);
  std::size_t available = 0;
  std::size_t total = 0;
  gpu::check(ADJOIN_DETAIL_GPU(MemGetInfo)(&available, &total), "querying the device's memory");
  return static_cast<Index>(available);
}

Handle create_stream(int device, int priority) {
  const gpu::DeviceScope scope(device);
  int least = 0;
  int greatest = 0;
  gpu::check(ADJOIN_DETAIL_GPU(DeviceGetStreamPriorityRange)(&least, &greatest), "querying stream priorities");
  // The default priority is 0, which on CUDA is also the least.
  const int level = priority == 0 ? 0 : (priority > 0 ? greatest : least);
  gpu::StreamHandle stream = nullptr;
  gpu::check(ADJOIN_DETAIL_GPU(StreamCreateWithPriority)(&stream, ADJOIN_DETAIL_GPU(StreamNonBlocking), level),
             "creating a stream");
  return {stream, [device](void* done) {
            gpu::release_on(device, [&] { gpu::succeeded(ADJOIN_DETAIL_GPU(StreamDestroy)(as_stream(done))); });
          }};
}

Handle create_event(int device) {
  const gpu::DeviceScope scope(device);
#if ADJOIN_BACKEND_CUDA
  constexpr unsigned flags = cudaEventDisableTiming;
#else
  // Without the release, a host that has waited for the event may not see writes to coarse-grained pinned memory.
  constexpr unsigned flags = hipEventDisableTiming | hipEventReleaseToSystem;
#endif
  gpu::EventHandle event = nullptr;
  gpu::check(ADJOIN_DETAIL_GPU(EventCreateWithFlags)(&event, flags), "creating an event");
  return {event, [](void* done) {
            if (!is_forked_child()) gpu::succeeded(ADJOIN_DETAIL_GPU(EventDestroy)(as_event(done)));
          }};
}

void record(void* event, void* stream) {
  gpu::require_not_forked();
  gpu::check(ADJOIN_DETAIL_GPU(EventRecord)(as_event(event), as_stream(stream)), "recording an event");
}

void wait_on_stream(void* stream, void* event) {
  gpu::require_not_forked();
  gpu::check(ADJOIN_DETAIL_GPU(StreamWaitEvent)(as_stream(stream), as_event(event), 0), "waiting for an event");
}

void wait_on_host(void* event) {
  gpu::require_not_forked();
  gpu::check(ADJOIN_DETAIL_GPU(EventSynchronize)(as_event(event)), "waiting for an event");
}

bool is_done(void* event) {
  gpu::require_not_forked();
  const gpu::Status status = ADJOIN_DETAIL_GPU(EventQuery)(as_event(event));
  if (status == ADJOIN_DETAIL_GPU(ErrorNotReady)) return gpu::succeeded(status);
  gpu::check(status, "querying an event");
  return true;
}

Handle allocate_pinned(std::size_t bytes, [[maybe_unused]] bool holds_reals) {
  gpu::require_not_forked();
  void* data = nullptr;
#if ADJOIN_BACKEND_CUDA
  if (!gpu::succeeded(cudaHostAlloc(&data, bytes, cudaHostAllocPortable | cudaHostAllocMapped))) return nullptr;
  return {data, [](void* done) {
            if (!is_forked_child()) gpu::succeeded(cudaFreeHost(done));
          }};
#else
  const bool coarse_grained = holds_reals && has_native_float_add<float>(build_target, Scope::device);
  const unsigned flags =
      hipHostMallocPortable | hipHostMallocMapped | (coarse_grained ? hipHostMallocNonCoherent : hipHostMallocCoherent);
  if (!gpu::succeeded(hipHostMalloc(&data, bytes, flags))) return nullptr;
  return {data, [](void* done) {
            if (!is_forked_child()) gpu::succeeded(hipHostFree(done));
          }};
#endif
}

void clear(void* stream, void* data, std::size_t bytes) {
  gpu::require_not_forked();
  gpu::check(ADJOIN_DETAIL_GPU(MemsetAsync)(data, 0, bytes, as_stream(stream)), "clearing memory");
}

Handle make_graph(int device, void* stream, const std::function<void()>& submit) {
  // Kokkos's first launch from each file copies its table of locks, which HIP refuses while a stream is captured.
  if constexpr (ADJOIN_BACKEND_HIP != 0 && ADJOIN_USE_KOKKOS != 0) return nullptr;
  const gpu::DeviceScope scope(device);
  gpu::check(ADJOIN_DETAIL_GPU(StreamBeginCapture)(as_stream(stream), ADJOIN_DETAIL_GPU(StreamCaptureModeRelaxed)),
             "capturing a stream");
  ADJOIN_DETAIL_GPU(Graph_t) graph = nullptr;
  const auto end_capture = [&] { return ADJOIN_DETAIL_GPU(StreamEndCapture)(as_stream(stream), &graph); };
  try {
    submit();
  } catch (...) {
    if (gpu::succeeded(end_capture())) gpu::succeeded(ADJOIN_DETAIL_GPU(GraphDestroy)(graph));
    throw;
  }
  gpu::check(end_capture(), "capturing a stream");
  // Older versions of HIP need the graph for as long as they run it.
  const Handle source(graph, [device, graph](void* /*same*/) {
    gpu::release_on(device, [&] { gpu::succeeded(ADJOIN_DETAIL_GPU(GraphDestroy)(graph)); });
  });
  ADJOIN_DETAIL_GPU(GraphExec_t) runnable = nullptr;
  gpu::check(ADJOIN_DETAIL_GPU(GraphInstantiateWithFlags)(&runnable, graph, 0), "building a graph");
  return {runnable, [device, runnable, source](void* /*same*/) {
            gpu::release_on(device, [&] {
              gpu::succeeded(ADJOIN_DETAIL_GPU(DeviceSynchronize)());
              gpu::succeeded(ADJOIN_DETAIL_GPU(GraphExecDestroy)(runnable));
            });
          }};
}

void launch_graph(int device, void* stream, void* graph) {
  const gpu::DeviceScope scope(device);
  gpu::check(ADJOIN_DETAIL_GPU(GraphLaunch)(static_cast<ADJOIN_DETAIL_GPU(GraphExec_t)>(graph), as_stream(stream)),
             "launching a graph");
}

}  // namespace native
}  // namespace adjoin::detail
