// The slope of erf(α r) / r in r², as a polynomial that is as exact as a float from 0 to the cutoff.
#pragma once

#include <adjoin/core/components.hpp>
#include <optional>

namespace adjoin::molecular::detail {

struct LongRangeSlope {
  static constexpr int terms = 12;
  float scale;                     // The variable is `scale` r² - 1, which runs from -1 to 1.
  Vec<float, terms> coefficients;  // The lowest power comes first.

  // It gives nothing if α is so large that the terms would not suffice.
  static std::optional<LongRangeSlope> fitted(double alpha, double cutoff);

  // The even and the odd powers are two chains, which a processor works on at the same time.
  template <class Real>
  ADJOIN_INLINE Real operator()(const Real& r2) const {
    const Real t = scale * r2 - 1;
    const Real t2 = t * t;
    Real even = coefficients[terms - 2];
    Real odd = coefficients[terms - 1];
    adjoin::unrolled<terms / 2 - 1>([&](int k) ADJOIN_LAMBDA {
      even = even * t2 + coefficients[terms - 4 - 2 * k];
      odd = odd * t2 + coefficients[terms - 3 - 2 * k];
    });
    return odd * t + even;
  }
};

}  // namespace adjoin::molecular::detail
