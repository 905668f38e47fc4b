// Checks a periodic box.
#include <fmt/format.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/system/box.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::molecular {

void check_box(const Box& box, double cutoff) {
  const auto& [a, b, c] = box;
  const auto shown = [](const Vec3<double>& v) { return fmt::format("({}, {}, {})", v[0], v[1], v[2]); };
  const auto refuse = [&](const char* why) {
    throw ArgumentError(fmt::format("the box {}, {}, {} {}", shown(box.a), shown(box.b), shown(box.c), why));
  };
  if (!std::isfinite(dot(a, a) + dot(b, b) + dot(c, c))) refuse("is not finite");
  if (a[1] != 0 || a[2] != 0 || b[2] != 0) refuse("must have its first vector along x and its second in the xy plane");
  const double least = std::min({a[0], b[1], c[2]});
  if (least <= 0) refuse("is flat: its diagonal entries must be positive");
  if (a[0] < 2 * std::abs(b[0]) || a[0] < 2 * std::abs(c[0]) || b[1] < 2 * std::abs(c[1])) {
    refuse("is not in reduced form: a vector leans by more than half of an earlier one");
  }
  // The neighbour search works in float, within the box.
  constexpr double most_cutoffs = 1e4;
  if (cutoff > 0 && std::max({a[0], b[1], c[2]}) > most_cutoffs * cutoff)
    refuse("is more than 10000 cutoffs long; use open space instead");
  if (cutoff > least / 2) {
    throw ArgumentError(fmt::format(
        "the cutoff {} is too long for the box: the limit is {}, half its smallest diagonal entry", cutoff, least / 2));
  }
}

}  // namespace adjoin::molecular
