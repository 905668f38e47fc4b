// The reverse of a workgroup. Each thread keeps one tape in the arena, with a mark at each barrier; local arrays have
// shadows; and the sweep runs the phases backwards. On the host one thread runs the group, so one tape serves it all.
#pragma once

#include <adjoin/ad/reverse/reverse_arguments.hpp>

namespace adjoin::detail {

// A value on its way to another lane, with the place to which that lane sends its adjoint.
template <class Value, class Real>
struct Exported {
  using Primal = Value;
  Value value;
  Real* adjoint;
};

template <class Value, class Real>
inline constexpr bool is_real<Exported<Value, Real>> = true;

// Gives a scalar a new node, whose adjoint goes to one that other threads add to as well.
template <class S, class Tape, class Value>
ADJOIN_INLINE void share_input(S& scalar, const Value& value, typename Tape::Real* adjoint, Tape& tape) {
  const int node = tape.template add_nodes<1>();
  tape.link(tape.adjoints_from(node), adjoint, EdgeKind::shared);
  detail::place(scalar, value, node, tape);
}

template <class Form, class Tape>
struct TapedLanes : Lanes<Form> {
  using Base = Lanes<Form>;
  using Real = typename Tape::Real;
  Tracking<Tape>* recording;

  // Values change tapes only on a GPU.
  template <class T>
  static constexpr bool travels = on_gpu && inputs_in<T, Active<Tape>> > 0;

  template <class T>
  using Sent = Rebind<T, Exported<typename Shape<T>::Real::Primal, Real>>;

  ADJOIN_INLINE void set_in_phase(bool inside) const { recording->in_phase = inside; }

  ADJOIN_INLINE void barrier() const {
    if (on_gpu) recording->tape.link(nullptr, nullptr, EdgeKind::barrier);
    ++recording->phase;
    Base::barrier();
  }

  // The other lane gets a node of its own, since its atomic adds must not meet this lane's plain ones.
  template <class T>
  ADJOIN_INLINE Sent<T> exported(const T& value) const {
    Tape& tape = recording->tape;
    Sent<T> result{};
    detail::for_each_taped<Tape>(
        [&](int /*k*/, const auto& scalar, auto& to) ADJOIN_LAMBDA {
          const Active<Tape> carrier = scalar;
          const int node = tape.template add_nodes<1>();
          tape.add_edge(node, carrier.node, PlusOne{});
          to = {scalar.value, tape.adjoints_from(node)};
        },
        [](const auto& field, auto& to) ADJOIN_LAMBDA { to = field; }, value, result);
    return result;
  }

  template <class T>
  ADJOIN_INLINE T imported(const Sent<T>& value) const {
    T result{};
    detail::for_each_taped<Tape>(
        [&](int /*k*/, auto& to, const auto& from)
            ADJOIN_LAMBDA { detail::share_input(to, from.value, from.adjoint, recording->tape); },
        Assign{}, result, value);
    return result;
  }

  template <class Values, class Source>
  ADJOIN_INLINE Values shuffle(int count, const Values& values, const Source& source) const {
    using T = std::remove_cvref_t<decltype(values.at(0))>;
    if constexpr (travels<T>) {
      const typename Base::template Values<Sent<T>> sent(count, exported(values.at(0)));
      recording->tape.link(nullptr, nullptr, EdgeKind::barrier);
      return {count, imported<T>(Base::shuffle(count, sent, source).at(0))};
    } else {
      return Base::shuffle(count, values, source);
    }
  }

  template <class T>
  struct TapedBoard {
    TapedLanes lanes;
    typename Base::template Board<Sent<T>> board;

    ADJOIN_INLINE void put(int slot, const T& value) { board.put(slot, lanes.exported(value)); }
    ADJOIN_INLINE T get(int slot) const { return lanes.template imported<T>(board.get(slot)); }
  };

  template <class T>
  ADJOIN_INLINE auto board() const {
    if constexpr (travels<T>)
      return TapedBoard<T>{*this, {}};
    else
      return Base::template board<T>();
  }
};

// A local array is really written, and each access is an edge to or from its shadow.
template <class Primal, class Shadow, class Tape>
struct Tracker<Shadowed<Role::local, Primal, Shadow>, Tape> : Tracker<NoShadow, Tape> {
  static constexpr int rank = Primal::rank;
  using Stored = typename Primal::Value;
  using Value = Taped<Stored, Tape>;
  Shadowed<Role::local, Primal, Shadow> views;
  Tape& tape;

  template <class... Unused>
  ADJOIN_INLINE Tracker(const Shadowed<Role::local, Primal, Shadow>& argument, Tracking<Tape>& shared,
                        const Unused&... /*unused*/)
      : Tracker<NoShadow, Tape>({}), views(argument), tape(shared.tape) {}

  ADJOIN_INLINE TrackedArray<Tracker> argument() { return TrackedArray<Tracker>(*this); }
  ADJOIN_INLINE auto extents() const { return views.first.extents(); }

  template <class V>
  ADJOIN_INLINE static Value accept(const V& value) {
    return adjoin::convert<Value>(value);
  }

  ADJOIN_INLINE Value read(const Position<rank>& at) {
    Value value{};
    const Stored stored = views.first[at];
    detail::for_each_taped<Tape>(
        [&](int k, auto& scalar, const auto& plain)
            ADJOIN_LAMBDA { detail::share_input(scalar, plain, views.second.address(at)->components + k, tape); },
        Assign{}, value, stored);
    return value;
  }

