// Writes the transposes of single instructions: what each does to the adjoints on the way back.
#pragma once

#include "accumulation.hpp"
#include "listing.hpp"
#include "spelling.hpp"

namespace adjoin::derive {

class Transposer {
 public:
  Transposer(const Probe& probe, const Spelling& spelling, const Memory& memory, const Accumulation& accumulation,
             Listing& out)
      : probe_(probe), spelling_(spelling), memory_(memory), accumulation_(accumulation), out_(out) {}

  // Whether the token has a variable for its adjoint. A constant's has none, and that of a total is the total itself.
  bool has_variable(const llvm::Value* token) const;
  std::string adjoint(const llvm::Value* token) const;

  // Adds to the token's adjoint, unless it is a constant's.
  void give(const llvm::Value* token, const std::string& amount, const std::string& condition = {});

  // All of a block but its phis, last instruction first. `prepare` is called just before each instruction's turn.
  void transpose(const llvm::BasicBlock& block, llvm::function_ref<void(const llvm::Instruction&)> prepare);

 private:
  void transpose(const llvm::Instruction& instruction);
  void transpose_marker(const llvm::Instruction& call);
  void scale(const llvm::Instruction& call);
  void restore(const llvm::Instruction& call);
  void shuffle_back(const llvm::Instruction& call);
  void take_local_seed(const llvm::Instruction& call);
  void take_seed(const llvm::Instruction& call);
  void deliver(const llvm::Instruction& carrier, const Delivery& delivery);

  const Probe& probe_;
  const Spelling& spelling_;
  const Memory& memory_;
  const Accumulation& accumulation_;
  Listing& out_;
};

inline const char* real_type(int bytes) { return bytes == sizeof(float) ? "float" : "double"; }

}  // namespace adjoin::derive
