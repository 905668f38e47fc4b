// What reverse mode remembers about one item's use of each argument, and the views that tell it.
//
// While the kernel runs, nothing is written: reads and writes are logged. Then each tracker `seed`s the tape from what
// was written, the tape is swept, and each tracker `deliver`s the adjoints of what was read. A compact tape holds the
// reads itself, and hands them to the trackers as it is swept, through `give_to_leaf` and `act`.
#pragma once

#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/reverse/compact_tape.hpp>
#include <adjoin/ad/reverse/faults.hpp>
#include <adjoin/ad/scalars/local_gradient.hpp>
#include <adjoin/ad/scalars/tape.hpp>

namespace adjoin::detail {

// A log has room for one entry for so many of the tape's.
inline constexpr int entries_per_access = 8;

struct NoShadow {
  using Element = int;
  using Value = int;
  static constexpr bool is_readable = false;
};

// How a shadow is treated.
enum class Role { constant, input, overwritten, sum, scalar, local, gathered };

// What the trackers of one item share.
template <class Tape>
struct Tracking {
  Tape& tape;
  std::uint64_t aliased;
  int fault = no_fault;
  int faulty_argument = 0;
  // A region delivers to leaves at once, which would spoil the seed of a later store. So what is read outside regions
  // from an array that may be written can be a leaf only in a kernel that has none.
  bool expects_regions = false;
  bool has_writable_leaf = false;
  int leaves = 0;  // That the trackers have taken.
  int phase = 0;
  bool in_phase = true;
  bool in_region = false;
  bool has_delivered = false;  // Once a region has, the item cannot be run again.
  bool has_output = false;

  ADJOIN_INLINE void refuse(DerivativeFault why, int argument) {
    fault = why;
    faulty_argument = argument + 1;
  }
};

// Adds `seed` to the adjoints of a value.
template <class Tape, class TapedValue, class Seed>
ADJOIN_INLINE void seed_value(Tape& tape, const TapedValue& value, const Seed& seed) {
  detail::for_each_taped<Tape>([&](int /*k*/, const Active<Tape>& active, const auto& part)
                                   ADJOIN_LAMBDA { tape.seed(active, static_cast<typename Tape::Real>(part)); },
                               Ignore{}, value, seed);
}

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
  ADJOIN_INLINE void give_to_leaf(int /*leaf*/, const typename Tape::Real& /*flow*/) {}
  ADJOIN_INLINE void act(const Action& /*action*/, int /*node*/, typename Tape::Real& /*adjoint*/) {}
  ADJOIN_INLINE void finish(bool /*swept*/) {}
  template <int Unrolled>
  ADJOIN_INLINE void poison() {}
  ADJOIN_INLINE void clear_shadows(int /*first*/, int /*step*/) {}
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
  Tracking<Tape>& recording;
  int position;
  Stored total{};

  template <class... Unused>
  ADJOIN_INLINE Tracker(const Shadowed<Role::sum, Primal, Shadow>& argument, Tracking<Tape>& shared, int index,
                        const Unused&... /*unused*/)
      : Tracker<NoShadow, Tape>({}), views(argument), recording(shared), position(index) {}

  ADJOIN_INLINE TrackedSum<Tracker> argument() { return {this}; }

  template <class V>
  ADJOIN_INLINE void add(const V& term) {
    const auto value = detail::accepted<Value, Primal>(term);
    if constexpr (!active) {
      adjoin::accumulate(total, value);
    } else {
      if (!recording.in_phase) recording.refuse(misplaced_write, position);
      recording.has_output = true;
      if constexpr (!requires { Primal::is_muted; }) adjoin::accumulate(total, adjoin::primal(value));
      if constexpr (requires { typename Shadow::Element; }) {
        detail::seed_value(recording.tape, value, views.second.read(0));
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
      "adjoin: a Duplicated value is a real, a Vec of them, or a 'template <class Real>' struct with ADJOIN_FIELDS");

  Shadowed<Role::scalar, Stored, Shadow> views;
  Tape& tape;
  int first_node;

  template <class... Unused>
  ADJOIN_INLINE Tracker(const Shadowed<Role::scalar, Stored, Shadow>& argument, Tracking<Tape>& shared,
                        const Unused&... /*unused*/)
      : Tracker<NoShadow, Tape>({}),
        views(argument),
        tape(shared.tape),
        first_node(tape.template add_nodes<scalars>()) {}

  ADJOIN_INLINE Taped<Stored, Tape> argument() { return detail::as_inputs(tape, views.first, first_node); }

  ADJOIN_INLINE void finish(bool swept) {
    if (swept) views.second.add(detail::adjoints_of<Stored, Tape>(tape.adjoints_from(first_node)));
  }
  template <int Unrolled>
  ADJOIN_INLINE void poison() {
    views.second.add(detail::not_a_number<Stored>());
  }
};

}  // namespace adjoin::detail
