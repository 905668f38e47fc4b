// Saves and restores ranges of memory.
#include <adjoin/ad/program/snapshots.hpp>

namespace adjoin::detail {

native::Handle Copier::copy_of(Queue& queue, Bytes memory) {
  const Index size = memory.size();
  native::Handle storage;
  if (const auto fit = std::ranges::find(*spares_, size, &Spares::value_type::first); fit != spares_->end()) {
    storage = std::exchange(fit->second, nullptr);
    *fit = spares_->back();
    spares_->pop_back();
  } else {
    // No spare has the right size. Free as many bytes of spares as are about to be allocated, so that they cannot pile
    // up.
    for (Index freed = 0; freed < size && !spares_->empty(); spares_->pop_back()) freed += spares_->back().first;
    storage = allocate(QueueAccess::stream(queue), size);
  }
  copy(queue, bytes_in(storage, size), memory);
  return {storage.get(), [spares = spares_, size, storage](void* /*address*/) { spares->emplace_back(size, storage); }};
}

void Snapshots::save_once(Queue& queue, Copier& copier, Bytes memory, ShadowMemory* tangents) {
  if (memory.size() == 0 || !saved_.emplace(memory.data(), memory.size()).second) return;
  copies_.push_back({memory, copier.copy_of(queue, memory),
                     tangents != nullptr ? copier.copy_of(queue, tangents->cover(memory)) : nullptr});
}

// Copies are restored from the latest to the earliest, so that the earliest contents win where ranges overlap.
void Snapshots::restore(Queue& queue, ShadowMemory* tangents) const {
  for (std::size_t k = copies_.size(); k-- > 0;) {
    const Copy& saved = copies_[k];
    copy(queue, saved.memory, bytes_in(saved.values, saved.memory.size()));
    if (tangents != nullptr) copy(queue, tangents->cover(saved.memory), bytes_in(saved.tangents, saved.memory.size()));
  }
}

void Snapshots::forget(const AddressSet& dropped) {
  std::erase_if(copies_, [&](const Copy& saved) { return dropped.overlaps(saved.memory); });
  std::erase_if(saved_, [&](const auto& saved) { return dropped.overlaps({saved.first, saved.second}); });
}

void Snapshots::share(const Snapshots& other) {
  for (const Copy& saved : other.copies_) {
    if (saved_.emplace(saved.memory.data(), saved.memory.size()).second) copies_.push_back(saved);
  }
}

Snapshots Snapshots::retaken(Queue& queue, ShadowMemory* tangents) const {
  Snapshots now;
  Copier copier;
  for (const Copy& saved : copies_) now.save_once(queue, copier, saved.memory, tangents);
  return now;
}

}  // namespace adjoin::detail
