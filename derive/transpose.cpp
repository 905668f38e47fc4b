// The transposes of the linear program's instructions.
#include "transpose.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IntrinsicInst.h>

#include "replay.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

bool is_surely_finite(const Value* slope) {
  if (const auto* const constant = dyn_cast<ConstantFP>(slope)) return constant->getValueAPF().isFinite();
  if (const auto* const choice = dyn_cast<SelectInst>(slope))
    return is_surely_finite(choice->getTrueValue()) && is_surely_finite(choice->getFalseValue());
  return isa<SIToFPInst, UIToFPInst>(slope) &&
         cast<Instruction>(slope)->getOperand(0)->getType()->getIntegerBitWidth() <= 64;
}

}  // namespace

bool Transposer::has_variable(const Value* token) const {
  return is_token(token) && isa<Instruction>(token) && !accumulation_.total_of.contains(token);
}

std::string Transposer::adjoint(const Value* token) const {
  const auto total = accumulation_.total_of.find(token);
  return total != accumulation_.total_of.end() ? text("totals.t", total->second) : text("d", spelling_.number(token));
}

void Transposer::give(const Value* token, const std::string& amount, const std::string& condition) {
  if (isa<Instruction>(token))
    out_.line(condition.empty() ? "" : text("if (", condition, ") "), adjoint(token), " += ", amount, ";");
}

void Transposer::transpose(const BasicBlock& block, function_ref<void(const Instruction&)> prepare) {
  // Seeds that nothing in the block can change are loaded first and together, so that their loads overlap.
  const bool is_poisoned = any_of(block, [](const Instruction& call) { return marker_of(&call) == Marker::poison; });
  const auto is_early = [&](const Instruction& call) {
    return !is_poisoned && is_seed_of_cell(&call) && !probe_.arrays.at(cell_of(call).array).adds_in_order;
  };
  for (const bool early : {true, false}) {
    for (const Instruction& instruction : reverse(block)) {
      if (isa<PHINode>(instruction) || !has_transpose(instruction, memory_) || is_early(instruction) != early) continue;
      out_.cite(instruction);
      prepare(instruction);
      transpose(instruction);
    }
  }
}

void Transposer::transpose(const Instruction& instruction) {
  const auto operand = [&](unsigned position) { return spelling_.name(instruction.getOperand(position)); };
  if (marker_of(&instruction) != Marker::none) {
    transpose_marker(instruction);
  } else if (isa<SelectInst>(instruction)) {
    give(instruction.getOperand(1), adjoint(&instruction), operand(0));
    give(instruction.getOperand(2), adjoint(&instruction), "!" + operand(0));
  } else if (isa<FreezeInst>(instruction)) {
    give(instruction.getOperand(0), adjoint(&instruction));
  } else if (isa<LoadInst>(instruction)) {
    out_.line("detail::add_in_place(", operand(0), ", ", adjoint(&instruction), ");");
  } else if (isa<MemIntrinsic>(instruction)) {
    out_.line("__builtin_memset(", operand(0), ", 0, ", operand(2), ");");
  } else if (!is_token(instruction.getOperand(0))) {
    out_.line("detail::store<", Spelling::type_of(instruction.getOperand(0)->getType()), ", 1>(", operand(1), ", 0);");
  } else if (isa<Instruction>(instruction.getOperand(0))) {
    give(instruction.getOperand(0), text("detail::take_in_place<Real>(", operand(1), ")"));
  } else {
    out_.line("detail::store<Real>(", operand(1), ", 0);");
  }
}

void Transposer::transpose_marker(const Instruction& call) {
  const auto operand = [&](unsigned position) { return spelling_.name(call.getOperand(position)); };
  switch (marker_of(&call)) {
    case Marker::input:
      if (const auto delivery = accumulation_.deliveries.find(&call); delivery != accumulation_.deliveries.end())
        deliver(call, delivery->second);
      break;
    case Marker::times:
      scale(call);
      break;
    case Marker::join:
      give(call.getOperand(0), adjoint(&call));
      give(call.getOperand(1), adjoint(&call));
      break;
    case Marker::seed_value:
      give(call.getOperand(0), text(operand(1), " + sweep.poison"));
      break;
    case Marker::add_term:
      out_.line("adjoin::accumulate(", adjoint(&call), ", ", operand(2), ");");
      break;
    case Marker::poison:
      out_.line("sweep.poison = std::numeric_limits<float>::quiet_NaN();");
      break;
    case Marker::report_fault:
      out_.line("detail::report_fault((FaultChannel*)", operand(0), ", (const Fault*)", operand(1), ", ", operand(2),
                ", ", operand(3), ", ", operand(4), ", ", operand(5), ");");
      break;
    case Marker::barrier:
      out_.line(Spelling::barrier, ";");
      break;
    case Marker::shuffle_token:
      shuffle_back(call);
      break;
    case Marker::restore:
      restore(call);
      break;
    default:
      take_seed(call);
  }
}

