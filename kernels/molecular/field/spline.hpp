// Uniform B-splines on a periodic grid.
#pragma once

#include <adjoin/ad/scalars/rules.hpp>

namespace adjoin::molecular::detail {

// The weights of `Order` knots in a row, and their slopes.
template <class Real, int Order>
struct Spline {
  Vec<Real, Order> weights;
  Vec<Real, Order> slopes;
};

// By de Boor's recursion, at t in [0, 1].
template <int Order, class Real>
ADJOIN_INLINE Spline<Real, Order> spline_at(const Real& t) {
  using Plain = adjoin::detail::Plain<Real>;
  if constexpr (Order == 2) {
    return {{1 - t, t}, {-1, 1}};
  } else {
    const Vec<Real, Order - 1> lower = detail::spline_at<Order - 1>(t).weights;
    constexpr Plain norm = Plain{1} / (Order - 1);
    Spline<Real, Order> spline;
    spline.weights[0] = norm * (1 - t) * lower[0];
    spline.slopes[0] = -lower[0];
    adjoin::unrolled<Order - 2>([&](int k) ADJOIN_LAMBDA {
      spline.weights[k + 1] = norm * ((t + (Order - 2 - k)) * lower[k] + (k + 2 - t) * lower[k + 1]);
      spline.slopes[k + 1] = lower[k] - lower[k + 1];
    });
    spline.weights[Order - 1] = norm * t * lower[Order - 2];
    spline.slopes[Order - 1] = lower[Order - 2];
    return spline;
  }
}

// A cell of a periodic grid, and how far through it a point lies.
template <class Real>
struct GridPlace {
  int cell;
  Real t;
};

// `turns` counts whole periods. The cell lies in the grid even if it is not finite.
template <class Real>
ADJOIN_INLINE GridPlace<Real> place_on_grid(const Real& turns, int size) {
  const Real u = (turns - adjoin::floor(adjoin::stop_gradient(turns))) * size;
  const int cell = u >= 0 ? adjoin::min(static_cast<int>(u), size - 1) : 0;
  return {cell, u - cell};
}

}  // namespace adjoin::molecular::detail
