// The commands of the `adjoin` program.
#pragma once

#include <string>
#include <vector>

namespace adjoin::app {

struct EvalOptions {
  std::string system;
  std::string coordinates;
  std::string precision = "double";
  std::string direction;      // For the Hessian-vector product; empty if none is wanted.
  std::vector<int> pme_grid;  // Empty unless the user chose one.
  bool parameter_gradients = false;
  bool virial = false;
  bool deterministic = false;
  bool json = false;
};

struct FitOptions {
  std::string system;
  std::string frames;
  std::string output;
  std::vector<std::string> parameters;
  std::string groups;  // The path of a file; empty if there is none.
  bool untied = false;
  double holdout = 0.2;
  double energy_weight = 0.1;
  int max_evaluations = 2000;
  bool progress = false;
  bool json = false;
};

// Gives the exit status.
int run_fit(const FitOptions& options);

void run_eval(const EvalOptions& options);
void run_info(bool json);

}  // namespace adjoin::app
