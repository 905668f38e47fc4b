// Finds the values that each loop's adjoint depends on.
#include "replay.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "functions.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

// A GPU reserves a thread's locals for every thread that it could run at once, so they must stay few.
constexpr std::uint64_t most_local_words = 256;

class ReplayPlanner {
 public:
  ReplayPlanner(const Probe& probe, Analyses& analyses, const Memory& memory, const Accumulation& accumulation,
                const ValueSet& overwritten)
      : function_(*probe.function),
        analyses_(analyses),
        memory_(memory),
        accumulation_(accumulation),
        overwritten_(overwritten) {
    const auto loops = analyses.loops.getLoopsInPreorder();
    for (const Loop* const loop : loops) find_carried(*loop);
    plan_.replays[nullptr].has_adjoint = true;
    for (const Loop* const loop : loops) lay_out_records(*loop);
    for (const Loop* const loop : loops) find_computed(loop);
    find_computed(nullptr);
    pin();
  }

  ReplayPlan take() { return std::move(plan_); }

 private:
  std::vector<const Instruction*> instructions_in(const Loop* loop) const {
    std::vector<const Instruction*> all;
    for (const BasicBlock& block : function_) {
      if (loop == nullptr || loop->contains(&block)) append_range(all, make_pointer_range(block));
    }
    return all;
  }

  // A replay knows whether its iteration is the last, so it needs no test at the loop's own end.
  std::vector<const Value*> conditions_in(const Loop* loop, const DenseSet<const Loop*>& skipped = {}) const {
    std::vector<const Value*> conditions;
    for (const Instruction* const instruction : instructions_in(loop)) {
      if (any_of(skipped, [&](const Loop* inner) { return inner->contains(instruction); })) continue;
      const auto* const branch = dyn_cast<BranchInst>(instruction);
      if (branch != nullptr && branch->isConditional() &&
          (loop == nullptr || branch->getParent() != loop->getLoopLatch()))
        conditions.push_back(branch->getCondition());
    }
    return conditions;
  }

  // The plain values that the transpose of an instruction uses.
  std::vector<const Value*> operands_of_transpose(const Instruction& instruction) const {
    if (!has_transpose(instruction, memory_) || isa<PHINode>(instruction)) return {};
    if (marker_of(&instruction) == Marker::input && !accumulation_.deliveries.contains(&instruction)) return {};
    if (const auto* const fill = dyn_cast<MemIntrinsic>(&instruction)) return {fill->getRawDest(), fill->getLength()};
    if (marker_of(&instruction) == Marker::shuffle_token) return {instruction.getOperand(1)};
    std::vector<const Value*> operands;
    copy_if(instruction.operand_values(), std::back_inserter(operands),
            [](const Value* operand) { return !is_token(operand); });
    return operands;
  }

  // The values inside the loop that a replay must have in order to get the given ones.
  ValueSet sources_of(std::vector<const Value*> values, const Loop* loop) const {
    ValueSet sources;
    walk_operands(std::move(values), [&](const Instruction& source) {
      if (loop != nullptr && !loop->contains(&source)) return false;
      sources.insert(&source);
      return loop == nullptr || !(is_carried(source, *loop) || overwritten_.contains(&source));
    });
    return sources;
  }

  ValueSet needed_by_adjoint(const Loop* loop) const {
    std::vector<const Value*> values = conditions_in(loop);
    for (const Instruction* const instruction : instructions_in(loop))
      append_range(values, operands_of_transpose(*instruction));
    for (const auto& [inner, repeats] : analyses_.repeats) {
      if (loop == nullptr || (inner != loop && loop->contains(inner))) values.push_back(repeats);
    }
    return sources_of(std::move(values), loop);
  }

  static bool is_carried(const Instruction& value, const Loop& loop) {
    return isa<PHINode>(value) && value.getParent() == loop.getHeader();
  }

