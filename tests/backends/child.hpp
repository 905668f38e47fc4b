// Runs a part of a test in a forked child.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

namespace adjoin::test {

inline bool in_child = false;

// LeakSanitizer calls this at exit. In a child it would report all that the parent's other threads held.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::used]] inline int __lsan_is_turned_off() { return in_child ? 1 : 0; }

// Whether the check holds in a child, which must also get through its static destructors.
inline bool holds_in_child(const std::function<bool()>& check) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    in_child = true;
    // A child that hangs would otherwise outlive the test.
    constexpr unsigned patience_in_seconds = 120;
    alarm(patience_in_seconds);
    // An exception must not unwind into the child's copy of the test runner.
    std::exit([&]() noexcept { return check(); }() ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace adjoin::test
