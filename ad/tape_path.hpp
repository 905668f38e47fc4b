// Finds out where a kernel's tapes would lie.
#pragma once

#include <adjoin/ad/reverse.hpp>

namespace adjoin {

namespace detail {

// Where a generated adjoint has taken the tape's place, the tape is only counted, since it may take minutes to compile.
template <bool IsCounted, class Real, class Form, class Kernel, class... Arguments>
TapePath find_path(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range,
                   const Arguments&... arguments) {
  constexpr int capacity = tape_capacity_of<Kernel>;
  using Run = DryRun<Kernel, std::conditional_t<IsCounted, CountingTape<Real>, Tape<Real>>, capacity>;
  detail::launch_as<Form>(queue, Run{{}, kernel}, range, HighWaterMark(queue), arguments...);
  const auto path = static_cast<TapePath>(adjoin::max(QueueAccess::take_high_water_mark(queue) - 1, 0));
  if (path != TapePath::registers) return path;

  Index stack = 0;
  if constexpr (IsCounted) {
    stack = detail::stack_bytes<Form, Run, HighWaterMark, Arguments...>();
  } else {
    stack = detail::stack_bytes<Form, ReverseInLocals<Kernel, Real>, ReverseControl, Arguments...>();
  }
  return capacity > default_tape_capacity || stack > stack_without_tape ? TapePath::memory : path;
}

template <class Kernel, int Rank, class... Arguments>
TapePath path_of_call([[maybe_unused]] Queue& queue, [[maybe_unused]] const Kernel& kernel,
                      [[maybe_unused]] const NDRange<Rank>& range, [[maybe_unused]] const Arguments&... arguments) {
  if constexpr (IsItemKernel<Kernel, Rank, Arguments...>) {
    using Real = typename TapeScalar<float, Arguments...>::Type;
    using Call = Payload<false, Rank, Kernel, Arguments...>;
    return detail::find_path<is_covered<AdjointsOfFile, Call>, Real, FormOf<Kernel, Rank, false>>(
        queue, kernel, range, detail::without_stencil(arguments, "adjoin::tape_path")...);
  } else {
    return TapePath::arena;
  }
}

}  // namespace detail

/// The slowest path that any item's tape would take under `reverse` with these arguments, leaving aside a rule and a
/// generated adjoint. It runs the kernel without changing anything, and waits for the queue.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
TapePath tape_path(Queue& queue, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  const auto find = [&](const auto& its_kernel, const auto&... its_arguments) {
    return detail::path_of_call(queue, its_kernel, NDRange{range}, its_arguments...);
  };
  return detail::unbundled(find, kernel, detail::as_argument(arguments)...);
}

}  // namespace adjoin
