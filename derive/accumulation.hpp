// Chooses how the adjoint of each input reaches its shadow, which is most of the cost of an ordinary adjoint.
#pragma once

#include "analyses.hpp"

namespace adjoin::derive {

// A cell that is the same for every item and iteration. Each thread sums what goes to it in a register, over all its
// items.
struct Total {
  int array;
  const llvm::Value* offset;
  int real_bytes;    // For a shadow.
  llvm::Type* type;  // For a sum that is kept.
};

// Inputs from adjacent cells, or from evenly spaced ones in local memory, in the order of those. Their adjoints leave
// together.
struct Delivery {
  std::vector<const llvm::Instruction*> inputs;
  int array;
  std::int64_t distance;  // From the cell of the input that carries the delivery, back to the first cell.
  int alignment;
  std::string contention;  // One of `detail::Contention`.
  std::int64_t stride;
  unsigned sharing_bits;  // For local memory; see `detail::add_local`.
};

struct Accumulation {
  std::vector<Total> totals;
  llvm::DenseMap<const llvm::Value*, std::size_t> total_of;  // For each input or term that goes to one.
  // Each is carried by the input that comes first in its block, and so last on the way back.
  llvm::DenseMap<const llvm::Value*, Delivery> deliveries;
  std::vector<std::int64_t> adds_per_item;  // For each array; see `detail::ArrayUse`.
  std::vector<std::int64_t> item_stride;
};

Accumulation plan_accumulation(const Probe& probe, const Analyses& analyses);

// How often the block runs for each item, if every loop is of middling length.
std::int64_t guess_runs_per_item(const Probe& probe, const Analyses& analyses, const llvm::BasicBlock& block);

// Whether neighbouring items may get different values, leaving aside the branches that lead to it.
bool differs_between_items(const llvm::Value* value);

}  // namespace adjoin::derive
