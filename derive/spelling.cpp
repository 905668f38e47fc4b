// Writes LLVM's instructions as C++.
#include "spelling.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/Format.h>

#include "functions.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

constexpr std::int64_t most_bytes_of_small_array = 32768;
constexpr std::uint64_t most_bytes_of_locals = 2 << 20;

// The width of the C++ type in which an integer is computed.
unsigned container_of(const Type* type) {
  return type->isPointerTy()
             ? 64
             : static_cast<unsigned>(std::max<std::uint64_t>(PowerOf2Ceil(type->getIntegerBitWidth()), 32));
}

// An integer expression, cut to the width of the type.
std::string wrapped(const std::string& expression, const Type* type) {
  if (!type->isIntegerTy()) return expression;
  const unsigned bits = type->getIntegerBitWidth();
  const unsigned container = container_of(type);
  if (bits == 1) return text("((", expression, ") & 1) != 0");
  if (bits >= 8 && isPowerOf2_32(bits)) return text("i", bits, "(", expression, ")");
  return text("i", container, "(u", container, "(", expression, ") << ", container - bits, ") >> ", container - bits);
}

std::string integer_literal(const APInt& number) {
  if (number.getBitWidth() == 1) return number.isOne() ? "true" : "false";
  if (number.getBitWidth() > 64) {
    const APInt wide = number.sext(128);
    return text("i128(u128(", wide.lshr(64).getZExtValue(), "ULL) << 64 | ", wide.trunc(64).getZExtValue(), "ULL)");
  }
  const std::int64_t value = number.getSExtValue();
  const char* const suffix = number.getBitWidth() > 32 ? "L" : "";
  // The most negative number has no literal of its own type.
  if (number.isMinSignedValue()) return text("(", value + 1, suffix, " - 1)");
  return value < 0 ? text("(", value, suffix, ")") : text(value, suffix);
}

std::string real_literal(const ConstantFP& constant) {
  const APFloat& number = constant.getValueAPF();
  const bool single = constant.getType()->isFloatTy();
  if (!number.isFinite() || number.isDenormal())
    return text("detail::bit_cast<", single ? "float>(u32(" : "double>(u64(", number.bitcastToAPInt().getZExtValue(),
                "U))");
  // These many digits give the number back exactly.
  std::string digits = text(format(single ? "%.9g" : "%.17g", number.convertToDouble()));
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  if (single) digits += 'F';
  return number.isNegative() ? text("(", digits, ")") : digits;
}

const char* sign_of(unsigned opcode) {
  switch (opcode) {
    case Instruction::Add:
    case Instruction::FAdd:
      return " + ";
    case Instruction::Sub:
    case Instruction::FSub:
      return " - ";
    case Instruction::Mul:
    case Instruction::FMul:
      return " * ";
    case Instruction::SDiv:
    case Instruction::UDiv:
    case Instruction::FDiv:
      return " / ";
    case Instruction::SRem:
    case Instruction::URem:
      return " % ";
    case Instruction::Shl:
      return " << ";
    case Instruction::LShr:
    case Instruction::AShr:
      return " >> ";
    case Instruction::And:
      return " & ";
    case Instruction::Or:
      return " | ";
    default:
      return " ^ ";
  }
}

const char* sign_of(CmpInst::Predicate predicate) {
  const StringRef name = CmpInst::getPredicateName(predicate).take_back(2);
  if (name == "eq") return " == ";
  if (name == "ne") return " != ";
  if (name == "lt") return " < ";
  if (name == "le") return " <= ";
  return name == "gt" ? " > " : " >= ";
}

std::string item_query(const CallInst& call) {
  if (is_query(&call, marker::thread)) return "Lanes<Form>::own_thread()";
  constexpr const char* members[] = {"index",         "local_index",   "group_index", "group_count", "indices",
                                     "local_indices", "group_indices", "range",       "group_shape", "range_origin"};
  const std::uint64_t query = cast<ConstantInt>(call.getArgOperand(0))->getZExtValue();
  const std::uint64_t dimension = cast<ConstantInt>(call.getArgOperand(1))->getZExtValue();
  return text("item.", members[query - marker::index], "()", query >= marker::indices ? text("[", dimension, "]") : "");
}

