// How the program ends when something goes wrong.
#pragma once

#include <adjoin/core/error.hpp>
#include <functional>

namespace adjoin::app {

// After a signal the status is `signalled` plus its number, as in a shell.
enum ExitCode : int { success = 0, failure = 1, misuse = 2, bad_data = 3, worse_result = 4, signalled = 128 };

// A mistake on the command line that shows only once the files are read.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Prints the error, and returns the exit status for it.
int report_failure(const std::exception& error);

// Runs a command. If it fails because the System and the coordinates were given in the wrong order, the error says so.
void with_hint_if_swapped(const std::string& system, const std::string& coordinates,
                          const std::function<void()>& command);

}  // namespace adjoin::app
