// Finds out whether a kernel's derivative is on the fast path.
#pragma once

#include <adjoin/ad/reverse.hpp>
#include <adjoin/backends/language/stack_size.hpp>

namespace adjoin {
namespace detail {

template <class Real, class Form, class Kernel, class... Arguments>
TapePath find_path(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range,
                   const Arguments&... arguments) {
  constexpr int capacity = tape_capacity_of<Kernel>;
  // Math functions keep a few words on the stack, and the smallest tape needs more.
  constexpr Index stack_without_tape = 128;
  const ReverseControl control{
      Reporter(queue, "adjoin::tape_path", detail::derivative_faults()), Gauge(queue), 0, capacity, 0, true};
  detail::launch_as<Form>(queue, ReverseInLocals<Kernel, Real, capacity, TapePath>{{}, kernel}, range, control,
                          arguments...);
  const auto path = static_cast<TapePath>(adjoin::max(QueueAccess::take_gauge(queue) - 1, 0));
  const bool has_stack =
      capacity > default_tape_capacity ||
      detail::stack_bytes<Form, ReverseInLocals<Kernel, Real, capacity>, ReverseControl, Arguments...>() >
          stack_without_tape;
  return path == TapePath::registers && has_stack ? TapePath::memory : path;
}

}  // namespace detail

/// The slowest path that any item would take under `reverse` with these arguments, leaving a rule aside. It runs the
/// kernel without changing anything, and waits for the queue.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
TapePath tape_path([[maybe_unused]] Queue& queue, [[maybe_unused]] const Kernel& kernel, const Range& range,
                   [[maybe_unused]] Arguments&&... arguments) {
  [[maybe_unused]] const NDRange items{range};
  using Form = detail::FormOf<Kernel, decltype(items.extents)::size(), false>;
  if constexpr (detail::Accepts<Kernel, detail::Item<Form>, Form, detail::CoreOf<detail::ArgumentType<Arguments>>...>) {
    using Real = typename detail::TapeScalar<float, detail::ArgumentType<Arguments>...>::Type;
    return detail::find_path<Real, Form>(
        queue, kernel, items, detail::without_stencil(detail::as_argument(arguments), "adjoin::tape_path")...);
  } else {
    return TapePath::arena;
  }
}

}  // namespace adjoin
