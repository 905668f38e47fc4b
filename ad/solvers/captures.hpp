// Finds arrays with derivatives that the function of a solve uses without having been given them.
#pragma once

#include <adjoin/ad/program/run.hpp>

namespace adjoin::detail {

// Calls `evaluate`. Throws DerivativeError if that launches or copies with memory that has derivatives in the program,
// and is not among `given`.
void require_no_captures(const ProgramRun& run, std::string_view label, std::initializer_list<Bytes> given,
                         const std::function<void()>& evaluate);

}  // namespace adjoin::detail
