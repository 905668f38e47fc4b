// Which operators a scatter takes on which elements, and the fold that carries each out.
#pragma once

#include <adjoin/kernels/scatter/folds.hpp>

namespace adjoin {
namespace detail::scattering {

template <class Op, class... Choices>
concept OneOf = (std::same_as<Op, Choices> || ...);

template <class Op, class T>
using ResultOf = std::conditional_t<OneOf<Op, ArgMin, ArgMax>, Index, T>;

template <class T>
concept Ordered = PlainNumber<T> || RealNumber<T>;

template <class T, class Op>
auto fold_of([[maybe_unused]] const Queue& queue, [[maybe_unused]] const Op& op) {
  if constexpr (OneOf<Op, Sum, Difference>) {
    static_assert(detail::has_meaning<T>(std::same_as<Op, Sum> ? AtomicOp::add : AtomicOp::sub),
                  "adjoin: the element type has no sum or difference; list its parts with ADJOIN_FIELDS");
    return Adding<T, std::same_as<Op, Difference>>{};
  } else if constexpr (std::same_as<Op, Mean>) {
    static_assert(RealNumber<typename Shape<Wide<T>>::Real>,
                  "adjoin: a mean of integers is refused, since it would be truncated; convert them to reals");
    return Averaging<T>{};
  } else if constexpr (OneOf<Op, Product, Quotient>) {
    static_assert(detail::has_meaning<T>(AtomicOp::mul), "adjoin: the element type has no product or quotient");
    if constexpr (std::same_as<Op, Product>)
      return Multiplying<T>{};
    else if constexpr (std::integral<T>)
      return DividingIntegers<T>{{}, Reporter(queue, "adjoin::scatter", DividingIntegers<T>::by_zero)};
    else
      return Dividing<T>{};
  } else if constexpr (OneOf<Op, Min, Max, ArgMin, ArgMax>) {
    static_assert(Ordered<T>, "adjoin: the element type has no order, so it has no minimum or maximum");
    if constexpr (OneOf<Op, ArgMin, ArgMax>)
      return Locating<std::conditional_t<std::same_as<Op, ArgMin>, Min, Max>, T>{};
    else if constexpr (Differentiable<T>)
      return SelectingDuals<Op, T>{};
    else
      return Selecting<Op, T>{};
  } else {
    return Applying<Op, T>{{}, op};
  }
}

}  // namespace detail::scattering

/// `Sum`, `Difference`, `Product`, `Quotient`, `Min`, `Max`, `Mean`, `ArgMin`, `ArgMax`, a `Monoid`, or a function
/// object that gives the destination's new value from its old one and an element of the source.
template <class Op, class T>
concept ScatterOperator =
    detail::scattering::OneOf<Op, Sum, Difference, Product, Quotient, Min, Max, Mean, ArgMin, ArgMax> ||
    (std::is_class_v<Op> && Storable<Op> && std::invocable<const Op&, const T&, const T&>);

}  // namespace adjoin
