// Other spellings that users bring from C and C++: those that work, and worded errors for those that cannot.
#pragma once

#include <adjoin/ad/scalars/rules.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin {

/// The same as `abs`.
template <Differentiable R>
ADJOIN_INLINE R fabs(const R& x) {
  return adjoin::abs(x);
}

/// `min`, except that a NaN gives way to the other operand.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> fmin(const A& a, const B& b) {
  return adjoin::select(detail::is_nan(a), b, adjoin::select(detail::is_nan(b), a, adjoin::min(a, b)));
}

/// `max`, except that a NaN gives way to the other operand.
template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE detail::Outer<A, B> fmax(const A& a, const B& b) {
  return adjoin::select(detail::is_nan(a), b, adjoin::select(detail::is_nan(b), a, adjoin::max(a, b)));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_REFUSED(assign)                                                                        \
  template <std::floating_point A, Differentiable B>                                                         \
  ADJOIN_INLINE A& operator assign(A & a, const B& /*b*/) {                                                  \
    static_assert(detail::never<B>,                                                                          \
                  "adjoin: a float or double cannot take a value with derivatives; declare the variable as " \
                  "real_t<decltype(x)>, pass the array as Duplicated, or else say that it is meant with "    \
                  "stop_gradient");                                                                          \
    return a;                                                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

ADJOIN_DETAIL_REFUSED(+=)
ADJOIN_DETAIL_REFUSED(-=)
ADJOIN_DETAIL_REFUSED(*=)
ADJOIN_DETAIL_REFUSED(/=)

#undef ADJOIN_DETAIL_REFUSED

}  // namespace adjoin

// Any other function that takes these operands is more specialised than a pack, so this one is chosen only where the
// call could not have compiled.
// NOLINTBEGIN(cert-dcl58-cpp,bugprone-std-namespace-modification)
#define ADJOIN_DETAIL_REFUSED(name)                                                                               \
  template <class... Operands>                                                                                    \
    requires adjoin::detail::Operands<Operands...>                                                                \
  ADJOIN_INLINE double name(const Operands&... /*operands*/) {                                                    \
    static_assert(adjoin::detail::never<void(Operands...)>,                                                       \
                  "adjoin: std::" #name " cannot take a value with derivatives; call adjoin::" #name " instead"); \
    return 0;                                                                                                     \
  }

namespace std {
ADJOIN_DETAIL_EACH_STANDARD_FUNCTION(ADJOIN_DETAIL_REFUSED)
}  // namespace std
// NOLINTEND(cert-dcl58-cpp,bugprone-std-namespace-modification)

#undef ADJOIN_DETAIL_REFUSED
