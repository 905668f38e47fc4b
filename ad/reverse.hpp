// Reverse mode of a launch.
//
// This layer has derivatives of scalars (scalars/), of one launch, and of whole programs (program/). Read `reverse` at
// the end of this file first, and then `reverse_launch`, which hands the call to one of three engines: an adjoint that
// was generated at build time (generated/), a tape that each item records and sweeps (reverse/), or the gather of a
// stencil (stencil/). All take their arguments as `Duplicated` pairs of values and shadows (launch/).
#pragma once

#include <adjoin/ad/generated/lookup.hpp>
#include <adjoin/ad/reverse/dry_run.hpp>
#include <adjoin/ad/reverse/reverse_group.hpp>
#include <adjoin/ad/stencil/stencil.hpp>

namespace adjoin {

/// What carries out a call of `reverse`.
enum class ReverseEngine {
  rule,       ///< The kernel's own member `reverse`.
  generated,  ///< An adjoint that was generated at build time.
  stencil,    ///< The gather of a stencil.
  tape        ///< A tape that each item records; `tape_path` says where that lies.
};

namespace detail {

template <class Kernel, class Real>
struct ReverseInLocals : NamedAfter<Kernel> {
  Kernel kernel;

  template <class Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const ReverseControl& control, const Views&... views) const {
    using Room = LocalRoom<tape_capacity_of<Kernel>, !declares_tape_capacity<Kernel>>;
    detail::reverse_item<Tape<Real>>(Room{}, kernel, item, control, views...);
  }
};

template <class Kernel, class Real>
struct ReverseInArena : NamedAfter<Kernel> {
  Kernel kernel;

  template <class Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const ReverseControl& control, const ArenaRoom& room,
                                const Views&... views) const {
    if (control.left_over.is_due(item.ordinal()))
      detail::reverse_item<CompactTape<Real>>(room, kernel, item, control, views...);
  }
};

template <class Real, class Form, class Kernel, class... Arguments>
void reverse_items(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range, const ReverseControl& control,
                   const Arguments&... arguments) {
  const ReverseInLocals<Kernel, Real> in_locals{{}, kernel};
  if constexpr (declares_tape_capacity<Kernel>) {
    detail::launch_as<Form>(queue, in_locals, range, control, arguments...);
  } else {
    const std::string& label = detail::label_of<NamedAfter<Kernel>>();
    const Index count = detail::product(detail::plan_grid<Form, Kernel>(queue, label, range).extents);
    const TapeStage first =
        detail::has_tape_that_varies<Real, Form, Kernel, Arguments...>() ? TapeStage::compact : TapeStage::registers;
    static std::atomic<int> remembered;
    for (TapeStages stages(queue, label, first, count, remembered); stages.stage() != TapeStage::done;
         stages.advance()) {
      if (stages.stage() == TapeStage::registers) {
        detail::launch_as<Form>(queue, in_locals, range, control.in(stages), arguments...);
      } else {
        detail::launch_as<Form>(queue, ReverseInArena<Kernel, Real>{{}, kernel}, range, control.in(stages),
                                Arena<Real, ViewOf<Arguments, Form>...>{stages.capacity()}, arguments...);
      }
    }
  }
}

template <class Kernel, class Range, class... Arguments>
concept HasRule = requires(const Kernel& kernel, Queue& queue, const Range& range, const Arguments&... arguments) {
  kernel.reverse(queue, range, arguments...);
};

template <bool KeepSums, class Kernel, int Rank, class... Arguments>
void reverse_on_tape(Queue& queue, const Kernel& kernel, const NDRange<Rank>& range, const ReverseControl& control,
                     const Arguments&... arguments) {
  using Real = typename TapeScalar<float, Arguments...>::Type;
  const std::string& label = detail::label_of<NamedAfter<Kernel>>();
  if constexpr (IsItemKernel<Kernel, Rank, Arguments...>) {
    detail::reverse_items<Real, FormOf<Kernel, Rank, false>>(queue, kernel, range, control,
                                                             detail::reverse_argument<KeepSums>(arguments, label)...);
  } else {
    detail::reverse_groups<Real, FormOf<Kernel, Rank, true>>(
        queue, kernel, range, control, detail::group_argument<KeepSums, Real>(arguments, label)...);
  }
}

template <class Kernel, int Rank, class... Arguments>
void reverse_stencils(Queue& queue, const Kernel& kernel, const NDRange<Rank>& range, const ReverseControl& control,
                      const Arguments&... arguments) {
  using Real = typename TapeScalar<float, Arguments...>::Type;
  using Form = FormOf<Kernel, Rank, false>;
  const std::string& label = detail::label_of<NamedAfter<Kernel>>();
  detail::gather_stencils<Real, typename PointsOf<Star<0>, Arguments...>::Type, Form>(
      queue, kernel, range, control, detail::gather_argument(arguments, label, range.extents)...);
  if constexpr ((changes_its_shadow<Arguments> || ...)) {
    detail::reverse_items<Real, Form>(queue, kernel, range, control, detail::without_stencil(arguments, label)...);
  }
}

template <class Kernel, int Rank, class... Arguments>
concept IsGathered = IsItemKernel<Kernel, Rank, Arguments...> && (IsStencil<Arguments> || ...);

