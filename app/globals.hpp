// The option --global, which `eval` and `fit` share.
#pragma once

#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::app {

// Each setting is NAME=VALUE. Throws `UsageError` for one that is malformed, or that the system has no parameter for.
void set_globals(molecular::System& system, const std::string& system_path, const std::vector<std::string>& settings);

}  // namespace adjoin::app
