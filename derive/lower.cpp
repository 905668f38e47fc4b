// Rewrites that LLVM has no pass for.
#include "lower.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "analyses.hpp"
#include "functions.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

void replace(Instruction& old, Value* value) {
  if (value != nullptr) old.replaceAllUsesWith(value);
  old.eraseFromParent();
}

// An uninitialised token counts as a constant's.
bool is_null(const Value* token) { return isa<ConstantPointerNull, UndefValue>(token); }

Value* folded(Instruction& call) {
  Value* const null = is_token(&call) ? Constant::getNullValue(call.getType()) : nullptr;
  if (marker_of(&call) == Marker::join) {
    if (is_null(call.getOperand(0))) return is_null(call.getOperand(1)) ? null : call.getOperand(1);
    if (is_null(call.getOperand(1))) return call.getOperand(0);
  } else if (marker_of(&call) == Marker::times) {
    const auto* const slope = dyn_cast<ConstantFP>(call.getOperand(1));
    if (is_null(call.getOperand(0)) || (slope != nullptr && slope->isZero())) return null;
    if (slope != nullptr && slope->isExactlyValue(1)) return call.getOperand(0);
  } else if (marker_of(&call) == Marker::shuffle_token && is_null(call.getOperand(0))) {
    return null;
  }
  return nullptr;
}

// The fields of structs that phis and selects pass on whole.
class Fields {
 public:
  Value* of(Value* whole, ArrayRef<unsigned> path, Instruction& user) {
    if (auto* const insertion = dyn_cast<InsertValueInst>(whole);
        insertion != nullptr && insertion->getNumIndices() == path.size())
      return insertion->getIndices() == path ? insertion->getInsertedValueOperand()
                                             : of(insertion->getAggregateOperand(), path, user);
    if (!isa<PHINode, SelectInst>(whole)) return IRBuilder(&user).CreateExtractValue(whole, path);
    Value*& known = known_[{whole, path.vec()}];
    if (known != nullptr) return known;
    if (auto* const choice = dyn_cast<SelectInst>(whole)) {
      Value* const if_true = of(choice->getTrueValue(), path, *choice);
      Value* const if_false = of(choice->getFalseValue(), path, *choice);
      return known = IRBuilder(choice).CreateSelect(choice->getCondition(), if_true, if_false);
    }
    auto* const phi = cast<PHINode>(whole);
    PHINode* const field = IRBuilder(phi).CreatePHI(ExtractValueInst::getIndexedType(phi->getType(), path), 2);
    known = field;
    for (BasicBlock* const from : phi->blocks()) {
      const int earlier = field->getBasicBlockIndex(from);
      field->addIncoming(earlier >= 0 ? field->getIncomingValue(earlier)
                                      : of(phi->getIncomingValueForBlock(from), path, *from->getTerminator()),
                         from);
    }
    return field;
  }

 private:
  std::map<std::pair<Value*, std::vector<unsigned>>, Value*> known_;
};

// Calling conventions pack two floats into an integer or a double, by way of a vector.
Value* unpacked(BitCastInst& conversion) {
  IRBuilder builder(&conversion);
  IntegerType* const whole = builder.getIntNTy(conversion.getType()->getPrimitiveSizeInBits());
  Value* bits = ConstantInt::get(whole, 0);
  if (auto* const from = dyn_cast<FixedVectorType>(conversion.getSrcTy())) {
    const unsigned width = from->getScalarSizeInBits();
    for (unsigned k = 0; k < from->getNumElements(); ++k) {
      Value* const part =
          builder.CreateBitCast(builder.CreateExtractElement(conversion.getOperand(0), k), builder.getIntNTy(width));
      bits = builder.CreateOr(bits, builder.CreateShl(builder.CreateZExt(part, whole), std::uint64_t{k} * width));
    }
  } else {
    bits = builder.CreateBitCast(conversion.getOperand(0), whole);
  }
  auto* const to = dyn_cast<FixedVectorType>(conversion.getDestTy());
  if (to == nullptr) return builder.CreateBitCast(bits, conversion.getDestTy());
  Value* vector = PoisonValue::get(to);
  const unsigned width = to->getScalarSizeInBits();
  for (unsigned k = 0; k < to->getNumElements(); ++k) {
    Value* const part =
        builder.CreateTrunc(builder.CreateLShr(bits, std::uint64_t{k} * width), builder.getIntNTy(width));
    vector = builder.CreateInsertElement(vector, builder.CreateBitCast(part, to->getElementType()), k);
  }
  return vector;
}

