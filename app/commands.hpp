// The commands of the `adjoin` program.
#pragma once

#include <string>

namespace adjoin::app {

struct EvalOptions {
  std::string system;
  std::string coordinates;
  std::string precision = "double";
  std::string direction;  // For the Hessian-vector product; empty if none is wanted.
  bool parameter_gradients = false;
  bool json = false;
};

void run_eval(const EvalOptions& options);
void run_info(bool json);

}  // namespace adjoin::app
