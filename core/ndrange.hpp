// The index space of a launch, and the concepts of what a kernel receives first.
#pragma once

#include <adjoin/core/span.hpp>
#include <cstddef>

namespace adjoin {

/// The items of a launch and, if the caller cares, the shape of their groups: `NDRange{m, n}.in_groups_of(16, 16)`.
template <int Rank>
  requires(Rank >= 1 && Rank <= 4)
struct NDRange {
  Indices<Rank> extents{};
  Indices<Rank> group_shape{};
  bool has_group_shape = false;

  /// Leaves the groups to the kernel's `group_shape`, or else to the library: `NDRange{m, n}`.
  template <std::integral... Extents>
    requires(sizeof...(Extents) == Rank)
  constexpr NDRange(Extents... sizes) : extents{static_cast<Index>(sizes)...} {}

  constexpr NDRange(const Indices<Rank>& sizes) : extents(sizes) {}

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

/// An item count, the extents of an array, or an `NDRange`.
template <class T>
concept RangeLike = requires(const T& range) { NDRange{range}; };

/// One item of a launch: the first parameter of a plain kernel, and the parameter of a phase.
template <class T>
concept WorkItem = T::is_item;

/// A group of items that share local memory. A kernel whose first parameter is `Workgroup auto` is written in phases.
template <class T>
concept Workgroup = T::is_group;

}  // namespace adjoin