std::string group_atomic(const std::string& type, const std::string& address) {
  return text("AtomicRef<", type, ", Scope::group>((", type, "*)", address, ")");
}

bool can_be_written(const Type* type) {
  return type->isVoidTy() || type->isLabelTy() || type->isFloatTy() || type->isDoubleTy() || type->isPointerTy() ||
         (type->isIntegerTy() && type->getIntegerBitWidth() <= 128);
}

void check_call(const CallInst& call) {
  const Function* const callee = call.getCalledFunction();
  if (call.isInlineAsm()) decline(call, "it has inline assembly");
  if (callee == nullptr) decline(call, "it calls a function through a pointer");
  if (marker_of(&call) != Marker::none || isa<MemIntrinsic>(call) || !plain_name(*callee).empty()) return;
  const std::string name = demangle(callee->getName());
  if (!callee->isDeclaration()) decline(call, text("it calls a recursive function, ", name));
  decline(call, text("it calls ", name, ", which the generator neither knows nor can see"));
}

}  // namespace

Spelling::Spelling(const Probe& probe, const Memory& memory)
    : probe_(probe), memory_(memory), layout_(probe.module->getDataLayout()) {
  int blocks = 0;
  int values = 0;
  for (const BasicBlock& block : *probe.function) {
    numbers_[&block] = blocks++;
    for (const Instruction& instruction : block) {
      if (!instruction.getType()->isVoidTy()) numbers_[&instruction] = values++;
      check(instruction);
    }
  }
}

void Spelling::check(const Instruction& instruction) {
  if (const auto* const call = dyn_cast<CallInst>(&instruction)) check_call(*call);
  const auto* const local = dyn_cast<AllocaInst>(&instruction);
  if (local != nullptr && !local->isStaticAlloca())
    decline(instruction, "it has a local array whose size is not a constant");
  if (!isa<BinaryOperator, UnaryOperator, CastInst, CmpInst, SelectInst, PHINode, FreezeInst, GetElementPtrInst,
           LoadInst, StoreInst, AllocaInst, CallInst, BranchInst, ReturnInst, UnreachableInst, ExtractElementInst>(
          instruction))
    decline(instruction,
            text("it has the instruction ", instruction.getOpcodeName(), ", which the generator does not know"));
  const bool moves_token =
      isa<PHINode, SelectInst, FreezeInst, LoadInst, StoreInst>(instruction) || marker_of(&instruction) != Marker::none;
  if (!moves_token && (is_token(&instruction) || any_of(instruction.operand_values(), is_token)))
    decline(instruction, "it takes a value with derivatives apart as bits");
  // The only vectors are those of `join_loads`.
  const bool is_joined = instruction.getMetadata("adjoin.joined") != nullptr;
  if (!is_joined && !can_be_written(instruction.getType()))
    decline(instruction, text("it computes with the type ", *instruction.getType()));
  for (const Value* const operand : instruction.operand_values()) {
    if (!is_joined && !can_be_written(operand->getType()))
      decline(instruction, text("it computes with the type ", *operand->getType()));
    if (!isa<CallInst>(instruction) || operand != cast<CallInst>(instruction).getCalledOperand())
      note_constant(operand, instruction);
  }
}

void Spelling::note_constant(const Value* value, const Instruction& user) {
  if (!isa<Constant>(value) || isa<ConstantData>(value)) return;
  if (const auto* const variable = dyn_cast<GlobalVariable>(value)) {
    if (!variable->isConstant() || !variable->hasDefinitiveInitializer() ||
        variable->getInitializer()->needsRelocation())
      decline(user, text("it uses the global variable ", demangle(variable->getName()),
                         ", which is not a table of constant numbers"));
    if (tables_.insert(variable)) numbers_[variable] = static_cast<int>(tables_.size());
  } else if (isa<GEPOperator, AddrSpaceCastOperator>(value) && !is_token(value)) {
    note_constant(cast<User>(value)->getOperand(0), user);
  } else {
    decline(user, "it uses the address of a function or a variable as a value");
  }
}

