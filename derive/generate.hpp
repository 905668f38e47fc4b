// Turns the IR of a source file into the header that holds its adjoints.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

namespace adjoin::derive {

struct Generated {
  std::string header;                 // Empty if no adjoint could be made.
  std::vector<std::string> declined;  // A line for each kernel that is left to the tape: its place, a tab, and why.
};

Generated generate(llvm::Module& module);

}  // namespace adjoin::derive
