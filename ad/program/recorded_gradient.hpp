// A gradient evaluation as an operation of a recorded program. Its derivatives are forward over reverse.
#pragma once

#include <adjoin/ad/program/recorder.hpp>

namespace adjoin {
namespace detail {

// Wraps an argument for the adjoint of g += ∇E(x). That adjoint is the Hessian of E times the adjoint of g, and it goes
// to every array that E reads. So it is forward over reverse, with the adjoint of g as the direction.
template <class Argument>
auto along_adjoints(const Argument& argument, [[maybe_unused]] Shadows& shadows) {
  if constexpr (IsSum<Argument> || !Varies<Argument>) {
    return argument;
  } else if constexpr (is_a<Argument, Duplicated>) {
    const auto values = detail::bare_span(argument);
    return Duplicated{Duplicated{adjoin::read_only(values), adjoin::read_only(shadows.adjoints.of(argument.shadow))},
                      adjoin::tangents_only(shadows.adjoints.of(values))};
  } else {
    const auto values = detail::bare_span(argument);
    return Duplicated{Duplicated{adjoin::read_only(values), adjoin::read_only(shadows.zeros.of(values))},
                      adjoin::tangents_only(shadows.adjoints.of(values))};
  }
}

// Wraps an argument for the tangent of g += ∇E(x), which is the Hessian of E times the tangents of the inputs.
template <class Argument>
auto along_tangents(const Argument& argument, [[maybe_unused]] Shadows& shadows) {
  if constexpr (IsSum<Argument> || !Varies<Argument>) {
    return argument;
  } else if constexpr (is_a<Argument, Duplicated>) {
    return Duplicated{detail::with_tangents<true>(argument.primal, shadows),
                      detail::with_tangents<true>(argument.shadow, shadows)};
  } else {
    return Duplicated{detail::with_tangents<true>(argument, shadows), NoShadow{}};
  }
}

template <class Argument>
inline constexpr bool is_gradient_argument = !HasMemory<Argument> || IsSum<Argument> || !Varies<Argument>;
template <class Argument>
  requires(Varies<Argument> && !IsSum<Argument> && !is_a<Argument, Duplicated>)
inline constexpr bool is_gradient_argument<Argument> = std::is_const_v<BareElement<Argument>>;
template <class Primal, class Shadow>
inline constexpr bool is_gradient_argument<Duplicated<Primal, Shadow>> =
    IsSum<Primal> ? !HasMemory<Shadow> : IsSpan<Shadow> && std::is_const_v<BareElement<Primal>>;

template <class Q, class Kernel, int Rank, class... Arguments>
void record_reverse(Q& recorder, const Kernel& kernel, const NDRange<Rank>& range, const Arguments&... arguments) {
  static_assert(!(Q::has_tangents && Q::has_adjoints),
                "adjoin: the Hessian of a program that holds a gradient is of third order, which is not supported");
  static_assert((is_gradient_argument<Arguments> && ...),
                "adjoin: in a program, reverse takes sums with plain seeds, and read-only arrays with plain shadows");
  static_assert(!(IsExtreme<Arguments> || ...), "adjoin: in a program, reverse takes no min_into or max_into");
  ProgramRun& run = RecorderAccess::run(recorder);
  const auto for_gradients = [=](const auto& visit) {
    int position = 0;
    const auto one = [&]<class Argument>([[maybe_unused]] const Argument& argument) {
      ++position;
      if constexpr (is_a<Argument, Duplicated> && !IsSum<Argument>) visit(position, argument.shadow);
    };
    (one(arguments), ...);
  };
  const auto cover_all = [=](ShadowMemory& memory) {
    detail::cover(memory, arguments...);
    for_gradients([&](int /*position*/, const auto& gradient) { detail::cover(memory, gradient); });
  };
  const auto adjoint = [=]([[maybe_unused]] Queue& queue, [[maybe_unused]] Shadows& shadows) {
    if constexpr (Q::has_adjoints) {
      cover_all(shadows.adjoints);
      detail::cover(shadows.zeros, arguments...);
      adjoin::reverse(queue, kernel, range, detail::along_adjoints(arguments, shadows)...);
    }
  };
  ProgramRun::Step step(run, detail::label_of<Kernel>(), adjoint);
  detail::note_launch(run, step, /*writes=*/false, kernel, range, arguments...);
  for_gradients([&](int position, const auto& gradient) { step.use(position, detail::use_of(gradient)); });
  const ConstantsChecked checked;
  if constexpr (Q::has_tangents) {
    cover_all(run.shadows().tangents);
    adjoin::reverse(run.queue(), kernel, range, detail::along_tangents(arguments, run.shadows())...);
  } else {
    adjoin::reverse(run.queue(), kernel, range, arguments...);
  }
  step.finish();
}

// An argument of `reverse` as the launch that it differentiates had it.
template <class Argument>
auto without_shadow(const Argument& argument) {
  if constexpr (is_a<Argument, Duplicated>)
    return argument.primal;
  else
    return argument;
}

}  // namespace detail

/// A gradient evaluation, such as forces, in a program. The kernel must write only to sums, with plain seeds.
template <Recording Q, class Kernel, RangeLike Range, class... Arguments>
void reverse(Q& recorder, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  const auto record = [&](const auto& its_kernel, const auto&... its_arguments) {
    detail::record_reverse(recorder, its_kernel, NDRange{range}, its_arguments...);
  };
  detail::unbundled(record, kernel, detail::as_argument(arguments)...);
}

template <Recording Q, class Kernel, RangeLike Range, class... Arguments>
void reverse_and_sum(Q& recorder, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  adjoin::launch(recorder, kernel, range, detail::without_shadow(detail::as_argument(arguments))...);
  adjoin::reverse(recorder, kernel, range, arguments...);
}

}  // namespace adjoin
