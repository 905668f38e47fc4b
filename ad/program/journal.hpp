// The steps of a program, or of one segment of a checkpointed loop, kept so that they can be walked backwards.
#pragma once

#include <adjoin/ad/program/snapshots.hpp>
#include <functional>

namespace adjoin::detail {

// A hash of what a run did; see replay_check.hpp.
struct Digest {
  std::uint64_t actions = 0;    // Kernels, ranges, numbers and the sizes of arrays.
  std::uint64_t places = 0;     // Where the arrays lie.
  std::uint64_t contents = 0;   // What was copied from the host, and the members that no list names.
  std::uint64_t survivors = 0;  // Where the Views lie that outlived the run.
};

void hash_into(std::uint64_t& hash, std::span<const std::byte> bytes);

// It keeps alive the arrays that were made, and the Views that were used, while it recorded.
class Journal {
 public:
  using Adjoint = std::function<void(Queue&, Shadows&)>;

  // What all the journals of a run share. `tangents` is null if the run has none.
  struct Shared {
    Queue* queue;
    Shadows* shadows;
    ShadowMemory* tangents;
    Copier copier;
  };

  // A journal without `keeps_steps` saves only the first contents of each range. It can undo all its work at once, but
  // cannot run adjoints. One with an `outer` journal is that of a checkpointed segment, which runs twice inside it.
  Journal(Shared& shared, bool keeps_steps, Journal* outer)
      : shared_(&shared), keeps_steps_(keeps_steps), outer_(outer) {}

  // Begins a step. On the way back, `adjoint` runs after the memory that the step wrote has been restored.
  void add_step(Adjoint adjoint);
  // Saves a range that the current step is about to write.
  void before_writing(Bytes memory);

  void retain(const native::Handle& array, Index bytes);
  void retain(const ForeignArray& array);
  // Whether this journal or one around it keeps the memory alive.
  [[nodiscard]] bool retains(Bytes memory) const;

  [[nodiscard]] Digest& digest() { return digest_; }
  // Each run allocates its temporaries at other addresses, so those are identified by the order of their first use.
  void digest_memory(Bytes memory, bool is_written);
  [[nodiscard]] bool is_segment() const { return outer_ != nullptr; }

  // Whether an array that the segment allocated, and wrote values with derivatives to, is still in use. The second run
  // would write to a new array instead, and so miss the adjoints of the one that is kept.
  [[nodiscard]] bool leaks_temporary() const;

  // Both leave memory as it was when the journal began. `walk_back` goes step by step and runs the adjoints.
  void walk_back();
  void undo();

  // Ends a segment. It calls `forget` for each temporary that the program has dropped and frees it, and passes the
  // others on to the outer journal.
  void close(const std::function<void(Bytes)>& forget);

  // The snapshots that restore all the memory that was written.
  [[nodiscard]] const Snapshots& beginning() const { return beginning_; }

  // Tells this journal what the first run of a segment inside it did.
  void absorb(const Journal& segment);

 private:
  struct Step {
    Snapshots overwritten;
    Adjoint adjoint;
  };

  struct Retained {
    Bytes memory;
    native::Handle reference;
    int (*foreign_references)(const void* reference) = nullptr;  // Null for an `Array`.
    Index first_use = -1;
    bool is_written = false;

    [[nodiscard]] bool is_dropped() const;
  };

  Shared* shared_;
  bool keeps_steps_;
  Journal* outer_;
  std::map<std::byte*, Retained> retained_;
  std::vector<Step> steps_;
  Snapshots beginning_;
  Digest digest_;
  Index uses_ = 0;
};

}  // namespace adjoin::detail