  void find_carried(const Loop& loop) {
    Replay& replay = plan_.replays[&loop];
    SmallVector<BasicBlock*> exits;
    loop.getExitBlocks(exits);
    replay.has_adjoint =
        any_of(instructions_in(&loop), [&](const Instruction* inside) { return has_transpose(*inside, memory_); }) ||
        any_of(exits, [](const BasicBlock* exit) {
          return any_of(exit->phis(), [](const PHINode& phi) { return is_token(&phi); });
        });
    if (!replay.has_adjoint) return;
    const ValueSet needed = needed_by_adjoint(&loop);
    for (const Instruction* const instruction : instructions_in(&loop)) {
      if (!needed.contains(instruction)) continue;
      if (overwritten_.contains(instruction)) plan_.logged.insert(instruction);
      if (!is_carried(*instruction, loop)) continue;
      const auto* const phi = cast<PHINode>(instruction);
      (step_of(*phi, loop) != nullptr ? replay.counted : replay.stacked).push_back(phi);
    }
  }

  void lay_out_records(const Loop& loop) {
    Replay& replay = plan_.replays[&loop];
    if (!replay.has_adjoint) return;
    bool is_regular = true;
    for (const Instruction* const load : instructions_in(&loop)) {
      if (!plan_.logged.contains(load)) continue;
      replay.reads_log = true;
      replay.log_step += words_of(load);
      is_regular = is_regular && analyses_.loops.getLoopFor(load->getParent()) == &loop &&
                   analyses_.dominators.dominates(load->getParent(), loop.getLoopLatch());
    }
    if (!is_regular) replay.log_step = 0;
    replay.record_words = replay.stacks_log_position() ? 1 : 0;
    for (const PHINode* const phi : replay.stacked) replay.record_words += words_of(phi);

    replay.most_iterations = analyses_.evolution.getSmallConstantMaxTripCount(&loop);
    const std::uint64_t words = replay.most_iterations * replay.record_words;
    replay.has_local_stack = words > 0 && local_words_ + words <= most_local_words;
    if (replay.has_local_stack) local_words_ += words;

    SmallVector<BasicBlock*> exiting;
    loop.getExitingBlocks(exiting);
    replay.length_differs =
        any_of(exiting, [](const BasicBlock* block) { return differs_between_items(block->getTerminator()); });
  }

  // The loops inside run too, but only for their results and their records.
  void find_computed(const Loop* loop) {
    if (!plan_.of(loop).has_adjoint) return;
    Replay& replay = plan_.replays[loop];
    std::vector<const Value*> values;
    for (const Value* const value : needed_by_adjoint(loop)) {
      if (analyses_.loops.getLoopFor(cast<Instruction>(value)->getParent()) == loop) values.push_back(value);
    }
    for (const Loop* const inner : loop != nullptr ? loop->getSubLoops() : analyses_.loops.getTopLevelLoops()) {
      append_range(values, plan_.of(inner).stacked);
      if (!may_be_skipped(*inner, loop == nullptr)) continue;
      replay.skipped.insert(inner);
      values.push_back(analyses_.repeats.lookup(inner));
    }
    if (loop == nullptr) {
      append_range(values, plan_.logged);
      for (const Instruction& effect : instructions(function_)) {
        const bool stores_token = isa<StoreInst>(effect) && is_token(effect.getOperand(0));
        if (stores_token) values.push_back(address_written_by(effect));
        if (!stores_token &&
            (address_written_by(effect) != nullptr || marker_of(&effect) == Marker::note_repeated_store ||
             marker_of(&effect) == Marker::barrier))
          values.push_back(&effect);
      }
    }
    // A loop that has to run after all brings its conditions, which may need another.
    for (std::size_t before = 0; before != replay.skipped.size() + 1;) {
      before = replay.skipped.size() + 1;
      append_range(values, conditions_in(loop, replay.skipped));
      replay.computed = sources_of(values, loop);
      for (const Loop* const inner : DenseSet<const Loop*>(replay.skipped)) {
        if (any_of(instructions_in(inner), [&](const Instruction* inside) { return replay.computed.contains(inside); }))
          replay.skipped.erase(inner);
      }
    }
    defer(replay, loop);
  }

