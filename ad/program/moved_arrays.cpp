// Finds where a program has left an array, and undoes its swaps.
#include <adjoin/ad/program/moved_arrays.hpp>

namespace adjoin::detail {
namespace {

Bytes memory_of(const Holding& holding) { return bytes_in(holding.memory, holding.bytes); }

}  // namespace

void MovedArrays::before_moving(Holder& holder, bool is_source) {
  Moved& moved = arrays_[&holder];
  if (moved.holding.expired()) moved = {count_++, holder.track(), holder.holding(), is_source};
}

std::optional<std::pair<Bytes, Bytes>> MovedArrays::before_and_now(Bytes initial) const {
  // The first array to give up the memory is the one that had it before the program.
  const Moved* owner = nullptr;
  for (const auto& [holder, moved] : arrays_) {
    if (!moved.holding.expired() && contains(memory_of(moved.initial), initial) &&
        (owner == nullptr || moved.number < owner->number)) {
      owner = &moved;
    }
  }
  if (owner == nullptr) return std::nullopt;
  return std::pair{memory_of(owner->initial), memory_of(*owner->holding.lock())};
}

MovedArrays::Arrangement MovedArrays::now() const {
  Arrangement arrangement;
  for (const auto& [holder, moved] : arrays_) {
    if (const auto holding = moved.holding.lock()) arrangement[moved.number] = *holding;
  }
  return arrangement;
}

void MovedArrays::go_back_to(const Arrangement& arrangement, const AddressSet& used) {
  for (const auto& [holder, moved] : arrays_) {
    const auto listed = arrangement.find(moved.number);
    const Holding& wanted = listed != arrangement.end() ? listed->second : moved.initial;
    const auto holding = moved.holding.lock();
    if (!holding || !wanted.memory || holding->memory == wanted.memory) continue;
    const auto other = std::ranges::find_if(arrays_, [&](const auto& entry) {
      const auto its = entry.second.holding.lock();
      return its && its->memory == wanted.memory;
    });
    if (other != arrays_.end()) {
      std::swap(*holding, *other->second.holding.lock());
    } else if ((!holding->memory || holding->extents == wanted.extents) &&
               (moved.was_passed_on || used.overlaps(memory_of(wanted)))) {
      *holding = wanted;
    }
  }
}

void MovedArrays::reinstate(const Arrangement& arrangement) {
  for (const auto& [holder, moved] : arrays_) {
    const auto listed = arrangement.find(moved.number);
    if (const auto holding = moved.holding.lock(); holding && listed != arrangement.end()) *holding = listed->second;
  }
}

}  // namespace adjoin::detail
