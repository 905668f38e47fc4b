// The two parts into which Ewald's method splits 1/r, as functions of r².
#pragma once

#include <adjoin/ad/scalars/local_gradient.hpp>
#include <adjoin/ad/scalars/rules.hpp>
#include <numbers>

namespace adjoin::molecular::detail {

// erfc(x) for x >= 0. In float it is formula 7.1.26 of Abramowitz and Stegun, within 1.5e-7, whose exponential is the
// one that the slope needs.
template <class Real>
ADJOIN_INLINE Real screening(const Real& x) {
  using Plain = adjoin::detail::Plain<Real>;
  if constexpr (sizeof(adjoin::detail::Lane<Plain>) > sizeof(float)) {
    return adjoin::erfc(x);
  } else if constexpr (Differentiable<Real>) {
    const auto slope = Plain(-2 * std::numbers::inv_sqrtpi) * adjoin::fast_exp(-(x.value * x.value));
    return adjoin::chain(detail::screening(x.value),
                         adjoin::partial(x, adjoin::detail::Factor<typename Real::Primal>{slope}));
  } else {
    const Real t = adjoin::fast_inverse(1 + 0.3275911F * x);
    return t * (0.254829592F + t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)))) *
           adjoin::fast_exp(-(x * x));
  }
}

template <class Plain, class Real>
ADJOIN_INLINE Real erfc_over_distance(Plain alpha, const Real& r2) {
  const Real inverse = adjoin::fast_rsqrt(r2);
  return detail::screening(alpha * r2 * inverse) * inverse;
}

// That of x²ᴺ in the series of erf(x) / x.
template <int N>
inline constexpr double erf_coefficient = -erf_coefficient<N - 1> * (2 * N - 1) / (N * (2 * N + 1));
template <>
inline constexpr double erf_coefficient<0> = 2 * std::numbers::inv_sqrtpi;

// Near r = 0 the derivatives of the quotient would lose their digits to cancellation, so a Taylor series is used there.
// The choice is a branch, so packs cannot be passed.
template <class Plain, class Real>
ADJOIN_INLINE Real erf_over_distance(Plain alpha, const Real& r2) {
  const Real x2 = alpha * alpha * r2;
  if (x2 > Plain(0.25)) {
    const Real inverse = adjoin::rsqrt(r2);
    return adjoin::erf(alpha * r2 * inverse) * inverse;
  }
  constexpr int terms = sizeof(Plain) > sizeof(float) ? 13 : 8;
  Real sum = static_cast<Plain>(erf_coefficient<terms - 1>);
  adjoin::unrolled<terms - 1>([&](auto back) ADJOIN_LAMBDA {
    sum = sum * x2 + static_cast<Plain>(erf_coefficient<terms - 2 - decltype(back)::value>);
  });
  return alpha * sum;
}

}  // namespace adjoin::molecular::detail
