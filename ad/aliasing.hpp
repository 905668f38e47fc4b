// Finds the arguments of a differentiated launch that share memory.
#pragma once

#include <adjoin/ad/duplicated.hpp>
#include <array>
#include <span>

namespace adjoin::detail {

// The memory that one array of an argument covers.
struct Footprint {
  int argument = 0;
  bool is_shadow = false;
  bool is_read_only = false;
  bool adds_plainly = false;
  bool is_own = false;
  const std::byte* begin = nullptr;
  const std::byte* end = nullptr;
  Index period = 0;  // It touches only the first `width` bytes of each `period`.
  Index width = 0;
};

bool overlap(const Footprint& a, const Footprint& b);

// A bit for each argument that must not be written, since another would not see the write. Throws DerivativeError
// where the overlap is wrong whatever the kernel does.
std::uint64_t check_aliasing(std::string_view label, std::span<const Footprint> footprints);

// Throws DerivativeError unless tangents overlap exactly where their values do, or are only read.
void check_tangent_aliasing(std::string_view label, std::span<const Footprint> footprints);

template <class T, class Layout>
Footprint footprint_of(const BasicSpan<T, Layout>& span, Footprint footprint = {}) {
  constexpr auto size = static_cast<Index>(sizeof(T));
  footprint.is_read_only = std::is_const_v<T>;
  if (span.size() == 0) return footprint;
  footprint.begin = footprint.end = reinterpret_cast<const std::byte*>(span.data());
  for (int d = 0; d < Layout::rank; ++d) {
    const Index step = span.strides()[d] * size;
    (step < 0 ? footprint.begin : footprint.end) += step * (span.extent(d) - 1);
    if (span.extent(d) > 1) footprint.period = adjoin::max(footprint.period, adjoin::abs(step));
  }
  footprint.end += size;
  footprint.width = footprint.period == 0 ? size : (footprint.end - footprint.begin - 1) % footprint.period + 1;
  for (int d = 0; d < Layout::rank; ++d) {
    // Inner dimensions that reach past the period leave no gaps to count on.
    if (adjoin::abs(span.strides()[d] * size) == footprint.period &&
        footprint.end - footprint.begin > footprint.period * span.extent(d)) {
      footprint.period = 0;
    }
  }
  return footprint;
}

// An argument has at most four arrays: forward over reverse.
template <std::size_t Arguments>
class Footprints {
 public:
  template <class Argument>
  void add(const Argument& argument) {
    constexpr bool own = is_a<CoreOf<Argument>, Own>;
    collect(argument,
            {.argument = next_argument_++,
             .adds_plainly = own || is_a<CoreOf<Argument>, Privatized> || is_a<CoreOf<Argument>, Uniform>,
             .is_own = own},
            true);
  }

  [[nodiscard]] std::span<const Footprint> all() const { return {footprints_.data(), count_}; }

 private:
  template <class Argument>
  void collect([[maybe_unused]] const Argument& argument, Footprint kind, [[maybe_unused]] bool outermost) {
    if constexpr (is_a<Argument, Duplicated>) {
      collect(argument.primal, kind, false);
      kind.is_shadow = kind.is_shadow || outermost;
      collect(argument.shadow, kind, false);
    } else if constexpr (is_a<Argument, Overwritten>) {
      kind.is_own = false;
      collect(argument.shadow, kind, false);
    } else if constexpr (IsArray<Argument> || IsSum<Argument>) {
      footprints_[count_++] = detail::footprint_of(detail::bare_span(argument), kind);
    }
  }

  std::array<Footprint, 4 * Arguments> footprints_;
  std::size_t count_ = 0;
  int next_argument_ = 0;
};

}  // namespace adjoin::detail
