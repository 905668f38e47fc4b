// The tracker of an array in global memory: a log of the item's reads, and one of its writes.
#pragma once

#include <adjoin/ad/reverse/tracked_array.hpp>
#include <adjoin/backends/atomics/adjacent_adds.hpp>
#include <limits>

namespace adjoin::detail {

template <class Value>
ADJOIN_INLINE bool all_vanish(const Value& value) {
  bool zero = true;
  detail::for_each_scalar(
      [&]<class S>([[maybe_unused]] const S& scalar) ADJOIN_LAMBDA {
        if constexpr (RealNumber<S>) zero = zero && detail::vanishes(scalar);
      },
      value);
  return zero;
}

inline constexpr int small_array = 4096;

template <Role R, class Primal, class Shadow, class Tape>
  requires(R == Role::constant || R == Role::input || R == Role::overwritten)
struct Tracker<Shadowed<R, Primal, Shadow>, Tape> {
  static constexpr int rank = Primal::rank;
  static constexpr bool active = R != Role::constant;
  static constexpr bool writable = !std::is_const_v<typename Primal::Element> && R != Role::overwritten;
  using At = Position<rank>;
  using Stored = typename Primal::Value;
  using Value = std::conditional_t<active, Taped<Stored, Tape>, Stored>;
  using Adjoint = typename Shadow::Value;
  static constexpr bool has_references = std::is_reference_v<typename Primal::Reference>;
  static constexpr int scalars = active ? taped_scalars<Stored, Tape> : 0;
  static_assert(
      !active || scalars > 0,
      "adjoin: a Duplicated element is a real, a Vec of them, or a 'template <class Real>' struct with ADJOIN_FIELDS");

  using Real = typename Tape::Real;
  struct LoggedRead {
    At at;
    const Real* adjoints;
  };
  using Read = std::conditional_t<is_compact<Tape>, NoShadow, LoggedRead>;

  // It holds no pointer to the tape, which would keep the tape in memory.
  struct LoggedWrite {
    At at;
    Stored value;
    int nodes[scalars > 0 ? scalars : 1];
    int phase;
    bool replaces;
  };
  using Write = std::conditional_t<writable, LoggedWrite, NoShadow>;
  using ReadLog = typename Tape::template Log<Read>;
  using WriteLog = typename Tape::template Log<Write>;

  Shadowed<R, Primal, Shadow> views;
  Tracking<Tape>& recording;
  int position;
  ReadLog reads;
  WriteLog writes;
  int leaf_count = 0;  // The elements are leaves if each is one real, and if there are enough leaves left.
  int first_own_leaf = 0;
  int read_count = 0;
  int write_count = 0;
  Index farthest_write = -1;  // While the writes go one way through the array, none replaces another.
  bool may_repeat = !is_compact<Tape>;
  int last_read_phase = -1;
  int first_write_phase = std::numeric_limits<int>::max();
  bool added_in_region = false;
  bool read_in_region = false;
  bool delivered = false;

  ADJOIN_INLINE Tracker(const Shadowed<R, Primal, Shadow>& argument, Tracking<Tape>& shared, int index,
                        ReadLog read_log, WriteLog write_log)
      : views(argument), recording(shared), position(index), reads(read_log), writes(write_log) {
    if constexpr (is_compact<Tape> && scalars == 1) {
      const Index size = detail::product(extents());
      leaf_count = size <= most_leaves - recording.leaves ? static_cast<int>(size) : 0;
      first_own_leaf = recording.leaves;
      recording.leaves += leaf_count;
    }
  }

  ADJOIN_INLINE TrackedArray<Tracker> argument() { return TrackedArray<Tracker>(*this); }
  ADJOIN_INLINE auto extents() const { return views.first.extents(); }
  ADJOIN_INLINE int room() const { return recording.tape.capacity() / entries_per_access; }

  template <class V>
  ADJOIN_INLINE static Value accept(const V& value) {
    static_assert(writable,
                  "adjoin: the kernel writes to a read-only array, or to one whose shadow is marked overwrite");
    return detail::accepted<Value, Primal>(value);
  }

