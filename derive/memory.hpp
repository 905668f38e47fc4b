// What a probe does with memory: which of its writes matter, and which of its loads could not be repeated later.
#pragma once

#include "analyses.hpp"

namespace adjoin::derive {

// The allocations that an address may point into: local arrays, the payload, global variables and the call's arrays. A
// pointer that was itself loaded stands for memory that the kernel only reads.
llvm::SmallVector<const llvm::Value*, 2> objects_behind(const llvm::Value* address);

// The address that an instruction reads or writes, or null.
const llvm::Value* address_read_by(const llvm::Instruction& instruction);
const llvm::Value* address_written_by(const llvm::Instruction& instruction);

// The one of the call's arrays that an address points into, if it is known.
std::optional<int> array_behind(const llvm::Value* address);

// Deletes the stores of values that the item does not read again, and notes the call's arrays where some remain.
// Inputs from a shadow that gives no seeds become pure, so that LLVM merges them and takes them out of loops.
void separate_arrays(Probe& probe);

class Memory {
 public:
  // Throws `Declined` if the probe uses memory in a way that cannot be followed.
  Memory(const Probe& probe, const Analyses& analyses);

  // Whether a replay of a loop around the load may find other values in its memory. It must then be logged.
  bool is_overwritten(const llvm::Instruction& load, const llvm::Loop* loop) const;

  // Whether the address is in the device's global memory, which nothing writes during the launch.
  bool is_unchanging(const llvm::Value* address) const;

  // Whether a write of plain bytes, such as the zeroing of a local array, may cover tokens.
  bool may_cover_tokens(const llvm::Instruction& write) const;

 private:
  void check_access(const llvm::Instruction& access) const;
  bool may_touch_tokens(const llvm::Instruction& instruction, const llvm::Value* address) const;
  void check_stays_in_view(const llvm::Value& object) const;

  const Probe& probe_;
  const Analyses& analyses_;
  llvm::DenseMap<const llvm::Value*, std::vector<const llvm::Instruction*>> writes_;
  bool makes_pointers_ = false;
};

}  // namespace adjoin::derive
