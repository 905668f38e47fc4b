// A workgroup: its phases, its private storage and its collectives, written once over the backend's lanes.
#pragma once

#include <adjoin/backends/language/item.hpp>
#include <adjoin/core/operators.hpp>

#if ADJOIN_BACKEND_OPENMP
#include <adjoin/backends/language/host_lanes.hpp>
#else
#include <adjoin/backends/language/gpu_lanes.hpp>
#endif

namespace adjoin::detail {

template <class Form, class Lanes>
class Group;

// A value of its own for each item, which lasts from phase to phase.
template <class T, class Form>
class Private {
 public:
  using Value = T;

  ADJOIN_INLINE T& operator[](const Item<Form>& item) { return values_.at(item.local_index()); }
  ADJOIN_INLINE const T& operator[](const Item<Form>& item) const { return values_.at(item.local_index()); }

 private:
  template <class, class>
  friend class Group;
  template <class Make>
  ADJOIN_INLINE explicit Private(std::in_place_t /*tag*/, const Make& make) : values_(make()) {}

  typename Lanes<Form>::template Values<T> values_;
};

// Reverse mode passes `Lanes` of its own, which put what goes between lanes on its tapes.
template <class Form, class Lanes = detail::Lanes<Form>>
class Group : public GroupGeometry<Form> {
  template <class T>
  using Values = typename Lanes::template Values<T>;
  static constexpr int width = Form::width;
  static constexpr bool one_subgroup = Form::capacity == width && (Form::packed || !on_gpu);

 public:
  static constexpr bool is_group = true;

  ADJOIN_INLINE Group(const GroupGeometry<Form>& geometry, Cursor<Form::rank>& cursor, const Lanes& lanes = {})
      : GroupGeometry<Form>(geometry), cursor_(&cursor), lanes_(lanes) {}

  ADJOIN_INLINE friend Cursor<Form::rank>& cursor_of(const Group& group) { return *group.cursor_; }

  /// One phase: calls `body(item)` for each item, then waits for them all.
  template <class Body>
  ADJOIN_INLINE void each(const Body& body) const {
    begin_phase();
    lanes_.for_items(*this, [&](const Item<Form>& item) ADJOIN_LAMBDA {
      cursor_->item = item.indices();
      body(item);
    });
    end_phase();
  }

  /// A phase that shares out the indices [0, count) among the items: `body(k)`. On a GPU neighbouring items take
  /// neighbouring indices, and on the host it is one plain loop.
  template <std::invocable<int> Body>
  ADJOIN_INLINE void each_of(int count, const Body& body) const {
    begin_phase();
    lanes_.for_indices(this->group_size(), count, body);
    end_phase();
  }

  /// The same in two dimensions: `body(i, j)`.
  template <std::invocable<int, int> Body>
  ADJOIN_INLINE void each_of(int rows, int columns, const Body& body) const {
    begin_phase();
    lanes_.for_indices(this->group_size(), rows, columns, body);
    end_phase();
  }

  /// A phase that only the first item runs: `body()`.
  template <std::invocable Body>
  ADJOIN_INLINE void once(const Body& body) const {
    each([&](const Item<Form>& item) ADJOIN_LAMBDA {
      if (item.local_index() == 0) body();
    });
  }

  /// Private storage, with every item's value starting as `value`. In a phase, index it by the item.
  template <Storable T>
  ADJOIN_INLINE Private<T, Form> private_value(const T& value) const {
    return Private<T, Form>(std::in_place, [&]() ADJOIN_LAMBDA { return Values<T>(lane_count(), value); });
  }

  /// Gives each item the value of the lane that `source` names in its sub-group, modulo the width. `source` is private
  /// storage of ints, or a function of the item's lane. A lane without an item holds the starting value.
  template <class T, class Source>
  ADJOIN_INLINE Private<T, Form> shuffle(const Private<T, Form>& values, const Source& source) const {
    return Private<T, Form>(std::in_place, [&]() ADJOIN_LAMBDA {
      return lanes_.shuffle(lane_count(), values.values_, [&](int lane) ADJOIN_LAMBDA -> int {
        if constexpr (std::invocable<Source, int>) {
          return source(lane & (width - 1));
        } else {
          return source.values_.at(lane);
        }
      });
    });
  }