  // What the item wrote earlier is not in the array, so a read looks through the log.
  ADJOIN_INLINE Value read(const At& at) {
    Value value = input(at);
    last_read_phase = recording.phase;
    if (added_in_region) recording.refuse(misplaced_write, position);
    if constexpr (writable) {
      for (int k = 0; k < adjoin::min(write_count, room()); ++k) {
        if (!(writes[k].at == at)) continue;
        if (writes[k].replaces) {
          value = written(writes[k]);
        } else {
          adjoin::accumulate(value, written(writes[k]));
        }
      }
    }
    return value;
  }

  ADJOIN_INLINE const Reporter& language_faults() const { return views.first.language_faults(); }

  ADJOIN_INLINE ReadMark before_read() const {
    return {recording.fault, recording.faulty_argument, read_count, last_read_phase};
  }

  ADJOIN_INLINE void forget_read(const ReadMark& mark) {
    if (read_count > mark.reads + 1) return;
    recording.fault = mark.fault;
    recording.faulty_argument = mark.number;
    read_count = mark.reads;
    last_read_phase = mark.phase;
  }

  // For an element without derivatives: its latest entry in the log, or else the array's own.
  ADJOIN_INLINE Value& reference(const At& at) {
    const Value value = read(at);
    for (int k = adjoin::min(write_count, room()) - 1; k >= 0; --k) {
      if (!(writes[k].at == at)) continue;
      writes[k].replaces = true;
      return writes[k].value = value;
    }
    return views.first.reference(Indices<rank>{at});
  }

  // An assignment is undone and logged. Another item could see it only in a race.
  ADJOIN_INLINE void note_change(const At& at, const Snapshot<Value>& before) {
    if (before.has_changed()) write(at, before.undo(), true);
  }

  ADJOIN_INLINE Value input(const At& at) {
    if constexpr (!active) {
      return views.first.read(at);
    } else {
      if (std::is_const_v<typename Shadow::Element> && !requires { Shadow::is_silent; })
        recording.refuse(read_of_output, position);
      return detail::as_inputs(recording.tape, views.first.read(at), note_read(at));
    }
  }

  // Returns the first of the element's nodes, or its leaf.
  ADJOIN_INLINE int note_read(const At& at) {
    Tape& tape = recording.tape;
    if constexpr (is_compact<Tape>) {
      ++read_count;
      const Index index = detail::flatten(Indices<rank>{at}, extents());
      if (ADJOIN_BOUNDS_CHECK && (index < 0 || index >= detail::product(extents())))
        return tape.template add_nodes<scalars>();
      const bool is_at_risk = writable && !recording.in_region;
      if (leaf_count > 0 && !(is_at_risk && recording.expects_regions)) {
        recording.has_writable_leaf = recording.has_writable_leaf || is_at_risk;
        return first_leaf + first_own_leaf + static_cast<int>(index);
      }
      if constexpr (scalars > 1) tape.template add_nodes<scalars - 1>();
      return tape.add_node({Action::read_element, position, index}) + 1 - scalars;
    } else {
      const int first = tape.template add_nodes<scalars>();
      if (read_count < room()) reads[read_count] = {at, tape.adjoints_from(first)};
      tape.reserve(++read_count * entries_per_access);
      return first;
    }
  }

  ADJOIN_INLINE void give_to_leaf([[maybe_unused]] int leaf, [[maybe_unused]] const Real& flow) {
    if constexpr (scalars == 1) {
      const int index = leaf - first_own_leaf;
      if (static_cast<unsigned>(index) >= static_cast<unsigned>(leaf_count)) return;
      const At at = detail::as_position(
          adjoin::convert<Indices<rank>>(detail::unflatten(index, adjoin::convert<Vec<int, rank>>(extents()))));
      const auto give_sum = [&](int /*k*/, const Real& sum)
                                ADJOIN_LAMBDA { give(at, detail::adjoints_of<Adjoint, Tape>(&sum)); };
      // Many items read each element of a small array, and a GPU's atomics on one cell take turns.
      if constexpr (on_gpu && std::floating_point<Real>) {
        if (leaf_count <= small_array) return detail::add_among_lanes(index, Vec{flow}, give_sum);
      }
      give_sum(0, flow);
    }
  }

