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
    if (control.left_over.is_due(item.index()))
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
  if constexpr (detail::HasRule<Kernel, decltype(items), detail::ArgumentType<Arguments>...>) {
    kernel.reverse(queue, items, detail::as_argument(arguments)...);
  } else {
    detail::reverse_launch<false>(queue, kernel, items, detail::as_argument(arguments)...);
  }
}

/// `reverse`, which also adds to the arguments made by `sum_into`: a value and its gradient from one launch.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
void reverse_and_sum(Queue& queue, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  detail::reverse_launch<true>(queue, kernel, NDRange{range}, detail::as_argument(arguments)...);
}

/// What carries out a call of `reverse`.
enum class ReverseEngine {
  rule,       ///< The kernel's own member `reverse`.
  generated,  ///< An adjoint that was generated at build time.
  stencil,    ///< The gather of a stencil.
  tape        ///< A tape that each item records; `tape_path` says where that lies.
};

/// The engine that `reverse` would use in this source file, given the same arguments. It runs nothing.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
ReverseEngine reverse_engine(Queue& /*queue*/, const Kernel& /*kernel*/, [[maybe_unused]] const Range& range,
                             Arguments&&... /*arguments*/) {
  using Items = decltype(NDRange{range});
  constexpr int rank = decltype(Items::extents)::size();
  if constexpr (detail::HasRule<Kernel, Items, detail::ArgumentType<Arguments>...>) {
    return ReverseEngine::rule;
  } else if constexpr (detail::IsGathered<Kernel, rank, detail::ArgumentType<Arguments>...>) {
    return ReverseEngine::stencil;
  } else {
    using Call = detail::Payload<false, rank, Kernel, detail::ArgumentType<Arguments>...>;
    return detail::adjoint_of<detail::AdjointsOfFile, Call>() != nullptr ? ReverseEngine::generated
                                                                         : ReverseEngine::tape;
  }
}

}  // namespace adjoin
