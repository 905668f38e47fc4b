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
  T tangent[1];
  ADJOIN_FIELDS(value, tangent)

  Perturbed() = default;
  ADJOIN_INLINE constexpr Perturbed(const T& at, const T& slope) : value(at), tangent{slope} {}

  template <Scalar S>
    requires(detail::Nesting<S>::depth <= detail::Nesting<T>::depth)
  ADJOIN_INLINE constexpr Perturbed(const S& constant) : value(static_cast<T>(constant)), tangent{} {}

  ADJOIN_DETAIL_CONVERSIONS
};

template <class T, class Tag>
inline constexpr bool detail::is_real<Perturbed<T, Tag>> = true;

// It shares the arithmetic of `Dual` but does not derive from it, since it would then convert to a `Dual` whose tangent
// belongs to another variable.
template <class T, class Tag>
struct detail::Calculus<Perturbed<T, Tag>> : detail::ForwardCalculus<Perturbed<T, Tag>, T, 1> {};

}  // namespace adjoin
