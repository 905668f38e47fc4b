// How a probe's plain values and instructions are written in C++.
//
// Integers are held in signed types and pointers as `char*`. An operation that may wrap around goes through the
// unsigned type.
#pragma once

#include "memory.hpp"

namespace adjoin::derive {

class Spelling {
 public:
  // Throws `Declined` if the probe has an instruction or a type that cannot be written.
  Spelling(const Probe& probe, const Memory& memory);

  static std::string type_of(const llvm::Type* type);

  static constexpr const char* barrier = "Lanes<Form>::barrier()";

  // The variable that points to one of the group's local arrays.
  static std::string local_memory(std::size_t array) { return text("group", array); }

  // A value's variable, or a constant's literal.
  std::string name(const llvm::Value* value) const;
  std::string as_unsigned(const llvm::Value* value) const;

  // An atomic reference to a word of local memory, as wide as the integer type.
  std::string atomic_word(const llvm::Value* address, const llvm::Type* type) const;

  // The number in the names of a value's variables, or in a block's labels.
  int number(const llvm::Value* value) const { return numbers_.lookup(value); }

  // The right-hand side that computes an instruction; for one without a result, the whole statement. A `pinned` one
  // rounds alike wherever it stands.
  std::string expression(const llvm::Instruction& instruction, bool pinned) const;

  // `start` plus `count` times `step`, in the type of `start`.
  std::string advanced(const llvm::Value* start, const llvm::Value* step, const std::string& count) const;

  // The declarations of the constant tables that the probe reads, and of its local arrays.
  std::vector<std::string> tables() const;
  std::vector<std::string> local_arrays() const;

 private:
  void check(const llvm::Instruction& instruction);
  void note_constant(const llvm::Value* value, const llvm::Instruction& user);

  std::string as_signed(const llvm::Value* value) const;

  std::string address(const llvm::GEPOperator& address) const;
  std::string on_integers(const llvm::Instruction& operation) const;
  std::string on_reals(const llvm::Instruction& operation, bool pinned) const;
  std::string comparison(const llvm::CmpInst& comparison) const;
  std::string conversion(const llvm::Instruction& conversion) const;
  std::string access(const llvm::Instruction& access) const;
  std::string call(const llvm::CallInst& call, bool pinned) const;

  const Probe& probe_;
  const Memory& memory_;
  const llvm::DataLayout& layout_;
  llvm::DenseMap<const llvm::Value*, int> numbers_;
  llvm::SetVector<const llvm::GlobalVariable*> tables_;
};

}  // namespace adjoin::derive