// An integer of a width that C++ has no type for, such as three bytes of a pixel, is moved byte by byte.
void move_by_bytes(Instruction& access, IntegerType* type) {
  IRBuilder builder(&access);
  Value* loaded = ConstantInt::get(type, 0);
  for (std::uint64_t k = 0; 8 * k < type->getBitWidth(); ++k) {
    Value* const address = builder.CreateConstGEP1_64(builder.getInt8Ty(), getLoadStorePointerOperand(&access), k);
    if (isa<StoreInst>(access)) {
      builder.CreateStore(
          builder.CreateZExtOrTrunc(builder.CreateLShr(access.getOperand(0), 8 * k), builder.getInt8Ty()), address);
    } else {
      Value* const byte = builder.CreateZExtOrTrunc(builder.CreateLoad(builder.getInt8Ty(), address), type);
      loaded = builder.CreateOr(loaded, builder.CreateShl(byte, 8 * k));
    }
  }
  replace(access, isa<StoreInst>(access) ? nullptr : loaded);
}

struct Load {
  LoadInst* instruction;  // Null once it has been joined.
  Affine address;
};

// The members stand in the order of their block, and `start` is the constant in the address of the vector.
void load_together(const std::vector<Load*>& members, std::int64_t start, std::int64_t bytes) {
  const Load& first = *members.front();
  IRBuilder builder(first.instruction);
  MDNode* const mark = MDNode::get(builder.getContext(), {});
  Value* const address =
      builder.CreateGEP(builder.getInt8Ty(), first.instruction->getPointerOperand(),
                        ConstantInt::getSigned(builder.getInt64Ty(), start - first.address.constant));
  LoadInst* const vector =
      builder.CreateAlignedLoad(FixedVectorType::get(builder.getInt32Ty(), bytes / 4), address, Align(bytes));
  vector->setMetadata("adjoin.joined", mark);
  for (Load* const member : members) {
    builder.SetInsertPoint(member->instruction);
    auto* const word = cast<Instruction>(builder.CreateExtractElement(vector, (member->address.constant - start) / 4));
    word->setMetadata("adjoin.joined", mark);
    replace(*member->instruction, builder.CreateBitCast(word, member->instruction->getType()));
    member->instruction = nullptr;
  }
}

}  // namespace

void split_sincos(Module& module) {
  for (Function& function : make_early_inc_range(module)) {
    if (!is_sincos(function)) continue;
    for (User* const user : make_early_inc_range(function.users())) {
      auto* const call = dyn_cast<CallInst>(user);
      if (call == nullptr) continue;
      IRBuilder builder(call);
      Value* const sine = builder.CreateUnaryIntrinsic(Intrinsic::sin, call->getArgOperand(0));
      Value* const cosine = builder.CreateUnaryIntrinsic(Intrinsic::cos, call->getArgOperand(0));
      // AMD's library returns the sine.
      if (call->arg_size() == 3) builder.CreateStore(sine, call->getArgOperand(1));
      builder.CreateStore(cosine, call->getArgOperand(call->arg_size() - 1));
      replace(*call, call->arg_size() == 3 ? nullptr : sine);
    }
  }
}

void fold_linear_program(Function& function) {
  for (BasicBlock* const block : ReversePostOrderTraversal(&function)) {
    for (Instruction& instruction : make_early_inc_range(*block)) {
      const Marker marker = marker_of(&instruction);
      if (Value* const simpler = folded(instruction)) {
        replace(instruction, simpler);
      } else if ((marker == Marker::seed_value || marker == Marker::seed_added) && is_null(instruction.getOperand(0))) {
        replace(instruction, nullptr);
      }
    }
  }
}

