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

// Threads that write one cell together would each keep another old value, and put them back in any order.
bool can_be_undone(const Probe& probe, const Instruction& write) {
  const Value* const address = address_written_by(write);
  return isa<StoreInst>(write) && array_behind(address) && (!probe.on_gpu || differs_between_items(address));
}

void keep_old_value(StoreInst& store) {
  IRBuilder builder(&store);
  Value* const address = store.getPointerOperand();
  Type* const type = store.getValueOperand()->getType();
  FunctionCallee restore = store.getModule()->getOrInsertFunction(text("restore ", *type, " in ", *address->getType()),
                                                                  builder.getVoidTy(), address->getType(), type);
  tag_marker(*cast<Function>(restore.getCallee()), Marker::restore);
  builder.CreateCall(restore, {address, builder.CreateAlignedLoad(type, address, store.getAlign())});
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
    for (StoreInst* const store : use.stores) keep_old_value(*store);
  }
}

}  // namespace adjoin::derive
