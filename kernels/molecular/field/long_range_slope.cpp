// Interpolates the slope at Chebyshev's nodes.
#include <adjoin/kernels/molecular/field/long_range_slope.hpp>
#include <array>
#include <cmath>
#include <numbers>

namespace adjoin::molecular::detail {

std::optional<LongRangeSlope> LongRangeSlope::fitted(double alpha, double cutoff) {
  // Up to here the error is below 4e-7 of the slope at 0. It is reached at an Ewald tolerance of about 4e-5.
  constexpr double largest_exponent = 9.5;
  if (alpha * alpha * cutoff * cutoff > largest_exponent) return std::nullopt;

  // Newton's divided differences, and then their expansion into powers.
  std::array<double, terms> nodes{};
  std::array<double, terms> values{};
  for (int k = 0; k < terms; ++k) {
    nodes[k] = std::cos(std::numbers::pi * (k + 0.5) / terms);
    const double r = cutoff * std::sqrt((nodes[k] + 1) / 2);
    values[k] =
        (std::numbers::inv_sqrtpi * alpha * std::exp(-alpha * alpha * r * r) - std::erf(alpha * r) / (2 * r)) / (r * r);
  }
  for (int order = 1; order < terms; ++order) {
    for (int k = terms - 1; k >= order; --k) values[k] = (values[k] - values[k - 1]) / (nodes[k] - nodes[k - order]);
  }
  for (int order = terms - 2; order >= 0; --order) {
    for (int k = order; k < terms - 1; ++k) values[k] -= nodes[order] * values[k + 1];
  }

  LongRangeSlope slope{.scale = static_cast<float>(2 / (cutoff * cutoff)), .coefficients = {}};
  for (int k = 0; k < terms; ++k) slope.coefficients[k] = static_cast<float>(values[k]);
  return slope;
}

}  // namespace adjoin::molecular::detail
