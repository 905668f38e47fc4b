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

void run_eval(const EvalOptions& options);
void run_info(bool json);

}  // namespace adjoin::app
