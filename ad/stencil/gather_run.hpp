// One run of a gather: what an item's seeded outputs owe to one element of its stencils.
//
// Only that element matters, so its slopes are carried forward and there is no tape. Nothing is written to memory.
#pragma once

#include <adjoin/ad/reverse/array_tracker.hpp>
#include <adjoin/ad/stencil/response.hpp>

namespace adjoin::detail {

template <class T, int N, class Points, int Rank, int Room>
struct GatherRun {
  using Real = Response<T, N>;
  using Flow = Owed<T, N>;
  static constexpr int rank = Rank;
  static constexpr int room = Room;  // Of each array's log.

  Indices<Rank> target;
  Indices<Rank> offset;  // Of the target from the item that runs.
  std::uint64_t aliased;
  // Takes `written` at each output, and is otherwise never set: so the compiler knows it wherever there was output.
  std::uint64_t* last_written;
  std::uint64_t written = 0;  // A bit for each array.
  bool has_output = false;
  int fault = no_fault;
  int number = 0;  // For the fault's message.
  Flow flow = Flow::nothing();

  ADJOIN_INLINE void note_output(std::uint64_t arrays) {
    has_output = true;
    *last_written = written |= arrays;
  }

  ADJOIN_INLINE void refuse_if(bool condition, DerivativeFault why, int its_number) {
    fault = condition ? why : fault;
    number = condition ? its_number : number;
  }

  ADJOIN_INLINE bool is_declared(const Indices<Rank>& from_target) const {
    return Points::contains(from_target + offset);
  }
};

// What a run knows of one argument. Most arguments pass through.
template <class View, class Run>
struct Watcher {
  struct Write {};
  const View& view;

  template <class... Unused>
  ADJOIN_INLINE explicit Watcher(const View& argument, const Unused&... /*unused*/) : view(argument) {}

  ADJOIN_INLINE View argument() { return view; }
  ADJOIN_INLINE void settle_first() {}
  ADJOIN_INLINE void settle_all() {}
};

template <class Stored, class Shadow, class Run>
struct Watcher<Shadowed<Role::scalar, Stored, Shadow>, Run> : Watcher<Both<Stored, Shadow>, Run> {
  using Watcher<Both<Stored, Shadow>, Run>::Watcher;

  ADJOIN_INLINE auto argument() { return detail::unmoved<typename Run::Real>(this->view.first); }
};

template <class Primal, class Shadow, class Run>
struct Watcher<Shadowed<Role::sum, Primal, Shadow>, Run> : Watcher<Both<Primal, Shadow>, Run> {
  static constexpr bool active = !std::same_as<Shadow, NoShadow>;
  using Value = std::conditional_t<active, Carried<typename Primal::Value, typename Run::Real>, typename Primal::Value>;
  Run& run;

  template <class... Unused>
  ADJOIN_INLINE Watcher(const Both<Primal, Shadow>& views, Run& shared, const Unused&... /*unused*/)
      : Watcher<Both<Primal, Shadow>, Run>(views), run(shared) {}

  ADJOIN_INLINE TrackedSum<Watcher> argument() { return {this}; }

  template <class V>
  ADJOIN_INLINE void add(const V& term) {
    [[maybe_unused]] const auto value = detail::accepted<Value, Primal>(term);
    if constexpr (active) {
      run.note_output(0);
      if constexpr (requires { typename Shadow::Element; })
        run.flow.add(value, this->view.second.read(0));
      else
        run.flow.add(value, this->view.second);
    }
  }
};

template <Role R, class Primal, class Shadow, class Run>
  requires(R == Role::constant || R == Role::input || R == Role::gathered || R == Role::overwritten)
struct Watcher<Shadowed<R, Primal, Shadow>, Run> {
  static constexpr int rank = Primal::rank;
  static constexpr bool active = R != Role::constant;
  static constexpr bool writable = !std::is_const_v<typename Primal::Element>;
  static constexpr bool has_references = false;  // Many threads run the same item at once.
  using Real = typename Run::Real;
  using Step = Indices<rank>;
  using Value = std::conditional_t<active, Carried<typename Primal::Value, Real>, typename Primal::Value>;

  // All that the item has written to one element.
  struct Write {
    Step step;
    Value value;
    bool replaces;
  };

