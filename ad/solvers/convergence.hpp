// The error of a solve that does not converge.
#pragma once

#include <adjoin/core/error.hpp>
#include <string_view>

namespace adjoin {

/// A solve has not reached its tolerance. Its unknowns hold the last iterate.
class ConvergenceError : public Error {
 public:
  using Error::Error;
};

namespace detail {

// `error` is relative, as the tolerance is.
[[noreturn]] void throw_not_converged(std::string_view label, std::string_view cause, double error, double tolerance);

}  // namespace detail
}  // namespace adjoin