std::string Spelling::type_of(const Type* type) {
  if (const auto* const vector = dyn_cast<FixedVectorType>(type))
    return text("Vec<i32, ", vector->getNumElements(), ">");
  if (type->isPointerTy()) return "Address";
  if (type->isFloatingPointTy()) return type->isFloatTy() ? "float" : "double";
  const unsigned bits = type->getIntegerBitWidth();
  return bits == 1 ? "bool" : text("i", bits >= 8 && isPowerOf2_32(bits) ? bits : container_of(type));
}

std::string Spelling::name(const Value* value) const {
  if (const auto* const integer = dyn_cast<ConstantInt>(value)) return integer_literal(integer->getValue());
  if (const auto* const real = dyn_cast<ConstantFP>(value)) return real_literal(*real);
  if (isa<ConstantData>(value)) return text(type_of(value->getType()), "{}");
  if (isa<Argument>(value)) return "Address(sweep.payload)";
  if (isa<GlobalVariable>(value)) return text("Address(table", number(value), ")");
  if (isa<AllocaInst>(value)) return text("Address(local", number(value), ")");
  if (isa<Instruction>(value)) return text("v", number(value));
  if (const auto* const element = dyn_cast<GEPOperator>(value)) return text("(", address(*element), ")");
  return name(cast<User>(value)->getOperand(0));
}

std::string Spelling::as_signed(const Value* value) const {
  if (value->getType()->isPointerTy()) return text("i64(", name(value), ")");
  return value->getType()->isIntegerTy(1) ? text("-i32(", name(value), ")") : name(value);
}

std::string Spelling::as_unsigned(const Value* value) const {
  const unsigned container = container_of(value->getType());
  const unsigned bits = value->getType()->isPointerTy() ? container : value->getType()->getIntegerBitWidth();
  const std::string whole = text("u", container, "(", name(value), ")");
  return bits == container || bits == 1 ? whole : text("(", whole, " & ((u", container, "(1) << ", bits, ") - 1))");
}

std::string Spelling::address(const GEPOperator& address) const {
  std::string sum = name(address.getPointerOperand());
  std::int64_t constant = 0;
  for (auto index = gep_type_begin(address); index != gep_type_end(address); ++index) {
    const auto* const fixed = dyn_cast<ConstantInt>(index.getOperand());
    if (StructType* const record = index.getStructTypeOrNull()) {
      constant += static_cast<std::int64_t>(
          layout_.getStructLayout(record)->getElementOffset(static_cast<unsigned>(fixed->getZExtValue())));
    } else if (const auto stride = static_cast<std::int64_t>(index.getSequentialElementStride(layout_));
               fixed != nullptr) {
      constant += stride * fixed->getSExtValue();
    } else {
      sum += text(" + ", stride, "L * ", as_signed(index.getOperand()));
    }
  }
  return constant == 0 ? sum : text(sum, " + ", integer_literal(APInt(64, constant, true)));
}

std::string Spelling::on_integers(const Instruction& operation) const {
  const Value* const first = operation.getOperand(0);
  const Value* const second = operation.getOperand(1);
  const Type* const type = operation.getType();
  const unsigned opcode = operation.getOpcode();
  const bool is_native = type->isIntegerTy(32) || type->isIntegerTy(64);
  // Where LLVM knows that nothing overflows, signed arithmetic tells the user's compiler the same.
  const auto* const bits = dyn_cast<PossiblyDisjointInst>(&operation);
  if (is_native && bits != nullptr && bits->isDisjoint()) return text(name(first), " + ", name(second));
  if (is_native && isa<OverflowingBinaryOperator>(operation) && operation.hasNoSignedWrap()) {
    if (opcode != Instruction::Shl) return text(name(first), sign_of(opcode), name(second));
    if (const auto* const shift = dyn_cast<ConstantInt>(second); shift != nullptr && shift->getZExtValue() < 31)
      return text(name(first), " * ", 1 << shift->getZExtValue());
  }
  if (operation.isBitwiseLogicOp()) return text(name(first), sign_of(opcode), name(second));
  const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem || opcode == Instruction::AShr;
  std::string right = is_signed ? as_signed(second) : as_unsigned(second);
  // LLVM may have moved a shift out of the test that kept it in range.
  if (operation.isShift())
    right = isa<ConstantInt>(second) ? name(second) : text("(", right, " & ", container_of(type) - 1, ")");
  return wrapped(text(is_signed ? as_signed(first) : as_unsigned(first), sign_of(opcode), right), type);
}

