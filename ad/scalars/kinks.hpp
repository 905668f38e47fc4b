// Which side of a kink a second derivative takes.
//
// At a kink, such as that of `abs` at 0, a first derivative follows a policy. The derivative of that policy would give
// `abs(x) * abs(x)` a curvature of 0. But the primal of a second-order scalar has tangents, which say where the point
// is heading, so a rule takes its value and its slope from that side. Every rule then sees the same smooth piece of
// the function, whose Hessian is the right one if the whole function is smooth.
#pragma once

#include <adjoin/ad/scalars/arithmetic.hpp>

namespace adjoin::detail {

// Whether any level of a scalar is in forward mode.
template <class T>
inline constexpr bool has_tangents = false;
template <Differentiable T>
inline constexpr bool has_tangents<T> = requires(Carrier<T> x) { x.tangent; } || has_tangents<typename T::Primal>;

// The first tangent of a vector that is not zero, as plain numbers, or else zero.
template <class T, int N>
ADJOIN_INLINE Vec<Plain<T>, N> heading(const Vec<T, N>& v) {
  if constexpr (!has_tangents<T>) {
    return {};
  } else {
    auto found = detail::heading(detail::below<T>(v));
    if constexpr (requires(Carrier<T> carrier) { carrier.tangent; }) {
      constexpr int directions = part_count<Part<1, Carrier<T>>>;
      adjoin::unrolled<directions>([&](int k) ADJOIN_LAMBDA {
        auto still = found[0] == 0;
        adjoin::unrolled<N - 1>([&](int i) ADJOIN_LAMBDA { still = still && found[i + 1] == 0; });
        adjoin::unrolled<N>([&](int i) ADJOIN_LAMBDA {
          found[i] = adjoin::select(still, adjoin::stop_gradient(Carrier<T>(v[i]).tangent[k]), found[i]);
        });
      });
    }
    return found;
  }
}

template <Scalar T>
ADJOIN_INLINE Plain<T> heading(const T& x) {
  return detail::heading(Vec<T, 1>{{x}})[0];
}

// Guards work for a rare case. A pack always does that work, so it must change nothing where the condition is false.
template <Condition C>
ADJOIN_INLINE bool rarely([[maybe_unused]] const C& condition) {
  if constexpr (Masked<C>) {
    return true;
  } else {
    return __builtin_expect(static_cast<long>(condition), 0) != 0;
  }
}

}  // namespace adjoin::detail
