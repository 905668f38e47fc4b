// The items of a group on the host: one thread runs them all, in loops that the compiler can vectorise.
#pragma once

#include <adjoin/backends/atomics/atomic_ref.hpp>
#include <adjoin/backends/language/item.hpp>

namespace adjoin::detail {

// One value for each lane of the group. Only the lanes in use are ever touched.
template <class T, int Capacity>
class LaneValues {
 public:
  ADJOIN_INLINE LaneValues(int count, const T& value) : count_(count) {
    for (int lane = 0; lane < count; ++lane) values_[lane] = value;
  }
  ADJOIN_INLINE LaneValues(const LaneValues& other) : count_(other.count_) { *this = other; }
  ADJOIN_INLINE LaneValues& operator=(const LaneValues& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    const int count = Capacity < max_group_size ? Capacity : count_;
    for (int lane = 0; lane < count; ++lane) values_[lane] = other.values_[lane];
    return *this;
  }
  ~LaneValues() = default;

  ADJOIN_INLINE T& at(int lane) { return values_[lane]; }
  ADJOIN_INLINE const T& at(int lane) const { return values_[lane]; }

 private:
  int count_;
  union {
    T values_[Capacity];
  };
};

// Only a GPU has a use for `Thread`.
template <class Form, class Thread = void>
struct Lanes {
  static constexpr int width = Form::width;
  static constexpr int rank = Form::rank;

  template <class T>
  using Values = LaneValues<T, Form::capacity>;

  // A slot for each sub-group, through which collectives pass values between sub-groups.
  template <class T>
  struct Board {
    ADJOIN_INLINE Board() : unused{} {}
    ADJOIN_INLINE void put(int slot, const T& value) { slots[slot] = value; }
    ADJOIN_INLINE T get(int slot) const { return slots[slot]; }
    union {  // T may have no default constructor.
      char unused;
      T slots[Form::capacity / width];
    };
  };

  template <class T>
  ADJOIN_INLINE static Board<T> board() {
    return {};
  }

  // Workers take contiguous shares, so that each streams through its own memory.
  template <class Body>
  ADJOIN_INLINE static void for_groups(int worker, int workers, Index count, const Body& body) {
    const auto first = [&](Index w) { return w * (count / workers) + adjoin::min(w, count % workers); };
    for (Index group = first(worker), end = first(worker + 1); group < end; ++group) body(group);
  }

  ADJOIN_INLINE static int slot_in_worker() { return 0; }

  // The threads that run one group.
  ADJOIN_INLINE static int own_thread() { return 0; }
  ADJOIN_INLINE static int thread_count() { return 1; }

  template <int D = 0, class Body>
  ADJOIN_INLINE static void for_items(const GroupGeometry<Form>& group, const Body& body, Vec<int, rank> local = {}) {
    if constexpr (D == rank) {
      body(Item<Form>(group, local, detail::flatten(local, group.group_shape())));
    } else {
      const int extent = group.group_extents()[D];
      for (int i = 0; i < extent; ++i) {
        local[D] = i;
        for_items<D + 1>(group, body, local);
      }
    }
  }

  // Every lane of the group's sub-groups, whether it has an item or not.
  template <class Body>
  ADJOIN_INLINE static void for_lanes(int count, const Body& body) {
    for (int lane = 0; lane < count; ++lane) body(lane);
  }

  template <class Body>
  ADJOIN_INLINE static void for_indices(int /*group_size*/, int count, const Body& body) {
    for (int k = 0; k < count; ++k) body(k);
  }

  template <class Body>
  ADJOIN_INLINE static void for_indices(int /*group_size*/, int rows, int columns, const Body& body) {
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) body(i, j);
    }
  }

  ADJOIN_INLINE static void set_in_phase(bool /*inside*/) {}
  ADJOIN_INLINE static void barrier() {}

  // The greatest of a number over the group's threads.
  template <class T>
  ADJOIN_INLINE static T greatest(T value) {
    return value;
  }

  template <class T, class Source>
  ADJOIN_INLINE static Values<T> shuffle(int count, const Values<T>& values, const Source& source) {
    Values<T> result = values;
    for (int lane = 0; lane < count; ++lane)
      result.at(lane) = values.at((lane & -width) + (source(lane) & (width - 1)));
    return result;
  }

  template <class Vote>
  ADJOIN_INLINE static Values<std::uint64_t> ballot(int count, const Vote& vote) {
    Values<std::uint64_t> result(count, 0);
    for (int first = 0; first < count; first += width) {
      std::uint64_t votes = 0;
      for (int lane = 0; lane < width; ++lane) votes |= static_cast<std::uint64_t>(vote(first + lane)) << lane;
      for (int lane = 0; lane < width; ++lane) result.at(first + lane) = votes;
    }
    return result;
  }
};

// A worker is one thread.
ADJOIN_INLINE int thread_in_worker() { return 0; }
ADJOIN_INLINE int threads_in_worker() { return 1; }

// Whether the caller holds the sum over its worker's threads.
template <class T>
ADJOIN_INLINE bool sum_over_worker(T& /*value*/) {
  return true;
}

}  // namespace adjoin::detail
