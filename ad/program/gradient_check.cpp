// Builds dense derivatives, and compares the modes with finite differences.
#include <fmt/format.h>

#include <adjoin/ad/launch/warnings.hpp>
#include <adjoin/ad/program/gradient_check.hpp>
#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/core/error.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace adjoin::detail {
namespace {

double inner(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// NaN counts as the worst error there is.
double relative(double difference, double scale) {
  if (difference == 0) return 0;
  const double error = std::abs(difference) / scale;
  return std::isnan(error) ? INFINITY : error;
}

}  // namespace

void SameRuns::compare(std::uint64_t digest, std::vector<double> results) {
  require_size(label_, "the result that the program made", std::ssize(results), outputs_.value_or(std::ssize(results)));
  if (!digest_) {
    digest_ = digest;
    results_ = std::move(results);
    return;
  }
  // Atomic sums round differently in each run.
  double scale = 0;
  for (const double result : results_) scale = std::max(scale, std::abs(result));
  const bool same_results = std::ranges::equal(
      results, results_, [&](double a, double b) { return !(std::abs(a - b) > std::cbrt(epsilon_) * scale); });
  if (digest == *digest_ && same_results) return;
  constexpr std::string_view message =
      "the runs of the program differ, so its rows or columns belong to different functions; capture what the program "
      "changes on the host, such as a generator or a time, by value";
  if (digest != *digest_ && !same_results) throw DerivativeError(fmt::format("{}: {}", label_, message));
  warn(Warning::runs_differ, label_, message);
}

Matrix matrix_of(Index rows, Index columns, bool by_columns, const RealMap& map) {
  Matrix matrix{rows, columns, std::vector<double>(rows * columns)};
  std::vector<double> unit(by_columns ? columns : rows);
  for (Index k = 0; k < std::ssize(unit); ++k) {
    unit[k] = 1;
    const std::vector<double> line = map(unit);
    unit[k] = 0;
    for (Index j = 0; j < std::ssize(line); ++j)
      matrix.values[by_columns ? j * columns + k : k * columns + j] = line[j];
  }
  return matrix;
}

GradientCheck check_gradient(const Differentiated& function, const ProgramCheck& hazards, const std::vector<double>& at,
                             Index elements, double epsilon, const GradientCheckOptions& options) {
  std::mt19937 engine(options.seed);
  const auto random_vector = [&](std::size_t size) {
    std::vector<double> values(size);
    std::ranges::generate(
        values, [&] { return std::uniform_real_distribution(0.5, 1.5)(engine) * (engine() % 2 == 0 ? 1 : -1); });
    return values;
  };
  const std::size_t outputs = function.value(at).size();
  const std::vector<double> seed = outputs == 1 ? std::vector{1.0} : random_vector(outputs);
  const std::vector<double> gradient = function.reverse(seed);
  double scale = 0;
  for (const double entry : gradient) scale = std::isfinite(entry) ? std::max(scale, std::abs(entry)) : scale;

  std::vector<Index> inputs(at.size());
  std::iota(inputs.begin(), inputs.end(), 0);
  std::ranges::shuffle(inputs, engine);
  inputs.resize(std::clamp<Index>(options.most_inputs, 0, std::ssize(inputs)));

  GradientCheck check;
  std::vector<double> point = at;
  for (const Index input : inputs) {
    const double step = (options.step > 0 ? options.step : std::cbrt(epsilon)) * std::max(1.0, std::abs(at[input]));
    const auto value_at = [&](double shift) {
      point[input] = at[input] + shift;
      return inner(seed, function.value(point));
    };
    const double slope = (value_at(step) - value_at(-step)) / (2 * step);
    point[input] = at[input];
    const double error = relative(slope - gradient[input], std::max(scale, std::abs(slope)));
    if (check.worst_element >= 0 && error <= check.error) continue;
    const Index reals = std::ssize(at) / elements;
    check.worst_element = input / reals;
    check.worst_component = static_cast<int>(input % reals);
    check.by_reverse = gradient[input];
    check.by_differences = slope;
    check.error = error;
  }

  const std::vector<double> tangent = random_vector(at.size());
  check.dot_product_error =
      relative(inner(seed, function.forward(tangent)) - inner(gradient, tangent), std::sqrt(inner(gradient, gradient)));
  const double tolerance = options.tolerance > 0 ? options.tolerance : std::cbrt(epsilon);
  check.passed = check.error <= tolerance && check.dot_product_error <= tolerance;
  check.message = fmt::format(
      "the gradient {}: at worst, element {}, real {} has {} by reverse mode and {} by differences (error {:.1e}); the "
      "dot-product test is off by {:.1e}; the tolerance is {:.1e}",
      check.passed ? "agrees" : "is wrong", check.worst_element, check.worst_component, check.by_reverse,
      check.by_differences, check.error, check.dot_product_error, tolerance);
  if (!hazards) {
    check.passed = false;
    check.message = fmt::format("{}. Apart from that, {}", hazards.findings.front(), check.message);
  }
  return check;
}

}  // namespace adjoin::detail