  ADJOIN_INLINE void act([[maybe_unused]] const Action& action, [[maybe_unused]] int node, Real& /*adjoint*/) {
    if constexpr (active) {
      if (action.who != position) return;
      const auto adjoint = detail::adjoints_of<Adjoint, Tape>(recording.tape.adjoints_from(node + 1 - scalars));
      if (!detail::all_vanish(adjoint)) give(detail::as_position(detail::unflatten(action.index, extents())), adjoint);
    }
  }

  ADJOIN_INLINE Value written(const LoggedWrite& entry) const {
    if constexpr (active) {
      return detail::put_on(recording.tape, entry.value, [&](int k) ADJOIN_LAMBDA { return entry.nodes[k]; });
    } else {
      return entry.value;
    }
  }

  ADJOIN_INLINE void write(const At& at, const Value& value, bool replaces) {
    if (((recording.aliased >> position) & 1) != 0) recording.refuse(aliased_write, position);
    if (((recording.in_region || added_in_region) && replaces) || !recording.in_phase ||
        (active && !Shadow::is_readable) || read_in_region)
      recording.refuse(misplaced_write, position);
    first_write_phase = adjoin::min(first_write_phase, recording.phase);
    if constexpr (is_compact<Tape> && std::is_const_v<typename Shadow::Element>) {
      const Index index = detail::flatten(Indices<rank>{at}, extents());
      may_repeat = may_repeat || index <= std::exchange(farthest_write, index);
    }
    LoggedWrite entry{at, {}, {}, recording.phase, replaces};
    if constexpr (active) {
      recording.has_output = true;
      detail::for_each_taped<Tape>(
          [&](int k, const auto& scalar, auto& plain) ADJOIN_LAMBDA {
            entry.nodes[k] = recording.tape.node_for(scalar);
            Assign{}(plain, scalar.value);
          },
          [](const auto& field, auto& plain) ADJOIN_LAMBDA { plain = field; }, value, entry.value);
    } else {
      entry.value = value;
    }
    if (write_count < room()) {
      writes[write_count] = entry;
    } else {
      keep_latest(entry);
    }
    recording.tape.reserve(++write_count * entries_per_access);
  }

  // A run that has overflowed is void, but a loop that waits for its own writes must still end.
  ADJOIN_INLINE void keep_latest(LoggedWrite entry) {
    LoggedWrite& last = writes[adjoin::max(room(), 1) - 1];
    if (!entry.replaces && last.at == entry.at) {
      adjoin::accumulate(entry.value, last.value);
      entry.replaces = last.replaces;
    }
    last = entry;
  }

  ADJOIN_INLINE Both<int, int> mark() const { return {read_count, write_count}; }

  // The adds of a region's iteration are forgotten with it, so nothing may read them. Its reads have been delivered,
  // and would spoil the seed of any write.
  ADJOIN_INLINE void rewind(Both<int, int> to) {
    added_in_region = added_in_region || write_count > to.second;
    read_in_region = read_in_region || read_count > to.first;
    if ((added_in_region && read_count > 0) || (read_in_region && write_count > 0))
      recording.refuse(misplaced_write, position);
    read_count = to.first;
    write_count = to.second;
  }

