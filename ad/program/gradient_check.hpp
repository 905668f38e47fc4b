// Dense derivatives and gradient checks, as the host sees them.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace adjoin {

/// A row-major matrix on the host.
struct Matrix {
  Index rows = 0;
  Index columns = 0;
  std::vector<double> values;

  double operator()(Index row, Index column) const { return values[static_cast<std::size_t>(row * columns + column)]; }
};

struct GradientCheckOptions {
  /// Relative to an input's size, or to 1 if that is smaller. 0 takes the cube root of the precision.
  double step = 0;
  /// Relative to the largest entry of the gradient. 0 takes the cube root of the precision.
  double tolerance = 0;
  /// Larger inputs are sampled at random.
  Index most_inputs = 256;
  unsigned seed = 0;
};

/// The outcome of `check_program`. It is true if nothing was found.
struct ProgramCheck {
  std::vector<std::string> findings;  ///< Each names a kernel, an argument and an element.

  explicit operator bool() const { return findings.empty(); }
};

/// The outcome of `check_gradient`. It is true if all its tests passed.
struct GradientCheck {
  bool passed = true;
  Index worst_element = -1;
  int worst_component = 0;  ///< Among the element's reals.
  double by_reverse = 0;
  double by_differences = 0;
  double error = 0;
  double dot_product_error = 0;
  std::string message;

  explicit operator bool() const { return passed; }
};

namespace detail {

using RealMap = std::function<std::vector<double>(std::span<const double>)>;

struct Differentiated {
  RealMap value;
  RealMap forward;
  RealMap reverse;
};

// Checks that the runs from which a dense derivative is put together are runs of the same function.
class SameRuns {
 public:
  SameRuns(const char* label, std::optional<Index> outputs, double epsilon)
      : label_(label), outputs_(outputs), epsilon_(epsilon) {}

  // Throws DerivativeError if both what the run did and its results differ from the first run's, and warns if one does.
  void compare(std::uint64_t digest, std::vector<double> results);

 private:
  const char* label_;
  std::optional<Index> outputs_;
  double epsilon_;
  std::optional<std::uint64_t> digest_;
  std::vector<double> results_;
};

// Applies `map` to each unit vector, which gives the columns, or else the rows.
Matrix matrix_of(Index rows, Index columns, bool by_columns, const RealMap& map);

GradientCheck check_gradient(const Differentiated& function, const ProgramCheck& hazards, const std::vector<double>& at,
                             Index elements, double epsilon, const GradientCheckOptions& options);

}  // namespace detail
}  // namespace adjoin
