// Sorts a probe's inputs into totals and deliveries.
#include "accumulation.hpp"

#include <llvm/ADT/Sequence.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

#include "memory.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

// A GPU's thread has 255 registers of four bytes, and the kernel needs some too.
constexpr int most_bytes_of_totals = 160 * 4;
constexpr std::size_t longest_delivery = 16;
constexpr std::int64_t longest_stride = 1 << 20;
constexpr std::int64_t guessed_iterations = 16;

// Whether the value can be computed from the payload alone, at any time.
bool is_fixed_for_launch(const Value* value) {
  bool fixed = true;
  walk_operands({value}, [&](const Instruction& source) {
    const bool reads_payload =
        isa<LoadInst>(source) && isa<Argument>(source.getOperand(0)->stripInBoundsConstantOffsets());
    fixed = fixed && (reads_payload || (isa<BinaryOperator, CastInst, GetElementPtrInst>(source) &&
                                        isSafeToSpeculativelyExecute(&source)));
    return fixed;
  });
  return fixed;
}

// An integer as one thread would compute it, with a guess for each number that all threads share. It is null if the
// integer depends on more than that.
Constant* guess_in_thread(const Value* value, unsigned thread, DenseMap<const Value*, Constant*>& known) {
  if (!value->getType()->isIntegerTy()) return nullptr;
  if (const auto* const constant = dyn_cast<Constant>(value)) return const_cast<Constant*>(constant);
  if (const auto found = known.find(value); found != known.end()) return found->second;
  const auto* const operation = dyn_cast<Instruction>(value);
  Constant* guess = nullptr;
  if (is_query(value, marker::thread) || !differs_between_items(value)) {
    const APInt number(64, is_query(value, marker::thread) ? thread : guessed_iterations);
    guess = ConstantInt::get(value->getType(), number.zextOrTrunc(value->getType()->getIntegerBitWidth()));
  } else if (isa<BinaryOperator, CastInst, CmpInst, SelectInst, FreezeInst>(operation)) {
    SmallVector<Constant*> operands;
    for (const Value* const operand : operation->operand_values())
      operands.push_back(guess_in_thread(operand, thread, known));
    if (!is_contained(operands, nullptr))
      guess = ConstantFoldInstOperands(const_cast<Instruction*>(operation), operands, operation->getDataLayout());
  }
  return known[value] = dyn_cast_or_null<ConstantInt>(guess);
}

// The bits of a lane's number on which an offset does not seem to depend. The generated code checks that.
unsigned bits_ignored_by(const Value* offset, unsigned width) {
  std::vector<const Constant*> offsets;
  for (unsigned lane = 0; lane < width; ++lane) {
    DenseMap<const Value*, Constant*> known;
    offsets.push_back(guess_in_thread(offset, lane, known));
    if (offsets.back() == nullptr) return 0;
  }
  unsigned bits = 0;
  for (unsigned bit = 1; bit < width; bit *= 2) {
    if (all_of(seq(width), [&](unsigned lane) { return offsets[lane] == offsets[lane ^ bit]; })) bits |= bit;
  }
  return bits;
}

class Accumulator {
 public:
  Accumulator(const Probe& probe, const Analyses& analyses)
      : probe_(probe), analyses_(analyses), layout_(probe.module->getDataLayout()) {
    plan_.adds_per_item.resize(probe.arrays.size());
    for (int array = 0; array < std::ssize(probe.arrays); ++array) plan_.item_stride.push_back(item_stride_of(array));
    for (const BasicBlock& block : *probe.function) plan_block(block);
  }

  Accumulation take() { return std::move(plan_); }

 private:
  struct Input {
    const Instruction* call;
    int array;
    Affine offset;
  };

  // The distance between the windows of consecutive items, if each adds only within its own.
  std::int64_t item_stride_of(int array) const {
    std::optional<Affine> first;
    std::int64_t lowest = 0;
    std::int64_t highest = 0;
    for (const Instruction& call : instructions(*probe_.function)) {
      if (marker_of(&call) != Marker::input || cell_of(call).array != array) continue;
      const Affine offset = affine_form(cell_of(call).offset, layout_, true);
      if (!first) first = offset;
      if (offset.terms != first->terms) return 0;
      lowest = std::min(lowest, offset.constant - first->constant);
      highest = std::max(highest, offset.constant - first->constant);
    }
    if (!first || first->terms.size() != 1) return 0;
    const auto& [atom, stride] = *first->terms.begin();
    return is_query(atom, marker::index) && highest - lowest < std::abs(stride) ? std::abs(stride) : 0;
  }

