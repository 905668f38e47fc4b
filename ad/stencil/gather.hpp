// The adjoint of a stencil as a gather: each element runs the kernel for every item that could have read it.
//
// Away from the ends of the range, an element's runs come first, and log what they would write. If each has output and
// none is refused the element is sound, and its seeds are read in straight-line code. A GPU takes a strip of elements
// so, with all their loads under way together. The host finds a stretch of sound ones, and gathers it in a loop that is
// vectorised. Any other element takes the careful way.
#pragma once

#include <adjoin/ad/reverse/reverse_arguments.hpp>
#include <adjoin/ad/stencil/gather_run.hpp>
#include <adjoin/backends/atomics/collisions.hpp>
#include <bit>

namespace adjoin::detail {

// The item at any position of a launch.
template <class Form>
struct ItemAt : Item<Form> {
  Indices<Form::rank> position;

  ADJOIN_INLINE ItemAt(const Grid<Form::rank>& grid, const Indices<Form::rank>& at)
      : Item<Form>(Item<Form>({grid, 0, {}}, {}, 0).at(at)), position(at) {}
  ADJOIN_INLINE Indices<Form::rank> indices() const { return position; }
  ADJOIN_INLINE Index index() const { return detail::flatten(position, this->range()); }
  ADJOIN_INLINE Index ordinal() const { return index(); }
};

// The number of reals in an element of a stencil; 0 for any other argument.
template <class View>
inline constexpr int gathered_reals = 0;
template <Role R, class Primal, class Shadow>
  requires(R == Role::gathered || R == Role::overwritten)
inline constexpr int gathered_reals<Shadowed<R, Primal, Shadow>> =
    detail::scalars_in<Rebind<typename Primal::Value, Dual<float>>, Dual<float>>();

// Room that is unset each time. In a loop clang would else carry the last contents along, and so know no constant.
template <class T, int Count>
struct FreshRegisters : Registers<T, Count> {
  ADJOIN_INLINE FreshRegisters() {
    if constexpr (!ADJOIN_DETAIL_LATE_UNROLLING) {
      Registers<T, Count> unset;
      __builtin_memcpy(this->data(), unset.data(), sizeof(unset));
    }
  }
};

// Each of its items gathers a `share` of elements that follow one another along the `axis`. An element of all the
// stencils together has so many `Reals`.
template <class Kernel, class Real, int Reals, class Points, class Form>
struct GatherStencils : NamedAfter<Kernel> {
  static constexpr int rank = Form::rank;
  static constexpr int points = Points::count(rank);
  static constexpr int axis = on_gpu ? 0 : rank - 1;
  // A strip's slopes should fit 64 registers.
  static constexpr int fitting = 256 / (points * Reals * Reals * int{sizeof(Real)});
  static constexpr int longest = on_gpu && rank > 1 ? 8 : 1;
  static constexpr int strip = static_cast<int>(std::bit_floor(static_cast<unsigned>(adjoin::min(fitting, longest))));
  static constexpr int share = on_gpu ? adjoin::max(strip, 1) : 1024;

  // A strip that is known to be sound is delivered without a check.
  enum class Aim { check, deliver, both };

  template <int Room>
  using Run = GatherRun<Real, Reals, Points, rank, Room>;

  Kernel kernel;
  Grid<rank> grid;  // Of the kernel's own launch.
  Reporter reporter;
  std::uint64_t aliased;

  // The farthest that the points reach along a dimension.
  static constexpr Index reach(int d) {
    Index most = 0;
    for (int k = 0; k < points; ++k) {
      const Index step = Points::template offset<rank>(k)[d];
      most = adjoin::max(most, adjoin::max(step, -step));
    }
    return most;
  }

  template <class Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const Views&... views) const {
    Indices<rank> target = item.indices();
    target[axis] *= share;
    if constexpr (on_gpu) {
      bool done = false;
      if constexpr (strip > 0) done = is_inside(target) && try_strip<Aim::both>(target, views...);
      detail::share_with_lanes<share>(!done, target, [&](const Indices<rank>& first, int k) ADJOIN_LAMBDA {
        if (first[axis] + k < grid.extents[axis]) gather_carefully(along(first, k), views...);
      });
    } else {
      gather_share(target, views...);
    }
  }

  // The copies tell the host's compiler that no store changes the arguments.
  template <class... Views>
  ADJOIN_DETAIL_AS_WRITTEN void gather_share(const Indices<rank>& first, const Views&... views) const {
    GatherStencils(*this).gather_in_turn(first, Views(views)...);
  }

  // The longer no stretch has begun, the less often one is tried, as in the rows along a face of the range.
  template <class... Views>
  ADJOIN_INLINE void gather_in_turn(Indices<rank> target, const Views&... views) const {
    const Index end = adjoin::min(target[axis] + share, grid.extents[axis]);
    for (Index since = target[axis]; target[axis] < end;) {
      if constexpr (strip > 0) {
        const Index stop = is_inside(target) ? gather_stretch(target, end, views...) : target[axis];
        if (stop > target[axis]) since = target[axis] = stop;
      }
      const Index next_try = adjoin::min(target[axis] + 1 + (target[axis] - since) / 4, end);
      for (; target[axis] < next_try; ++target[axis]) gather_carefully(target, views...);
    }
  }