  /// Gives each item the votes of its sub-group, lane 0 in the lowest bit.
  ADJOIN_INLINE Private<std::uint64_t, Form> ballot(const Private<bool, Form>& votes) const {
    return Private<std::uint64_t, Form>(std::in_place, [&]() ADJOIN_LAMBDA {
      return Lanes::ballot(lane_count(),
                           [&](int lane) ADJOIN_LAMBDA { return has_item(lane) && votes.values_.at(lane); });
    });
  }

  /// Gives each item the reduction over its sub-group. Operands keep their order, so `op` need not commute.
  template <class T, Reduction<T> Op = Sum>
  ADJOIN_INLINE Private<T, Form> subgroup_reduce(const Private<T, Form>& values, Op op = {}) const {
    Private<T, Form> total = with_identity_padding(values, op);
    ADJOIN_UNROLL
    for (int step = 1; step < width; step *= 2) {
      const auto other = shuffle(total, [=](int lane) ADJOIN_LAMBDA { return lane ^ step; });
      update(total, [&](int lane, const T& own) ADJOIN_LAMBDA -> T {
        const bool later = (lane & step) != 0;
        return op(later ? other.values_.at(lane) : own, later ? own : other.values_.at(lane));
      });
    }
    return total;
  }

  /// Gives each item the reduction over the lanes of its sub-group up to and including its own.
  template <class T, Reduction<T> Op = Sum>
  ADJOIN_INLINE Private<T, Form> subgroup_inclusive_scan(const Private<T, Form>& values, Op op = {}) const {
    Private<T, Form> prefix = with_identity_padding(values, op);
    ADJOIN_UNROLL
    for (int step = 1; step < width; step *= 2) {
      const auto before = shuffle(prefix, [=](int lane) ADJOIN_LAMBDA { return lane - step; });
      update(prefix, [&](int lane, const T& own) ADJOIN_LAMBDA -> T {
        return (lane & (width - 1)) >= step ? T(op(before.values_.at(lane), own)) : own;
      });
    }
    return prefix;
  }

  /// The same without its own.
  template <class T, Reduction<T> Op = Sum>
  ADJOIN_INLINE Private<T, Form> subgroup_exclusive_scan(const Private<T, Form>& values, Op op = {}) const {
    return shifted(subgroup_inclusive_scan(values, op), op);
  }

  /// The reduction over the whole group, the same for every item.
  template <class T, Reduction<T> Op = Sum>
  ADJOIN_INLINE T reduce(const Private<T, Form>& values, Op op = {}) const {
    const auto totals = subgroup_reduce(values, op);
    if constexpr (one_subgroup) {
      return totals.values_.at(0);
    } else {
      auto board = lanes_.template board<T>();
      post_last_lanes(board, totals);
      const T total = fold(board, lane_count() / width, op);
      lanes_.barrier();
      return total;
    }
  }

  /// Gives each item the reduction over the group's items up to and including itself, by local index.
  template <class T, Reduction<T> Op = Sum>
  ADJOIN_INLINE Private<T, Form> inclusive_scan(const Private<T, Form>& values, Op op = {}) const {
    const auto inclusive = subgroup_inclusive_scan(values, op);
    return after_earlier_subgroups(inclusive, inclusive, op);
  }

  /// The same without itself.
  template <class T, Reduction<T> Op = Sum>
  ADJOIN_INLINE Private<T, Form> exclusive_scan(const Private<T, Form>& values, Op op = {}) const {
    const auto inclusive = subgroup_inclusive_scan(values, op);
    return after_earlier_subgroups(shifted(inclusive, op), inclusive, op);
  }

