// The reverse of a workgroup. Each thread keeps one compact tape, with an entry for each barrier; local arrays have
// shadows; and the sweep runs the phases backwards. On the host one thread runs the group, so one tape serves it all.
#pragma once

#include <adjoin/ad/reverse/reverse_arguments.hpp>

namespace adjoin::detail {

// A value on its way to another thread, with the node to which that thread sends its adjoint.
template <class Value>
struct Exported {
  using Primal = Value;
  Value value;
  int thread;
  int node;
};

template <class Value>
inline constexpr bool is_real<Exported<Value>> = true;

template <class Form, class Tape>
struct TapedLanes : Lanes<Form> {
  using Base = Lanes<Form>;
  Tracking<Tape>* recording;
  int* last_barrier;

  // Values change tapes only on a GPU.
  template <class T>
  static constexpr bool travels = on_gpu && inputs_in<T, Active<Tape>> > 0;

  template <class T>
  using Sent = Rebind<T, Exported<typename Shape<T>::Real::Primal>>;

  ADJOIN_INLINE void set_in_phase(bool inside) const { recording->in_phase = inside; }

  ADJOIN_INLINE void note_barrier() const {
    *last_barrier = typename Tape::Operation().push({Action::barrier, 0, *last_barrier}, 0);
  }

  ADJOIN_INLINE void barrier() const {
    if (on_gpu) note_barrier();
    ++recording->phase;
    Base::barrier();
  }

  // The other lane gets a node of its own, since its atomic adds must not meet this lane's plain ones.
  template <class T>
  ADJOIN_INLINE Sent<T> exported(const T& value) const {
    Sent<T> result{};
    detail::for_each_taped<Tape>(
        [&](int /*k*/, const auto& scalar, auto& to)
            ADJOIN_LAMBDA { to = {scalar.value, detail::thread_in_worker(), Tape::node_for(scalar)}; },
        [](const auto& field, auto& to) ADJOIN_LAMBDA { to = field; }, value, result);
    return result;
  }

  template <class T>
  ADJOIN_INLINE T imported(const Sent<T>& value) const {
    T result{};
    detail::for_each_taped<Tape>(
        [&](int /*k*/, auto& to, const auto& from) ADJOIN_LAMBDA {
          detail::place(to, from.value, Tape::add_node({Action::read_foreign, from.thread, from.node}),
                        recording->tape);
        },
        Assign{}, result, value);
    return result;
  }

