// Streams, memory and fences through Kokkos.
//
// It implements machine/runtime.hpp, with `KokkosStream` (stream.hpp) as the stream. Read `open` first, and then
// `run_workers` in launch.hpp. interop.hpp is the public side, for applications that use Kokkos themselves.
#include <adjoin/backends/machine/fork.hpp>
#include <adjoin/backends/runtime/kokkos/launch.hpp>
#include <adjoin/core/error.hpp>
#include <cstring>
#include <future>
#include <mutex>

#if !ADJOIN_BACKEND_OPENMP
#include <adjoin/backends/machine/gpu/vendor.hpp>
#endif

namespace adjoin::detail::runtime {
namespace {

using Memory = Space::memory_space;

template <class T, class Where>
using Bytes = Kokkos::View<T*, Where, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

constexpr const char* array_label = "adjoin::array";

// A region of a single thread counts too. A Kokkos for GPUs may have OpenMP as its host backend.
bool in_parallel_region() {
#ifdef KOKKOS_ENABLE_OPENMP
  return omp_get_level() > 0;
#else
  return false;
#endif
}

// Kokkos's OpenMP backend aborts or deadlocks inside a parallel region, and waits for lost threads in a forked child.
bool can_use_host_backend() { return !in_parallel_region() && !is_forked_child(); }

// Inside a parallel region Kokkos refuses to start, and gives the region's size as its concurrency. A new thread is
// outside every region.
template <class Action>
auto outside_parallel_region(const Action& action) {
#ifdef KOKKOS_ENABLE_OPENMP
  if (in_parallel_region()) {
    const auto with_callers_thread_count = [&action, threads = omp_get_max_threads()] {
      omp_set_num_threads(threads);
      return action();
    };
    return std::async(std::launch::async, with_callers_thread_count).get();
  }
#endif
  return action();
}

// Starts Kokkos unless the program has. Kokkos cannot be started twice, so it then stays up until the program ends and
// the last queue and array are gone.
std::shared_ptr<void> start_session(int device) {
  if (Kokkos::is_initialized()) return nullptr;
  Kokkos::InitializationSettings settings;
  settings.set_disable_warnings(true);
  if (on_gpu && device >= 0) settings.set_device_id(device);
  outside_parallel_region([&] { Kokkos::initialize(settings); });
  return {nullptr, [](void* /*nothing*/) {
            if (Kokkos::is_finalized()) return;
            if (can_use_host_backend()) return Kokkos::finalize();
            // Kokkos 5 would fence its default instance when the last reference goes, so one is kept for good.
            [[maybe_unused]] static const auto* const kept = new Space();
          }};
}

std::shared_ptr<void> join_session(int device) {
  if (Kokkos::is_finalized()) throw DeviceError("Kokkos has been finalised; create queues before Kokkos::finalize");
  // Created after Kokkos's own statics, so that it is destroyed before them.
  static const std::shared_ptr<void> session = start_session(device);
  return session;
}

Stream describe(const Space& space) {
#if ADJOIN_BACKEND_CUDA
  return {.device = space.cuda_device(), .native = space.cuda_stream()};
#elif ADJOIN_BACKEND_HIP
  return {.device = space.hip_device(), .native = space.hip_stream()};
#else
  return {.concurrency = outside_parallel_region([&] { return space.concurrency(); })};
#endif
}

template <class To, class From>
void copy_between(const Space& space, void* to, const void* from, std::size_t bytes) {
  Kokkos::deep_copy(space, Bytes<char, To>(static_cast<char*>(to), bytes),
                    Bytes<const char, From>(static_cast<const char*>(from), bytes));
}

void copy_on(const Space& space, void* to, const void* from, std::size_t bytes, Direction direction) {
  switch (direction) {
    case Direction::on_device:
      return copy_between<Memory, Memory>(space, to, from, bytes);
    case Direction::to_device:
      return copy_between<Memory, Kokkos::HostSpace>(space, to, from, bytes);
    case Direction::to_host:
      return copy_between<Kokkos::HostSpace, Memory>(space, to, from, bytes);
  }
}

void fence_on(const Space& space) {
  static const std::string label = "adjoin::synchronize";
  space.fence(label);
}

}  // namespace

#if ADJOIN_BACKEND_OPENMP

std::shared_ptr<Stream> open(int device, int /*priority*/) {
  join_session(device);
  return adopt(Space());
}

std::shared_ptr<Stream> adopt(const Space& space) {
  return std::make_shared<KokkosStream>(KokkosStream{describe(space), join_session(-1), nullptr, space});
}

// Freeing a View fences every instance, which deadlocks inside a Kokkos kernel. So the memory is not a View's, and
// Kokkos Tools are told of it here.
native::Handle allocate(const Stream& stream, std::size_t bytes) {
  native::Handle data = native::allocate_pinned(bytes);
  if (!data || !Kokkos::Tools::profileLibraryLoaded() || is_forked_child()) return data;
  const auto where = Kokkos::Tools::make_space_handle(Memory::name());
  Kokkos::Tools::allocateData(where, array_label, data.get(), bytes);
  return {data.get(), [data, where, bytes, session = static_cast<const KokkosStream&>(stream).session](void* done) {
            if (!is_forked_child()) Kokkos::Tools::deallocateData(where, array_label, done, bytes);
          }};
}

void copy(const Stream& stream, void* to, const void* from, std::size_t bytes, Direction direction) {
  if (can_use_host_backend()) return copy_on(space_of(stream), to, from, bytes, direction);
  std::memcpy(to, from, bytes);
}

// An OpenMP team has no more members than there are threads, so a worker is one index of a plain range.
void run_host_workers(const Stream& stream, const std::string& label, int workers, const void* body,
                      void (*run)(const void* body, int worker)) {
  if (can_use_host_backend()) {
    return Kokkos::parallel_for(label, Kokkos::RangePolicy<Space>(space_of(stream), 0, workers),
                                [body, run](int worker) { run(body, worker); });
  }
  // Inside a region this has one thread, unless the application has allowed nested parallelism.
#pragma omp parallel for schedule(static) num_threads(stream.concurrency) if (workers > 1 && !is_forked_child())
  for (int worker = 0; worker < workers; ++worker) run(body, worker);
}

// The queue's own work has always finished, so the fence only waits for the application's other threads.
void fence(const Stream& stream) {
  if (can_use_host_backend()) fence_on(space_of(stream));
}

#else

namespace {

// Making an instance adds to global containers that Kokkos does not lock, and destroying one reads them.
std::mutex instances;

std::shared_ptr<Stream> share(const KokkosStream& stream) {
  return {new KokkosStream(stream), [](KokkosStream* done) {
            gpu::release_on(done->device, [&] {
              const std::scoped_lock lock(instances);
              delete done;
            });
          }};
}

}  // namespace

std::shared_ptr<Stream> open(int device, int priority) {
  const gpu::DeviceScope scope;
  const auto session = join_session(device);
  const native::Handle stream = native::create_stream(device >= 0 ? device : describe(Space()).device, priority);
  std::unique_lock lock(instances);
  const Space space(static_cast<gpu::StreamHandle>(stream.get()));
  lock.unlock();
  return share({describe(space), session, stream, space});
}

std::shared_ptr<Stream> adopt(const Space& space) { return share({describe(space), join_session(-1), nullptr, space}); }

native::Handle allocate(const Stream& stream, std::size_t bytes) {
  using Buffer = Kokkos::View<char*, Memory>;
  struct Allocation {
    std::shared_ptr<void> session;
    Buffer buffer;
  };
  const auto& own = static_cast<const KokkosStream&>(stream);
  const gpu::DeviceScope scope(stream.device);
  try {
    const auto* const allocation = new Allocation{
        own.session,
        Buffer(Kokkos::view_alloc(own.space, Kokkos::WithoutInitializing, std::string(array_label)), bytes)};
    // Kokkos frees on its default device, and on HIP without waiting for other streams.
    return {allocation->buffer.data(), [allocation, device = stream.device](void* /*data*/) {
              gpu::release_on(device, [&] {
                gpu::succeeded(ADJOIN_DETAIL_GPU(DeviceSynchronize)());
                delete allocation;
              });
            }};
  } catch (const std::exception&) {
    return nullptr;
  }
}

void copy(const Stream& stream, void* to, const void* from, std::size_t bytes, Direction direction) {
  const gpu::DeviceScope scope(stream.device);
  copy_on(space_of(stream), to, from, bytes, direction);
}

void call_checked(const Stream& stream, const char* action, std::mutex& kernel, const void* closure,
                  void (*call)(const void* closure)) {
  const gpu::DeviceScope scope(stream.device);
  // An error that the application has left on the record is not this call's, and is not taken from it.
  const gpu::Status before = ADJOIN_DETAIL_GPU(PeekAtLastError)();
  try {
    const std::scoped_lock lock(kernel);
    call(closure);
  } catch (const std::runtime_error& error) {
    throw DeviceError(std::string(action) + " failed: " + error.what());
  }
  if (const gpu::Status after = ADJOIN_DETAIL_GPU(PeekAtLastError)(); after != before) gpu::check(after, action);
}

void fence(const Stream& stream) {
  const gpu::DeviceScope scope(stream.device);
  // Kokkos aborts on a failed kernel, so the failure is fetched first, as an exception.
  gpu::check(ADJOIN_DETAIL_GPU(StreamSynchronize)(static_cast<gpu::StreamHandle>(stream.native)), "a kernel or copy");
  fence_on(space_of(stream));
}

#endif

std::string kokkos_version() {
  return std::to_string(KOKKOS_VERSION_MAJOR) + "." + std::to_string(KOKKOS_VERSION_MINOR) + "." +
         std::to_string(KOKKOS_VERSION_PATCH);
}

}  // namespace adjoin::detail::runtime
