// Reachability, operands, affine forms and induction variables.
#include "analyses.hpp"

#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

namespace adjoin::derive {
namespace {

using namespace llvm;

// Larger factors are left alone, so that nothing here overflows.
constexpr std::int64_t largest_factor = std::int64_t{1} << 40;
constexpr int deepest = 16;

class Decomposer {
 public:
  Decomposer(const DataLayout& layout, bool modulo_int) : layout_(layout), modulo_int_(modulo_int) {}

  // Adds `factor` times the value, taken as a signed number.
  void add(Affine& sum, const Value* value, std::int64_t factor, int depth) const {
    Affine parts;
    if (depth > deepest || !split(parts, value, depth + 1) || !fits(parts, factor)) parts = {{{value, 1}}, 0};
    sum.constant += parts.constant * factor;
    for (const auto& [atom, count] : parts.terms) {
      sum.terms[atom] += count * factor;
      if (sum.terms[atom] == 0) sum.terms.erase(atom);
    }
  }

 private:
  static bool fits(const Affine& form, std::int64_t factor) {
    const auto is_small = [&](std::int64_t number) {
      return std::abs(static_cast<double>(number) * static_cast<double>(factor)) <= largest_factor;
    };
    return is_small(form.constant) && all_of(form.terms, [&](const auto& term) { return is_small(term.second); });
  }

  static std::optional<std::int64_t> small_constant(const Value* value) {
    const auto* const constant = dyn_cast<ConstantInt>(value);
    if (constant == nullptr || constant->getValue().getSignificantBits() > 40) return std::nullopt;
    return constant->getSExtValue();
  }

  bool split(Affine& parts, const Value* value, int depth) const {
    if (const auto constant = small_constant(value)) {
      parts.constant = *constant;
      return true;
    }
    if (const auto* const address = dyn_cast<GEPOperator>(value)) return split_address(parts, *address, depth);
    const auto* const operation = dyn_cast<Instruction>(value);
    if (operation == nullptr || !operation->getType()->isIntegerTy() || !isa<BinaryOperator, CastInst>(operation))
      return false;
    const Value* const first = operation->getOperand(0);
    const unsigned bits = operation->getType()->getIntegerBitWidth();
    if (isa<CastInst>(operation)) {
      const bool from_int = first->getType()->isIntegerTy(32) || first->getType()->isIntegerTy(64);
      const bool keeps_value = isa<SExtInst>(operation) || (isa<ZExtInst>(operation) && operation->hasNonNeg());
      if (!keeps_value && !(modulo_int_ && from_int && bits >= 32)) return false;
      add(parts, first, 1, depth);
      return true;
    }
    return split_arithmetic(parts, *operation, bits == 64 || (modulo_int_ && bits == 32), depth);
  }

  bool split_arithmetic(Affine& parts, const Instruction& operation, bool may_wrap, int depth) const {
    const Value* const first = operation.getOperand(0);
    const Value* const second = operation.getOperand(1);
    const std::optional<std::int64_t> amount = small_constant(second);
    const bool is_exact = isa<OverflowingBinaryOperator>(operation) && (may_wrap || operation.hasNoSignedWrap());
    const auto* const bits = dyn_cast<PossiblyDisjointInst>(&operation);
    const unsigned code = bits != nullptr && bits->isDisjoint() ? unsigned{Instruction::Add} : operation.getOpcode();
    if ((code == Instruction::Add || code == Instruction::Sub) && (is_exact || bits != nullptr)) {
      add(parts, first, 1, depth);
      add(parts, second, code == Instruction::Add ? 1 : -1, depth);
    } else if (code == Instruction::Mul && is_exact && amount) {
      add(parts, first, *amount, depth);
    } else if (code == Instruction::Shl && is_exact && amount && *amount >= 0 && *amount <= 40) {
      add(parts, first, std::int64_t{1} << *amount, depth);
    } else if (code == Instruction::AShr && modulo_int_ && operation.isExact() && amount && *amount >= 0 &&
               *amount <= 32) {
      // This is how LLVM writes a 64-bit number that has passed through an int.
      add(parts, first, 1, depth);
      const std::int64_t divisor = std::int64_t{1} << *amount;
      const auto divide = [&](std::int64_t& number) { return std::exchange(number, number / divisor) % divisor == 0; };
      return divide(parts.constant) && all_of(parts.terms, [&](auto& term) { return divide(term.second); });
    } else {
      return false;
    }
    return true;
  }

