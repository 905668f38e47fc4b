// Decides what the adjoint keeps of the first run through the kernel, and what it computes again.
//
// Outside loops every value stays in a variable. A loop keeps, for each iteration, only the carried values that its
// adjoint depends on. On the way back it takes those, *replays* that one iteration, and reverses it. The loops inside
// keep their own records during the replay, so the stack grows with the sum of nested loops' lengths, not their
// product.
#pragma once

#include "accumulation.hpp"
#include "memory.hpp"

namespace adjoin::derive {

using ValueSet = llvm::DenseSet<const llvm::Value*>;

// The plan of one loop, or of the function as a whole.
struct Replay {
  bool has_adjoint = false;  // If not, there is nothing to reverse, and all else here is empty.
  ValueSet computed;         // By a replay, or for the function by the first run.

  ValueSet deferred;  // Those of them that only the way back uses. It computes them there, so that they live briefly.
  llvm::DenseSet<const llvm::Loop*> skipped;  // Inner loops of which it needs nothing but the length.

  std::vector<const llvm::PHINode*> stacked;
  std::vector<const llvm::PHINode*> counted;  // They follow from the number of the iteration.

  // Loads from memory that is later overwritten are logged by the first run, and a replay reads the log.
  bool reads_log = false;
  int log_step = 0;  // The words that every iteration logs. If that varies it is 0, and the position is stacked.

  int record_words = 0;
  std::uint64_t most_iterations = 0;  // 0 if there is no known bound.
  bool has_local_stack = false;       // The records are few enough for an array among the locals.
  bool length_differs = false;        // Between neighbouring items.

  bool stacks_log_position() const { return reads_log && log_step == 0; }
  bool uses_arena() const { return record_words > 0 && !has_local_stack; }
};

struct ReplayPlan {
  llvm::DenseMap<const llvm::Loop*, Replay> replays;  // The function's is under null.
  ValueSet logged;
  // The arithmetic in loops on which a branch or an index depends. A replay must round it as the first run did.
  ValueSet pinned;

  const Replay& of(const llvm::Loop* loop) const { return replays.find(loop)->second; }
};

ReplayPlan plan_replays(const Probe& probe, Analyses& analyses, const Memory& memory, const Accumulation& accumulation);

// Whether the way back does something at this instruction.
bool has_transpose(const llvm::Instruction& instruction, const Memory& memory);

// The words of four bytes that a value takes on the stack.
int words_of(const llvm::Value* value);

}  // namespace adjoin::derive
