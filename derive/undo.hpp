// Lets the way back restore a workgroup's local arrays, so that replays can read them again.
//
// A tile is stored once and read many times before a loop overwrites it. Logging each load would cost more than the
// kernel does. The *undo log* keeps what each store overwrites instead, and the way back puts that back.
//
// On a GPU several threads may store one value to one cell, and each would keep another old value. So there the load
// and the store are one atomic exchange, of which the log keeps the bits that changed. Flipping those back works in any
// order.
#pragma once

#include "replay.hpp"

namespace adjoin::derive {

// Puts a load of the old value before, and a `restore` marker after, each store to the local arrays for which that is
// cheaper than to log the given loads.
void add_undo_log(Probe& probe, const Analyses& analyses, const ValueSet& logged);

}  // namespace adjoin::derive