  // Gathers the sound elements from `first` on, and returns where they stop.
  template <class... Views>
  ADJOIN_INLINE Index gather_stretch(const Indices<rank>& first, Index end, const Views&... views) const {
    constexpr Index margin = reach(axis);
    const auto most = static_cast<int>(adjoin::min(end, grid.extents[axis] - margin) - first[axis]);
    const Index count =
        adjoin::max(count_sound(along(first, -margin), most + 2 * int{margin}, views...) - 2 * margin, Index{0});
    ADJOIN_DETAIL_INDEPENDENT
    for (Index k = 0; k < count; ++k) try_strip<Aim::deliver>(along(first, k), views...);
    return first[axis] + count;
  }

  // Whether an item has output and is not refused does not depend on the element that gathers. So each place along the
  // axis is checked once, for the items level with it. Counting is vectorised, and searching is not. The last few are
  // searched, since items at an end often do nothing.
  template <class... Views>
  ADJOIN_INLINE int count_sound(const Indices<rank>& first, int most, const Views&... views) const {
    constexpr int margin = reach(axis);
    const auto is_sound = [&](int k) ADJOIN_LAMBDA { return try_strip<Aim::check>(along(first, k), views...); };
    if (!is_sound(0)) return 0;
    // Where one stretch has ended early, the next may too.
    const bool is_broken = (first[axis] + margin) % share > 2 * margin;
    int count = 0;
    // With the test of `sound` in its condition, g++ 12 may compile this loop into one that never ends.
    while (count < most - margin) {
      int sound = 0;
      const int next = adjoin::min(count + (count == 0 && is_broken ? 16 : 256), most - margin);
      for (int k = count; k < next; ++k) sound += static_cast<int>(is_sound(k));
      if (sound != next - count) break;
      count = next;
    }
    while (count < most && is_sound(count)) ++count;
    return count;
  }

  ADJOIN_INLINE static Indices<rank> along(Indices<rank> at, Index steps) {
    at[axis] += steps;
    return at;
  }

  // Whether every item that a strip needs exists.
  ADJOIN_INLINE bool is_inside(const Indices<rank>& first) const {
    bool inside = aliased == 0;
    adjoin::unrolled<rank>([&](auto d) ADJOIN_LAMBDA {
      constexpr Index margin = reach(decltype(d)::value);
      inside &= first[d] >= margin;
      inside &= first[d] < grid.extents[d] - margin - (d == axis ? strip - 1 : 0);
    });
    return inside;
  }

  // g++ would drop a loop of one turn too late to dissolve the logs.
  template <class Body>
  ADJOIN_INLINE static void each_slot(const Body& body) {
    if constexpr (strip == 1) {
      body(0);
    } else {
      ADJOIN_UNROLL
      for (int slot = 0; slot < strip; ++slot) body(slot);
    }
  }

  // Calls `body(watchers...)`.
  template <class R, class Body, int... I, class... Views>
  ADJOIN_INLINE static void watch(R& run, const Body& body, std::integer_sequence<int, I...> /*indices*/,
                                  const Both<const Views&, typename Watcher<Views, R>::Write*>&... logged) {
    const auto first_slope = [](int at) ADJOIN_LAMBDA { return ((I < at ? gathered_reals<Views> : 0) + ...); };
    body(Watcher<Views, R>(logged.first, run, I, first_slope(I), logged.second)...);
  }

  template <class R, class View>
  ADJOIN_INLINE static auto logged(const View& view, typename Watcher<View, R>::Write* log) {
    return Both<const View&, typename Watcher<View, R>::Write*>{view, log};
  }

  // Changes nothing unless it succeeds.
  template <Aim A, class... Views>
  ADJOIN_INLINE bool try_strip(const Indices<rank>& first, const Views&... views) const {
    using R = Run<1>;
    return try_strip_on<A, R>(
        first, logged<R>(views, FreshRegisters<typename Watcher<Views, R>::Write, strip * points>{}.data())...);
  }

  // Whether the item to which the target is point K has output, and is not refused.
  template <class R, int K, class... Logged>
  ADJOIN_DETAIL_SIMPLIFY_FIRST bool try_run(const Indices<rank>& target, std::uint64_t& written,
                                            typename R::Flow& total, const Logged&... all) const {
    constexpr Indices<rank> offset = Points::template offset<rank>(K);
    R run{target, offset, 0, &written};
    const auto body = [&](auto&&... watchers) ADJOIN_LAMBDA {
      static_cast<void>(kernel(ItemAt<Form>(grid, run.target - run.offset), watchers.argument()...));
    };
    watch(run, body, Upto<sizeof...(Logged)>{}, all...);
    total.add(run.flow);
    return run.has_output && run.fault == no_fault;
  }

