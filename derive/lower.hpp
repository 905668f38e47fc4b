// The generator's own rewrites of a probe, each of which leaves fewer kinds of instruction.
#pragma once

#include "memory.hpp"

namespace adjoin::derive {

// Replaces each call of `sincos`, which gives its results through memory, by a sine and a cosine.
void split_sincos(llvm::Module& module);

// Removes the operations on constants' tokens, and the slopes 0 and 1.
void fold_linear_program(llvm::Function& function);

// Replaces each `is_constant` by whether its token is null on every path.
void answer_is_constant(llvm::Function& function);

// Removes hints to the optimiser, structs that are held as one value, and integers that are packed in odd ways.
void lower_to_scalars(llvm::Function& function);

// Starts a block at each barrier, since the way back reorders what is inside a block.
void split_at_barriers(llvm::Function& function);

// Joins the loads of adjacent words into one of a vector, where that is aligned. A GPU's compiler does not do so for
// loads that it has been told are unchanging.
void join_loads(llvm::Function& function, const Memory& memory);

}  // namespace adjoin::derive