std::string Spelling::on_reals(const Instruction& operation, bool pinned) const {
  const std::string first = name(operation.getOperand(0));
  if (operation.getOpcode() == Instruction::FNeg) return "-" + first;
  const std::string second = name(operation.getOperand(1));
  if (operation.getOpcode() == Instruction::FRem) return text("adjoin::fmod(", first, ", ", second, ")");
  std::string plain = text(first, sign_of(operation.getOpcode()), second);
  if (!pinned) return plain;
  if (operation.getOpcode() == Instruction::FDiv) return text("detail::rounded(", plain, ")");
  if (operation.getOpcode() == Instruction::FMul) return text("detail::unfused_product(", first, ", ", second, ")");
  const char* const sign = operation.getOpcode() == Instruction::FSub ? "-" : "";
  // A GPU's compiler fuses a product into a sum in the kernel itself, so the same is done here, but in every copy
  // alike.
  for (const unsigned side : {0, 1}) {
    const auto* const product = dyn_cast<Instruction>(operation.getOperand(side));
    if (!probe_.on_gpu || product == nullptr || product->getOpcode() != Instruction::FMul ||
        product->getParent() != operation.getParent())
      continue;
    return text("detail::multiply_add(", side == 1 ? sign : "", name(product->getOperand(0)), ", ",
                name(product->getOperand(1)), ", ", side == 0 ? sign + second : first, ")");
  }
  return text("detail::unfused_sum(", first, ", ", sign, second, ")");
}

std::string Spelling::comparison(const CmpInst& comparison) const {
  const Value* const first = comparison.getOperand(0);
  const Value* const second = comparison.getOperand(1);
  const CmpInst::Predicate predicate = comparison.getPredicate();
  if (comparison.isIntPredicate()) {
    if (comparison.isUnsigned()) return text(as_unsigned(first), sign_of(predicate), as_unsigned(second));
    return text(as_signed(first), sign_of(predicate), as_signed(second));
  }
  const std::string a = name(first);
  const std::string b = name(second);
  // C++ has the comparisons that are false for NaN. The others are their negations.
  const bool is_negated = CmpInst::isUnordered(predicate) || predicate == CmpInst::FCMP_TRUE;
  const CmpInst::Predicate ordered = is_negated ? comparison.getInversePredicate() : predicate;
  std::string test = text(a, sign_of(ordered), b);
  if (ordered == CmpInst::FCMP_FALSE) test = "false";
  if (ordered == CmpInst::FCMP_ORD) test = text(a, " == ", a, " && ", b, " == ", b);
  if (ordered == CmpInst::FCMP_ONE) test = text(a, " < ", b, " || ", a, " > ", b);
  return is_negated ? text("!(", test, ")") : test;
}

std::string Spelling::conversion(const Instruction& conversion) const {
  const Value* const from = conversion.getOperand(0);
  const Type* const type = conversion.getType();
  switch (conversion.getOpcode()) {
    case Instruction::ZExt:
      return wrapped(conversion.hasNonNeg() ? name(from) : as_unsigned(from), type);
    case Instruction::SExt:
    case Instruction::Trunc:
    case Instruction::PtrToInt:
      return wrapped(as_signed(from), type);
    case Instruction::UIToFP:
    case Instruction::IntToPtr:
      return text(type_of(type), "(", as_unsigned(from), ")");
    case Instruction::SIToFP:
      return text(type_of(type), "(", as_signed(from), ")");
    case Instruction::FPToSI:
    case Instruction::FPToUI:
      return wrapped(text(isa<FPToSIInst>(conversion) ? "i" : "u", container_of(type), "(", name(from), ")"), type);
    case Instruction::BitCast:
      return text("detail::bit_cast<", type_of(type), ">(", type_of(from->getType()), "(", name(from), "))");
    default:
      return text(type_of(type), "(", name(from), ")");
  }
}

