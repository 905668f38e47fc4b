// The derivatives of `min_into` and `max_into`.
//
// The result depends only on the items that reach it, and no item knows whether it is one. So each item stores its own
// extreme in an array, which is differentiated like any other output. A last element stands for what the result held
// before. `Shares` then finds the elements that reach the result, which share its derivative evenly.
#pragma once

#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/scalars/rules.hpp>
#include <functional>
#include <vector>

namespace adjoin::detail {

template <class Argument>
concept IsExtreme = IsSum<Argument> && !std::same_as<typename CoreOf<Argument>::Operator, Sum>;

template <class Argument>
concept IsActiveExtreme = IsExtreme<Argument> && is_a<Argument, Duplicated>;

// One item's use of an argument. `Op` is void unless that is such an array.
template <class Op, class View>
struct RunningExtreme {
  using Value = typename View::Value;
  const View& array;
  Value extreme = Op{}.template identity<Plain<Value>>();

  struct Terms {
    using Value = typename View::Value;
    Value* extreme;

    template <class Term>
    ADJOIN_INLINE void add(const Term& term) const {
      if constexpr (const auto value = static_cast<Value>(term); std::same_as<Op, Min>)
        *extreme = adjoin::min(*extreme, value);
      else
        *extreme = adjoin::max(*extreme, value);
    }
  };

  ADJOIN_INLINE Terms argument() { return {&extreme}; }
  ADJOIN_INLINE void finish(Index item) const { array.store(item, extreme); }
};

template <class View>
struct RunningExtreme<void, View> {
  const View& view;

  ADJOIN_INLINE const View& argument() const { return view; }
  ADJOIN_INLINE void finish(Index /*item*/) const {}
};

template <class Kernel, class... Ops>
struct ExtremesPerItem : Kernel {
  static std::string label() { return detail::label_of<Kernel>(); }

  template <WorkItem Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const Views&... views) const {
    run(item, RunningExtreme<Ops, Views>{views}...);
  }

  template <class Item, class... Running>
  ADJOIN_INLINE void run(const Item& item, Running&&... running) const {
    static_cast<void>(static_cast<const Kernel&>(*this)(item, running.argument()...));
    (running.finish(item.ordinal()), ...);
  }
};

template <class Argument>
struct OperatorOf {
  using Type = void;
};
template <IsActiveExtreme Argument>
struct OperatorOf<Argument> {
  using Type = typename CoreOf<Argument>::Operator;
};

template <int Rank, class... Arguments, class Kernel>
auto with_extremes_per_item(const Kernel& kernel) {
  static_assert(!detail::is_phased<Kernel, Rank, CoreOf<Arguments>...>(),
                "adjoin: a workgroup kernel has no derivative through min_into or max_into; store each group's extreme "
                "in an array, and reduce that");
  return ExtremesPerItem<Kernel, typename OperatorOf<Arguments>::Type...>{kernel};
}

// Memory that lasts as long as one call.
class Temporaries {
 public:
  explicit Temporaries(Queue& queue) : queue_(&queue) {}

  [[nodiscard]] Queue& queue() const { return *queue_; }

  template <class T>
  Span<T> zeros(Index count) {
    memory_.push_back(detail::allocate(QueueAccess::stream(*queue_), count * Index{sizeof(T)}));
    const Span<T> array(static_cast<T*>(memory_.back().get()), count);
    adjoin::clear(*queue_, array);
    return array;
  }

  // The same argument over a copy of its memory, if a launch could change that.
  template <class Argument>
  Argument copy_of(Argument argument) {
    if constexpr (IsSum<Argument>) {
      argument.cell = copy_of(detail::bare_span(argument)).data();
    } else if constexpr (Styled<Argument>) {
      argument.span = copy_of(argument.span);
    } else if constexpr (IsSpan<Argument>) {
      if constexpr (!std::is_const_v<typename Argument::Element>) {
        const Bytes original = detail::bytes_of(argument);
        const Bytes copy = zeros<std::byte>(original.size());
        adjoin::copy(*queue_, copy, original);
        const auto offset = original.size() == 0 ? 0 : reinterpret_cast<std::byte*>(argument.data()) - original.data();
        return {reinterpret_cast<typename Argument::Element*>(copy.data() + offset), argument.layout()};
      }
    }
    return argument;
  }

