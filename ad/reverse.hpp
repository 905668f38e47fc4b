// Reverse mode of a launch.
#pragma once

#include <adjoin/ad/forward.hpp>
#include <adjoin/ad/reverse_item.hpp>

namespace adjoin {
namespace detail {

template <Role R, class Primal, class Shadow>
Shadowed<R, Primal, Shadow> shadowed(const Primal& primal, const Shadow& shadow) {
  return {{primal, shadow}};
}

// Under reverse an array is only read, whatever the launch said about adding to it.
template <class Argument>
auto for_reading(const Argument& argument) {
  return detail::with_core(argument, [](const auto& core) { return detail::bare_span(core); });
}

template <bool KeepSums, class Argument>
auto kept_or_muted(const Argument& sum) {
  using Value = typename ViewOf<Argument, GroupForm<false, 1, 0>>::Value;
  if constexpr (KeepSums)
    return sum;
  else if constexpr (is_a<Argument, Inactive>)
    return Inactive<Muted<Value>>{};
  else
    return Muted<Value>{};
}

// The host has no cheap way to sum among neighbours, and copies of a few elements cost nothing.
template <class Model, class Shadow>
auto accumulating_like(const Shadow& shadow) {
  return detail::with_core(shadow, []<class S>(const S& span) {
    if constexpr (is_a<Model, Uniform> && !on_gpu && S::rank == 1)
      return adjoin::privatized(span);
    else
      return detail::styled_like<Model>(span);
  });
}

template <bool KeepSums, class Argument>
auto reverse_argument(const Argument& argument, std::string_view /*label*/) {
  if constexpr (IsSum<Argument>) {
    return detail::shadowed<Role::sum>(detail::kept_or_muted<KeepSums>(argument), NoShadow{});
  } else if constexpr (IsArray<Argument>) {
    return detail::shadowed<Role::constant>(detail::for_reading(argument), NoShadow{});
  } else {
    return argument;
  }
}

template <bool KeepSums, class Primal, class Shadow>
auto reverse_argument(const Duplicated<Primal, Shadow>& argument, std::string_view label) {
  const auto& [primal, shadow] = argument;
  if constexpr (IsSum<Primal>) {
    if constexpr (IsArray<Shadow>)
      adjoin::require_size(label, "the seed of a sum", detail::bare_span(shadow).size(), 1);
    return detail::shadowed<Role::sum>(detail::kept_or_muted<KeepSums>(primal), shadow);
  } else if constexpr (IsArray<Primal>) {
    static_assert(IsArray<Shadow>, "adjoin: the shadow of an array is an array");
    detail::require_shadow_shape(label, primal, shadow);
    if constexpr (is_a<Shadow, Overwritten>) {
      static_assert(is_a<CoreOf<Primal>, Own>, "adjoin: overwrite(shadow) needs its argument to be marked own");
      return detail::shadowed<Role::overwritten>(detail::for_reading(primal),
                                                 detail::accumulating_like<CoreOf<Primal>>(shadow.shadow));
    } else {
      return detail::shadowed<Role::input>(detail::for_reading(primal),
                                           detail::accumulating_like<CoreOf<Primal>>(shadow));
    }
  } else {
    static_assert(IsArray<Shadow>, "adjoin: the adjoint of a scalar goes to an array of one element");
    return detail::shadowed<Role::scalar>(primal, detail::accumulating_like<SumInto<float>>(shadow));
  }
}

// The tape computes in the widest type among the duplicated inputs.
template <class Real, class... Arguments>
struct TapeScalar {
  using Type = Real;
};
template <class Real, class First, class... Rest>
struct TapeScalar<Real, First, Rest...> : TapeScalar<Real, Rest...> {};
template <class Real, class Primal, class Shadow, class... Rest>
  requires(!IsSum<Primal>)
struct TapeScalar<Real, Duplicated<Primal, Shadow>, Rest...> : TapeScalar<real_t<Real, RealIn<Primal>>, Rest...> {};

template <class Kernel>
constexpr int declared_tape_capacity() {
  if constexpr (requires { Kernel::tape_capacity; }) {
    static_assert(Kernel::tape_capacity > 0, "adjoin: tape_capacity must be positive");
    return detail::round_up(int{Kernel::tape_capacity}, entries_per_access);
  } else {
    return 0;
  }
}

template <class Kernel>
struct NamedAfter {
  static std::string label() { return detail::label_of<Kernel>() + " (reverse)"; }
};

template <class Kernel, class Real, int Capacity>
struct ReverseInLocals : NamedAfter<Kernel> {
  Kernel kernel;

  template <class Item, class... Views>
  ADJOIN_KERNEL void operator()(const Item& item, const ReverseControl& control, const Views&... views) const {
    detail::reverse_item<Real>(LocalRoom<Capacity>{}, kernel, item, control, views...);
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
  constexpr int declared = detail::declared_tape_capacity<Kernel>();
  constexpr int capacity = declared > 0 ? declared : default_tape_capacity;
  control.may_grow = declared == 0;
  control.capacity = capacity;
  detail::launch_as<Form>(queue, ReverseInLocals<Kernel, Real, capacity>{{}, kernel}, range, control, arguments...);
  if constexpr (declared == 0) {
    // Items that overflowed have changed nothing, and are run again with the room that they asked for.
    while (const int needed = QueueAccess::take_gauge(queue)) {
      control.done_up_to = std::exchange(control.capacity, detail::round_up(needed, entries_per_access));
      const Scratch arena{detail::arena_bytes<Tape<Real>, ViewOf<Arguments, Form>...>(control.capacity)};
      detail::launch_as<Form>(queue, ReverseInArena<Kernel, Real>{{}, kernel}, range, control, arena, arguments...);
    }
  }
}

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
  detail::reverse_items<Real, FormOf<Kernel, Rank, false>>(queue, kernel, range, control,
                                                           detail::reverse_argument<KeepSums>(arguments, label)...);
}

}  // namespace detail

/// Carries adjoints back through `launch(queue, kernel, range, arguments...)`. The arguments hold their values from
/// before that launch, and are not changed. The shadows of what the kernel writes are its seeds, and a store zeroes
/// its seed. The shadows of what it reads are added to.
///
/// It waits for the queue to see whether any tape has to grow, unless the kernel declares a `tape_capacity`.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
void reverse(Queue& queue, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  detail::reverse_launch<false>(queue, kernel, NDRange{range}, detail::as_argument(arguments)...);
}

/// `reverse`, which also adds to the arguments made by `sum_into`: a value and its gradient from one launch.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
void reverse_and_sum(Queue& queue, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  detail::reverse_launch<true>(queue, kernel, NDRange{range}, detail::as_argument(arguments)...);
}

}  // namespace adjoin
