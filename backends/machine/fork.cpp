// Notes a fork in the child, so that asking costs a launch no system call.
#include <pthread.h>

#include <adjoin/backends/machine/fork.hpp>

namespace adjoin::detail {
namespace {

// It is written only while the child has a single thread.
bool forked = false;

}  // namespace

void watch_for_forks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

bool is_forked_child() { return forked; }

}  // namespace adjoin::detail