std::string Spelling::atomic_word(const Value* address, const Type* type) const {
  return group_atomic(text("u", type->getIntegerBitWidth()), name(address));
}

std::string Spelling::access(const Instruction& access) const {
  if (access.getPrevNode() != nullptr && access.getPrevNode()->hasMetadata(exchange_tag)) return {};
  if (access.hasMetadata(exchange_tag)) {
    const Value* const value = access.getNextNode()->getOperand(0);
    const std::string bits = text("detail::bit_cast<u", access.getType()->getIntegerBitWidth(), ">(",
                                  type_of(value->getType()), "(", name(value), "))");
    return text(atomic_word(access.getOperand(0), access.getType()), ".exchange(", bits, ") ^ ", bits);
  }
  if (const auto* const store = dyn_cast<StoreInst>(&access)) {
    return text("detail::store<", type_of(store->getValueOperand()->getType()), ", ", store->getAlign().value(), ">(",
                name(store->getPointerOperand()), ", ", name(store->getValueOperand()), ")");
  }
  const auto& load = cast<LoadInst>(access);
  const bool is_parameter = all_of(objects_behind(load.getPointerOperand()), IsaPred<Argument>);
  const char* const kind =
      is_parameter ? "_parameter" : (memory_.is_unchanging(load.getPointerOperand()) ? "_unchanging" : "");
  return text("detail::load", kind, "<", type_of(load.getType()), ", ", load.getAlign().value(), ">(",
              name(load.getPointerOperand()), ")");
}

std::string Spelling::call(const CallInst& call, bool pinned) const {
  const auto operand = [&](unsigned position) { return name(call.getArgOperand(position)); };
  if (marker_of(&call) == Marker::item_query) return item_query(call);
  if (marker_of(&call) == Marker::array_data)
    return probe_.arrays.at(array_number(&call)).is_local() ? local_memory(array_number(&call))
                                                            : text("sweep.data(", operand(0), ")");
  if (marker_of(&call) == Marker::barrier) return barrier;
  if (marker_of(&call) == Marker::ballot) return text("i64(detail::votes_of_lanes<Form>(", operand(0), "))");
  if (marker_of(&call) == Marker::shuffle_word)
    return text("detail::value_in_lane<Form, i32>(", operand(0), ", ", operand(1), ")");
  if (marker_of(&call) == Marker::add_to)
    return text(group_atomic(type_of(call.getArgOperand(1)->getType()), operand(0)), ".add(", operand(1), ")");
  if (marker_of(&call) == Marker::note_repeated_store) return text("stored_twice = ", operand(0));
  if (isa<MemSetInst>(call)) return text("__builtin_memset(", operand(0), ", ", operand(1), ", ", operand(2), ")");
  if (isa<MemIntrinsic>(call))
    return text(isa<MemMoveInst>(call) ? "detail::move_bytes(" : "__builtin_memcpy(", operand(0), ", ", operand(1),
                ", ", operand(2), ")");
  if (pinned && call.getIntrinsicID() == Intrinsic::fmuladd)
    return text("detail::multiply_add(", operand(0), ", ", operand(1), ", ", operand(2), ")");

  const std::string pattern = spelling_of(*call.getCalledFunction());
  std::string result;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '#') {
      result += text(call.getArgOperand(0)->getType()->getIntegerBitWidth());
    } else if ((pattern[at] == '$' || pattern[at] == '%') && isDigit(pattern[at + 1])) {
      const Value* const value = call.getArgOperand(pattern[at + 1] - '0');
      result += pattern[at++] == '$' ? as_signed(value) : as_unsigned(value);
    } else {
      result += pattern[at];
    }
  }
  return pinned ? text("detail::rounded(", result, ")") : wrapped(result, call.getType());
}

