// The commands of the `adjoin` program.
#pragma once

#include <adjoin/fit/options.hpp>
#include <string>
#include <vector>

namespace adjoin::app {

struct EvalOptions {
  std::string system;
  std::string coordinates;
  std::string precision = "double";
  std::string direction;             // The file with the vector for a Hessian-vector product, or empty.
  std::vector<int> pme_grid;         // Empty unless the user chose one.
  std::vector<std::string> globals;  // Each is NAME=VALUE.
  bool parameter_gradients = false;
  bool virial = false;
  bool deterministic = false;
  bool json = false;
};

struct FitOptions {
  std::string system;
  std::string output;
  std::vector<std::string> globals;
  fit::Options fit;
  bool progress = false;
  bool json = false;
};

// Returns the exit status, which tells whether a signal stopped the fit.
int run_fit(const FitOptions& options);

void run_eval(const EvalOptions& options);
void run_info(bool json);

}  // namespace adjoin::app
