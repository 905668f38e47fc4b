// Runs the workers of a launch through Kokkos.
#pragma once

#include <adjoin/backends/runtime/kokkos/stream.hpp>
#include <adjoin/backends/runtime/schedule.hpp>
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

// The hint keeps large closures out of constant memory, through which a launch would block the host.
template <int MaxThreads, class Body>
void run_workers(const Stream& stream, const std::string& label, const Schedule& schedule, const Body& body) {
  TeamPolicy<MaxThreads> policy(space_of(stream), schedule.workers, schedule.threads);
  if constexpr (Body::uses_local_memory) {
    policy.set_scratch_size(0, Kokkos::PerTeam(schedule.local_bytes + local_alignment));
  }
  Kokkos::parallel_for(label, policy, Team<Body>{body, schedule.local_bytes});
}

template <int MaxThreads, class Body>
int max_threads(const Stream& stream, const Body& body) {
  return TeamPolicy<MaxThreads>(space_of(stream), 1, 1).team_size_max(Team<Body>{body, 0}, Kokkos::ParallelForTag{});
}

#endif

}  // namespace adjoin::detail::runtime