void answer_is_constant(Function& function) {
  for (Instruction& question : make_early_inc_range(instructions(function))) {
    if (marker_of(&question) != Marker::is_constant) continue;
    bool varies = false;
    walk_operands({question.getOperand(0)}, [&](const Instruction& source) {
      varies = varies || (is_token(&source) &&
                          (isa<LoadInst>(source) || marker_of(&source) == Marker::input || is_shuffle(&source)));
      return is_token(&source) && !varies;
    });
    replace(question, ConstantInt::getBool(question.getContext(), !varies));
  }
}

void split_at_barriers(Function& function) {
  std::vector<Instruction*> barriers;
  for (Instruction& call : instructions(function)) {
    if (marker_of(&call) == Marker::barrier) barriers.push_back(&call);
  }
  for (Instruction* const barrier : barriers) barrier->getParent()->splitBasicBlock(barrier);
}

void join_loads(Function& function, const Memory& memory) {
  const DataLayout& layout = function.getParent()->getDataLayout();
  for (BasicBlock& block : function) {
    std::vector<Load> loads;
    for (Instruction& instruction : block) {
      auto* const load = dyn_cast<LoadInst>(&instruction);
      if (load != nullptr && load->getType()->getPrimitiveSizeInBits() == 32 &&
          memory.is_unchanging(load->getPointerOperand()))
        loads.push_back({load, affine_form(load->getPointerOperand(), layout)});
    }
    for (const Load& leader : loads) {
      if (leader.instruction == nullptr || leader.instruction->getAlign() < 8) continue;
      const std::int64_t bytes = leader.instruction->getAlign() >= 16 ? 16 : 8;
      std::vector<Load*> members;
      for (Load& load : loads) {
        const std::int64_t distance = load.address.constant - leader.address.constant;
        if (load.instruction != nullptr && load.address.terms == leader.address.terms && distance >= 0 &&
            distance < bytes && distance % 4 == 0)
          members.push_back(&load);
      }
      if (members.size() > 1) load_together(members, leader.address.constant, bytes);
    }
  }
}

void lower_to_scalars(Function& function) {
  // A block that never ends, such as that of a failed assertion, only stops the kernel.
  for (BasicBlock& block : function) {
    while (isa<UnreachableInst>(block.back()) && block.size() > 1) block.back().getPrevNode()->eraseFromParent();
  }
  std::vector<Instruction*> all;
  for (Instruction& instruction : instructions(function)) all.push_back(&instruction);
  Fields fields;
  for (Instruction* const instruction : all) {
    auto* const conversion = dyn_cast<BitCastInst>(instruction);
    auto* const moved =
        isa<LoadInst, StoreInst>(instruction) ? dyn_cast<IntegerType>(getLoadStoreType(instruction)) : nullptr;
    if (const auto* const hint = dyn_cast<IntrinsicInst>(instruction);
        hint != nullptr && hint->isAssumeLikeIntrinsic()) {
      replace(*instruction, instruction->use_empty() ? nullptr : PoisonValue::get(instruction->getType()));
    } else if (auto* const field = dyn_cast<ExtractValueInst>(instruction)) {
      field->replaceAllUsesWith(fields.of(field->getAggregateOperand(), field->getIndices(), *field));
    } else if (conversion != nullptr &&
               (conversion->getSrcTy()->isVectorTy() || conversion->getDestTy()->isVectorTy())) {
      conversion->replaceAllUsesWith(unpacked(*conversion));
    } else if (moved != nullptr && (moved->getBitWidth() < 8 || !isPowerOf2_32(moved->getBitWidth())) &&
               !instruction->isAtomic()) {
      move_by_bytes(*instruction, moved);
    }
  }
}

}  // namespace adjoin::derive