  // Last write first: a store takes the shadow and leaves zero for whatever came before it.
  template <int Unrolled>
  ADJOIN_INLINE void seed([[maybe_unused]] Both<int, int> since, [[maybe_unused]] int phase = -1) {
    if constexpr (active && writable && Shadow::is_readable) {
      detail::count_down<Unrolled / entries_per_access>(write_count, since.second, [&](int k) ADJOIN_LAMBDA {
        const LoggedWrite& entry = writes[k];
        if ((phase >= 0 && entry.phase != phase) || (std::is_const_v<typename Shadow::Element> && is_replaced(k)))
          return;
        const auto seeds = views.second.read(entry.at);
        const Value shape{};
        detail::for_each_taped<Tape>(
            [&](int part, const auto& /*scalar*/, const auto& given) ADJOIN_LAMBDA {
              Real& adjoint = recording.tape.adjoints_from(entry.nodes[part])[0];
              adjoint = adjoint + static_cast<Real>(given);
            },
            Ignore{}, shape, seeds);
        if constexpr (!std::is_const_v<typename Shadow::Element>) {
          if (entry.replaces) views.second.store(entry.at, detail::filled_with<Adjoint>(0));
        }
      });
    }
  }

  // On a GPU the later store may be in the log of another thread of the group. A write that it replaces is given a
  // phase that is never seeded. Whether other threads see that in time does not matter, since the later store hides it
  // too.
  template <class Form>
  ADJOIN_INLINE void drop_writes_replaced_by_others() {
    if constexpr (on_gpu && active && writable && Shadow::is_readable && std::is_const_v<typename Shadow::Element>) {
      const int last_phase = Lanes<Form>::greatest(write_count > 0 ? writes[write_count - 1].phase : 0);
      if (-Lanes<Form>::greatest(-first_write_phase) >= last_phase) return;
      const int own = Lanes<Form>::own_thread();
      for (int thread = 0; thread < Lanes<Form>::thread_count(); ++thread) {
        const int count = Lanes<Form>::greatest(thread == own ? write_count : 0);
        for (int j = 0; j < count; ++j) {
          const LoggedWrite other = writes.of_thread(detail::thread_in_worker() - own + thread, j);
          for (int k = 0; other.replaces && k < write_count && writes[k].phase < other.phase; ++k) {
            if (writes[k].at == other.at) writes[k].phase = -1;
          }
        }
      }
    }
  }

  // A read-only seed is not zeroed by the later store, so the log must tell.
  ADJOIN_INLINE bool is_replaced(int k) const {
    bool replaced = false;
    for (int later = k + 1; may_repeat && later < write_count; ++later)
      replaced = replaced || (writes[later].replaces && writes[later].at == writes[k].at);
    return replaced;
  }

  template <int Unrolled>
  ADJOIN_INLINE void deliver([[maybe_unused]] Both<int, int> since) {
    if constexpr (active && !is_compact<Tape>) {
      detail::count_down<Unrolled / entries_per_access>(read_count, since.first, [&](int k) ADJOIN_LAMBDA {
        const auto adjoint = detail::adjoints_of<Adjoint, Tape>(reads[k].adjoints);
        // Many iterations of a region, such as those beyond a cutoff, have nothing to give, and atomics are dear.
        if (!recording.in_region || !detail::all_vanish(adjoint)) give(reads[k].at, adjoint);
      });
    }
  }

  ADJOIN_INLINE void give([[maybe_unused]] const At& at, [[maybe_unused]] const Adjoint& adjoint) {
    if constexpr (!std::is_const_v<typename Shadow::Element>) {
      if (R == Role::overwritten && !delivered) {
        if constexpr (R == Role::overwritten) views.second.store(at, adjoint);
      } else {
        views.second.add(at, adjoint);
      }
      delivered = true;
    }
  }

  ADJOIN_INLINE void clear_shadows(int /*first*/, int /*step*/) {}

  // An element that was never read has the adjoint zero.
  ADJOIN_INLINE void finish(bool /*swept*/) {
    if constexpr (R == Role::overwritten) {
      if (!delivered) views.second.store(views.second.own_position(), detail::filled_with<Adjoint>(0));
    }
  }

  template <int Unrolled>
  ADJOIN_INLINE void poison() {
    if constexpr (active && !is_compact<Tape>) {
      detail::count_down<Unrolled / entries_per_access>(adjoin::min(read_count, room()), 0, [&](int k) ADJOIN_LAMBDA {
        give(reads[k].at, detail::not_a_number<Adjoint>());
      });
    }
  }
};

}  // namespace adjoin::detail
