// Filling an array with one value.
#pragma once

#include <adjoin/backends/language/launch.hpp>

namespace adjoin {
namespace detail {

struct Fill {
  static constexpr const char* label = "adjoin::fill";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto array, auto value) const {
    if constexpr (decltype(item)::rank == 1) {
      array.store(item.index(), value);
    } else {
      array.store(item.indices(), value);
    }
  }
};

}  // namespace detail

/// Sets every element of an array, dense or strided, in the queue's order.
template <ArrayLike A>
void fill(Queue& queue, A&& array, const typename detail::SpanType<A>::Value& value) {
  const auto span = adjoin::span_of(array);
  if constexpr (detail::DenseArray<A>) detail::announce_replacing(queue, span);
  adjoin::launch(queue, detail::Fill{}, span.extents(), span, value);
}

}  // namespace adjoin
