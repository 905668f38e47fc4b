// Reduces a probe to one function of a few kinds of instruction, with LLVM's own passes.
#pragma once

#include "probe.hpp"

namespace adjoin::derive {

// The names of the module's probes. Their calls are inlined, and all else is deleted.
std::vector<std::string> isolate_probes(llvm::Module& module);

// A probe in a module of its own.
Probe inlined_probe(const llvm::Module& module, const std::string& symbol);

// Unrolls short loops so that local arrays become scalars, and removes all that the adjoint does not depend on. It
// leaves each loop with one entry, one back edge, and a phi at its exits for each value that is used after it.
void simplify(Probe& probe);

}  // namespace adjoin::derive
