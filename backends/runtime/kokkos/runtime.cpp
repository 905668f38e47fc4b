// Streams, memory and fences through Kokkos.
//
// It implements machine/runtime.hpp, with `KokkosStream` (stream.hpp) as the stream. Read `open` first, and then
// `run_workers` in launch.hpp. interop.hpp is the public side, for applications that use Kokkos themselves.
#include <adjoin/backends/runtime/kokkos/launch.hpp>
#include <adjoin/core/error.hpp>
#include <mutex>

#if !ADJOIN_BACKEND_OPENMP
#include <adjoin/backends/machine/gpu/vendor.hpp>
#endif

namespace adjoin::detail::runtime {
namespace {

using Memory = Space::memory_space;
using Buffer = Kokkos::View<char*, Memory>;

template <class T, class Where>
using Bytes = Kokkos::View<T*, Where, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

// Starts Kokkos unless the program has. Kokkos cannot be started twice, so it then stays up until the program ends and
// the last queue and array are gone.
std::shared_ptr<void> join_session(int device) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (Kokkos::is_finalized()) throw DeviceError("Kokkos has been finalised; create queues before Kokkos::finalize");
  static bool started_here = false;
  if (!Kokkos::is_initialized()) {
    Kokkos::InitializationSettings settings;
    settings.set_disable_warnings(true);
    if (on_gpu && device >= 0) settings.set_device_id(device);
    Kokkos::initialize(settings);
    started_here = true;
  }
  // Created after Kokkos's own statics, so that it is destroyed before them.
  static const std::shared_ptr<void> session(nullptr, [](void* /*nothing*/) {
    if (started_here && !Kokkos::is_finalized()) Kokkos::finalize();
  });
  return session;
}

Stream describe(const Space& space) {
#if ADJOIN_BACKEND_CUDA
  return {.device = space.cuda_device(), .native = space.cuda_stream()};
#elif ADJOIN_BACKEND_HIP
  return {.device = space.hip_device(), .native = space.hip_stream()};
#else
  return {.concurrency = space.concurrency()};
#endif
}

std::shared_ptr<Stream> wrap(std::shared_ptr<void> session, native::Handle owned_stream, const Space& space) {
  return std::make_shared<KokkosStream>(
      KokkosStream{describe(space), std::move(session), std::move(owned_stream), space});
}

template <class To, class From>
void copy_between(const Space& space, void* to, const void* from, std::size_t bytes) {
  Kokkos::deep_copy(space, Bytes<char, To>(static_cast<char*>(to), bytes),
                    Bytes<const char, From>(static_cast<const char*>(from), bytes));
}

}  // namespace

std::shared_ptr<Stream> open(int device, [[maybe_unused]] int priority) {
  auto session = join_session(device);
#if ADJOIN_BACKEND_OPENMP
  return wrap(std::move(session), nullptr, Space());
#else
  const native::Handle stream = native::create_stream(device >= 0 ? device : describe(Space()).device, priority);
  return wrap(std::move(session), stream, Space(static_cast<gpu::StreamHandle>(stream.get())));
#endif
}

std::shared_ptr<Stream> adopt(const Space& space) { return wrap(join_session(-1), nullptr, space); }

native::Handle allocate(const Stream& stream, std::size_t bytes) {
  struct Allocation {
    std::shared_ptr<void> session;
    Buffer buffer;
  };
  const auto& own = static_cast<const KokkosStream&>(stream);
  try {
    const auto allocation = std::make_shared<Allocation>(Allocation{
        own.session, Buffer(Kokkos::view_alloc(own.space, Kokkos::WithoutInitializing, "adjoin::array"), bytes)});
    return {allocation, allocation->buffer.data()};
  } catch (const std::exception&) {
    return nullptr;
  }
}

void copy(const Stream& stream, void* to, const void* from, std::size_t bytes, Direction direction) {
  const Space& space = space_of(stream);
  switch (direction) {
    case Direction::on_device:
      return copy_between<Memory, Memory>(space, to, from, bytes);
    case Direction::to_device:
      return copy_between<Memory, Kokkos::HostSpace>(space, to, from, bytes);
    case Direction::to_host:
      return copy_between<Kokkos::HostSpace, Memory>(space, to, from, bytes);
  }
}

#if ADJOIN_BACKEND_OPENMP
// An OpenMP team has no more members than there are threads, so a worker is one index of a plain range.
void run_host_workers(const Stream& stream, const std::string& label, int workers, const void* body,
                      void (*run)(const void* body, int worker)) {
  Kokkos::parallel_for(label, Kokkos::RangePolicy<Space>(space_of(stream), 0, workers),
                       [body, run](int worker) { run(body, worker); });
}
#endif

void fence(const Stream& stream) {
#if !ADJOIN_BACKEND_OPENMP
  // Kokkos aborts on a failed kernel, so the failure is fetched first, as an exception.
  gpu::check(ADJOIN_DETAIL_GPU(StreamSynchronize)(static_cast<gpu::StreamHandle>(stream.native)), "a kernel or copy");
#endif
  static const std::string label = "adjoin::synchronize";
  space_of(stream).fence(label);
}

std::string kokkos_version() {
  return std::to_string(KOKKOS_VERSION_MAJOR) + "." + std::to_string(KOKKOS_VERSION_MINOR) + "." +
         std::to_string(KOKKOS_VERSION_PATCH);
}

}  // namespace adjoin::detail::runtime
