// Copies and adds between arrays of one shape, whatever their layouts.
#pragma once

#include <adjoin/backends/language/launch.hpp>

namespace adjoin::detail {

struct CopyElements {
  static constexpr const char* label = "adjoin::copy";
  static constexpr int tape_capacity = 128;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto from) const {
    const auto at = detail::as_position(item.indices());
    to.store(at, from[at]);
  }
};

struct AddElements {
  static constexpr const char* label = "adjoin::add";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto from) const {
    const auto at = detail::as_position(item.indices());
    to.add(at, from[at]);
  }
};

// A dense array as a flat one, and any other as it is.
template <ArrayLike A>
auto flat_if_dense(A& array) {
  if constexpr (DenseArray<A>)
    return detail::flat(array);
  else
    return adjoin::span_of(array);
}

// `copy`, which also takes strided arrays.
template <ArrayLike To, ArrayLike From>
void copy_elements(Queue& queue, To&& to, const From& from) {
  if constexpr (DenseArray<To> && DenseArray<From>) {
    adjoin::copy(queue, to, from);
  } else {
    const auto extents = adjoin::span_of(to).extents();
    detail::require_shape("adjoin::copy", "the source", detail::extents_of(adjoin::span_of(from).extents()),
                          detail::extents_of(extents));
    adjoin::launch(queue, CopyElements{}, extents, to, adjoin::read_only(from));
  }
}

}  // namespace adjoin::detail