  template <class Values, class Source>
  ADJOIN_INLINE Values shuffle(int count, const Values& values, const Source& source) const {
    using T = std::remove_cvref_t<decltype(values.at(0))>;
    if constexpr (travels<T>) {
      const typename Base::template Values<Sent<T>> sent(count, exported(values.at(0)));
      note_barrier();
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

// A local array is really written, and each access is an action on its shadow.
template <class Primal, class Shadow, class Tape>
struct Tracker<Shadowed<Role::local, Primal, Shadow>, Tape> : Tracker<NoShadow, Tape> {
  static constexpr int rank = Primal::rank;
  using Real = typename Tape::Real;
  using Stored = typename Primal::Value;
  using Value = Taped<Stored, Tape>;
  static constexpr bool writable = true;
  static constexpr bool has_references = false;
  Shadowed<Role::local, Primal, Shadow> views;
  Tape& tape;
  int position;

  template <class... Unused>
  ADJOIN_INLINE Tracker(const Shadowed<Role::local, Primal, Shadow>& argument, Tracking<Tape>& shared, int index,
                        const Unused&... /*unused*/)
      : Tracker<NoShadow, Tape>({}), views(argument), tape(shared.tape), position(index) {}

  ADJOIN_INLINE TrackedArray<Tracker> argument() { return TrackedArray<Tracker>(*this); }
  ADJOIN_INLINE auto extents() const { return views.first.extents(); }

  template <class V>
  ADJOIN_INLINE static Value accept(const V& value) {
    return adjoin::convert<Value>(value);
  }

  ADJOIN_INLINE const Reporter& language_faults() const { return views.first.language_faults(); }
  ADJOIN_INLINE ReadMark before_read() const { return {}; }
  ADJOIN_INLINE void forget_read(const ReadMark& /*mark*/) {}

  ADJOIN_INLINE Value read(const Position<rank>& at) {
    Value value{};
    const Stored stored = views.first.read(at);
    detail::for_each_taped<Tape>(
        [&](int k, auto& scalar, const auto& plain)
            ADJOIN_LAMBDA { detail::place(scalar, plain, tape.add_node(action(Action::read_local, at, k)), tape); },
        Assign{}, value, stored);
    return value;
  }

  ADJOIN_INLINE void write(const Position<rank>& at, const Value& value, bool replaces) {
    replaces ? views.first.store(at, adjoin::primal(value)) : views.first.add(at, adjoin::primal(value));
    detail::for_each_taped<Tape>(
        [&](int k, const Active<Tape>& scalar, const auto& /*same*/) ADJOIN_LAMBDA {
          typename Tape::Operation operation;
          operation.push(scalar, scalar.slope, 0);
          operation.push(action(replaces ? Action::store_local : Action::add_local, at, k), 0);
        },
        Ignore{}, value, value);
  }

  ADJOIN_INLINE Action action(Action::Kind kind, const Position<rank>& at, int k) const {
    return {kind, position, detail::flatten(Indices<rank>{at}, extents()) * taped_scalars<Stored, Tape> + k};
  }

  ADJOIN_INLINE void act(const Action& action, int /*node*/, Real& adjoint) {
    if (action.who != position) return;
    Real& cell = reinterpret_cast<Real*>(views.second.address({}))[action.index];
    if (action.kind == Action::read_local) {
      AtomicRef<Real, Scope::group>(&cell).add(adjoint);
    } else {
      adjoint = action.kind == Action::store_local ? std::exchange(cell, Real{}) : cell;
    }
  }

  ADJOIN_INLINE void clear_shadows(int first, int step) {
    for (int k = first; k < views.second.size(); k += step) views.second.address({})[k] = {};
  }
};

// Every thread has recorded the same number of barriers, so each reaches each one.
template <class Form, class Tape, class... Trackers>
ADJOIN_INLINE void sweep_phases(Tape& tape, int barrier, Trackers&... trackers) {
  for (int end = tape.mark(); end > 0; barrier = end > 0 ? static_cast<int>(tape.action_at(end).index) : 0) {
    tape.sweep_between(barrier + 1, end, trackers...);
    Lanes<Form>::barrier();
    end = barrier;
  }
}

template <class Kernel, class Real>
struct ReverseGroup : NamedAfter<Kernel> {
  using Tape = CompactTape<Real>;
  Kernel kernel;

  template <class Form, class... Views>
  ADJOIN_KERNEL void operator()(const Group<Form>& group, const ReverseControl& control, const ArenaRoom& room,
                                const Views&... views) const {
    if (!control.left_over.is_due(group.group_index())) return;
    detail::with_trackers<Tape>(
        room, control.aliased, 0,
        [&](Tracking<Tape>& recording, auto&&... trackers) { run(group, control, recording, trackers...); }, views...);
  }

  // Global arrays are not written here, so a later phase would read what they held before.
  template <class Form, class Tracker>
  ADJOIN_INLINE static void check_phases([[maybe_unused]] Tracker& tracker) {
    if constexpr (requires { tracker.first_write_phase; }) {
      if (-Lanes<Form>::greatest(-tracker.first_write_phase) < tracker.last_read_phase)
        tracker.recording.refuse(read_across_phases, tracker.position);
    }
  }

  template <class Form, class Tracker>
  ADJOIN_INLINE static void drop_replaced_writes([[maybe_unused]] Tracker& tracker) {
    if constexpr (requires { tracker.first_write_phase; }) tracker.template drop_writes_replaced_by_others<Form>();
  }

  template <class Form, class... Trackers>
  ADJOIN_INLINE void run(const Group<Form>& group, const ReverseControl& control, Tracking<Tape>& recording,
                         Trackers&... trackers) const {
    Cursor<Form::rank>& cursor = cursor_of(group);
    recording.in_phase = false;
    int last_barrier = 0;
    static_cast<void>(kernel(Group<Form, TapedLanes<Form, Tape>>(group, cursor, {{}, &recording, &last_barrier}),
                             trackers.argument()...));

    const int needed = Lanes<Form>::greatest(recording.tape.needed());
    const bool fits = needed <= Tape::capacity();
    if (Lanes<Form>::own_thread() == 0)
      fits ? control.left_over.serve(group.group_index()) : control.left_over.leave(group.group_index());
    if (!fits) return control.needed.raise(needed);
    (check_phases<Form>(trackers), ...);
    cursor.in_phase = true;
    if (const int fault = -Lanes<Form>::greatest(-recording.fault); fault != no_fault) {
      if (recording.fault == fault) control.reporter[fault].report(recording.faulty_argument);
      detail::poison<0>(recording.tape, trackers...);
      Lanes<Form>::barrier();
    } else {
      Lanes<Form>::barrier();
      (drop_replaced_writes<Form>(trackers), ...);
      (trackers.clear_shadows(Lanes<Form>::own_thread(), Lanes<Form>::thread_count()), ...);
      for (int phase = recording.phase; phase >= 0; --phase) {
        (trackers.template seed<0>({}, phase), ...);
        Lanes<Form>::barrier();
      }
      detail::sweep_phases<Form>(recording.tape, last_barrier, trackers...);
      (trackers.finish(true), ...);
    }
    cursor.in_phase = false;
  }
};

// Adjoints are delivered by the sweep, when no item is running, so every shadow takes them atomically.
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

template <class Real, class Form, class Kernel, class... Arguments>
void reverse_groups(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range, const ReverseControl& control,
                    const Arguments&... arguments) {
  const std::string& label = detail::label_of<NamedAfter<Kernel>>();
  const Index count = detail::plan_grid<Form, Kernel>(queue, label, range).group_count;
  static std::atomic<int> remembered;
  for (TapeStages stages(queue, label, TapeStage::compact, count, remembered); stages.stage() != TapeStage::done;
       stages.advance()) {
    detail::launch_as<Form>(queue, ReverseGroup<Kernel, Real>{{}, kernel}, range, control.in(stages),
                            Arena<Real, ViewOf<Arguments, Form>...>{stages.capacity()}, arguments...);
  }
}

}  // namespace adjoin::detail
