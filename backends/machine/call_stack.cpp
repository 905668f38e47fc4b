// Asks the thread library once for the bounds of each thread's stack.
#include <pthread.h>

#include <adjoin/backends/machine/call_stack.hpp>
#include <cstdint>
#include <utility>

namespace adjoin::detail {
namespace {

// The lowest address and the size, which is 0 if they cannot be had. POSIX has no call for them.
std::pair<void*, std::size_t> stack_of_thread() {
  std::pair<void*, std::size_t> stack{};
#ifdef __linux__
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return stack;
  pthread_attr_getstack(&attributes, &stack.first, &stack.second);
  pthread_attr_destroy(&attributes);
#endif
  return stack;
}

}  // namespace

bool is_on_stack(const void* address) {
  // Without a limit on its size, the main thread's stack is said to reach down to the heap.
  constexpr std::size_t deepest = std::size_t{1} << 28;
  thread_local const auto stack = stack_of_thread();
  const std::uintptr_t depth =
      reinterpret_cast<std::uintptr_t>(stack.first) + stack.second - 1 - reinterpret_cast<std::uintptr_t>(address);
  return depth < stack.second && depth < deepest;
}

}  // namespace adjoin::detail
