// How a launch is cut into groups, and the groups dealt to workers. The checks and the choices are compiled once.
#pragma once

#include <adjoin/backends/runtime/queue.hpp>
#include <adjoin/core/ndrange.hpp>
#include <span>
#include <string>
#include <typeinfo>

namespace adjoin::detail {

inline constexpr int local_alignment = 16;

// A worker is a block of GPU threads, or one task of a host thread. It runs its groups one after another.
struct Schedule {
  int workers = 0;
  int threads = 1;
  int local_bytes = 0;  // Of one worker.
};

// Division of numbers below 2^31 by a multiplication and a shift, since a GPU has no instruction for it.
struct Divisor {
  std::uint32_t multiplier = 0;
  int shift = 0;

  Divisor() = default;
  explicit Divisor(Index divisor);

  ADJOIN_INLINE int quotient(int dividend) const {
    return static_cast<int>((std::uint64_t{multiplier} * static_cast<std::uint32_t>(dividend)) >> shift);
  }
};

template <int Rank>
struct Grid {
  Indices<Rank> extents;
  Indices<Rank> groups;
  Vec<int, Rank> shape;
  Index group_count;
  Indices<Rank> origin;
  Divisor divisors[Rank];  // By `groups`.

  ADJOIN_INLINE Indices<Rank> position_of(Index group) const {
    if (Rank == 1 || group_count >> 31 != 0) return detail::unflatten(group, groups);
    Indices<Rank> position{};
    auto rest = static_cast<int>(group);
    adjoin::unrolled<Rank - 1>([&](int back) ADJOIN_LAMBDA {
      const int d = Rank - 1 - back;
      const int quotient = divisors[d].quotient(rest);
      position[d] = rest - quotient * static_cast<int>(groups[d]);
      rest = quotient;
    });
    position[0] = rest;
    return position;
  }
};

// What a kernel declares about its groups, and what the arguments of its launch need.
struct GroupNeeds {
  std::span<const int> fixed_shape;  // Empty if the kernel fixes none.
  int subgroup_width = native_subgroup_width;
  int groups_per_worker = 1;  // Side by side in one block.
  bool phased = false;
  int groups_in_turn = 1;  // One after another in one block.
};

struct Resources {
  Index local_bytes = 0;                                         // Of one group.
  Index private_bytes = 0;                                       // Of one host worker's copies of arrays.
  Index scratch_bytes = 0;                                       // Of one thread.
  Index most_scratch_bytes = std::numeric_limits<Index>::max();  // Of all threads, unless one worker needs more.
  bool sums = false;                                             // Whether each worker ends on an atomic.
  int workers_per_unit = 0;  // The most blocks for each multiprocessor of a GPU; 0 leaves that to `plan_workers`.
};

// The scratch memory of a launch stays within this share of the device's memory, unless one worker needs more.
inline constexpr int scratch_share = 16;

// Fills in `shape` and `groups`, and returns the number of groups. Throws LaunchError.
Index plan_groups(const Queue& queue, const std::string& label, const GroupNeeds& needs, std::span<const Index> extents,
                  std::span<const Index> requested_shape, std::span<int> shape, std::span<Index> groups);

// Throws LaunchError.
Schedule plan_workers(const Queue& queue, const std::string& label, const GroupNeeds& needs, const Resources& resources,
                      Index group_count, int group_size);

[[noreturn]] void throw_group_too_large(const std::string& label, Index requested, Index limit);

// For labels. They are compiled once, since g++ would inline much of std::string for every kernel.
std::string type_name(const std::type_info& type);
std::string joined(std::string_view first, std::string_view second);

// The faults that the language itself reports, in the order of `language_faults()`.
enum LanguageFault : int { out_of_bounds, not_own_element, write_between_phases, partial_assignment };
std::span<const Fault> language_faults();

// How far a launch has come through its `Stages`. All zero between launches.
struct StageCounters {
  int taken;
  int left;
  int apart[30];  // Waiting groups read `ended` over and over, so it has a cache line to itself.
  int ended;
};

}  // namespace adjoin::detail
