// What reverse mode remembers about one item's use of each argument, and the views that tell it.
//
// While the kernel runs, nothing is written: reads and writes are logged. Then each tracker `seed`s the tape from what
// was written, the tape is swept, and each tracker `deliver`s the adjoints of what was read.
#pragma once

#include <adjoin/ad/derived_array.hpp>
#include <adjoin/ad/duplicated.hpp>
#include <adjoin/ad/faults.hpp>
#include <adjoin/ad/local_gradient.hpp>
#include <adjoin/ad/tape.hpp>

namespace adjoin::detail {

// A log has room for one entry for so many of the tape's.
inline constexpr int entries_per_access = 8;

struct NoShadow {
  static constexpr bool is_readable = false;
};

// How a shadow is treated.
enum class Role { constant, input, overwritten, sum, scalar };

// What the trackers of one item share.
template <class Tape>
struct Recording {
  Tape& tape;
  std::uint64_t aliased;
  int fault = no_fault;
  int faulty_argument = 0;
  int phase = 0;
  bool in_region = false;
  bool has_output = false;

  ADJOIN_INLINE void refuse(DerivativeFault why, int argument) {
    fault = why;
    faulty_argument = argument + 1;
  }
};

// Adds `seed` to the adjoints of a value.
template <class Tape, class TapedValue, class Seed>
ADJOIN_INLINE void seed_value(Tape& tape, const TapedValue& value, const Seed& seed) {
  detail::for_each_taped<Tape>(
      [&](int /*k*/, const Active<Tape>& active, const auto& part) ADJOIN_LAMBDA {
        tape.check(active);
        tape.seed(active.node, static_cast<typename Tape::Real>(part));
      },
      Ignore{}, value, seed);
}

template <class Tracker>
class TrackedArray : public DerivedArray<TrackedArray<Tracker>, Tracker::rank> {
  using At = Position<Tracker::rank>;

 public:
  using Value = typename Tracker::Value;

  ADJOIN_INLINE explicit TrackedArray(Tracker& tracker) : tracker_(&tracker) {}

  ADJOIN_INLINE auto extents() const { return tracker_->extents(); }
  ADJOIN_INLINE const Value operator[](const At& at) const { return tracker_->read(at); }

  template <class V = Value>
  ADJOIN_INLINE void store(const At& at, const V& value) const {
    tracker_->write(at, Tracker::accept(value), true);
  }
  template <class V = Value>
  ADJOIN_INLINE void add(const At& at, const V& value) const {
    tracker_->write(at, Tracker::accept(value), false);
  }

 private:
  Tracker* tracker_;
};

// A value that is to be written, as its argument takes it.
template <class Value, class View, class V>
ADJOIN_INLINE Value accepted(const V& value) {
  if constexpr (requires { View::is_inactive; }) {
    return adjoin::convert<Value>(adjoin::stop_gradient(value));
  } else {
    return adjoin::convert<Value>(value);
  }
}

// Arguments without derivatives or memory pass through.
template <class View, class Tape>
struct Tracker {
  struct Read {};
  struct Write {};
  View view;

  template <class... Unused>
  ADJOIN_INLINE Tracker(const View& argument, const Unused&... /*unused*/) : view(argument) {}

  ADJOIN_INLINE View argument() { return view; }
  ADJOIN_INLINE Both<int, int> mark() const { return {}; }
  ADJOIN_INLINE void rewind(Both<int, int> /*mark*/) {}
  template <int Unrolled>
  ADJOIN_INLINE void seed(Both<int, int> /*since*/, int /*phase*/ = -1) {}
  template <int Unrolled>
  ADJOIN_INLINE void deliver(Both<int, int> /*since*/) {}
  ADJOIN_INLINE void finish(bool /*swept*/) {}
  ADJOIN_INLINE void poison() {}
};

// An argument, its shadow, and the part that they play.
template <Role R, class Primal, class Shadow>
struct Shadowed : Both<Primal, Shadow> {};

template <Role R, class Primal, class Shadow>
struct Binding<Shadowed<R, Primal, Shadow>> : Binding<Both<Primal, Shadow>> {
  using Base = Binding<Both<Primal, Shadow>>;
  using Base::Base;