 private:
  Queue* queue_;
  std::vector<native::Handle> memory_;
};

struct AddEach {
  static constexpr const char* label = "adjoin::extreme::find";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto result, auto values) const {
    result.add(values[item.index()]);
  }
};

// The part of an extreme's derivative that each of the values has.
template <class T>
struct Shares {
  const T* values;
  const T* extreme;
  const Index* ties;

  ADJOIN_INLINE bool is_extreme(Index k) const { return values[k] == *extreme || detail::is_nan(values[k]); }
  ADJOIN_INLINE Index operator[](Index k) const { return is_extreme(k) ? 1 : 0; }
  ADJOIN_INLINE T share() const { return 1 / static_cast<T>(*ties); }
};

// Sets the last of the values to what the result holds, and finds the extreme of them all.
template <class T, class Op>
Shares<T> find_shares(Temporaries& temporaries, const SumInto<T, Op>& result, Span<T> values) {
  Queue& queue = temporaries.queue();
  adjoin::copy(queue, values.rows(values.size() - 1, 1), detail::bare_span(result));
  const SumInto<T, Op> extreme = temporaries.copy_of(result);
  const Span<Index> ties = temporaries.zeros<Index>(1);
  const Shares<T> shares{values.data(), extreme.cell, ties.data()};
  adjoin::launch(queue, AddEach{}, values.size(), extreme, adjoin::read_only(values));
  adjoin::launch(queue, AddEach{}, values.size(), adjoin::sum_into(ties), shares);
  return shares;
}

struct MeanTangent {
  static constexpr const char* label = "adjoin::extreme::tangent";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto mean, auto tangents, auto shares) const {
    if (shares.is_extreme(item.index())) mean.add(adjoin::scaled(tangents[item.index()], shares.share()));
  }
};

struct ShareSeed {
  static constexpr const char* label = "adjoin::extreme::seed";

  template <class Seed>
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto seeds, Seed seed, auto shares) const {
    if (!shares.is_extreme(item.index())) return;
    if constexpr (KernelArray<Seed>)
      seeds.store(item.index(), adjoin::scaled(seed[0], shares.share()));
    else
      seeds.store(item.index(), adjoin::scaled(seed, shares.share()));
  }
};

// The number of the values: one for each item, and one for the result. A bad range is left to the launch.
template <int Rank>
Index value_count(const NDRange<Rank>& range) {
  Indices<Rank> extents = range.extents;
  for (int d = 0; d < Rank; ++d) extents[d] = adjoin::max(extents[d], 0);
  return detail::byte_count(detail::extents_of(extents), 1) + 1;
}

class ForwardExtremes : Temporaries {
 public:
  template <int Rank>
  ForwardExtremes(Queue& queue, const NDRange<Rank>& range) : Temporaries(queue), count_(detail::value_count(range)) {}

  // The argument that the launch takes in the place of this one.
  template <class Argument>
  auto per_item(const Argument& argument) {
    if constexpr (IsActiveExtreme<Argument>) {
      adjoin::require_size("adjoin::forward", "the tangent of an extreme", argument.shadow.size(), 1);
      const Duplicated items{zeros<std::remove_pointer_t<decltype(argument.primal.cell)>>(count_),
                             zeros<ElementOf<decltype(argument.shadow)>>(count_)};
      endings_.emplace_back([this, argument, items] { end(argument, items); });
      return items;
    } else {
      return argument;
    }
  }