  bool may_be_skipped(const Loop& loop, bool is_first_run) const {
    const auto is_measured = [&](const Loop* inner) { return is_first_run && plan_.of(inner).uses_arena(); };
    const auto has_effect = [&](const Instruction* inside) {
      return plan_.logged.contains(inside) || (is_first_run && address_written_by(*inside) != nullptr);
    };
    return analyses_.repeats.contains(&loop) && plan_.of(&loop).record_words == 0 &&
           none_of(loop.getLoopsInPreorder(), is_measured) && none_of(instructions_in(&loop), has_effect);
  }

  // Loads stay where they are, so that they are under way early. So do calls, which are few and costly.
  void defer(Replay& replay, const Loop* loop) const {
    for (const BasicBlock& block : function_) {
      if (analyses_.loops.getLoopFor(&block) != loop) continue;
      const auto can_wait = [&](const User* user) {
        const auto& instruction = *cast<Instruction>(user);
        return instruction.getParent() == &block && !isa<PHINode>(instruction) && !instruction.isTerminator() &&
               address_written_by(instruction) == nullptr &&
               (replay.deferred.contains(user) || !replay.computed.contains(user));
      };
      for (const Instruction& value : reverse(block)) {
        const auto* const call = dyn_cast<IntrinsicInst>(&value);
        const bool is_cheap =
            isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, GetElementPtrInst>(value) ||
            (call != nullptr && call->getIntrinsicID() == Intrinsic::fmuladd);
        const bool is_length = is_contained(make_second_range(analyses_.repeats), &value);
        if (is_cheap && !is_length && replay.computed.contains(&value) && all_of(value.users(), can_wait))
          replay.deferred.insert(&value);
      }
    }
  }

  void pin() {
    std::vector<const Value*> decisions;
    for (const Instruction& instruction : instructions(function_)) {
      const bool takes_real = any_of(instruction.operand_values(),
                                     [](const Value* operand) { return operand->getType()->isFloatingPointTy(); });
      if (takes_real && instruction.getType()->isIntegerTy()) decisions.push_back(&instruction);
    }
    walk_operands(std::move(decisions), [&](const Instruction& source) {
      if (analyses_.loops.getLoopFor(source.getParent()) == nullptr) return false;
      if (source.getType()->isFloatingPointTy()) plan_.pinned.insert(&source);
      return true;
    });
  }

  const Function& function_;
  Analyses& analyses_;
  const Memory& memory_;
  const Accumulation& accumulation_;
  const ValueSet& overwritten_;  // The loads that a replay may not repeat.
  ReplayPlan plan_;
  std::uint64_t local_words_ = 0;
};

}  // namespace

ReplayPlan plan_replays(const Probe& probe, Analyses& analyses, const Memory& memory,
                        const Accumulation& accumulation) {
  ValueSet overwritten;
  for (const Instruction& load : instructions(*probe.function)) {
    if (memory.is_overwritten(load, analyses.loops.getLoopFor(load.getParent()))) overwritten.insert(&load);
  }
  // A load that the replay of its own loop may repeat can still be too late in that of a loop around it.
  for (;;) {
    ReplayPlan plan = ReplayPlanner(probe, analyses, memory, accumulation, overwritten).take();
    const std::size_t before = overwritten.size();
    for (const auto& [loop, replay] : plan.replays) {
      for (const Value* const value : replay.computed) {
        if (!overwritten.contains(value) && memory.is_overwritten(*cast<Instruction>(value), loop))
          overwritten.insert(value);
      }
    }
    if (overwritten.size() == before) return plan;
  }
}

bool has_transpose(const Instruction& instruction, const Memory& memory) {
  const Marker marker = marker_of(&instruction);
  return is_token(&instruction) || any_of(instruction.operand_values(), is_token) ||
         memory.may_cover_tokens(instruction) || marker == Marker::add_term || marker == Marker::poison ||
         marker == Marker::report_fault || marker == Marker::barrier || marker == Marker::restore;
}

int words_of(const Value* value) {
  return value->getType()->isPointerTy() ? 2
                                         : static_cast<int>(std::max<std::uint64_t>(
                                               PowerOf2Ceil(value->getType()->getPrimitiveSizeInBits()) / 32, 1));
}

}  // namespace adjoin::derive
