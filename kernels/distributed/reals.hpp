// Arrays as rows of plain reals, which is how they travel between ranks.
#pragma once

#include <adjoin/backends/array.hpp>

namespace adjoin::mpi {
namespace detail {

template <class T>
constexpr bool has_only_reals() {
  T value{};
  bool only = std::same_as<real_t<T>, float> || std::same_as<real_t<T>, double>;
  adjoin::detail::for_each_scalar([&]<class S>(S& /*scalar*/) { only = only && std::same_as<S, real_t<T>>; }, value);
  return only;
}

}  // namespace detail

/// A dense array of `float` or `double`, or of vectors or structs that hold nothing else. Its first index is the row.
template <class A>
concept RealRows = adjoin::detail::DenseArray<A> && (detail::has_only_reals<adjoin::detail::ElementOf<A>>());

namespace detail {

template <RealRows A>
auto reals_of(A& array) {
  const auto span = adjoin::span_of(array);
  using Element = typename decltype(span)::Element;
  using Plain = real_t<std::remove_const_t<Element>>;
  using Real = std::conditional_t<std::is_const_v<Element>, const Plain, Plain>;
  Index width = sizeof(std::array<std::remove_const_t<Element>, 1>) / sizeof(Real);
  for (int d = 1; d < span.rank; ++d) width *= span.extent(d);
  return Span<Real, 2>(reinterpret_cast<Real*>(span.data()), span.extent(0), width);
}

}  // namespace detail
}  // namespace adjoin::mpi
