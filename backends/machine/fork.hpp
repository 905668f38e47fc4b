// Tells whether the process is a child of `fork`, which has its parent's memory and none of its threads.
#pragma once

namespace adjoin::detail {

// Called when a queue is made. A child that was forked before then is as good as a new process.
void watch_for_forks();

// OpenMP's pool of threads, a GPU's driver and any lock that another thread held are all unusable in such a child.
bool is_forked_child();

}  // namespace adjoin::detail