  template <class Form>
  ADJOIN_INLINE Shadowed<R, ViewOf<Primal, Form>, ViewOf<Shadow, Form>> view(typename Base::State& state,
                                                                             const Context<Form>& context) const {
    return {Base::view(state, context)};
  }
};

template <Role R, class Primal, class Shadow, class Tape>
  requires(R == Role::constant || R == Role::input || R == Role::overwritten)
struct Tracker<Shadowed<R, Primal, Shadow>, Tape> {
  static constexpr int rank = Primal::rank;
  static constexpr bool active = R != Role::constant;
  static constexpr bool writable = !std::is_const_v<typename Primal::Element> && R != Role::overwritten;
  using At = Position<rank>;
  using Stored = typename Primal::Value;
  using Value = std::conditional_t<active, Taped<Stored, Tape>, Stored>;
  static constexpr int scalars = active ? taped_scalars<Stored, Tape> : 0;
  static_assert(
      !active || scalars > 0,
      "adjoin: a Duplicated element is a real, a Vec of them, or a `template <class Real>` struct with ADJOIN_FIELDS");

  struct Read {
    At at;
    const typename Tape::Real* adjoints;
  };

  // It holds no pointer to the tape, which would keep the tape in memory.
  struct Write {
    At at;
    Stored value;
    int nodes[scalars > 0 ? scalars : 1];
    int phase;
    bool replaces;
  };

  Shadowed<R, Primal, Shadow> views;
  Recording<Tape>& recording;
  int position;
  Read* reads;
  Write* writes;
  int read_count = 0;
  int write_count = 0;
  int last_read_phase = -1;
  bool delivered = false;

  ADJOIN_INLINE Tracker(const Shadowed<R, Primal, Shadow>& argument, Recording<Tape>& shared, int index, Read* read_log,
                        Write* write_log)
      : views(argument), recording(shared), position(index), reads(read_log), writes(write_log) {}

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

  ADJOIN_INLINE Value input(const At& at) {
    if constexpr (!active) {
      return views.first[at];
    } else {
      if (std::is_const_v<typename Shadow::Element>) recording.refuse(read_of_output, position);
      const int first = recording.tape.template add_nodes<scalars>();
      if (read_count < room()) reads[read_count] = {at, recording.tape.adjoints_from(first)};
      recording.tape.reserve(++read_count * entries_per_access);
      return detail::as_inputs(recording.tape, views.first[at], first);
    }
  }

  ADJOIN_INLINE Value written(const Write& entry) const {
    if constexpr (active) {
      return detail::put_on(recording.tape, entry.value, [&](int k) ADJOIN_LAMBDA { return entry.nodes[k]; });
    } else {
      return entry.value;
    }
  }

