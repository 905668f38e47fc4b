// The index space of a launch, and the concepts of what a kernel receives first.
#pragma once

#include <adjoin/core/span.hpp>
#include <cstddef>

namespace adjoin {
namespace detail {

// Specialised for another library's ranges, with their `rank` and the functions `first` and `end`.
template <class Range>
struct BoundsOf;

}  // namespace detail

/// The items of a launch and, if the caller cares, the shape of their groups: `NDRange{m, n}.in_groups_of(16, 16)`.
template <int Rank>
  requires(Rank >= 1 && Rank <= detail::max_rank)
struct NDRange {
  Indices<Rank> extents{};
  Indices<Rank> group_shape{};
  bool has_group_shape = false;
  Indices<Rank> origin{};  ///< The indices of the first item.

  /// Leaves the groups to the kernel's `group_shape`, or else to the library: `NDRange{m, n}`.
  template <std::integral... Extents>
    requires(sizeof...(Extents) == Rank)
  constexpr NDRange(Extents... sizes) : extents{static_cast<Index>(sizes)...} {}

  constexpr NDRange(const Indices<Rank>& sizes) : extents(sizes) {}

  /// The indices of a Kokkos `RangePolicy` or `MDRangePolicy`.
  template <class Range>
    requires(detail::BoundsOf<Range>::rank == Rank)
  NDRange(const Range& range)
      : extents(detail::BoundsOf<Range>::end(range) - detail::BoundsOf<Range>::first(range)),
        origin(detail::BoundsOf<Range>::first(range)) {}

  /// As many items, from other indices than 0 on: the interior of a grid is `NDRange{m - 2, n - 2}.starting_at(1, 1)`.
  template <std::integral... First>
    requires(sizeof...(First) == Rank)
  [[nodiscard]] constexpr NDRange starting_at(First... first) const {
    NDRange result = *this;
    result.origin = {static_cast<Index>(first)...};
    return result;
  }

  /// The same items in groups of the given shape: `NDRange{m, n}.in_groups_of(16, 16)`.
  template <std::integral... Extents>
    requires(sizeof...(Extents) == Rank)
  [[nodiscard]] constexpr NDRange in_groups_of(Extents... shape) const {
    NDRange result = *this;
    result.group_shape = {static_cast<Index>(shape)...};
    result.has_group_shape = true;
    return result;
  }
};

template <std::integral... Extents>
NDRange(Extents...) -> NDRange<sizeof...(Extents)>;

template <class Range, int Rank = detail::BoundsOf<Range>::rank>
NDRange(const Range&) -> NDRange<Rank>;

/// An item count, the extents of an array, an `NDRange`, or a Kokkos `RangePolicy` or `MDRangePolicy`.
template <class T>
concept RangeLike = requires(const T& range) { NDRange{range}; };

/// One item of a launch: the first parameter of a plain kernel, and the parameter of a phase.
template <class T>
concept WorkItem = T::is_item;

/// A group of items that share local memory. A kernel whose first parameter is `Workgroup auto` is written in phases.
template <class T>
concept Workgroup = T::is_group;

}  // namespace adjoin
