// Runs the workers of a launch through Kokkos.
#pragma once

#include <adjoin/backends/runtime/kokkos/stream.hpp>
#include <adjoin/backends/runtime/schedule.hpp>
#include <mutex>
#include <string>

namespace adjoin::detail::runtime {

#if ADJOIN_BACKEND_OPENMP

// Kokkos's loop is compiled once, and not for each kernel. That costs a worker one indirect call.
void run_host_workers(const Stream& stream, const std::string& label, int workers, const void* body,
                      void (*run)(const void* body, int worker));

template <int MaxThreads, class Body>
void run_workers(const Stream& stream, const std::string& label, const Schedule& schedule, const Body& body) {
  runtime::run_host_workers(stream, label, schedule.workers, std::addressof(body), [](const void* shared, int worker) {
    static_cast<const Body*>(shared)->run(worker, nullptr);
  });
}

template <int MaxThreads, class Body>
int max_threads(const Stream& /*stream*/, const Body& /*body*/) {
  return max_group_size;
}

#else

template <int MaxThreads>
using TeamPolicy = Kokkos::TeamPolicy<Space, Kokkos::LaunchBounds<MaxThreads>,
                                      Kokkos::Experimental::WorkItemProperty::HintLightWeight_t>;

template <class Body>
struct Team {
  Body body;
  int local_bytes;

  template <class Member>
  __device__ __forceinline__ void operator()(const Member& team) const {
    void* local = nullptr;
    if constexpr (Body::uses_local_memory) local = team.team_scratch(0).get_shmem_aligned(local_bytes, local_alignment);
    body.run(team.league_rank(), static_cast<std::byte*>(local));
  }
};

// Kokkos keeps each kernel's attributes in a map that it fills without a lock, once for each device.
template <class Body>
std::mutex& mutex_of() {
  static std::mutex mutex;
  return mutex;
}

// Calls into Kokkos under the kernel's lock, and restores the caller's device. Throws DeviceError if Kokkos or the
// driver refuses; Kokkos itself asks the driver only in its debug builds.
void call_checked(const Stream& stream, const char* action, std::mutex& kernel, const void* closure,
                  void (*call)(const void* closure));

template <class Body, class Closure>
void with_kernel(const Stream& stream, const char* action, const Closure& closure) {
  runtime::call_checked(stream, action, runtime::mutex_of<Body>(), &closure,
                        [](const void* erased) { (*static_cast<const Closure*>(erased))(); });
}

// The hint keeps large closures out of constant memory, through which a launch would block the host.
template <int MaxThreads, class Body>
void run_workers(const Stream& stream, const std::string& label, const Schedule& schedule, const Body& body) {
  TeamPolicy<MaxThreads> policy(space_of(stream), schedule.workers, schedule.threads);
  if constexpr (Body::uses_local_memory) {
    policy.set_scratch_size(0, Kokkos::PerTeam(schedule.local_bytes + local_alignment));
  }
  runtime::with_kernel<Body>(stream, label.c_str(),
                             [&] { Kokkos::parallel_for(label, policy, Team<Body>{body, schedule.local_bytes}); });
}

template <int MaxThreads, class Body>
int max_threads(const Stream& stream, const Body& body) {
  const TeamPolicy<MaxThreads> policy(space_of(stream), 1, 1);
  int limit = 0;
  runtime::with_kernel<Body>(stream, "loading a kernel",
                             [&] { limit = policy.team_size_max(Team<Body>{body, 0}, Kokkos::ParallelForTag{}); });
  return limit;
}

#endif

}  // namespace adjoin::detail::runtime
