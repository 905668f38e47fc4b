// Copies of memory from before a program overwrote it.
#pragma once

#include <adjoin/ad/program/ranges.hpp>
#include <adjoin/ad/program/shadows.hpp>
#include <set>

namespace adjoin::detail {

// Makes copies of memory, and reuses the allocations of copies that have been dropped. A GPU waits whenever memory is
// freed, and a checkpointed loop drops several copies in every step.
class Copier {
 public:
  native::Handle copy_of(Queue& queue, Bytes memory);

 private:
  using Spares = std::vector<std::pair<Index, native::Handle>>;
  std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();
};

// Copies of ranges of memory, and of their tangents, from before each was first written.
class Snapshots {
 public:
  void save_once(Queue& queue, Copier& copier, Bytes memory, ShadowMemory* tangents);
  void restore(Queue& queue, ShadowMemory* tangents) const;
  void forget(const AddressSet& dropped);
  // Adopts those of the other's copies whose ranges have none here yet. The copies are shared, not duplicated.
  void share(const Snapshots& other);

  // New snapshots of the same ranges, with their present contents.
  [[nodiscard]] Snapshots retaken(Queue& queue, ShadowMemory* tangents) const;

 private:
  struct Copy {
    Bytes memory;
    native::Handle values;
    native::Handle tangents;
  };

  std::vector<Copy> copies_;
  std::set<std::pair<std::byte*, Index>> saved_;  // Their ranges.
};

}  // namespace adjoin::detail
