// Where the calling thread's stack lies.
#pragma once

namespace adjoin::detail {

// Whether an address lies in the calling thread's stack, which grows downwards.
bool is_on_stack(const void* address);

}  // namespace adjoin::detail
