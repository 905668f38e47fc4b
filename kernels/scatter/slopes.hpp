// The adjoints of one application of a product, a quotient or a user's operator.
#pragma once

#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/core/complex.hpp>

namespace adjoin::detail::scattering {

template <class T>
using DualOf = Rebind<T, Dual<typename Shape<T>::Real>>;

// The adjoint of x under a function of duals, from one evaluation for each of its reals.
template <class T, class Function>
ADJOIN_INLINE T pull_back(const T& x, const T& seed, const Function& function) {
  using Real = typename Shape<T>::Real;
  T adjoint{};
  auto moved = adjoin::convert<DualOf<T>>(x);
  adjoin::for_each_scalar(
      [&]<class S>([[maybe_unused]] S& sum, [[maybe_unused]] auto& input) ADJOIN_LAMBDA {
        if constexpr (std::same_as<S, Real>) {
          input.tangent[0] = 1;
          const DualOf<T> result = function(moved);
          input.tangent[0] = 0;
          adjoin::for_each_scalar(
              [&]<class W>([[maybe_unused]] const W& weight, [[maybe_unused]] const auto& output) ADJOIN_LAMBDA {
                if constexpr (std::same_as<W, Real>) {
                  if (!detail::vanishes(weight)) sum = sum + weight * output.tangent[0];
                }
              },
              seed, result);
        }
      },
      adjoint, moved);
  return adjoint;
}

// A seed times a slope. To a program a complex number is a pair of reals, which makes that the conjugate slope.
template <class T>
ADJOIN_INLINE T times_slope(const T& seed, const T& slope) {
  if constexpr (RealNumber<T>) {
    return detail::vanishes(seed) ? T{} : seed * slope;
  } else {
    static_assert(is_a<T, Complex>, "adjoin: a product of this type has no derivative; give it as a Monoid");
    return detail::vanishes(seed.re) && detail::vanishes(seed.im) ? T{} : seed * adjoin::conj(slope);
  }
}

// The adjoint of x, given the totals of the rows before and after it. That of a product needs no division.
template <class Op, class W>
ADJOIN_INLINE W row_adjoint([[maybe_unused]] const Op& op, const W& old, const W& before, [[maybe_unused]] const W& x,
                            const W& after, const W& seed) {
  if constexpr (std::same_as<Op, Product>) {
    return scattering::times_slope<W>(seed, old * before * after);
  } else if constexpr (std::same_as<Op, Quotient>) {
    return scattering::times_slope<W>(seed, -(old / (before * x * after) / x));
  } else {
    using D = DualOf<W>;
    const auto left = adjoin::convert<D>(W(op(old, before)));
    return scattering::pull_back(
        x, seed, [&](const D& moved) ADJOIN_LAMBDA { return op(D(op(left, moved)), adjoin::convert<D>(after)); });
  }
}

template <class Op, class W>
ADJOIN_INLINE W start_adjoint([[maybe_unused]] const Op& op, [[maybe_unused]] const W& old, const W& total,
                              const W& seed) {
  if constexpr (std::same_as<Op, Product>) {
    return scattering::times_slope(seed, total);
  } else if constexpr (std::same_as<Op, Quotient>) {
    return scattering::times_slope<W>(seed, W{1} / total);
  } else {
    using D = DualOf<W>;
    return scattering::pull_back(old, seed,
                                 [&](const D& moved) ADJOIN_LAMBDA { return op(moved, adjoin::convert<D>(total)); });
  }
}

}  // namespace adjoin::detail::scattering
