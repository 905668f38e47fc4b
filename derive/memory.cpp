// Follows a probe's loads and stores.
#include "memory.hpp"

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <numeric>

namespace adjoin::derive {
namespace {

using namespace llvm;

// Some bytes of an array that an instruction touches. Their number is 0 if it is not known.
struct Access {
  const Instruction* instruction;
  Affine start;
  std::int64_t bytes;
};

const DataLayout& layout_of(const Instruction& instruction) { return instruction.getModule()->getDataLayout(); }

Access access_of(const Instruction& instruction, const Value* address) {
  std::int64_t bytes = 0;
  if (isa<LoadInst, StoreInst>(instruction)) {
    Type* const type = isa<LoadInst>(instruction) ? instruction.getType() : instruction.getOperand(0)->getType();
    bytes = static_cast<std::int64_t>(layout_of(instruction).getTypeStoreSize(type));
  } else if (const auto* const bulk = dyn_cast<MemIntrinsic>(&instruction)) {
    if (const auto* const length = dyn_cast<ConstantInt>(bulk->getLength())) bytes = length->getSExtValue();
  }
  return {&instruction, affine_form(address, layout_of(instruction)), bytes};
}

// How far the accesses move in each iteration of the loops around both: 0 if not at all, and none if it is not known.
std::optional<std::int64_t> movement(const Access& write, const Access& read, const Analyses& analyses) {
  std::int64_t step = 0;
  for (const auto& [atom, factor] : write.start.terms) {
    const auto* const source = dyn_cast<Instruction>(atom);
    const Loop* const loop = source != nullptr ? analyses.loops.getLoopFor(source->getParent()) : nullptr;
    if (loop == nullptr) continue;
    const auto* const phi = dyn_cast<PHINode>(source);
    if (phi == nullptr || phi->getParent() != loop->getHeader() || !loop->isOutermost() ||
        !loop->contains(read.instruction) || !loop->contains(write.instruction))
      return std::nullopt;
    const auto* const increment = dyn_cast_or_null<ConstantInt>(step_of(*phi, *loop));
    if (increment == nullptr || increment->getValue().getSignificantBits() > 16) return std::nullopt;
    step += factor * increment->getSExtValue();
  }
  return step;
}

// Whether two accesses are to different fields of an array's elements, whichever elements those are.
bool are_in_different_fields(const Access& first, const Access& second) {
  if (first.bytes == 0 || second.bytes == 0) return false;
  const auto is_base = [](const auto& term) { return term.first->getType()->isPointerTy(); };
  const auto base = find_if(first.start.terms, is_base);
  if (base == first.start.terms.end() || !isIdentifiedObject(base->first) || !second.start.terms.contains(base->first))
    return false;
  std::int64_t period = 0;
  for (const auto& term :
       concat<const std::pair<const Value* const, std::int64_t>>(first.start.terms, second.start.terms)) {
    if (!is_base(term)) period = std::gcd(period, term.second);
  }
  if (period == 0)
    return first.start.constant + first.bytes <= second.start.constant ||
           second.start.constant + second.bytes <= first.start.constant;
  const std::int64_t distance = ((second.start.constant - first.start.constant) % period + period) % period;
  return distance >= first.bytes && distance + second.bytes <= period;
}

// Whether the read may get bytes that the write has put there, in the same array.
bool may_see(const Access& read, const Access& write, const Analyses& analyses) {
  if (!analyses.may_follow(*write.instruction, *read.instruction) || are_in_different_fields(read, write)) return false;
  // Past a barrier, the write may be another thread's.
  if (analyses.may_pass_barrier(*write.instruction, *read.instruction)) return true;
  if (read.bytes == 0 || write.bytes == 0 || read.start.terms != write.start.terms) return true;
  const std::optional<std::int64_t> step = movement(write, read, analyses);
  if (!step) return true;
  std::int64_t distance = read.start.constant - write.start.constant;
  if (*step != 0) {
    // The read is in a later iteration, or else in the same one. It comes nearest just as it stops being short of the
    // write.
    if (analyses.dominators.dominates(read.instruction, write.instruction) &&
        analyses.loops.getLoopDepth(read.instruction->getParent()) == 1)
      distance += *step;
    const std::int64_t shortfall = *step > 0 ? 1 - read.bytes - distance : distance - (write.bytes - 1);
    if (shortfall > 0) distance += (shortfall + std::abs(*step) - 1) / std::abs(*step) * *step;
  }
  return distance > -read.bytes && distance < write.bytes;
}

bool is_array(const Value* object) { return marker_of(object) == Marker::array_data; }

// A store of a token to a local variable always matters, and so does one of an integer, which may zero a token.
bool may_be_dropped(const Instruction& write) {
  const Value* const address = address_written_by(write);
  const bool stores_real = isa<StoreInst>(write) && write.getOperand(0)->getType()->isFloatingPointTy();
  return address != nullptr && all_of(objects_behind(address), [&](const Value* object) {
           return is_array(object) || (stores_real && isa<AllocaInst>(object));
         });
}

bool share_an_object(const Value* first, const Value* second) {
  const auto others = objects_behind(second);
  return any_of(objects_behind(first), [&](const Value* object) { return is_contained(others, object); });
}

// A store to an array matters if a load that matters may see it. A load matters if something other than such a store
// depends on it.
void drop_unread_stores(Probe& probe, const Analyses& analyses) {
  std::vector<Instruction*> unread;
  std::vector<const Value*> needed;
  for (Instruction& instruction : instructions(*probe.function)) {
    if (may_be_dropped(instruction)) {
      unread.push_back(&instruction);
    } else if (instruction.isTerminator() || instruction.mayHaveSideEffects()) {
      needed.push_back(&instruction);
    }
  }
  while (!needed.empty()) {
    walk_operands(std::exchange(needed, {}), [&](const Instruction& source) {
      const Value* const from = address_read_by(source);
      if (from == nullptr || is_token(&source)) return true;
      std::erase_if(unread, [&](const Instruction* store) {
        const Value* const to = address_written_by(*store);
        if (!share_an_object(from, to) || !may_see(access_of(source, from), access_of(*store, to), analyses))
          return false;
        needed.push_back(store);
        return true;
      });
      return true;
    });
  }
  for (Instruction* const store : unread) store->eraseFromParent();
  for (const Instruction& instruction : instructions(*probe.function)) {
    const Value* const address = address_written_by(instruction);
    if (address == nullptr) continue;
    for (const Value* const object : objects_behind(address)) {
      if (!is_array(object)) continue;
      Array& array = probe.arrays.at(array_number(object));
      array.is_rewritten = !array.is_local();
    }
  }
}

// `input` with fewer effects. It may not be hoisted out of a condition, which would only lengthen the life of its
// adjoint.
Function* twin_of(Function& input, const char* name, MemoryEffects effects) {
  if (Function* const known = input.getParent()->getFunction(name)) return known;
  Function* const twin =
      Function::Create(input.getFunctionType(), GlobalValue::ExternalLinkage, name, input.getParent());
  twin->copyAttributesFrom(&input);
  twin->setMemoryEffects(effects);
  return twin;
}

void free_inputs(Probe& probe, const Analyses& analyses) {
  const auto access_to_cell = [&](const Instruction& call) {
    const Cell cell = cell_of(call);
    return Access{&call, affine_form(cell.offset, layout_of(call)), probe.arrays.at(cell.array).real_bytes};
  };
  std::vector<std::vector<Access>> seeds(probe.arrays.size());
  for (const Instruction& call : instructions(*probe.function)) {
    if (is_seed_of_cell(&call)) seeds.at(cell_of(call).array).push_back(access_to_cell(call));
  }
  for (Instruction& instruction : instructions(*probe.function)) {
    if (marker_of(&instruction) != Marker::input) continue;
    auto& call = cast<CallInst>(instruction);
    const int number = cell_of(call).array;
    Array& array = probe.arrays.at(number);
    const Access read = access_to_cell(call);
    if (any_of(seeds[number], [&](const Access& write) { return may_see(read, write, analyses); }))
      array.adds_in_order = true;
    Function& input = *call.getCalledFunction();
    if (array.is_local()) {
      // It moves as freely as a load would, but past no seed and no barrier.
      call.setCalledFunction(twin_of(input, "local_input", MemoryEffects::inaccessibleMemOnly(ModRefInfo::Ref)));
    } else if (seeds[number].empty() && !array.has(marker::is_overwritten)) {
      call.setCalledFunction(twin_of(input, "pure_input", MemoryEffects::none()));
    }
  }
}

// Calls `visit` for each use of a pointer into the object, other than those that only make more such pointers.
void for_each_final_use(const Value& object, function_ref<void(const Use&)> visit) {
  DenseSet<const Value*> seen;
  for (std::vector<const Value*> open{&object}; !open.empty();) {
    const Value* const pointer = open.back();
    open.pop_back();
    for (const Use& use : pointer->uses()) {
      const User* const user = use.getUser();
      if (!isa<GEPOperator, PHINode, SelectInst, AddrSpaceCastOperator, BitCastOperator>(user)) {
        if (isa<Instruction>(user)) visit(use);
      } else if (seen.insert(user).second) {
        open.push_back(user);
      }
    }
  }
}

// Once its address has been stored or has become a number, any load might be from the object.
const Instruction* escape_of(const Value& object, bool makes_pointers) {
  const Instruction* escape = nullptr;
  for_each_final_use(object, [&](const Use& use) {
    const User* const user = use.getUser();
    if ((isa<StoreInst>(user) && use.getOperandNo() == 0) || isa<FreezeInst>(user) ||
        (isa<PtrToIntInst>(user) && makes_pointers))
      escape = cast<Instruction>(user);
  });
  return escape;
}

// Each array is one object from here on, however often the probe asks for it.
void merge_array_data(Function& function) {
  std::map<int, Instruction*> first;
  std::vector<Instruction*> calls;
  for (Instruction& call : instructions(function)) {
    if (is_array(&call)) calls.push_back(&call);
  }
  for (Instruction* const call : calls) {
    const auto [known, is_new] = first.emplace(array_number(call), call);
    if (!is_new) {
      call->replaceAllUsesWith(known->second);
      call->eraseFromParent();
    } else if (!call->getParent()->isEntryBlock()) {
      call->moveBefore(function.getEntryBlock(), function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    }
  }
}

bool makes_pointers(const Function& function) {
  return any_of(instructions(function), [](const Instruction& instruction) { return isa<IntToPtrInst>(instruction); });
}

}  // namespace

SmallVector<const Value*, 2> objects_behind(const Value* address) {
  SmallVector<const Value*, 2> objects;
  getUnderlyingObjects(address, objects, nullptr, 0);
  erase_if(objects, [](const Value* object) { return isa<ConstantPointerNull, UndefValue>(object); });
  return objects;
}

const Value* address_read_by(const Instruction& instruction) {
  if (const auto* const copy = dyn_cast<MemTransferInst>(&instruction)) return copy->getRawSource();
  return isa<LoadInst>(instruction) ? getLoadStorePointerOperand(&instruction) : nullptr;
}

const Value* address_written_by(const Instruction& instruction) {
  if (const auto* const fill = dyn_cast<MemIntrinsic>(&instruction)) return fill->getRawDest();
  if (marker_of(&instruction) == Marker::add_to) return instruction.getOperand(0);
  return isa<StoreInst>(instruction) ? getLoadStorePointerOperand(&instruction) : nullptr;
}

std::optional<int> array_behind(const Value* address) {
  const auto objects = objects_behind(address);
  return objects.size() == 1 && is_array(objects[0]) ? std::optional(array_number(objects[0])) : std::nullopt;
}

void separate_arrays(Probe& probe) {
  merge_array_data(*probe.function);
  for (const Instruction& instruction : instructions(*probe.function)) {
    if (!is_array(&instruction)) continue;
    if (const Instruction* const escape = escape_of(instruction, makes_pointers(*probe.function)))
      decline(*escape, "it keeps one of its arrays in a local variable that is indexed at run time");
  }
  const Analyses analyses(*probe.function);
  drop_unread_stores(probe, analyses);
  free_inputs(probe, analyses);
}

Memory::Memory(const Probe& probe, const Analyses& analyses)
    : probe_(probe), analyses_(analyses), makes_pointers_(makes_pointers(*probe.function)) {
  for (const Instruction& instruction : instructions(*probe.function)) {
    const Value* const address = address_written_by(instruction);
    if (address == nullptr) continue;
    for (const Value* const object : objects_behind(address)) writes_[object].push_back(&instruction);
  }
  check_stays_in_view(*probe.function->getArg(0));
  for (const Instruction& instruction : instructions(*probe.function)) {
    if (isa<AllocaInst>(instruction)) check_stays_in_view(instruction);
    check_access(instruction);
  }
  for (const GlobalVariable& variable : probe.module->globals()) check_stays_in_view(variable);
}

void Memory::check_stays_in_view(const Value& object) const {
  if (const Instruction* const escape = escape_of(object, makes_pointers_))
    decline(*escape, "it keeps the address of a variable in memory");
}

void Memory::check_access(const Instruction& access) const {
  if (access.isAtomic() || access.isVolatile()) decline(access, "it uses an atomic or volatile operation of its own");
  if (const Value* const address = address_written_by(access)) {
    if (!all_of(objects_behind(address),
                [](const Value* object) { return isa<AllocaInst>(object) || is_array(object); }))
      decline(access, "it writes to memory that is neither one of its arrays nor a local variable");
  }
  const Value* const address = address_read_by(access);
  if (address == nullptr) return;
  for (const Value* const object : objects_behind(address)) {
    if (is_token(&access) && !isa<AllocaInst>(object))
      decline(access, "it reads a value with derivatives from memory that is not a local variable");
  }
  if (isa<MemTransferInst>(access) && may_touch_tokens(access, address))
    decline(access, "it copies values with derivatives as bytes");
}

bool Memory::may_touch_tokens(const Instruction& instruction, const Value* address) const {
  const Access access = access_of(instruction, address);
  return any_of(objects_behind(address), [&](const Value* object) {
    const auto writes = writes_.find(object);
    return writes != writes_.end() && any_of(writes->second, [&](const Instruction* write) {
             return isa<StoreInst>(write) && is_token(write->getOperand(0)) &&
                    !are_in_different_fields(access, access_of(*write, address_written_by(*write)));
           });
  });
}

// A replay finds restored memory as it was at the end of its iteration.
bool Memory::is_overwritten(const Instruction& load, const Loop* loop) const {
  if (!isa<LoadInst>(load) || loop == nullptr) return false;
  const Access read = access_of(load, address_read_by(load));
  return any_of(objects_behind(address_read_by(load)), [&](const Value* object) {
    const bool is_restored = is_array(object) && probe_.arrays.at(array_number(object)).is_restored;
    const auto writes = writes_.find(object);
    return writes != writes_.end() && any_of(writes->second, [&](const Instruction* write) {
             return (is_restored ? Analyses::may_follow_in(*loop, load, *write) : analyses_.may_follow(load, *write)) &&
                    !are_in_different_fields(read, access_of(*write, address_written_by(*write)));
           });
  });
}

bool Memory::is_unchanging(const Value* address) const {
  return none_of(objects_behind(address), [&](const Value* object) {
    return isa<AllocaInst, Argument, Constant>(object) || writes_.contains(object) ||
           (is_array(object) && probe_.arrays.at(array_number(object)).is_local());
  });
}

bool Memory::may_cover_tokens(const Instruction& write) const {
  const Value* const address = address_written_by(write);
  // LLVM writes a short `memset` as a store of an integer.
  if (address == nullptr || (isa<StoreInst>(write) && !isa<ConstantInt>(write.getOperand(0)))) return false;
  return may_touch_tokens(write, address);
}

}  // namespace adjoin::derive