  ADJOIN_INLINE void write(const Position<rank>& at, const Value& value, bool replaces) {
    replaces ? views.first.store(at, adjoin::primal(value)) : views.first.add(at, adjoin::primal(value));
    detail::for_each_taped<Tape>(
        [&](int k, const Active<Tape>& scalar, const auto& /*same*/) ADJOIN_LAMBDA {
          tape.link(views.second.address(at)->components + k, tape.adjoints_from(scalar.node),
                    replaces ? EdgeKind::take : EdgeKind::plus);
        },
        Ignore{}, value, value);
  }

  ADJOIN_INLINE void clear_shadows(int first, int step) {
    for (int k = first; k < views.second.size(); k += step) views.second.address({})[k] = {};
  }
};

template <class Form, class Tape>
ADJOIN_INLINE void sweep_phases(Tape& tape) {
  using Real = typename Tape::Real;
  // Every thread has the same number of marks, so each reaches each barrier.
  for (int k = tape.mark().edges - 1; k >= 0; --k) {
    for (; k >= 0 && tape.edge(k).kind != EdgeKind::barrier; --k) {
      const Edge<Real> edge = tape.edge(k);
      if (edge.kind == EdgeKind::shared) {
        AtomicRef<Real, Scope::group>(edge.parent).add(*edge.child);
      } else if (edge.kind == EdgeKind::take) {
        *edge.parent = *edge.parent + std::exchange(*edge.child, Real{});
      } else {
        tape.pass_back(k);
      }
    }
    if (k >= 0) Lanes<Form>::barrier();
  }
  Lanes<Form>::barrier();
}

template <class Kernel, class Real>
struct ReverseGroup : NamedAfter<Kernel> {
  using Tape = detail::Tape<Real>;
  Kernel kernel;

  template <class Form, class... Views>
  ADJOIN_KERNEL void operator()(const Group<Form>& group, const ReverseControl& control, std::byte* arena,
                                const Views&... views) const {
    ArenaRoom room{arena, control.capacity};
    detail::with_trackers<Tape>(
        room, control.aliased,
        [&](Tracking<Tape>& recording, auto&&... trackers) { run(group, control, recording, trackers...); },
        Upto<sizeof...(Views)>{}, views...);
  }

  // Global arrays are not written here, so a later phase would read what they held before.
  template <class Form, class Tracker>
  ADJOIN_INLINE static void check_phases([[maybe_unused]] Tracker& tracker) {
    if constexpr (requires { tracker.first_write_phase; }) {
      if (-Lanes<Form>::greatest(-tracker.first_write_phase) < tracker.last_read_phase)
        tracker.recording.refuse(read_across_phases, tracker.position);
    }
  }

  template <class Form, class... Trackers>
  ADJOIN_INLINE void run(const Group<Form>& group, const ReverseControl& control, Tracking<Tape>& recording,
                         Trackers&... trackers) const {
    Cursor<Form::rank>& cursor = cursor_of(group);
    recording.in_phase = false;
    static_cast<void>(
        kernel(Group<Form, TapedLanes<Form, Tape>>(group, cursor, {{}, &recording}), trackers.argument()...));

    const int needed = Lanes<Form>::greatest(recording.tape.needed());
    if (needed > control.capacity) return control.needed.raise(needed);
    if (needed <= control.done_up_to) return;
    (check_phases<Form>(trackers), ...);
    cursor.in_phase = true;
    if (const int fault = -Lanes<Form>::greatest(-recording.fault); fault != no_fault) {
      if (recording.fault == fault) control.reporter[fault].report(recording.faulty_argument);
      (trackers.template poison<0>(), ...);
    } else {
      Lanes<Form>::barrier();
      (trackers.clear_shadows(Lanes<Form>::own_thread(), Lanes<Form>::thread_count()), ...);
      for (int phase = recording.phase; phase >= 0; --phase) {
        (trackers.template seed<0>({}, phase), ...);
        Lanes<Form>::barrier();
      }
      detail::sweep_phases<Form>(recording.tape);
      (trackers.template deliver<0>({}), ...);
      (trackers.finish(true), ...);
    }
    cursor.in_phase = false;
  }
};

// Adjoints are delivered once the phases are over, when no item is running, so every shadow takes them atomically.
template <bool KeepSums, class Real, class Argument>
auto group_argument(const Argument& argument, std::string_view label) {
  if constexpr (is_a<Argument, Duplicated> && IsArray<Argument>) {
    static_assert(!is_a<decltype(argument.shadow), Overwritten>,
                  "adjoin: a kernel with phases cannot overwrite a shadow");
    return detail::reverse_argument<KeepSums>(Duplicated{detail::for_reading(argument.primal), argument.shadow}, label);
  } else {
    return detail::reverse_argument<KeepSums>(argument, label);
  }
}

template <bool KeepSums, class Real, class T, class Layout>
auto group_argument(const Local<T, Layout>& local, std::string_view /*label*/) {
  if constexpr (constexpr int scalars = taped_scalars<T, Tape<Real>>; scalars > 0) {
    return detail::shadowed<Role::local>(detail::with_scalar<Real>(local),
                                         Local<Vec<Real, scalars>, Layout>{local.layout});
  } else {
    return local;
  }
}

// A first launch with little room mostly just measures the tapes.
template <class Real, class Form, class Kernel, class... Arguments>
void reverse_groups(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range, ReverseControl control,
                    const Arguments&... arguments) {
  for (int needed = default_tape_capacity; needed > 0; needed = QueueAccess::take_high_water_mark(queue)) {
    control.done_up_to = std::exchange(control.capacity, detail::round_up(needed, entries_per_access));
    const Scratch arena{detail::arena_bytes<Tape<Real>, ViewOf<Arguments, Form>...>(control.capacity)};
    detail::launch_as<Form>(queue, ReverseGroup<Kernel, Real>{{}, kernel}, range, control, arena, arguments...);
  }
}

}  // namespace adjoin::detail