std::string Spelling::expression(const Instruction& instruction, bool pinned) const {
  const auto operand = [&](unsigned position) { return name(instruction.getOperand(position)); };
  if (isa<BinaryOperator, UnaryOperator>(instruction))
    return instruction.getType()->isIntegerTy() ? on_integers(instruction) : on_reals(instruction, pinned);
  if (const auto* const test = dyn_cast<CmpInst>(&instruction)) return comparison(*test);
  if (const auto* const element = dyn_cast<GEPOperator>(&instruction)) return address(*element);
  if (const auto* const function = dyn_cast<CallInst>(&instruction)) return call(*function, pinned);
  if (isa<CastInst>(instruction)) return conversion(instruction);
  if (isa<LoadInst, StoreInst>(instruction)) return access(instruction);
  if (isa<SelectInst>(instruction)) return text(operand(0), " ? ", operand(1), " : ", operand(2));
  if (isa<ExtractElementInst>(instruction)) return text(operand(0), "[", operand(1), "]");
  return operand(0);
}

std::string Spelling::advanced(const Value* start, const Value* step, const std::string& count) const {
  if (start->getType()->isPointerTy()) return text(name(start), " + i64(", count, ") * ", as_signed(step));
  return wrapped(
      text(as_unsigned(start), " + u", container_of(start->getType()), "(", count, ") * ", as_unsigned(step)),
      start->getType());
}

std::vector<std::string> Spelling::tables() const {
  std::vector<std::string> declarations;
  for (const GlobalVariable* const table : tables_) {
    std::vector<std::string> bytes;
    auto* const contents = const_cast<Constant*>(table->getInitializer());
    for (std::uint64_t at = 0; at < layout_.getTypeAllocSize(table->getValueType()); ++at) {
      const Constant* const byte =
          ConstantFoldLoadFromConst(contents, Type::getInt8Ty(table->getContext()), APInt(64, at), layout_);
      if (byte == nullptr) throw Declined{text("the generator cannot read the table ", demangle(table->getName())), {}};
      bytes.push_back(text(isa<ConstantInt>(byte) ? cast<ConstantInt>(byte)->getZExtValue() : 0));
    }
    declarations.push_back(text("alignas(", layout_.getPreferredAlign(table).value(),
                                ") static constexpr unsigned char table", number(table), "[] = {", join(bytes, ", "),
                                "};"));
  }
  return declarations;
}

std::vector<std::string> Spelling::local_arrays() const {
  std::vector<std::string> declarations;
  std::uint64_t total = 0;
  for (const auto& [k, array] : enumerate(probe_.arrays)) {
    if (!array.is_local()) continue;
    // The host's compiler knows that an array among the locals is no other, and can vectorise around it.
    if (!probe_.on_gpu && array.fixed_bytes > 0 && array.fixed_bytes <= most_bytes_of_small_array) {
      declarations.push_back(text("alignas(64) char ", local_memory(k), "[", array.fixed_bytes, "];"));
      total += array.fixed_bytes;
    } else if (array.local == marker::argument) {
      declarations.push_back(text("char* const ", local_memory(k), " = sweep.local(", k, ");"));
    } else if (array.fixed_bytes > 0) {
      declarations.push_back(
          text("char* const ", local_memory(k), " = detail::board_memory<Form, ", array.fixed_bytes, ", ", k, ">();"));
    }
  }
  for (const Instruction& instruction : instructions(*probe_.function)) {
    const auto* const local = dyn_cast<AllocaInst>(&instruction);
    if (local == nullptr) continue;
    const std::uint64_t bytes = local->getAllocationSize(layout_).value_or(TypeSize::getFixed(1));
    declarations.push_back(
        text("alignas(", local->getAlign().value(), ") char local", number(local), "[", bytes, "];"));
    total += bytes;
  }
  if (probe_.is_phased && total > most_bytes_of_locals)
    throw Declined{"its private values are too large for a thread's stack; declare a group_shape", {}};
  return declarations;
}

}  // namespace adjoin::derive