  bool split_address(Affine& parts, const GEPOperator& address, int depth) const {
    add(parts, address.getPointerOperand(), 1, depth);
    for (auto index = gep_type_begin(address); index != gep_type_end(address); ++index) {
      if (StructType* const record = index.getStructTypeOrNull()) {
        const auto field = static_cast<unsigned>(cast<ConstantInt>(index.getOperand())->getZExtValue());
        parts.constant += static_cast<std::int64_t>(layout_.getStructLayout(record)->getElementOffset(field));
      } else {
        add(parts, index.getOperand(), static_cast<std::int64_t>(index.getSequentialElementStride(layout_)), depth);
      }
    }
    return true;
  }

  const DataLayout& layout_;
  bool modulo_int_;
};

// The blocks that may run after `start`. Given a loop, only those in the same iteration of it.
DenseSet<const BasicBlock*> blocks_after(const BasicBlock* start, const Loop* loop = nullptr) {
  DenseSet<const BasicBlock*> reached;
  for (std::vector<const BasicBlock*> open{start}; !open.empty();) {
    const BasicBlock* const block = open.back();
    open.pop_back();
    for (const BasicBlock* const next : successors(block)) {
      const bool ends_iteration = loop != nullptr && (!loop->contains(next) || next == loop->getHeader());
      if (!ends_iteration && reached.insert(next).second) open.push_back(next);
    }
  }
  return reached;
}

}  // namespace

Analyses::Analyses(Function& function)
    : dominators(function),
      loops(dominators),
      library_facts(Triple(function.getParent()->getTargetTriple())),
      library(library_facts),
      assumptions(function),
      evolution(function, library, assumptions, dominators, loops) {
  for (const Instruction& call : instructions(function)) {
    if (marker_of(&call) == Marker::barrier) barriers_.push_back(&call);
  }
}

void Analyses::add_repeat_counts() {
  for (const Loop* const loop : loops.getLoopsInPreorder()) {
    if (loop->getLoopPreheader() == nullptr || loop->getLoopLatch() == nullptr)
      throw Declined{"one of its loops has no single way in", {}};
    const SCEV* const count = evolution.getBackedgeTakenCount(loop);
    Instruction* const place = loop->getLoopPreheader()->getTerminator();
#if LLVM_VERSION_MAJOR >= 22
    SCEVExpander expander(evolution, "repeats");
#else
    SCEVExpander expander(evolution, place->getModule()->getDataLayout(), "repeats");
#endif
    if (loop->getExitingBlock() == loop->getLoopLatch() && !isa<SCEVCouldNotCompute>(count) &&
        expander.isSafeToExpandAt(count, place))
      repeats[loop] = expander.expandCodeFor(count, count->getType(), place);
  }
}

bool Analyses::may_follow(const Instruction& first, const Instruction& second) const {
  const BasicBlock* const start = first.getParent();
  if (start == second.getParent() && first.comesBefore(&second)) return true;
  const auto [entry, is_new] = reachable_.try_emplace(start);
  if (is_new) entry->second = blocks_after(start);
  return entry->second.contains(second.getParent());
}

bool Analyses::may_follow_in(const Loop& loop, const Instruction& first, const Instruction& second) {
  if (first.getParent() == second.getParent() && first.comesBefore(&second)) return true;
  return blocks_after(first.getParent(), &loop).contains(second.getParent());
}

bool Analyses::may_pass_barrier(const Instruction& first, const Instruction& second) const {
  return any_of(barriers_, [&](const Instruction* barrier) {
    return may_follow(first, *barrier) && may_follow(*barrier, second);
  });
}

bool Analyses::has_barrier(const Loop& loop) const {
  return any_of(barriers_, [&](const Instruction* barrier) { return loop.contains(barrier); });
}

void walk_operands(std::vector<const Value*> values, function_ref<bool(const Instruction&)> visit) {
  DenseSet<const Value*> seen;
  while (!values.empty()) {
    const auto* const instruction = dyn_cast<Instruction>(values.back());
    values.pop_back();
    if (instruction != nullptr && seen.insert(instruction).second && visit(*instruction))
      append_range(values, instruction->operand_values());
  }
}

Affine affine_form(const Value* value, const DataLayout& layout, bool modulo_int) {
  Affine form;
  Decomposer(layout, modulo_int).add(form, value, 1, 0);
  return form;
}

const Value* step_of(const PHINode& phi, const Loop& loop) {
  const auto* const next = dyn_cast<Instruction>(phi.getIncomingValueForBlock(loop.getLoopLatch()));
  if (next == nullptr || next->getNumOperands() != 2 || !is_contained(next->operand_values(), &phi)) return nullptr;
  const Value* const other = next->getOperand(next->getOperand(0) == &phi ? 1 : 0);
  const auto* const address = dyn_cast<GetElementPtrInst>(next);
  const bool adds =
      next->getOpcode() == Instruction::Add || (address != nullptr && address->getSourceElementType()->isIntegerTy(8));
  return adds && loop.isLoopInvariant(other) ? other : nullptr;
}

}  // namespace adjoin::derive