  template <class R, class... Logged>
  ADJOIN_INLINE static void settle_run(const Indices<rank>& target, std::uint64_t& written, typename R::Flow& total,
                                       const Logged&... all) {
    R run{target, {}, 0, &written};
    watch(
        run, [](auto&&... watchers) ADJOIN_LAMBDA { (watchers.settle_first(), ...); }, Upto<sizeof...(Logged)>{},
        all...);
    total.add(run.flow);
  }

  template <Aim A, class R, class... Logged>
  ADJOIN_INLINE bool try_strip_on(const Indices<rank>& first, const Logged&... all) const {
    FreshRegisters<std::uint64_t, strip * points> written;
    typename R::Flow totals[strip];
    bool sound = true;
    each_slot([&](int slot) ADJOIN_LAMBDA {
      totals[slot] = R::Flow::nothing();
      adjoin::unrolled<points>([&](auto k) ADJOIN_LAMBDA {
        constexpr Index offset_along_axis = Points::template offset<rank>(decltype(k)::value)[axis];
        if (A == Aim::check && offset_along_axis != 0) return;
        const int n = slot * points + k;
        // A branch on the edge of rounding could go another way than it did in the check, and leave no output.
        if (A == Aim::deliver && !ADJOIN_DETAIL_ROUNDS_ALIKE) written.data()[n] = 0;
        // Stopping early lets a GPU's compiler drop the tests that runs share. The host's loops must have no branch.
        const auto run = [&]() ADJOIN_LAMBDA {
          return try_run<R, decltype(k)::value>(along(first, slot), written.data()[n], totals[slot],
                                                Logged{all.first, all.second + n}...);
        };
        if constexpr (A == Aim::both)
          sound = sound && run();
        else
          sound &= run();
      });
    });
    if (A == Aim::check || (A == Aim::both && !sound)) return sound;
    each_slot([&](int slot) ADJOIN_LAMBDA {
      adjoin::unrolled<points>([&](auto k) ADJOIN_LAMBDA {
        const int n = slot * points + k;
        settle_run<R>(along(first, slot), written.data()[n], totals[slot], Logged{all.first, all.second + n}...);
      });
    });
    each_slot([&](int slot) ADJOIN_LAMBDA { deliver(along(first, slot), totals[slot], all.first...); });
    return true;
  }

  template <class... Views>
  ADJOIN_INLINE void gather_carefully(const Indices<rank>& target, const Views&... views) const {
    using R = Run<tape_capacity_of<Kernel> / entries_per_access>;
    gather_carefully_on<R>(target, logged<R>(views, Registers<typename Watcher<Views, R>::Write, R::room>{}.data())...);
  }

  // Each item runs once for its own element, and only then are its faults heeded.
  template <class R, class... Logged>
  ADJOIN_INLINE void gather_carefully_on(const Indices<rank>& target, const Logged&... all) const {
    auto total = R::Flow::nothing();
    int fault = no_fault;
    int number = 0;
    adjoin::unrolled<points>([&](auto k) ADJOIN_LAMBDA {
      constexpr Indices<rank> offset = Points::template offset<rank>(decltype(k)::value);
      bool exists = true;
      adjoin::unrolled<rank>([&](int d) ADJOIN_LAMBDA {
        if (offset[d] != 0) exists &= offset[d] > 0 ? target[d] >= offset[d] : target[d] < grid.extents[d] + offset[d];
      });
      std::uint64_t written = 0;
      R run{target, offset, aliased, &written};
      const auto body = [&](auto&&... watchers) ADJOIN_LAMBDA {
        if (exists) static_cast<void>(kernel(ItemAt<Form>(grid, run.target - run.offset), watchers.argument()...));
        (watchers.settle_all(), ...);
      };
      watch(run, body, Upto<sizeof...(Logged)>{}, all...);
      total.add(run.flow);
      if constexpr (offset == Indices<rank>{}) {
        fault = run.fault;
        number = run.number;
      }
    });
    if (fault != no_fault) {
      if (fault == tape_overflow) ReporterAccess::note_greatest(reporter[fault], number);
      reporter[fault].report(number, tape_capacity_of<Kernel>);
      total = R::Flow::all(detail::not_a_number<Real>());
    }
    deliver(target, total, all.first...);
  }

  template <class Total, class... Views>
  ADJOIN_INLINE static void deliver(const Indices<rank>& target, const Total& total, const Views&... views) {
    int next = 0;
    (deliver_to(views, detail::as_position(target), total, next), ...);
  }

  template <class View, class Total>
  ADJOIN_INLINE static void deliver_to(const View& /*view*/, const Position<rank>& /*at*/, const Total& /*total*/,
                                       int& /*next*/) {}

  template <Role R, class Primal, class Shadow, class Total>
    requires(R == Role::gathered || R == Role::overwritten)
  ADJOIN_INLINE static void deliver_to(const Shadowed<R, Primal, Shadow>& views, const Position<rank>& at,
                                       const Total& total, int& next) {
    const auto adjoint = total.template take<typename Shadow::Value>(next);
    if constexpr (R == Role::overwritten)
      views.second.store(at, adjoint);
    else
      views.second.add(at, adjoint);
  }
};

}  // namespace adjoin::detail