template <bool KeepSums, class Kernel, int Rank, class... Arguments>
void reverse_launch(Queue& queue, const Kernel& kernel, const NDRange<Rank>& range, const Arguments&... arguments) {
  static_assert(!KeepSums || !(IsExtreme<Arguments> || ...),
                "adjoin: reverse_and_sum takes no min_into or max_into; use reverse, and then launch");
  static_assert(((is_a<Arguments, Duplicated> && !IsSum<Arguments>) || ...),
                "adjoin: reverse needs a Duplicated input");
  static_assert(sizeof...(Arguments) <= 64, "adjoin: reverse takes at most 64 arguments");
  const std::string& label = detail::label_of<NamedAfter<Kernel>>();
  Footprints<sizeof...(Arguments)> footprints;
  (footprints.add(arguments), ...);
  detail::check_constants(footprints.all(), kernel, arguments...);
  const ReverseControl control{.reporter = Reporter(queue, label.c_str(), detail::derivative_faults()),
                               .needed = HighWaterMark(queue),
                               .aliased = detail::check_aliasing(label, footprints.all())};
  if constexpr (IsGathered<Kernel, Rank, Arguments...>) {
    static_assert(!KeepSums, "adjoin: reverse_and_sum takes no stencil; use launch and reverse");
    detail::reverse_stencils(queue, kernel, range, control, arguments...);
  } else {
    using Call = Payload<KeepSums, Rank, Kernel, Arguments...>;
    [[maybe_unused]] const GeneratedAdjoint* const adjoint = detail::adjoint_of<AdjointsOfFile, Call>();
    if constexpr (AdjointsOfFile::count > 0) {
      if (adjoint != nullptr) {
        std::vector<native::Handle> copies;
        return detail::run_generated<KeepSums>(queue, *adjoint, kernel, range, control,
                                               detail::with_distinct_seeds(queue, arguments, copies)...);
      }
    }
    if constexpr (is_covered<AdjointsOfFile, Call>) {
      detail::throw_adjoint_missing(label);
    } else {
      detail::reverse_on_tape<KeepSums>(queue, kernel, range, control, arguments...);
    }
  }
}

// A plain launch on copies first finds the items that reach each extreme.
template <bool KeepSums, class Kernel, int Rank, class... Arguments>
  requires(!KeepSums && (IsActiveExtreme<Arguments> || ...))
void reverse_launch(Queue& queue, const Kernel& kernel, const NDRange<Rank>& range, const Arguments&... arguments) {
  Temporaries temporaries(queue);
  const auto per_item = detail::with_extremes_per_item<Rank, Arguments...>(kernel);
  const auto run = [&](const auto&... trial) {
    adjoin::launch(queue, per_item, range, trial...);
    detail::reverse_launch<false>(queue, per_item, range, detail::seeded_per_item(temporaries, arguments, trial)...);
  };
  run(detail::for_trial(temporaries, arguments, detail::value_count(range))...);
}

template <class Kernel, int Rank, class... Arguments>
ReverseEngine engine_of() {
  if constexpr (HasRule<Kernel, NDRange<Rank>, Arguments...>) {
    return ReverseEngine::rule;
  } else if constexpr (IsGathered<Kernel, Rank, Arguments...>) {
    return ReverseEngine::stencil;
  } else if constexpr ((IsActiveExtreme<Arguments> || ...)) {
    return detail::engine_of<decltype(detail::with_extremes_per_item<Rank, Arguments...>(std::declval<Kernel>())), Rank,
                             SeededPerItem<Arguments>...>();
  } else {
    using Call = Payload<false, Rank, Kernel, Arguments...>;
    return detail::adjoint_of<AdjointsOfFile, Call>() != nullptr ? ReverseEngine::generated : ReverseEngine::tape;
  }
}

}  // namespace detail

/// Carries adjoints back through `launch(queue, kernel, range, arguments...)`. The arguments hold their values from
/// before that launch, and are not changed. The shadows of what the kernel writes are its seeds, and a store zeroes
/// its seed. The shadows of what it reads are added to.
///
/// A kernel with a member `reverse(queue, range, arguments...)` that takes these arguments is its own rule.
///
/// It waits for the queue, to see whether any item needs more memory. If the kernel declares a `tape_capacity`, it
/// waits only where a generated adjoint has a stack or may store twice to an element whose seed is read-only.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
void reverse(Queue& queue, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  const NDRange items{range};
  const auto run = [&]<class K, class... A>(const K& its_kernel, const A&... its_arguments) {
    if constexpr (detail::HasRule<K, decltype(items), A...>)
      its_kernel.reverse(queue, items, A(its_arguments)...);
    else
      detail::reverse_launch<false>(queue, its_kernel, items, its_arguments...);
  };
  detail::unbundled(run, kernel, detail::as_argument(arguments)...);
}

/// `reverse`, which also adds to the arguments made by `sum_into`: a value and its gradient from one launch.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
void reverse_and_sum(Queue& queue, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  const auto run = [&](const auto& its_kernel, const auto&... its_arguments) {
    detail::reverse_launch<true>(queue, its_kernel, NDRange{range}, its_arguments...);
  };
  detail::unbundled(run, kernel, detail::as_argument(arguments)...);
}

/// The engine that `reverse` would use in this source file, given the same arguments. It runs nothing.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
ReverseEngine reverse_engine(Queue& /*queue*/, const Kernel& kernel, [[maybe_unused]] const Range& range,
                             Arguments&&... arguments) {
  constexpr int rank = decltype(NDRange{range}.extents)::size();
  const auto find = []<class K, class... A>(const K& /*kernel*/, const A&... /*arguments*/) {
    return detail::engine_of<K, rank, A...>();
  };
  return detail::unbundled(find, kernel, detail::as_argument(arguments)...);
}

}  // namespace adjoin