  const Both<Primal, Shadow>& views;
  Run& run;
  int position;
  int first_slope;  // Of a stencil's first real.
  Write* writes;
  int write_count = 0;

  ADJOIN_INLINE Watcher(const Both<Primal, Shadow>& argument, Run& shared, int index, int slope, Write* log)
      : views(argument), run(shared), position(index), first_slope(slope), writes(log) {}

  ADJOIN_INLINE TrackedArray<Watcher> argument() { return TrackedArray<Watcher>(*this); }
  ADJOIN_INLINE auto extents() const { return views.first.extents(); }
  ADJOIN_INLINE int logged() const { return adjoin::min(write_count, int{Run::room}); }

  template <class V>
  ADJOIN_INLINE static Value accept(const V& value) {
    static_assert(writable, "adjoin: the kernel writes to a read-only array, or to a stencil");
    return detail::accepted<Value, Primal>(value);
  }

  // Positions are kept as steps from the target, which are mostly constants.
  ADJOIN_INLINE Step origin() const {
    if constexpr (rank == Run::rank)
      return run.target;
    else
      return {};
  }

  template <class View>
  ADJOIN_INLINE auto load(const View& view, const Step& step) const {
    if constexpr (requires { view.read_near(step, step); })
      return view.read_near(origin(), step);
    else
      return view.read(detail::as_position(origin() + step));
  }

  ADJOIN_INLINE Value read(const Position<rank>& at) {
    const Step step = Step{at} - origin();
    Value value = input(step);
    if constexpr (writable) {
      refuse_if_forgetful();
      for (int k = 0; k < logged(); ++k) {
        if (!(writes[k].step == step)) continue;
        if (writes[k].replaces)
          value = writes[k].value;
        else
          adjoin::accumulate(value, writes[k].value);
      }
    }
    return value;
  }

  ADJOIN_INLINE const Reporter& language_faults() const { return views.first.language_faults(); }
  ADJOIN_INLINE ReadMark before_read() const { return {run.fault, run.number}; }
  ADJOIN_INLINE void forget_read(const ReadMark& mark) {
    run.fault = mark.fault;
    run.number = mark.number;
  }

  ADJOIN_INLINE Value input(const Step& step) {
    if constexpr (!active) {
      return load(views.first, step);
    } else if constexpr (R == Role::input) {
      run.refuse_if(!requires { Shadow::is_silent; }, read_of_output, position + 1);
      return detail::unmoved<Real>(load(views.first, step));
    } else {
      run.refuse_if(!run.is_declared(step), outside_stencil, position + 1);
      return detail::moved_if<Real>(step == Step{}, load(views.first, step), first_slope);
    }
  }

  // A full log settles its last entry and forgets it, which is harmless as long as the item only adds.
  ADJOIN_INLINE void write(const Position<rank>& at, const Value& value, bool replaces) {
    const Step step = Step{at} - origin();
    run.refuse_if(((run.aliased >> position) & 1) != 0, aliased_write, position + 1);
    run.refuse_if(active && !Shadow::is_readable, misplaced_write, position + 1);
    if constexpr (active) run.note_output(std::uint64_t{1} << position);
    int k = 0;
    while (k < logged() && !(writes[k].step == step)) ++k;
    if (k == logged()) {
      if (k == Run::room) settle(writes[--k]);
      writes[k] = {step, value, replaces};
      ++write_count;
    } else if (replaces) {
      writes[k] = {step, value, true};
    } else {
      adjoin::accumulate(writes[k].value, value);
    }
    if (replaces) refuse_if_forgetful();
  }

  ADJOIN_INLINE void refuse_if_forgetful() {
    run.refuse_if(write_count > Run::room, tape_overflow, write_count * entries_per_access);
  }

  ADJOIN_INLINE void settle([[maybe_unused]] const Write& entry) {
    if constexpr (active && writable && Shadow::is_readable) run.flow.add(entry.value, load(views.second, entry.step));
  }

  // For a new watcher on the log of a run that had output, and room for one entry.
  ADJOIN_INLINE void settle_first() {
    if (((*run.last_written >> position) & 1) != 0) settle(writes[0]);
  }

  ADJOIN_INLINE void settle_all() {
    if (write_count > 0) settle(writes[0]);
    for (int k = 1; k < logged(); ++k) settle(writes[k]);
  }
};

}  // namespace adjoin::detail
