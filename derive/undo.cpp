// Chooses the local arrays that are restored, and marks their stores.
#include "undo.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

namespace adjoin::derive {
namespace {

using namespace llvm;

// A restored word is loaded, logged, read from the log and stored, so it costs about as much as two logged ones.
constexpr std::int64_t cost_of_restoring = 2;

struct Traffic {
  std::int64_t logged_words = 0;
  std::int64_t stored_words = 0;
  std::vector<StoreInst*> stores;
  bool can_be_undone = true;
};

// A GPU has atomics on words of four and of eight bytes.
bool can_be_undone(const Probe& probe, const Instruction& write) {
  const auto* const store = dyn_cast<StoreInst>(&write);
  if (store == nullptr || !array_behind(store->getPointerOperand())) return false;
  const std::uint64_t bits = store->getValueOperand()->getType()->getPrimitiveSizeInBits();
  return !probe.on_gpu || ((bits == 32 || bits == 64) && store->getAlign().value() * 8 >= bits);
}

void keep_old_value(const Probe& probe, StoreInst& store) {
  IRBuilder builder(&store);
  Value* const address = store.getPointerOperand();
  Type* type = store.getValueOperand()->getType();
  if (probe.on_gpu) type = builder.getIntNTy(type->getPrimitiveSizeInBits());
  LoadInst* const old = builder.CreateAlignedLoad(type, address, store.getAlign());
  if (probe.on_gpu) old->setMetadata(exchange_tag, MDNode::get(store.getContext(), {}));
  FunctionCallee restore = store.getModule()->getOrInsertFunction(text("restore ", *type, " in ", *address->getType()),
                                                                  builder.getVoidTy(), address->getType(), type);
  tag_marker(*cast<Function>(restore.getCallee()), Marker::restore);
  builder.SetInsertPoint(store.getNextNode());
  builder.CreateCall(restore, {address, old});
}

}  // namespace

void add_undo_log(Probe& probe, const Analyses& analyses, const ValueSet& logged) {
  std::vector<Traffic> traffic(probe.arrays.size());
  for (Instruction& access : instructions(*probe.function)) {
    const std::int64_t runs = guess_runs_per_item(probe, analyses, *access.getParent());
    if (const auto array = logged.contains(&access) ? array_behind(address_read_by(access)) : std::nullopt)
      traffic[*array].logged_words += runs * words_of(&access);
    if (address_written_by(access) == nullptr) continue;
    for (const Value* const object : objects_behind(address_written_by(access))) {
      if (marker_of(object) != Marker::array_data) continue;
      Traffic& array = traffic[array_number(object)];
      array.can_be_undone = array.can_be_undone && can_be_undone(probe, access);
      if (!array.can_be_undone) continue;
      array.stored_words += runs * words_of(access.getOperand(0));
      array.stores.push_back(cast<StoreInst>(&access));
    }
  }
  for (auto&& [array, use] : zip(probe.arrays, traffic)) {
    array.is_restored =
        array.is_local() && use.can_be_undone && use.logged_words > cost_of_restoring * use.stored_words;
    if (!array.is_restored) continue;
    for (StoreInst* const store : use.stores) keep_old_value(probe, *store);
  }
}

}  // namespace adjoin::derive
