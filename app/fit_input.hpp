// Turns the command line of `adjoin fit` into what the library takes. Both functions throw `UsageError`.
#pragma once

#include "commands.hpp"

namespace adjoin::app {

fit::Options settings_of(const FitOptions& options);

// It reads the Systems, and so may throw `io::FileError` too.
std::vector<fit::Molecule> molecules_of(const FitOptions& options);

}  // namespace adjoin::app
