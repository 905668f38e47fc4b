// The limits of each kind of parameter. docs/fitting.md lists them too.
#include <adjoin/fit/parameters/kinds.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>

namespace adjoin::fit::detail {
namespace {

// A width is the larger of a fixed size and a share of the starting value.
struct Width {
  std::string_view start_of_name;
  double size;
  double share = 0;
};

constexpr std::array widths{Width{"HarmonicBondForce.Bond.d", 0.005},
                            Width{"HarmonicBondForce.Bond.k", 1e4, 0.3},
                            Width{"HarmonicAngleForce.Angle.a", 5 * std::numbers::pi / 180},
                            Width{"HarmonicAngleForce.Angle.k", 50, 0.3},
                            Width{"PeriodicTorsionForce.Torsion.phase", 0.3},
                            Width{"PeriodicTorsionForce.Torsion.k", 3},
                            Width{"RBTorsionForce.", 3},
                            Width{"CMAPTorsionForce.", 3},
                            Width{"NonbondedForce.Particle.q", 0.05},
                            Width{"NonbondedForce.Particle.sig", 0.01},
                            Width{"NonbondedForce.Particle.eps", 0.01, 0.2},
                            Width{"NonbondedForce.Exception.q", 0.02},
                            Width{"NonbondedForce.Exception.sig", 0.01},
                            Width{"NonbondedForce.Exception.eps", 0.01, 0.2},
                            Width{"GBSAOBCForce.Particle.q", 0.05},
                            Width{"GBSAOBCForce.Particle.r", 0.01},
                            Width{"GBSAOBCForce.Particle.scale", 0.05},
                            Width{"System.LocalCoordinatesSite.pos", 0.005},
                            Width{"System.", 0.05, 0.1}};

}  // namespace

std::vector<double> largest_starts(std::span<const Group> groups) {
  std::map<std::string_view, double> by_column;
  for (const Group& group : groups)
    by_column[group.column()] = std::max(by_column[group.column()], std::abs(group.start));
  std::vector<double> largest;
  for (const Group& group : groups) largest.push_back(by_column[group.column()]);
  return largest;
}

Interval usual_bounds(std::string_view column, double start) {
  if (column.starts_with("Global.") || column.starts_with("NonbondedForce.Offset.")) return {};
  if (column == "HarmonicAngleForce.Angle.a") return {.lower = 0, .upper = std::numbers::pi};
  if (column == "NonbondedForce.Particle.eps") return {.lower = 1e-6 * start};
  if (column == "GBSAOBCForce.Particle.r" || column == "GBSAOBCForce.Particle.scale") return {.lower = 0.01};
  if (column.starts_with("Harmonic") || column.ends_with(".sig") || column.ends_with(".eps")) return {.lower = 0};
  return {};
}

// Of a custom force's parameter nothing is known but its size.
double usual_width(std::string_view column, double start, double largest) {
  for (const auto& [start_of_name, size, share] : widths) {
    if (column.starts_with(start_of_name)) return std::max(size, share * std::abs(start));
  }
  if (start != 0) return 0.2 * std::abs(start);
  return largest > 0 ? 0.2 * largest : 1;
}

// The limit is much tighter for a CMAP, whose spline gives every entry a tiny effect, even one that lies far from the
// angles in the frames.
double max_step_of(const Group& group, double largest) {
  constexpr double cmap_multiple = 0.1;
  constexpr double other_multiple = 1e3;
  return (group.column().starts_with("CMAP") ? cmap_multiple : other_multiple) * largest;
}

// If a force constant or an ε fell to 0, the length or angle beside it would lose its effect and stay wherever it had
// strayed. So in one round the former may fall only so far, and the latter may change only a little.
Interval trust_region(const Group& group, double value) {
  constexpr double max_strength_ratio = 4;
  constexpr double max_geometry_ratio = 1.2;
  const Interval& bounds = group.bounds;
  if (usual_bounds(group.column(), 0).lower < 0 || value <= 0) return bounds;
  if (group.column().ends_with(".k") || group.column().ends_with(".eps"))
    return {.lower = std::max(bounds.lower, value / max_strength_ratio), .upper = bounds.upper};
  return {.lower = std::max(bounds.lower, value / max_geometry_ratio),
          .upper = std::min(bounds.upper, value * max_geometry_ratio)};
}

}  // namespace adjoin::fit::detail
