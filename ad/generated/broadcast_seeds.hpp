// Gives read-only seeds an element for each index, where strides make several indices share one.
//
// A generated adjoint may zero the seed of a store in a working copy, and that must not take it from other indices.
#pragma once

#include <adjoin/ad/generated/adjoint.hpp>
#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/launch/elementwise.hpp>
#include <vector>

namespace adjoin::detail {

// The same argument, with such seeds in new memory that `storage` keeps.
template <bool IsShadow = false, class Argument>
Argument with_distinct_seeds([[maybe_unused]] Queue& queue, Argument argument,
                             [[maybe_unused]] std::vector<native::Handle>& storage) {
  if constexpr (is_a<Argument, Duplicated>) {
    if constexpr (IsShadow) argument.primal = detail::with_distinct_seeds<true>(queue, argument.primal, storage);
    argument.shadow = detail::with_distinct_seeds<true>(queue, argument.shadow, storage);
  } else if constexpr (IsShadow && IsSpan<Argument>) {
    using Element = std::remove_const_t<typename Argument::Element>;
    constexpr int rank = Argument::rank;
    if constexpr (std::same_as<Argument, StridedSpan<const Element, rank>>) {
      const Indices<rank> extents = argument.extents();
      if (!detail::may_overlap_itself(detail::extents_of(extents), detail::extents_of(argument.strides())))
        return argument;
      storage.push_back(detail::allocate(QueueAccess::stream(queue),
                                         detail::byte_count(detail::extents_of(extents), sizeof(Element))));
      const Span<Element, rank> dense(static_cast<Element*>(storage.back().get()), Dense<rank>{extents});
      detail::copy_elements(queue, dense, argument);
      return dense;
    }
  }
  return argument;
}

}  // namespace adjoin::detail
