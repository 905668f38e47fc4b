// The wrappers by which a launch says how an argument is used.
#pragma once

#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/core/span.hpp>

namespace adjoin {
namespace detail {

template <class SpanType>
struct Own {
  SpanType span;
};

template <class SpanType>
struct Privatized {
  SpanType span;
};

template <class SpanType>
struct Uniform {
  SpanType span;
};

// A sum, or else the least or the greatest of the terms.
template <class T, class Op = Sum>
struct SumInto {
  using Operator = Op;
  T* cell;
};

template <class Op, class A>
auto reduction_into(std::string_view name, A&& array) {
  const auto span = adjoin::span_of(array);
  static_assert(!std::is_const_v<typename decltype(span)::Element>,
                "adjoin: sum_into, min_into and max_into cannot write to a read-only array");
  static_assert(std::same_as<Op, Sum> || Arithmetic<ElementOf<A>>,
                "adjoin: min_into and max_into take an integer, a float or a double");
  adjoin::require_size(name, "the array", span.size(), 1);
  return SumInto<ElementOf<A>, Op>{span.data()};
}

template <class T, class Layout>
struct Local {
  Layout layout;
};

}  // namespace detail

/// Says that each item uses only its own element of the array (or its own row, if the array has more dimensions than
/// the range). Adds then need no atomics. Any other index is a `KernelError`.
template <ArrayLike A>
auto own(A&& array) {
  return detail::Own<detail::SpanType<A>>{adjoin::span_of(array)};
}

/// Says that the kernel only adds to the array. Each host thread then adds to a copy of its own, and the copies are
/// summed afterwards, which pays when there are many more adds than elements. A GPU adds atomically.
template <ArrayLike A>
  requires(detail::SpanType<A>::rank == 1)
auto privatized(A&& array) {
  return detail::Privatized<detail::SpanType<A>>{adjoin::span_of(array)};
}

/// Says that many items use the same few elements. Their adds, and the adds to its shadow under `reverse`, are summed
/// among neighbours first.
template <ArrayLike A>
auto uniform(A&& array) {
  return detail::Uniform<detail::SpanType<A>>{adjoin::span_of(array)};
}

/// Makes the one element of the array the target of `sum.add(term)`. Terms are summed in registers and within groups
/// first, and the total is added to what the element held.
template <ArrayLike A>
auto sum_into(A&& array) {
  return detail::reduction_into<Sum>("adjoin::sum_into", array);
}

/// The same for the least of the terms and of what the element held: `least.add(term)`. A NaN among them is the result.
template <ArrayLike A>
auto min_into(A&& array) {
  return detail::reduction_into<Min>("adjoin::min_into", array);
}

/// The same for the greatest.
template <ArrayLike A>
auto max_into(A&& array) {
  return detail::reduction_into<Max>("adjoin::max_into", array);
}

/// An array in each group's local memory, sized at compile time: `local<float, 32, 33>()`. It starts uninitialised.
template <Storable T, Index... Extents>
  requires(sizeof...(Extents) > 0 && ((Extents > 0) && ...))
auto local() {
  return detail::Local<T, detail::Fixed<Extents...>>{};
}

/// The same, sized at launch: `local<float>(bins)`.
template <Storable T, std::integral... Extents>
  requires(sizeof...(Extents) > 0)
auto local(Extents... extents) {
  return detail::Local<T, detail::Dense<sizeof...(Extents)>>{{{static_cast<Index>(extents)...}}};
}

}  // namespace adjoin
