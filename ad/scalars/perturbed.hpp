// The scalar of `value_and_derivative`: a dual number whose type names the function, so that the derivatives of a value
// that the function captures cannot be mistaken for its own.
#pragma once

#include <adjoin/ad/scalars/dual.hpp>

namespace adjoin {

/// What a function computes with under `value_and_derivative`. Name it through `real_t` or `auto`; its members are the
/// library's.
template <class T, class Tag>
struct Perturbed {
  using Primal = T;

  T value;
  T slope;
  ADJOIN_FIELDS(value, slope)

  Perturbed() = default;
  ADJOIN_INLINE constexpr Perturbed(const T& at, const T& its_slope) : value(at), slope(its_slope) {}

  template <Scalar S>
    requires(detail::Nesting<S>::depth <= detail::Nesting<T>::depth)
  ADJOIN_INLINE constexpr Perturbed(const S& constant) : value(static_cast<T>(constant)), slope{} {}

  ADJOIN_DETAIL_CONVERSIONS
};

template <class T, class Tag>
inline constexpr bool detail::is_real<Perturbed<T, Tag>> = true;

template <class T, class Tag>
struct detail::Calculus<Perturbed<T, Tag>> {
  using R = Perturbed<T, Tag>;

  ADJOIN_INLINE static constexpr auto vanishes(const R& x) {
    return detail::vanishes(x.value) && detail::vanishes(x.slope);
  }

  template <class... Partials>
  ADJOIN_INLINE static constexpr R combine(const T& at, const Partials&... partials) {
    R result = at;
    bool first = true;
    const auto add = [&](const R& input, const auto& slope) ADJOIN_LAMBDA {
      const T term = Calculus<Dual<T>>::times(slope, input.slope);
      result.slope = first ? term : T(result.slope + term);
      first = false;
    };
    (detail::for_each_input<R>(add, partials), ...);
    return result;
  }
};

}  // namespace adjoin
