// Adaptive quadrature by bisection, one depth at a time.
#include <adjoin/kernels/molecular/custom/quadrature.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace adjoin::molecular::detail {
namespace {

// The agreement that is sought, as a share of each integral.
constexpr double energy_tolerance = 1e-10;
constexpr double derivative_tolerance = 1e-7;

// The work ends at one of these limits. What then still disagrees must be within the last tolerance.
constexpr int max_depth = 50;
constexpr std::size_t max_intervals = 500;
constexpr double last_tolerance = 1e-3;

// A derivative that vanishes may be all rounding. So none counts as smaller than this share of the energy.
constexpr double least_share = 1e-6;

}  // namespace

QuadratureRule lobatto_rule() {
  constexpr int panels = 4;
  // The distances from the middle of [-1, 1], and their weights.
  constexpr std::array<std::array<double, 2>, 5> points{{{0, 0.3715192743764172},
                                                         {0.3631174638261782, 0.3464285109730463},
                                                         {0.6771862795107377, 0.2745387125001617},
                                                         {0.8997579954114602, 0.1654953615608055},
                                                         {1, 1.0 / 36}}};
  QuadratureRule rule{{0}, {0}};
  for (int panel = 0; panel < panels; ++panel) {
    rule.weights.back() += points.back()[1] / 2 / panels;
    for (int k = -3; k <= 4; ++k) {
      const auto [distance, weight] = points.at(std::abs(k));
      rule.nodes.push_back((panel + (1 + std::copysign(distance, k)) / 2) / panels);
      rule.weights.push_back(weight / 2 / panels);
    }
  }
  return rule;
}

std::vector<double> integrate_adaptively(const Estimate& estimate, int first_depth) {
  std::vector<double> sums;
  std::vector<double> errors;
  std::vector<double> sizes;  // The largest estimate of each integral so far.
  const auto size_of = [&](std::size_t i) { return std::max(sizes[i], least_share * sizes[0]); };

  std::vector<double> starts;
  for (int k = 0; k < 1 << first_depth; ++k) starts.push_back(std::ldexp(k, -first_depth));
  std::size_t visited = 0;
  for (int depth = first_depth; !starts.empty(); ++depth) {
    const double width = std::ldexp(1, -depth);
    visited += starts.size();
    const bool is_last = depth == max_depth || visited > max_intervals;
    for (const double first : std::exchange(starts, {})) {
      // The depth above had this estimate too, but keeping one for each interval would take a gradient's memory.
      const std::vector<double> whole = estimate(first, width);
      std::vector<double> halves = estimate(first, width / 2);
      std::ranges::transform(halves, estimate(first + width / 2, width / 2), halves.begin(), std::plus());
      for (auto* each : {&sums, &errors, &sizes}) each->resize(whole.size());

      bool disagrees = false;
      for (std::size_t i = 0; i < whole.size(); ++i) {
        sizes[i] = std::max(sizes[i], std::abs(halves[i]));
        disagrees |= std::abs(halves[i] - whole[i]) > (i == 0 ? energy_tolerance : derivative_tolerance) * size_of(i);
      }
      if (disagrees && !is_last) {
        starts.insert(starts.end(), {first, first + width / 2});
        continue;
      }
      for (std::size_t i = 0; i < whole.size(); ++i) {
        sums[i] += halves[i];
        errors[i] += std::abs(halves[i] - whole[i]);
      }
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i) {
    if (errors[i] > last_tolerance * size_of(i)) sums[i] = std::numeric_limits<double>::quiet_NaN();
  }
  return sums;
}

}  // namespace adjoin::molecular::detail