  // Call it after the launch.
  void finish() const {
    for (const auto& ending : endings_) ending();
  }

 private:
  template <class Argument, class Items>
  void end(const Argument& result, const Items& items) {
    const auto tangent = detail::flat(result.shadow);
    const auto shares = detail::find_shares(*this, result.primal, items.primal);
    adjoin::copy(queue(), detail::bare_span(result),
                 Span<std::remove_pointer_t<decltype(shares.extreme)>>(shares.extreme, 1));
    adjoin::copy(queue(), items.shadow.rows(count_ - 1, 1), tangent);
    adjoin::clear(queue(), tangent);
    adjoin::launch(queue(), MeanTangent{}, count_, adjoin::sum_into(tangent), adjoin::read_only(items.shadow), shares);
  }

  Index count_;
  std::vector<std::function<void()>> endings_;
};

// The seeds of the items' values. A seed that can be written becomes the adjoint of what the result held before.
template <class Seed, class T>
auto shared_seeds(Temporaries& temporaries, const Seed& seed, const Shares<T>& shares, Index count) {
  if constexpr (is_a<Seed, Duplicated>) {
    return Duplicated{detail::shared_seeds(temporaries, seed.primal, shares, count),
                      detail::shared_seeds(temporaries, seed.shadow, shares, count)};
  } else if constexpr (IsSpan<Seed>) {
    adjoin::require_size("adjoin::reverse", "the seed of an extreme", seed.size(), 1);
    const auto seeds = temporaries.zeros<ElementOf<Seed>>(count);
    adjoin::launch(temporaries.queue(), ShareSeed{}, count, seeds, adjoin::read_only(detail::flat(seed)), shares);
    if constexpr (!std::is_const_v<typename Seed::Element>)
      adjoin::copy(temporaries.queue(), detail::flat(seed), seeds.rows(count - 1, 1));
    return seeds;
  } else {
    const auto seeds = temporaries.zeros<T>(count);
    adjoin::launch(temporaries.queue(), ShareSeed{}, count, seeds, static_cast<T>(seed), shares);
    return seeds;
  }
}

// An argument of `reverse` as a plain launch takes it, which must change nothing but the items' values.
template <class Argument>
auto for_trial(Temporaries& temporaries, const Argument& argument, [[maybe_unused]] Index count) {
  if constexpr (IsActiveExtreme<Argument>)
    return temporaries.zeros<std::remove_pointer_t<decltype(detail::core_of(argument).cell)>>(count);
  else
    return temporaries.copy_of(detail::core_of(argument));
}

// The argument that `reverse` takes in the place of this one, given what it was in that launch.
template <class Argument, class Trial>
auto seeded_per_item([[maybe_unused]] Temporaries& temporaries, const Argument& argument,
                     [[maybe_unused]] const Trial& values) {
  if constexpr (IsActiveExtreme<Argument>) {
    const auto shares = detail::find_shares(temporaries, detail::core_of(argument), values);
    const auto seeds = detail::shared_seeds(temporaries, argument.shadow, shares, values.size());
    if constexpr (is_a<decltype(argument.primal), Duplicated>) {
      const auto tangents = temporaries.zeros<ElementOf<decltype(argument.primal.shadow)>>(values.size());
      if constexpr (is_a<std::remove_const_t<decltype(seeds)>, Duplicated>)
        return Duplicated{Duplicated{values, tangents}, seeds};
      else
        return Duplicated{Duplicated{values, tangents}, Duplicated{seeds, temporaries.copy_of(tangents)}};
    } else {
      return Duplicated{values, seeds};
    }
  } else {
    return argument;
  }
}

template <class Argument>
using SeededPerItem =
    decltype(detail::seeded_per_item(std::declval<Temporaries&>(), std::declval<Argument>(),
                                     detail::for_trial(std::declval<Temporaries&>(), std::declval<Argument>(), 0)));

}  // namespace adjoin::detail
