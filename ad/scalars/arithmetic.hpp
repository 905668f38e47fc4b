// Arithmetic, comparison and selection of scalars that carry derivatives.
#pragma once

#include <adjoin/ad/scalars/limits.hpp>
#include <adjoin/ad/scalars/mixed.hpp>

namespace adjoin {
namespace detail {

template <class... T>
concept Operands = (Scalar<T> && ...) && (Differentiable<T> || ...);

}  // namespace detail

// A compiler cannot be made to word the error of `double s = 2 * x[i]`, but it does quote this name.
template <class... T>
  requires detail::Operands<T...>
using result_has_derivatives_so_declare_it_real_t = detail::Outer<T...>;  // NOLINT(readability-identifier-naming)

template <Differentiable A>
ADJOIN_INLINE constexpr A operator+(const A& a) {
  return a;
}

template <Differentiable A>
ADJOIN_INLINE constexpr A operator-(const A& a) {
  return adjoin::chain(-a.value, adjoin::partial(a, detail::MinusOne{}));
}

template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE constexpr result_has_derivatives_so_declare_it_real_t<A, B> operator+(const A& a, const B& b) {
  using R = detail::Outer<A, B>;
  return adjoin::chain(detail::below<R>(a) + detail::below<R>(b), adjoin::partial(a, detail::PlusOne{}),
                       adjoin::partial(b, detail::PlusOne{}));
}

template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE constexpr result_has_derivatives_so_declare_it_real_t<A, B> operator-(const A& a, const B& b) {
  using R = detail::Outer<A, B>;
  return adjoin::chain(detail::below<R>(a) - detail::below<R>(b), adjoin::partial(a, detail::PlusOne{}),
                       adjoin::partial(b, detail::MinusOne{}));
}

template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE constexpr result_has_derivatives_so_declare_it_real_t<A, B> operator*(const A& a, const B& b) {
  using R = detail::Outer<A, B>;
  auto x = detail::below<R>(a);
  auto y = detail::below<R>(b);
  return adjoin::chain(x * y, adjoin::partial(a, detail::Factor<decltype(y)>{y}),
                       adjoin::partial(b, detail::Factor<decltype(x)>{x}));
}

template <class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE constexpr result_has_derivatives_so_declare_it_real_t<A, B> operator/(const A& a, const B& b) {
  using R = detail::Outer<A, B>;
  const auto y = detail::below<R>(b);
  const auto quotient = detail::below<R>(a) / y;
  const auto inverse = 1 / y;
  if constexpr (detail::SameCarrier<B, R> && Differentiable<typename R::Primal>) {
    // The derivative of `inverse` is 1 / y², which leaves the range long before the quotient's second derivative does.
    return adjoin::chain(quotient, adjoin::partial(a, inverse), adjoin::partial(b, -quotient / y));
  } else {
    return adjoin::chain(quotient, adjoin::partial(a, inverse), adjoin::partial(b, -quotient * inverse));
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_ASSIGNMENT(assign, op)                       \
  template <Differentiable A, Scalar B>                            \
  ADJOIN_INLINE constexpr A& operator assign(A & a, const B & b) { \
    return a = a op b;                                             \
  }

#define ADJOIN_DETAIL_COMPARISON(op)                                 \
  template <class A, class B>                                        \
    requires detail::Operands<A, B>                                  \
  ADJOIN_INLINE constexpr auto operator op(const A& a, const B& b) { \
    return adjoin::stop_gradient(a) op adjoin::stop_gradient(b);     \
  }
// NOLINTEND(bugprone-macro-parentheses)

ADJOIN_DETAIL_ASSIGNMENT(+=, +)
ADJOIN_DETAIL_ASSIGNMENT(-=, -)
ADJOIN_DETAIL_ASSIGNMENT(*=, *)
ADJOIN_DETAIL_ASSIGNMENT(/=, /)
ADJOIN_DETAIL_COMPARISON(==)
ADJOIN_DETAIL_COMPARISON(<)
ADJOIN_DETAIL_COMPARISON(<=)
ADJOIN_DETAIL_COMPARISON(>)
ADJOIN_DETAIL_COMPARISON(>=)
ADJOIN_DETAIL_COMPARISON(!=)

#undef ADJOIN_DETAIL_ASSIGNMENT
#undef ADJOIN_DETAIL_COMPARISON

/// `condition ? a : b`. The side not taken gives no derivative, even where its own is infinite or NaN.
template <detail::Condition C, class A, class B>
  requires detail::Operands<A, B>
ADJOIN_INLINE constexpr auto select(const C& condition, const A& a, const B& b) {
  using R = detail::Outer<A, B>;
  using Primal = typename R::Primal;
  const std::conditional_t<detail::Masked<C>, C, bool> open = condition;
  const Primal x = detail::below<R>(a);
  const Primal y = detail::below<R>(b);
  return adjoin::chain(adjoin::select(open, x, y), adjoin::partial(a, detail::gate(open, detail::PlusOne{})),
                       adjoin::partial(b, detail::gate(!open, detail::PlusOne{})));
}

template <detail::Condition C, Scalar A, Scalar B, int N>
ADJOIN_INLINE constexpr auto select(const C& condition, const Vec<A, N>& a, const Vec<B, N>& b) {
  return detail::zip([=](const A& x, const B& y) ADJOIN_LAMBDA { return adjoin::select(condition, x, y); }, a, b,
                     detail::Upto<N>{});
}

}  // namespace adjoin
