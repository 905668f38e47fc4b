// The message of a solve that does not converge.
#include <fmt/format.h>

#include <adjoin/ad/solvers/convergence.hpp>

namespace adjoin::detail {

void throw_not_converged(std::string_view label, std::string_view cause, double error, double tolerance) {
  throw ConvergenceError(
      fmt::format("{}: {}; the relative error is {:.3g}, and the tolerance {:.3g}", label, cause, error, tolerance));
}

}  // namespace adjoin::detail
