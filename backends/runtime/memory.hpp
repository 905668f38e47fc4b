// Untyped allocation, and the checks of sizes and shapes, compiled once.
#pragma once

#include <adjoin/backends/machine/runtime.hpp>
#include <adjoin/core/span.hpp>
#include <span>
#include <string_view>

namespace adjoin {
namespace detail {

using Extents = std::span<const Index>;

template <int Rank>
Extents extents_of(const Indices<Rank>& extents) {
  return extents.components;
}

// Throws ShapeError for a negative extent, and AllocationError if the size does not fit an Index.
Index byte_count(Extents extents, std::size_t element_size);

// Both throw AllocationError. They round up to whole 16-byte words, which a narrow atomic may read.
native::Handle allocate(const runtime::Stream& stream, Index bytes);
native::Handle allocate_pinned(Index bytes, bool holds_reals = false);

// The same for arrays that a recorded program may use.
native::Handle allocate_array(const runtime::Stream& stream, Index bytes);
native::Handle allocate_pinned_array(Index bytes, bool holds_reals);

// Whether the address lies in an array of the second kind.
bool is_pinned_memory(const std::byte* address);

// Throws ArgumentError if the two sides of a copy overlap.
void require_apart(const void* to, const void* from, std::size_t bytes);

// Throws ShapeError: "<operation>: <name> has shape (3, 4), where (3, 5) is needed".
void require_shape(std::string_view operation, std::string_view name, Extents actual, Extents needed);

// The leading extents of an `own` array are those of the range, or hold it if it does not start at 0.
void require_own_shape(std::string_view operation, Extents actual, Extents origin, Extents range);

}  // namespace detail

/// The device memory that the library holds at this moment, on all devices together.
Index allocated_bytes();

/// Throws a `ShapeError` that names the operation and the array, unless the array has the size that is needed.
inline void require_size(std::string_view operation, std::string_view name, Index actual, Index needed) {
  if (actual != needed) detail::require_shape(operation, name, {&actual, 1}, {&needed, 1});
}

}  // namespace adjoin