  bool add_to_total(const Instruction& call) {
    const Cell cell = cell_of(call);
    const Array& array = probe_.arrays.at(cell.array);
    const bool is_term = marker_of(&call) == Marker::add_term;
    if (!is_term &&
        (array.adds_in_order || array.is_local() || array.has(marker::is_own) || !is_fixed_for_launch(cell.offset)))
      return false;
    auto total = find_if(plan_.totals,
                         [&](const Total& other) { return other.array == cell.array && other.offset == cell.offset; });
    if (total == plan_.totals.end()) {
      if (!is_term && std::ssize(plan_.totals) * probe_.real_bytes >= most_bytes_of_totals) return false;
      if (!is_fixed_for_launch(cell.offset)) decline(call, "it adds to a part of a sum that it chooses at run time");
      total = plan_.totals.insert(
          total, {cell.array, cell.offset, array.real_bytes, is_term ? call.getOperand(2)->getType() : nullptr});
    }
    plan_.total_of[&call] = total - plan_.totals.begin();
    return true;
  }

  void plan_block(const BasicBlock& block) {
    std::vector<Input> inputs;
    for (const Instruction& call : block) {
      const Marker marker = marker_of(&call);
      if ((marker != Marker::input && marker != Marker::add_term) || add_to_total(call)) continue;
      inputs.push_back({&call, cell_of(call).array, affine_form(cell_of(call).offset, layout_)});
      if (!probe_.arrays.at(cell_of(call).array).is_local())
        plan_.adds_per_item[cell_of(call).array] += guess_runs_per_item(probe_, analyses_, block);
    }
    std::ranges::sort(inputs, [](const Input& a, const Input& b) {
      return std::tie(a.array, a.offset.terms, a.offset.constant) <
             std::tie(b.array, b.offset.terms, b.offset.constant);
    });
    for (ArrayRef<Input> rest = inputs; !rest.empty();) {
      const Array& array = probe_.arrays.at(rest[0].array);
      const bool may_be_spaced =
          array.is_local() && rest.size() > 1 && rest[1].offset.constant > rest[0].offset.constant;
      const std::int64_t stride = may_be_spaced
                                      ? std::min(rest[1].offset.constant - rest[0].offset.constant, longest_stride)
                                      : array.real_bytes;
      std::size_t length = 1;
      while (length < std::min(rest.size(), longest_delivery) && is_next(rest[length - 1], rest[length], stride))
        ++length;
      deliver(rest.take_front(length), stride);
      rest = rest.drop_front(length);
    }
  }

  bool is_next(const Input& first, const Input& second, std::int64_t stride) const {
    const auto is_seed = [&](const Instruction& call) {
      return is_seed_of_cell(&call) && cell_of(call).array == first.array;
    };
    return second.array == first.array && first.offset.terms == second.offset.terms &&
           second.offset.constant == first.offset.constant + stride &&
           !(probe_.arrays.at(first.array).adds_in_order && any_of(*first.call->getParent(), is_seed));
  }

  void deliver(ArrayRef<Input> inputs, std::int64_t stride) {
    const Input& carrier =
        *std::ranges::min_element(inputs, [](const Input& a, const Input& b) { return a.call->comesBefore(b.call); });
    const Cell cell = cell_of(*carrier.call);
    const Array& array = probe_.arrays.at(cell.array);
    std::int64_t bits = inputs.front().offset.constant | array.alignment;
    for (const auto& [atom, factor] : carrier.offset.terms) bits |= factor;

    Delivery& delivery = plan_.deliveries[carrier.call];
    for (const Input& input : inputs) delivery.inputs.push_back(input.call);
    delivery.array = cell.array;
    delivery.distance = carrier.offset.constant - inputs.front().offset.constant;
    delivery.alignment = std::max(static_cast<int>(bits & -bits), array.real_bytes);
    delivery.stride = stride;
    if (array.is_local()) {
      delivery.sharing_bits = probe_.on_gpu ? bits_ignored_by(cell.offset, probe_.subgroup_width) : 0;
    } else if (array.has(marker::is_own)) {
      delivery.contention = "none";
    } else if (plan_.item_stride[cell.array] != 0) {
      delivery.contention = "rare";
    } else {
      delivery.contention =
          array.has(marker::is_uniform) || !differs_between_items(cell.offset) ? "likely" : "possible";
    }
  }

  const Probe& probe_;
  const Analyses& analyses_;
  const DataLayout& layout_;
  Accumulation plan_;
};

}  // namespace

Accumulation plan_accumulation(const Probe& probe, const Analyses& analyses) {
  return Accumulator(probe, analyses).take();
}

std::int64_t guess_runs_per_item(const Probe& probe, const Analyses& analyses, const BasicBlock& block) {
  const auto loops_over_items = static_cast<int>(probe.is_phased && !probe.on_gpu ? probe.group_shape.size() : 0);
  std::int64_t runs = 1;
  for (int depth = std::min(static_cast<int>(analyses.loops.getLoopDepth(&block)) - loops_over_items, 3); depth > 0;
       --depth)
    runs *= guessed_iterations;
  return runs;
}

bool differs_between_items(const Value* value) {
  bool differs = false;
  walk_operands({value}, [&](const Instruction& source) {
    differs = differs || isa<AllocaInst>(source) || is_query(&source, marker::thread) ||
              is_query(&source, marker::index) || is_query(&source, marker::indices) ||
              is_query(&source, marker::local_index) || is_query(&source, marker::local_indices);
    return !differs;
  });
  return differs;
}

}  // namespace adjoin::derive