  ADJOIN_INLINE void write(const At& at, const Value& value, bool replaces) {
    if (((recording.aliased >> position) & 1) != 0) recording.refuse(aliased_write, position);
    if ((recording.in_region && replaces) || (active && !Shadow::is_readable))
      recording.refuse(misplaced_write, position);
    Write entry{at, {}, {}, recording.phase, replaces};
    if constexpr (active) {
      recording.has_output = true;
      detail::for_each_taped<Tape>(
          [&](int k, const Active<Tape>& scalar, auto& plain) ADJOIN_LAMBDA {
            recording.tape.check(scalar);
            entry.nodes[k] = scalar.node;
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
  ADJOIN_INLINE void keep_latest(Write entry) {
    Write& last = writes[room() - 1];
    if (!entry.replaces && last.at == entry.at) {
      adjoin::accumulate(entry.value, last.value);
      entry.replaces = last.replaces;
    }
    last = entry;
  }

  ADJOIN_INLINE Both<int, int> mark() const { return {read_count, write_count}; }

  // The adds of a region's iteration are forgotten with it, so nothing may read them.
  ADJOIN_INLINE void rewind(Both<int, int> to) {
    added_in_region = added_in_region || write_count > to.second;
    if (added_in_region && read_count > 0) recording.refuse(misplaced_write, position);
    read_count = to.first;
    write_count = to.second;
  }
  bool added_in_region = false;

  // Last write first: a store takes the shadow and leaves zero for whatever came before it.
  template <int Unrolled>
  ADJOIN_INLINE void seed([[maybe_unused]] Both<int, int> since, [[maybe_unused]] int phase = -1) {
    if constexpr (active && writable && Shadow::is_readable) {
      detail::count_down<Unrolled / entries_per_access>(write_count, since.second, [&](int k) ADJOIN_LAMBDA {
        const Write& entry = writes[k];
        if (phase >= 0 && entry.phase != phase) return;
        detail::seed_value(recording.tape, written(entry), views.second[entry.at]);
        if constexpr (!std::is_const_v<typename Shadow::Element>) {
          if (entry.replaces) views.second.store(entry.at, zero());
        }
      });
    }
  }

  ADJOIN_INLINE static Stored zero() {
    Stored value{};
    detail::for_each_scalar([](auto& scalar) ADJOIN_LAMBDA { scalar = {}; }, value);
    return value;
  }

  template <int Unrolled>
  ADJOIN_INLINE void deliver([[maybe_unused]] Both<int, int> since) {
    if constexpr (active) {
      detail::count_down<Unrolled / entries_per_access>(read_count, since.first, [&](int k) ADJOIN_LAMBDA {
        give(reads[k].at, detail::adjoints_of<Stored, Tape>(reads[k].adjoints));
      });
    }
  }

  ADJOIN_INLINE void give([[maybe_unused]] const At& at, [[maybe_unused]] const Stored& adjoint) {
    if constexpr (!std::is_const_v<typename Shadow::Element>) {
      if (R == Role::overwritten && !delivered) {
        if constexpr (R == Role::overwritten) views.second.store(at, adjoint);
      } else {
        views.second.add(at, adjoint);
      }
      delivered = true;
    }
  }

  // An element that was never read has the adjoint zero.
  ADJOIN_INLINE void finish(bool /*swept*/) {
    if constexpr (R == Role::overwritten) {
      if (!delivered) views.second.store(views.second.own_position(), zero());
    }
  }

  ADJOIN_INLINE void poison() {
    if constexpr (active) {
      for (int k = 0; k < adjoin::min(read_count, room()); ++k) give(reads[k].at, detail::not_a_number<Stored>());
    }
  }
};

// A sum that `reverse` leaves as it is.
template <class V>
struct Muted {
  using Value = V;
  static constexpr bool is_muted = true;
  ADJOIN_INLINE void add(const V& /*term*/) const {}
};

template <class Tracker>
struct TrackedSum {
  using Value = typename Tracker::Value;
  Tracker* tracker;

  template <class V = Value>
  ADJOIN_INLINE void add(const V& term) const {
    tracker->add(term);
  }
};

// The seed of a sum is known from the start, so its terms need no log.
template <class Primal, class Shadow, class Tape>
struct Tracker<Shadowed<Role::sum, Primal, Shadow>, Tape> : Tracker<NoShadow, Tape> {
  static constexpr bool active = !std::same_as<Shadow, NoShadow>;
  using Stored = typename Primal::Value;
  using Value = std::conditional_t<active, Taped<Stored, Tape>, Stored>;

  Shadowed<Role::sum, Primal, Shadow> views;
  Recording<Tape>& recording;
  Stored total{};

  template <class... Unused>
  ADJOIN_INLINE Tracker(const Shadowed<Role::sum, Primal, Shadow>& argument, Recording<Tape>& shared,
                        const Unused&... /*unused*/)
      : Tracker<NoShadow, Tape>({}), views(argument), recording(shared) {}

  ADJOIN_INLINE TrackedSum<Tracker> argument() { return {this}; }

  template <class V>
  ADJOIN_INLINE void add(const V& term) {
    const auto value = detail::accepted<Value, Primal>(term);
    if constexpr (!active) {
      adjoin::accumulate(total, value);
    } else {
      recording.has_output = true;
      if constexpr (!requires { Primal::is_muted; }) adjoin::accumulate(total, adjoin::primal(value));
      if constexpr (requires { typename Shadow::Element; }) {
        detail::seed_value(recording.tape, value, views.second[0]);
      } else {
        detail::seed_value(recording.tape, value, views.second);
      }
    }
  }

  ADJOIN_INLINE void finish(bool /*swept*/) { views.first.add(total); }
};

// A scalar or struct that every item shares; its adjoint is a sum.
template <class Stored, class Shadow, class Tape>
struct Tracker<Shadowed<Role::scalar, Stored, Shadow>, Tape> : Tracker<NoShadow, Tape> {
  static constexpr int scalars = taped_scalars<Stored, Tape>;
  static_assert(
      scalars > 0,
      "adjoin: a Duplicated value is a real, a Vec of them, or a `template <class Real>` struct with ADJOIN_FIELDS");

  Shadowed<Role::scalar, Stored, Shadow> views;
  Tape& tape;
  int first_node;

  template <class... Unused>
  ADJOIN_INLINE Tracker(const Shadowed<Role::scalar, Stored, Shadow>& argument, Recording<Tape>& shared,
                        const Unused&... /*unused*/)
      : Tracker<NoShadow, Tape>({}),
        views(argument),
        tape(shared.tape),
        first_node(tape.template add_nodes<scalars>()) {}

  ADJOIN_INLINE Taped<Stored, Tape> argument() { return detail::as_inputs(tape, views.first, first_node); }

  ADJOIN_INLINE void finish(bool swept) {
    if (swept) views.second.add(detail::adjoints_of<Stored, Tape>(tape.adjoints_from(first_node)));
  }
  ADJOIN_INLINE void poison() { views.second.add(detail::not_a_number<Stored>()); }
};

}  // namespace adjoin::detail