void Transposer::scale(const Instruction& call) {
  const Value* const token = call.getOperand(0);
  const Value* const slope = call.getOperand(1);
  if (is_surely_finite(slope)) {
    give(token, text(adjoint(&call), " * ", spelling_.name(slope)));
  } else if (isa<Instruction>(token)) {
    out_.line("detail::pass_back(", adjoint(token), ", ", adjoint(&call), ", ", spelling_.name(slope), ");");
  }
}

void Transposer::restore(const Instruction& call) {
  const Value* const address = call.getOperand(0);
  const Value* const kept = call.getOperand(1);
  if (probe_.on_gpu) {
    out_.line(spelling_.atomic_word(address, kept->getType()), ".fetch_xor(", spelling_.name(kept), ");");
  } else {
    out_.line("detail::store<", Spelling::type_of(kept->getType()), ", 1>(", spelling_.name(address), ", ",
              spelling_.name(kept), ");");
  }
}

// Every lane takes part, whether its own token is a constant's or not.
void Transposer::shuffle_back(const Instruction& call) {
  const std::string source = spelling_.name(call.getOperand(1));
  std::string sum = text("detail::shuffle_back<Form>(", adjoint(&call), ", ", source, ")");
  if (isa<ConstantInt>(call.getOperand(2))) {
    sum = text("detail::value_in_lane<Form>(", adjoint(&call), ", ", source, ")");
  } else if (isa<ConstantInt>(call.getOperand(3))) {
    sum = text("detail::value_in_lane<Form>(", adjoint(&call), ", Lanes<Form>::own_thread() - ",
               spelling_.name(call.getOperand(3)), ")");
  }
  give(call.getOperand(0), sum);
}

void Transposer::take_local_seed(const Instruction& call) {
  const Cell cell = cell_of(call);
  const bool takes = marker_of(&call) == Marker::seed_stored;
  const std::string seed =
      text(takes ? "detail::take_local<" : "detail::load<", real_type(probe_.arrays.at(cell.array).real_bytes), ">(",
           Spelling::local_memory(cell.array), " + ", spelling_.name(cell.offset), ")");
  if (isa<Instruction>(call.getOperand(0))) {
    give(call.getOperand(0), seed);
  } else if (takes) {
    out_.line(seed, ";");
  }
}

void Transposer::take_seed(const Instruction& call) {
  const Cell cell = cell_of(call);
  const Array& array = probe_.arrays.at(cell.array);
  if (array.is_local()) return take_local_seed(call);
  const std::string place =
      text("<", real_type(array.real_bytes), ">(", cell.array, ", ", spelling_.name(cell.offset), ")");
  give(call.getOperand(0), "sweep.seed" + place);
  if (marker_of(&call) != Marker::seed_stored) return;
  const char* const condition =
      array.has(marker::is_read_only) ? "if (may_store_twice && sweep.allowance.repeated_stores) " : "";
  out_.line(condition, "sweep.clear_seed", place, ";");
}

void Transposer::deliver(const Instruction& carrier, const Delivery& delivery) {
  const Array& array = probe_.arrays.at(delivery.array);
  const char* const real = real_type(array.real_bytes);
  std::vector<std::string> adjoints;
  for (const Instruction* const input : delivery.inputs)
    adjoints.push_back(array.real_bytes == probe_.real_bytes ? adjoint(input) : text(real, "(", adjoint(input), ")"));
  std::string function =
      text("sweep.add<Contention::", delivery.contention, ", ", delivery.alignment, ">(", delivery.array);
  if (array.has(marker::is_overwritten)) function = text("sweep.overwrite<", delivery.alignment, ">(", delivery.array);
  if (array.is_local())
    function = text("detail::add_local<", delivery.sharing_bits, ", ", delivery.stride, ">(",
                    Spelling::local_memory(delivery.array));
  out_.line(function, ", ", spelling_.name(cell_of(carrier).offset),
            delivery.distance != 0 ? text(" - ", delivery.distance) : "", ", Vec<", real, ", ", adjoints.size(), ">{",
            join(adjoints, ", "), "});");
}

}  // namespace adjoin::derive
