// A launch that finds races between its items, for the checking mode.
//
// Each element has a mark, which says how it has been used, by which item first, and whether by another too. An element
// that two items use is a race if any of them stores to it, or if it is both read and added to. In a workgroup kernel
// the groups take the place of the items.
#pragma once

#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/program/run.hpp>

namespace adjoin::detail {

struct Race : DerivativeError {
  using DerivativeError::DerivativeError;
};

inline constexpr Fault race_fault = adjoin::fault<Race>(
    "element {0} of argument {1} is written by one item or group and used by another, among them number {2}; a kernel "
    "with such a race has no derivative");

// The bits of a mark. The number of the first item to use the element lies above them.
enum MarkBit : unsigned { was_read = 1, was_added_to = 2, was_stored_to = 4, is_shared = 8 };
inline constexpr int mark_bits = 4;

// A mark is the first word of an element of `marks`, which has the type of the array.
template <class View, class Marks>
class RaceCheckedView : public View, public Indexing<RaceCheckedView<View, Marks>, View::rank> {
  using At = Position<View::rank>;

 public:
  ADJOIN_INLINE RaceCheckedView(const View& view, const Marks& marks, const Reporter& reporter, int position,
                                Index item)
      : View(view), marks_(marks), reporter_(reporter), position_(position), item_(item) {}

  // An assignment is noticed if it changes the element.
  struct Guard : View::Guard {
    Snapshot<typename View::Value> before;
    const RaceCheckedView* view = nullptr;
    At at;

    Guard() = default;
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ADJOIN_INLINE ~Guard() {
      if (view != nullptr && before.has_changed()) view->mark(at, was_stored_to);
    }
  };

  using Indexing<RaceCheckedView, View::rank>::operator[];
  using Indexing<RaceCheckedView, View::rank>::operator();

  ADJOIN_INLINE typename View::Reference element(Guard& guard, const Indices<View::rank>& at) const {
    mark(detail::as_position(at), was_read);
    if constexpr (std::is_reference_v<typename View::Reference>) {
      guard.view = this;
      guard.at = detail::as_position(at);
      return guard.before.take(View::element(guard, at));
    } else {
      return View::element(guard, at);
    }
  }

  template <class V = typename View::Value>
  ADJOIN_INLINE void store(const At& at, const V& value) const {
    mark(at, was_stored_to);
    View::store(at, value);
  }

  template <class V = typename View::Value>
  ADJOIN_INLINE void add(const At& at, const V& value) const {
    mark(at, was_added_to);
    View::add(at, value);
  }

  template <class... AnyScope>
  ADJOIN_INLINE auto atomic(const At& at, AnyScope... scope) const {
    mark(at, was_added_to);
    return View::atomic(at, scope...);
  }

 private:
  ADJOIN_INLINE void mark(const At& position, MarkBit how) const {
    const Indices<View::rank> at{position};
    bool is_marked = marks_.data() != nullptr;
    adjoin::unrolled<View::rank>([&](int d) ADJOIN_LAMBDA { is_marked &= at[d] >= 0 && at[d] < marks_.extent(d); });
    if (!is_marked) return;
    const unsigned own = static_cast<unsigned>(item_) << mark_bits;
    const auto updated = [=](unsigned old) ADJOIN_LAMBDA {
      return old == 0 ? own | how : old | how | ((old ^ own) >> mark_bits != 0 ? is_shared : 0U);
    };
    const unsigned now = updated(AtomicRef(reinterpret_cast<unsigned*>(marks_.address(at))).fetch_modify(updated));
    const bool conflicts = (now & was_stored_to) != 0 || ((now & was_read) != 0 && (now & was_added_to) != 0);
    if ((now & is_shared) != 0 && conflicts) reporter_.report(detail::flatten(at, marks_.extents()), position_, item_);
  }

  Marks marks_;
  Reporter reporter_;
  int position_;
  Index item_;
};

// It is not an array, so that it reaches the kernel as it is.
template <class S>
struct MarksOf {
  S marks;
  int position;
};

template <class Kernel>
struct RaceChecked {
  Kernel kernel;
  Reporter reporter;

  template <class Who, class... Views>
  ADJOIN_KERNEL void operator()(const Who& who, const Views&... views) const {
    if constexpr (Workgroup<Who>)
      static_cast<void>(kernel(who, checked(views, who.group_index())...));
    else
      static_cast<void>(kernel(who, checked(views, who.index())...));
  }

  template <class View>
  ADJOIN_INLINE View checked(const View& view, Index /*item*/) const {
    return view;
  }

  template <class View, class S>
  ADJOIN_INLINE RaceCheckedView<View, S> checked(const Both<View, MarksOf<S>>& views, Index item) const {
    return {views.first, views.second.marks, reporter, views.second.position, item};
  }
};

// Only arrays of reals are checked, since a flag that many items raise does no harm. A privatized one is only added to.
template <class Argument>
concept MayRace =
    IsArray<Argument> && std::same_as<Argument, CoreOf<Argument>> && !is_a<Argument, Privatized> &&
    RealNumber<typename Shape<typename decltype(detail::bare_span(std::declval<Argument>()))::Value>::Real>;

// Without `marks`, nothing is marked.
template <class Argument>
auto with_marks(const Argument& argument, [[maybe_unused]] ShadowMemory* marks, [[maybe_unused]] int position) {
  if constexpr (MayRace<Argument>) {
    using S = decltype(marks->of(detail::bare_span(argument)));
    return Both<Argument, MarksOf<S>>{argument,
                                      {marks != nullptr ? marks->of(detail::bare_span(argument)) : S(), position}};
  } else {
    return argument;
  }
}

// `launch`, which in the checking mode adds the first race to the run's findings.
template <class Kernel, int Rank, class... Arguments>
void launch_checked(ProgramRun& run, const Kernel& kernel, const NDRange<Rank>& range, const Arguments&... arguments) {
  using Form = FormOf<Kernel, Rank, detail::is_phased<Kernel, Rank, Arguments...>()>;
  const std::string& label = detail::label_of<Kernel>();
  ShadowMemory marks(run.queue());
  ShadowMemory* const wanted = run.checks() ? &marks : nullptr;
  // Making marks may move others, so all are made before any is used.
  (detail::with_marks(arguments, wanted, 0), ...);
  [&]<int... I>(std::integer_sequence<int, I...> /*positions*/) {
    const RaceChecked<Kernel> checked{kernel, Reporter(run.queue(), label.c_str(), race_fault)};
    detail::launch_labelled<Form>(run.queue(), label, checked, range, detail::with_marks(arguments, wanted, I + 1)...);
  }(Upto<sizeof...(Arguments)>{});
  if (!run.checks()) return;
  try {
    run.queue().synchronize();
  } catch (const Race& race) {
    run.add_finding(race.what());
  }
}

}  // namespace adjoin::detail
