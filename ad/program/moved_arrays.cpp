// Finds where a program has left an array, and undoes its swaps.
#include <fmt/core.h>

#include <adjoin/ad/program/moved_arrays.hpp>
#include <adjoin/core/error.hpp>

namespace adjoin::detail {
namespace {

Bytes memory_of(const Holding& holding) { return bytes_in(holding.memory, holding.bytes); }

}  // namespace

MovedArrays::MovedArrays() {
  for (const ForeignArray& view : lately_borrowed()) {
    if (view.object != nullptr) views_.push_back({view});
  }
}

void MovedArrays::before_moving(Holder& holder) {
  Moved& moved = arrays_[&holder];
  if (moved.holding.expired()) moved = {count_++, holder.track(), holder.holding()};
}

void MovedArrays::borrowed(const ForeignArray& view) {
  for (Given& given : views_)
    given.is_alive = given.is_alive || (given.view.object == view.object && given.view.memory_of == view.memory_of);
}

std::optional<std::pair<Bytes, Bytes>> MovedArrays::owner_before_and_now(Bytes initial) const {
  // The first array to give up the memory is the one that had it before the program.
  const Moved* owner = nullptr;
  for (const auto& [holder, moved] : arrays_) {
    if (!moved.holding.expired() && contains(memory_of(moved.initial), initial) &&
        (owner == nullptr || moved.number < owner->number)) {
      owner = &moved;
    }
  }
  if (owner != nullptr) return std::pair{memory_of(owner->initial), memory_of(*owner->holding.lock())};
  const auto latest = std::find_if(views_.rbegin(), views_.rend(),
                                   [&](const Given& given) { return given.view.data == initial.data(); });
  if (latest == views_.rend() || !latest->is_alive) return std::nullopt;
  const Bytes now = latest->view.memory_of(latest->view.object);
  return now.data() == initial.data() ? std::nullopt : std::optional(std::pair{initial, now});
}

Bytes MovedArrays::follow(Bytes initial) const {
  const auto owner = initial.size() > 0 ? owner_before_and_now(initial) : std::nullopt;
  // An array that was moved from has left its result where it was.
  if (!owner || owner->second.size() == 0) return initial;
  const auto [before, now] = *owner;
  if (before.size() != now.size()) {
    throw DerivativeError(fmt::format(
        "adjoin: the program replaced an array of {} bytes, whose derivative is asked for, by one of {} bytes",
        before.size(), now.size()));
  }
  return now.rows(initial.data() - before.data(), initial.size());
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
    } else if ((!holding->memory || holding->extents == wanted.extents) && used.overlaps(memory_of(wanted))) {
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
