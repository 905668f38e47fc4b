// Reverse mode of a launch.
#pragma once

#include <adjoin/ad/reverse/reverse_arguments.hpp>
#include <adjoin/ad/reverse/reverse_group.hpp>
#include <adjoin/ad/stencil/stencil.hpp>

namespace adjoin {
namespace detail {

template <class Kernel, class Real, int Capacity, class Site = void>
struct ReverseInLocals : NamedAfter<Kernel> {
  Kernel kernel;

  template <class Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const ReverseControl& control, const Views&... views) const {
    detail::reverse_item<Real>(LocalRoom<Capacity, Site>{}, kernel, item, control, views...);
  }
};

template <class Kernel, class Real>
struct ReverseInArena : NamedAfter<Kernel> {
  Kernel kernel;

  template <class Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const ReverseControl& control, std::byte* arena,
                                const Views&... views) const {
    detail::reverse_item<Real>(ArenaRoom{arena, control.capacity}, kernel, item, control, views...);
  }
};

template <class Real, class Form, class Kernel, class... Arguments>
void reverse_items(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range, ReverseControl control,
                   const Arguments&... arguments) {
  constexpr int capacity = tape_capacity_of<Kernel>;
  constexpr bool may_grow = !requires { Kernel::tape_capacity; };
  control.may_grow = may_grow;
  control.capacity = capacity;
  detail::launch_as<Form>(queue, ReverseInLocals<Kernel, Real, capacity>{{}, kernel}, range, control, arguments...);
  if constexpr (may_grow) {
    // Items that overflowed have changed nothing, and are run again with the room that they asked for.
    while (const int needed = QueueAccess::take_gauge(queue)) {
      control.done_up_to = std::exchange(control.capacity, detail::round_up(needed, entries_per_access));
      const Scratch arena{detail::arena_bytes<Tape<Real>, ViewOf<Arguments, Form>...>(control.capacity)};
      detail::launch_as<Form>(queue, ReverseInArena<Kernel, Real>{{}, kernel}, range, control, arena, arguments...);
    }
  }
}

template <class Kernel, class Range, class... Arguments>
concept HasRule = requires(const Kernel& kernel, Queue& queue, const Range& range, const Arguments&... arguments) {
  kernel.reverse(queue, range, arguments...);
};

template <bool KeepSums, class Kernel, int Rank, class... Arguments>
void reverse_launch(Queue& queue, const Kernel& kernel, const NDRange<Rank>& range, const Arguments&... arguments) {
  static_assert(((is_a<Arguments, Duplicated> && !IsSum<Arguments>) || ...),
                "adjoin: reverse needs a Duplicated input");
  static_assert(sizeof...(Arguments) <= 64, "adjoin: reverse takes at most 64 arguments");
  using Real = typename TapeScalar<float, Arguments...>::Type;
  const std::string& label = detail::label_of<NamedAfter<Kernel>>();
  Footprints<sizeof...(Arguments)> footprints;
  (footprints.add(arguments), ...);
  const ReverseControl control{Reporter(queue, label.c_str(), detail::derivative_faults()),
                               Gauge(queue),
                               detail::check_aliasing(label, footprints.all()),
                               0,
                               0,
                               true};
  using Plain = FormOf<Kernel, Rank, false>;
  if constexpr (!Accepts<Kernel, Item<Plain>, Plain, CoreOf<Arguments>...>) {
    detail::reverse_groups<Real, FormOf<Kernel, Rank, true>>(
        queue, kernel, range, control, detail::group_argument<KeepSums, Real>(arguments, label)...);
  } else if constexpr ((IsStencil<Arguments> || ...)) {
    static_assert(!KeepSums, "adjoin: reverse_and_sum takes no stencil; use launch and reverse");
    detail::gather_stencils<Real, typename PointsOf<Star<0>, Arguments...>::Type, Plain>(
        queue, kernel, range, control, detail::gather_argument(arguments, label, range.extents)...);
    if constexpr ((changes_its_shadow<Arguments> || ...)) {
      detail::reverse_items<Real, Plain>(queue, kernel, range, control, detail::without_stencil(arguments, label)...);
    }
  } else {
    detail::reverse_items<Real, Plain>(queue, kernel, range, control,
                                       detail::reverse_argument<KeepSums>(arguments, label)...);
  }
}

}  // namespace detail

/// Carries adjoints back through `launch(queue, kernel, range, arguments...)`. The arguments hold their values from
/// before that launch, and are not changed. The shadows of what the kernel writes are its seeds, and a store zeroes
/// its seed. The shadows of what it reads are added to.
///
/// A kernel with a member `reverse(queue, range, arguments...)` that takes these arguments is its own rule.
///
/// It waits for the queue to see whether any tape has to grow, unless the kernel declares a `tape_capacity`.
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

}  // namespace adjoin
