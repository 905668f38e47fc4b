// The memory that an array covers, and which overlaps between arrays would give a wrong derivative.
#pragma once

#include <adjoin/core/span.hpp>
#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string_view>

namespace adjoin::detail {

// The memory that one array of an argument covers.
struct Footprint {
  int argument = 0;
  bool is_shadow = false;
  bool is_read_only = false;
  bool adds_plainly = false;
  bool is_own = false;
  bool is_gathered = false;  // Plainly, in a launch that only other stencils share.
  bool is_overwritten = false;
  const std::byte* begin = nullptr;
  const std::byte* end = nullptr;
  Index period = 0;  // It touches only the first `width` bytes of each `period`.
  Index width = 0;
  Index element_bytes = 0;
  std::array<Index, max_rank> layout{};  // The strides, in elements.
};

bool overlap(const Footprint& a, const Footprint& b);

// A bit for each argument that must not be written, since another would not see the write. Throws DerivativeError
// where the overlap is wrong whatever the kernel does.
std::uint64_t check_aliasing(std::string_view label, std::span<const Footprint> footprints);

// Throws DerivativeError unless tangents overlap exactly where their values do, or are only read.
void check_tangent_aliasing(std::string_view label, std::span<const Footprint> footprints);

// Throws DerivativeError if a shadow overlaps anything else.
void check_separate_shadows(std::string_view label, std::span<const Footprint> footprints);

template <class T, class Layout>
Footprint footprint_of(const BasicSpan<T, Layout>& span, Footprint footprint = {}) {
  constexpr auto size = static_cast<Index>(sizeof(T));
  footprint.is_read_only = std::is_const_v<T>;
  footprint.element_bytes = size;
  if (span.size() == 0 || span.data() == nullptr) return footprint;
  footprint.begin = footprint.end = reinterpret_cast<const std::byte*>(span.data());
  for (int d = 0; d < Layout::rank; ++d) {
    const Index step = span.strides()[d] * size;
    footprint.layout[static_cast<std::size_t>(d)] = span.extent(d) > 1 ? span.strides()[d] : 0;
    (step < 0 ? footprint.begin : footprint.end) += step * (span.extent(d) - 1);
    if (span.extent(d) > 1) footprint.period = std::max(footprint.period, std::abs(step));
  }
  footprint.end += size;
  footprint.width = footprint.period == 0 ? size : (footprint.end - footprint.begin - 1) % footprint.period + 1;
  for (int d = 0; d < Layout::rank; ++d) {
    // Inner dimensions that reach past the period leave no gaps to count on.
    if (std::abs(span.strides()[d] * size) == footprint.period &&
        footprint.end - footprint.begin > footprint.period * span.extent(d)) {
      footprint.period = 0;
    }
  }
  return footprint;
}

}  // namespace adjoin::detail
