// Questions about a function's code that several steps of the generator ask.
#pragma once

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>

#include <map>

#include "probe.hpp"

namespace adjoin::derive {

// They hold until the function's blocks change.
struct Analyses {
  explicit Analyses(llvm::Function& function);

  // Adds code before each loop that computes how often it repeats, where there is a formula for that.
  void add_repeat_counts();

  // Whether `second` may run after `first` has.
  bool may_follow(const llvm::Instruction& first, const llvm::Instruction& second) const;

  // The same, within one iteration of a loop that holds `first`.
  static bool may_follow_in(const llvm::Loop& loop, const llvm::Instruction& first, const llvm::Instruction& second);

  bool may_pass_barrier(const llvm::Instruction& first, const llvm::Instruction& second) const;
  bool has_barrier(const llvm::Loop& loop) const;

  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;
  llvm::TargetLibraryInfoImpl library_facts;
  llvm::TargetLibraryInfo library;
  llvm::AssumptionCache assumptions;
  llvm::ScalarEvolution evolution;
  llvm::DenseMap<const llvm::Loop*, const llvm::Value*> repeats;  // One less than the number of iterations.

 private:
  std::vector<const llvm::Instruction*> barriers_;
  mutable llvm::DenseMap<const llvm::BasicBlock*, llvm::DenseSet<const llvm::BasicBlock*>> reachable_;
};

// Visits once each instruction that the values are computed from. `visit` says whether to go on to its operands.
void walk_operands(std::vector<const llvm::Value*> values, llvm::function_ref<bool(const llvm::Instruction&)> visit);

// An offset or an address as a constant plus multiples of other values.
struct Affine {
  std::map<const llvm::Value*, std::int64_t> terms;
  std::int64_t constant = 0;
};

// It is exact. With `modulo_int` it looks through more, and holds only while no index overflows an int.
Affine affine_form(const llvm::Value* value, const llvm::DataLayout& layout, bool modulo_int = false);

// What a loop's phi goes up by in each iteration, if that does not change: an integer, which for a pointer counts
// bytes.
const llvm::Value* step_of(const llvm::PHINode& phi, const llvm::Loop& loop);

}  // namespace adjoin::derive
