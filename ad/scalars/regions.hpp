// Branches and loops that keep a derivative in registers, where plain ones would put its tape in memory.
#pragma once

#include <adjoin/ad/scalars/local_gradient.hpp>
#include <adjoin/core/ndrange.hpp>

namespace adjoin {
namespace detail {

template <class T>
inline constexpr bool is_active = false;
template <class Tape>
inline constexpr bool is_active<Active<Tape>> = true;

// Each arm of a branch has its own tape, so its inputs are stripped of the derivatives of the enclosing tape.
template <class R, class X>
ADJOIN_INLINE auto arm_input(const X& x) {
  if constexpr (std::same_as<typename Shape<X>::Real, R>)
    return adjoin::primal(x);
  else
    return x;
}

// Sweeps the chosen arm on its own tape, and records it on the enclosing tape as a single node. That tape then has the
// same length whichever arm ran. An arm that overflows is run again directly on the enclosing tape.
template <int Capacity, class R, class IfTrue, class IfFalse, int... I, class... Inputs>
ADJOIN_INLINE R taped_branch(bool condition, const IfTrue& if_true, const IfFalse& if_false,
                             std::integer_sequence<int, I...> indices, const Inputs&... inputs) {
  bool fits = true;
  const auto sweep = [&](const auto& arm) ADJOIN_LAMBDA {
    return detail::sweep_function<typename R::Primal, Capacity, R>(fits, arm, indices, detail::arm_input<R>(inputs)...);
  };
  const auto arm = condition ? sweep(if_true) : sweep(if_false);
  if (!fits) return condition ? R(if_true(inputs...)) : R(if_false(inputs...));
  return adjoin::chain(std::get<0>(arm), adjoin::partial(inputs, std::get<I + 1>(arm))...);
}

}  // namespace detail

/// `condition ? if_true(inputs...) : if_false(inputs...)`, a scalar. Only one arm runs, on a small tape of its own. The
/// arms get every value that has derivatives as an input; capturing one does not compile. An arm that needs more than
/// `Capacity` entries is still right, on the slow path.
template <int Capacity = 32, class IfTrue, class IfFalse, class... Inputs>
  requires RealNumber<real_t<Inputs...>>
ADJOIN_INLINE auto branch(bool condition, const IfTrue& if_true, const IfFalse& if_false, const Inputs&... inputs) {
  using R = real_t<Inputs...>;
  if constexpr (detail::is_active<R> && !(detail::is_mixed<real_t<Inputs>> || ...)) {
    return detail::taped_branch<Capacity, R>(condition, if_true, if_false, detail::Upto<sizeof...(Inputs)>{},
                                             inputs...);
  } else {
    return condition ? R(if_true(inputs...)) : R(if_false(inputs...));
  }
}

/// Calls `body(k)` for k in [first, end). An iteration may use values from before the loop, but hands on its own only
/// by adding to sums and arrays. Under `reverse` each iteration is then swept at once and forgotten, so the loop needs
/// no more tape than one of them. Breaking that rule is a `DerivativeError`.
template <WorkItem Item, std::invocable<Index> Body>
ADJOIN_INLINE void independent_loop([[maybe_unused]] const Item& item, Index first, Index end, const Body& body) {
  if constexpr (requires { item.loop_on_tape; }) {
    item.loop_on_tape(first, end, body);
  } else {
    for (Index k = first; k < end; ++k) body(k);
  }
}

}  // namespace adjoin