  /// The value of the item with the given local index, which must be the same throughout the group and inside it.
  template <class T>
  ADJOIN_INLINE T broadcast(const Private<T, Form>& values, int local_index) const {
    if constexpr (!on_gpu) {
      return values.values_.at(local_index);
    } else if constexpr (one_subgroup) {
      return shuffle(values, [=](int /*lane*/) ADJOIN_LAMBDA { return local_index; }).values_.at(0);
    } else {
      auto board = lanes_.template board<T>();
      Lanes::for_lanes(lane_count(), [&](int lane) ADJOIN_LAMBDA {
        if (lane == local_index) board.put(0, values.values_.at(lane));
      });
      lanes_.barrier();
      const T value = board.get(0);
      lanes_.barrier();
      return value;
    }
  }

 private:
  // What was read between the phases must not be overwritten before every thread has read it.
  ADJOIN_INLINE void begin_phase() const {
    if (cursor_->read_between_phases) lanes_.barrier();
    cursor_->read_between_phases = false;
    cursor_->in_phase = true;
    ++cursor_->phases;
    adjoin::unrolled<Form::rank>([&](int d) ADJOIN_LAMBDA { cursor_->item[d] = -1; });
    lanes_.set_in_phase(true);
  }

  ADJOIN_INLINE void end_phase() const {
    cursor_->in_phase = false;
    lanes_.set_in_phase(false);
    lanes_.barrier();
  }

  ADJOIN_INLINE int lane_count() const { return (this->group_size() + width - 1) & -width; }

  ADJOIN_INLINE bool has_item(int lane) const {
    const auto local = detail::unflatten(lane, this->group_shape());
    const auto extents = this->group_extents();
    bool inside = true;
    adjoin::unrolled<Form::rank>([&](int d) ADJOIN_LAMBDA { inside = inside && local[d] < extents[d]; });
    return inside;
  }

  template <class T, class Function>
  ADJOIN_INLINE void update(Private<T, Form>& values, const Function& function) const {
    Lanes::for_lanes(lane_count(), [&](int lane) ADJOIN_LAMBDA {
      values.values_.at(lane) = function(lane, values.values_.at(lane));
    });
  }

  template <class T, class Op>
  ADJOIN_INLINE Private<T, Form> with_identity_padding(const Private<T, Form>& values, const Op& op) const {
    Private<T, Form> padded = values;
    update(padded,
           [&](int lane, const T& own) ADJOIN_LAMBDA { return has_item(lane) ? own : op.template identity<T>(); });
    return padded;
  }

  template <class T, class Op>
  ADJOIN_INLINE Private<T, Form> shifted(const Private<T, Form>& inclusive, const Op& op) const {
    auto result = shuffle(inclusive, [](int lane) ADJOIN_LAMBDA { return lane - 1; });
    update(result, [&](int lane, const T& own)
                       ADJOIN_LAMBDA { return (lane & (width - 1)) == 0 ? op.template identity<T>() : own; });
    return result;
  }

  // Puts the value of each sub-group's last lane on the board. The caller must end its use of the board with a barrier.
  template <class Board, class T>
  ADJOIN_INLINE void post_last_lanes(Board& board, const Private<T, Form>& values) const {
    Lanes::for_lanes(lane_count(), [&](int lane) ADJOIN_LAMBDA {
      if ((lane & (width - 1)) == width - 1) board.put(lane / width, values.values_.at(lane));
    });
    lanes_.barrier();
  }

  template <class Board, class Op>
  ADJOIN_INLINE static auto fold(Board& board, int count, const Op& op) {
    auto total = board.get(0);
    for (int slot = 1; slot < count; ++slot) total = op(total, board.get(slot));
    return total;
  }

  template <class T, class Op>
  ADJOIN_INLINE Private<T, Form> after_earlier_subgroups(Private<T, Form> prefix,
                                                         [[maybe_unused]] const Private<T, Form>& inclusive,
                                                         [[maybe_unused]] const Op& op) const {
    if constexpr (!one_subgroup) {
      auto board = lanes_.template board<T>();
      post_last_lanes(board, inclusive);
      update(prefix, [&](int lane, const T& own) ADJOIN_LAMBDA -> T {
        return lane < width ? own : T(op(fold(board, lane / width, op), own));
      });
      lanes_.barrier();
    }
    return prefix;
  }

  Cursor<Form::rank>* cursor_;
  Lanes lanes_;
};

}  // namespace adjoin::detail
