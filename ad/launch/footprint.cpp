// Decides which overlaps between arguments would give a wrong derivative.
#include <fmt/format.h>

#include <adjoin/ad/launch/footprint.hpp>
#include <adjoin/core/error.hpp>

namespace adjoin::detail {

bool overlap(const Footprint& a, const Footprint& b) {
  if (a.begin == a.end || b.begin == b.end || !std::less{}(a.begin, b.end) || !std::less{}(b.begin, a.end))
    return false;
  if (a.period == 0 || a.period != b.period) return true;
  // Columns of one matrix interleave without touching.
  const Index shift = ((b.begin - a.begin) % a.period + a.period) % a.period;
  return shift < a.width || shift + b.width > a.period;
}

namespace {

bool mirrors(const Footprint& a, const Footprint& b, const Footprint& a_shadow, const Footprint& b_shadow) {
  if (a.begin == b.begin && a.layout == b.layout)
    return a_shadow.begin == b_shadow.begin && a_shadow.layout == b_shadow.layout;
  // A shadow of several directions has wider elements.
  return (b.begin - a.begin) * a_shadow.element_bytes == (b_shadow.begin - a_shadow.begin) * a.element_bytes &&
         a.layout == a_shadow.layout && b.layout == b_shadow.layout;
}

}  // namespace

std::uint64_t check_aliasing(std::string_view label, std::span<const Footprint> footprints) {
  std::uint64_t aliased = 0;
  for (const Footprint& a : footprints) {
    for (const Footprint& b : footprints) {
      if (&a == &b || !overlap(a, b)) continue;
      if (a.is_shadow && !b.is_shadow && !a.is_read_only) {
        throw DerivativeError(fmt::format("{}: the shadow of argument {} overlaps the values of argument {}", label,
                                          a.argument + 1, b.argument + 1));
      }
      if (a.is_shadow != b.is_shadow || (a.is_shadow && a.is_read_only && b.is_read_only)) continue;
      const bool alike = a.begin == b.begin && a.end == b.end && a.layout == b.layout;
      const bool races =
          (a.adds_plainly && !(a.is_own && b.is_own && alike)) || (a.is_gathered && b.is_gathered && !alike);
      if (a.is_shadow && (races || a.is_overwritten || a.argument == b.argument)) {
        throw DerivativeError(
            fmt::format("{}: the shadows of arguments {} and {} overlap, and their updates would race", label,
                        a.argument + 1, b.argument + 1));
      }
      aliased |= std::uint64_t{1} << a.argument;
    }
  }
  return aliased;
}

void check_separate_shadows(std::string_view label, std::span<const Footprint> footprints) {
  for (const Footprint& a : footprints) {
    for (const Footprint& b : footprints) {
      if (&a == &b || !a.is_shadow || !overlap(a, b)) continue;
      throw DerivativeError(fmt::format("{}: the shadow of array {} overlaps the {} of array {}", label, a.argument + 1,
                                        b.is_shadow ? "shadow" : "values", b.argument + 1));
    }
  }
}

void check_tangent_aliasing(std::string_view label, std::span<const Footprint> footprints) {
  // An argument's values come just before its tangents.
  for (std::size_t i = 1; i < footprints.size(); ++i) {
    const Footprint& tangents = footprints[i];
    const Footprint& values = footprints[i - 1];
    if (!tangents.is_shadow) continue;
    for (std::size_t j = 0; j < footprints.size(); ++j) {
      const Footprint& other = footprints[j];
      const bool other_is_tangent = other.is_shadow && j > 0;
      const Footprint& other_values = other_is_tangent ? footprints[j - 1] : other;
      const bool harmless = values.is_read_only && other_values.is_read_only;
      if (i == j || harmless) continue;
      // Where values overlap, their tangents must do so element for element.
      const bool shared = other_is_tangent && overlap(values, other_values);
      if (shared ? mirrors(values, other_values, tangents, other) : !overlap(tangents, other)) continue;
      throw DerivativeError(fmt::format(
          "{}: arguments {} and {} share memory in a way that their tangents do not; if both are only read, mark them "
          "read_only",
          label, tangents.argument + 1, other.argument + 1));
    }
  }
}

}  // namespace adjoin::detail
