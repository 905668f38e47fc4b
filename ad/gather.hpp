// The adjoint of a stencil as a gather: each element runs the kernel for every item that could have read it.
//
// Away from the ends of the range, a strip of elements goes at once. All their runs come first, and log what they would
// write. If each has output and none is refused, the seeds are then read in straight-line code: the host's is
// vectorised, and a GPU has all its loads under way together. Any other element takes the careful way.
#pragma once

#include <adjoin/ad/gather_run.hpp>
#include <adjoin/ad/reverse_arguments.hpp>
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
  // A strip's slopes should fit 64 registers. On the host each of its runs is one more copy of the kernel to compile.
  static constexpr int fitting = 256 / (points * Reals * Reals * int{sizeof(Real)});
  static constexpr int longest = !on_gpu ? (points > 9 ? 1 : 8) : (rank > 1 ? 8 : 1);
  static constexpr int strip = static_cast<int>(std::bit_floor(static_cast<unsigned>(adjoin::min(fitting, longest))));
  static constexpr int share = on_gpu ? adjoin::max(strip, 1) : 1024;

  template <int Room>
  using Run = GatherRun<Real, Reals, Points, rank, Room>;

  Kernel kernel;
  Grid<rank> grid;  // Of the kernel's own launch.
  Reporter reporter;
  std::uint64_t aliased;
  // Hides from the host's compiler that neighbours load the same seeds, which it would share by shuffling them.
  Index nought = 0;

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
    const Index end = adjoin::min(target[axis] + share, grid.extents[axis]);
    if constexpr (on_gpu && strip > 0) {
      if (is_inside(target) && try_strip(target, views...)) return;
    }
    for (; target[axis] < end; ++target[axis]) {
      if constexpr (!on_gpu && strip > 0) {
        if (is_inside(target)) {
          constexpr Index margin = reach(axis);
          const Index last = adjoin::min(end, grid.extents[axis] - margin) - strip;
          while (target[axis] <= last && try_strip(target, views...)) target[axis] += strip;
          if (target[axis] == end) return;
        }
      }
      gather_carefully(target, views...);
    }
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

  // g++ unrolls a loop too late to dissolve the logs. The other compilers do not, and compile a loop far faster.
  template <class Body>
  ADJOIN_INLINE static void each_slot(const Body& body) {
    if constexpr (!ADJOIN_DETAIL_LATE_UNROLLING) {
      ADJOIN_UNROLL
      for (int slot = 0; slot < strip; ++slot) body(slot);
    } else {
      adjoin::unrolled<strip>(body);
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
  template <class... Views>
  ADJOIN_INLINE bool try_strip(const Indices<rank>& first, const Views&... views) const {
    using R = Run<1>;
    return try_strip_on<R>(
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

  template <class R, class... Logged>
  ADJOIN_INLINE bool try_strip_on(const Indices<rank>& first, const Logged&... all) const {
    FreshRegisters<std::uint64_t, strip * points> written;
    typename R::Flow totals[strip];
    const auto target = [&](Index slot) ADJOIN_LAMBDA {
      Indices<rank> at = first;
      at[axis] += slot;
      return at;
    };
    bool sound = true;
    each_slot([&](int slot) ADJOIN_LAMBDA {
      totals[slot] = R::Flow::nothing();
      adjoin::unrolled<points>([&](auto k) ADJOIN_LAMBDA {
        const int n = slot * points + k;
        if (!ADJOIN_DETAIL_LATE_UNROLLING || sound)
          sound &= try_run<R, decltype(k)::value>(target(slot), written.data()[n], totals[slot],
                                                  Logged{all.first, all.second + n}...);
      });
    });
    if (!sound) return false;
    each_slot([&](int slot) ADJOIN_LAMBDA {
      adjoin::unrolled<points>([&](auto k) ADJOIN_LAMBDA {
        constexpr Index along = Points::template offset<rank>(decltype(k)::value)[axis];
        const int n = slot * points + k;
        settle_run<R>(target(slot + (on_gpu ? 0 : along * nought)), written.data()[n], totals[slot],
                      Logged{all.first, all.second + n}...);
      });
    });
    each_slot([&](int slot) ADJOIN_LAMBDA { deliver(target(slot), totals[slot], all.first...); });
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
