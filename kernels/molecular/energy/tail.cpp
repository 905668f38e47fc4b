// Integrates the tail of Lennard-Jones.
#include <fmt/format.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/energy/tail.hpp>
#include <cmath>
#include <numbers>

namespace adjoin::molecular::detail {

TailWeights tail_integrals(double cutoff, std::optional<double> switching_distance) {
  if (!(cutoff > 0))
    throw ArgumentError(fmt::format("the dispersion correction needs a positive cutoff, not {}", cutoff));
  TailWeights integrals{std::pow(cutoff, -9) / 9, std::pow(cutoff, -3) / 3};
  if (!switching_distance) return integrals;
  const double start = *switching_distance;
  if (!(start > 0 && start < cutoff)) {
    throw ArgumentError(fmt::format(
        "the dispersion correction needs a switching distance between 0 and the cutoff {}, not {}", cutoff, start));
  }
  // The closed form cancels when the switch is narrow, so this is the two-point Gauss rule, in ln r.
  constexpr int panels = 4096;
  const double step = std::log(cutoff / start) / panels;
  for (int panel = 0; panel < panels; ++panel) {
    for (const double side : {-1.0, 1.0}) {
      const double r = start * std::exp(step * (panel + (1 + side * std::numbers::inv_sqrt3) / 2));
      const double t = (r - start) / (cutoff - start);
      const double lost = step / 2 * t * t * t * (10 - t * (15 - 6 * t));
      integrals.twelfth += lost * std::pow(r, -9);
      integrals.sixth += lost * std::pow(r, -3);
    }
  }
  return integrals;
}

TailWeights tail_weights(const TailWeights& integrals, Index count, double volume) {
  if (!(volume > 0))
    throw ArgumentError(fmt::format("the dispersion correction needs a positive volume, not {}", volume));
  const double weight = 8 * std::numbers::pi * static_cast<double>(count) / static_cast<double>(count + 1) / volume;
  return {weight * integrals.twelfth, weight * integrals.sixth};
}

}  // namespace adjoin::molecular::detail
