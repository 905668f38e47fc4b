// The items of a group on a GPU: each is a thread.
#pragma once

#include <adjoin/backends/atomics/atomic_ref.hpp>
#include <adjoin/backends/language/item.hpp>
#include <adjoin/backends/machine/gpu/intrinsics.hpp>

namespace adjoin::detail {

// The calling thread's share of one value for each lane.
template <class T>
class LaneValues {
 public:
  ADJOIN_INLINE LaneValues(int /*count*/, const T& value) : value_(value) {}

  ADJOIN_INLINE T& at(int /*lane*/) { return value_; }
  ADJOIN_INLINE const T& at(int /*lane*/) const { return value_; }

 private:
  T value_;
};

struct RunningThread {
  ADJOIN_INLINE static int index() { return gpu::thread(); }
};

// The adjoint generator reads a kernel with a `Thread` of its own.
template <class Form, class Thread = RunningThread>
struct Lanes {
  static constexpr int width = Form::width;
  static constexpr int rank = Form::rank;

  // Whether every thread belongs to an item of a full group.
  static constexpr bool is_whole =
      Form::packed || (Form::fixed_size > 0 && Form::fixed_size % native_subgroup_width == 0);

  template <class T>
  using Values = LaneValues<T>;

  // Local memory with a slot for each sub-group, through which collectives pass values between sub-groups.
  template <class T>
  struct Board {
    ADJOIN_INLINE static T* slots() { return gpu::static_local_memory<T, Form::capacity / width, Board>(); }
    ADJOIN_INLINE void put(int slot, const T& value) const { slots()[slot] = value; }
    ADJOIN_INLINE T get(int slot) const { return slots()[slot]; }
  };

  template <class T>
  ADJOIN_INLINE static Board<T> board() {
    return {};
  }

  ADJOIN_INLINE static int slot_in_worker() { return Form::packed ? static_cast<unsigned>(gpu::thread()) / width : 0; }
  ADJOIN_INLINE static int own_lane() { return Form::packed ? Thread::index() & (width - 1) : Thread::index(); }

  // The threads that run one group.
  ADJOIN_INLINE static int own_thread() { return own_lane(); }
  ADJOIN_INLINE static int thread_count() { return Form::packed ? width : gpu::thread_count(); }

  // The lanes of the caller's sub-group, within its warp.
  ADJOIN_INLINE static int first_member() { return gpu::thread() & (native_subgroup_width - width); }
  ADJOIN_INLINE static gpu::LaneMask members() {
    return (gpu::all_lanes >> (native_subgroup_width - width)) << first_member();
  }

  template <class Body>
  ADJOIN_INLINE static void for_groups(int worker, int workers, Index count, const Body& body) {
    const int step = workers * Form::groups_per_worker;
    ADJOIN_UNROLL_BY(1)
    for (Index group = worker * Form::groups_per_worker + slot_in_worker(); group < count; group += step) body(group);
  }

  // A block is padded to whole warps, and a group at the end of the range is padded too.
  template <class Body>
  ADJOIN_INLINE static void for_items(const GroupGeometry<Form>& group, const Body& body) {
    const Item<Form> item(group, detail::unflatten(own_lane(), group.group_shape()), own_lane());
    bool inside = is_whole || own_lane() < group.group_size();
    adjoin::unrolled<rank>([&](int d) ADJOIN_LAMBDA { inside = inside && item.offset()[d] < group.range()[d]; });
    if (inside) body(item);
  }

  // Every lane of the group's sub-groups, whether it has an item or not.
  template <class Body>
  ADJOIN_INLINE static void for_lanes(int count, const Body& body) {
    if (Form::packed || width == native_subgroup_width || own_lane() < count) body(own_lane());
  }

  template <class Body>
  ADJOIN_INLINE static void for_indices(int group_size, int count, const Body& body) {
    if (!is_whole && own_lane() >= group_size) return;
    for (int k = own_lane(); k < count; k += group_size) body(k);
  }

  // Where the group covers whole rows, each thread keeps its column, and constant extents leave no loop at all.
  template <class Body>
  ADJOIN_INLINE static void for_indices(int group_size, int rows, int columns, const Body& body) {
    if (columns <= 0) return;
    if (is_whole && group_size % columns == 0 && rows % (group_size / columns) == 0) {
      const auto [i, j] = detail::unflatten(own_lane(), Vec{rows, columns});
      for (int first = 0; first < rows; first += group_size / columns) body(first + i, j);
    } else {
      for_indices(group_size, rows * columns, [&](int k) ADJOIN_LAMBDA { body(k / columns, k % columns); });
    }
  }

  ADJOIN_INLINE static void set_in_phase(bool /*inside*/) {}

  ADJOIN_INLINE static void barrier() {
    if constexpr (Form::packed) {
      gpu::lane_barrier(members());
    } else {
      gpu::block_barrier();
    }
  }

  // The greatest of a number over all the group's threads, those that pad it included.
  template <class T>
  ADJOIN_INLINE static T greatest(T value) {
    constexpr int together = Form::packed ? width : native_subgroup_width;
    const gpu::LaneMask lanes = Form::packed ? members() : gpu::all_lanes;
    for (int step = 1; step < together; step *= 2)
      value = adjoin::max(value, gpu::shuffle<together>(lanes, value, own_lane() ^ step));
    if constexpr (!Form::packed) {
      T* const partial = gpu::static_local_memory<T, max_group_size / together, RunningThread>();
      if (own_lane() % together == 0) partial[own_lane() / together] = value;
      barrier();
      for (int warp = 0; warp < thread_count() / together; ++warp) value = adjoin::max(value, partial[warp]);
      barrier();
    }
    return value;
  }

  template <class T, class Source>
  ADJOIN_INLINE static Values<T> shuffle(int count, const Values<T>& values, const Source& source) {
    return {count, gpu::shuffle<width>(members(), values.at(0), source(own_lane()))};
  }

  template <class Vote>
  ADJOIN_INLINE static Values<std::uint64_t> ballot(int count, const Vote& vote) {
    return {count, gpu::ballot(members(), vote(own_lane())) >> first_member()};
  }
};

// A worker is a block.
ADJOIN_INLINE int thread_in_worker() { return gpu::thread(); }
ADJOIN_INLINE int threads_in_worker() { return gpu::thread_count(); }

// Sums `value` over the block, and says whether the caller is the one thread that holds the result.
template <class T>
ADJOIN_INLINE bool sum_over_worker(T& value) {
  constexpr int width = native_subgroup_width;
  const auto sum_over_warp = [&]() ADJOIN_LAMBDA {
    ADJOIN_UNROLL
    for (int step = width / 2; step > 0; step /= 2) {
      adjoin::accumulate(value, gpu::shuffle<width>(gpu::all_lanes, value, gpu::thread() ^ step));
    }
  };
  T* const partial = gpu::static_local_memory<T, max_group_size / width, T>();
  sum_over_warp();
  if (gpu::thread() % width == 0) partial[gpu::thread() / width] = value;
  gpu::block_barrier();
  if (gpu::thread() < width) {
    value = gpu::thread() < gpu::thread_count() / width ? partial[gpu::thread()] : T{};
    sum_over_warp();
  }
  gpu::block_barrier();
  return gpu::thread() == 0;
}

}  // namespace adjoin::detail
