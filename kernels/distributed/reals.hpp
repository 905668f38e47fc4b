// Arrays as rows of plain reals, which is how they travel between ranks.
#pragma once

#include <adjoin/backends/runtime/array.hpp>

namespace adjoin::mpi {
namespace detail {

template <class T, class Real = real_t<T>>
concept OnlyReals = (std::same_as<Real, float> || std::same_as<Real, double>) && adjoin::MadeOf<T, Real>;

}  // namespace detail

/// A dense array of `float` or `double`, or of vectors or structs that hold nothing else. Its first index is the row.
template <class A>
concept RealRows = adjoin::detail::DenseArray<A> && detail::OnlyReals<adjoin::detail::ElementOf<A>>;

namespace detail {

template <RealRows A>
auto reals_of(A& array) {
  const auto span = adjoin::span_of(array);
  using Element = typename decltype(span)::Element;
  using Plain = real_t<std::remove_const_t<Element>>;
  using Real = std::conditional_t<std::is_const_v<Element>, const Plain, Plain>;
  Index width = adjoin::detail::parts_in<Element, Real>;
  for (int d = 1; d < span.rank; ++d) width *= span.extent(d);
  return Span<Real, 2>(reinterpret_cast<Real*>(span.data()), span.extent(0), width);
}

}  // namespace detail
}  // namespace adjoin::mpi
