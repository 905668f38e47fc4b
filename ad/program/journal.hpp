// The untyped side of a recorded program: the shadows of its memory, and copies of what it overwrote.
//
// Everything here works on byte ranges, so it is compiled once. `ShadowMemory` maps a range to its derivatives.
// `Snapshots` holds earlier contents of ranges. `Journal` lists the steps of a program, and is the class to read first.
#pragma once

#include <adjoin/ad/launch/footprint.hpp>
#include <adjoin/backends/runtime/array.hpp>
#include <functional>
#include <vector>

namespace adjoin::detail {

using Bytes = Span<std::byte>;

// From the first to the last byte of an array, gaps included.
template <class T, class Layout>
Bytes bytes_of(const BasicSpan<T, Layout>& span) {
  const Footprint footprint = detail::footprint_of(span);
  return {const_cast<std::byte*>(footprint.begin), footprint.end - footprint.begin};
}

// Holds one kind of derivative for the program's memory. Shadows are found by address and not by array, so arrays that
// overlap have shadows that overlap in the same way. A new shadow is zero.
class ShadowMemory {
 public:
  explicit ShadowMemory(Queue queue) : queue_(std::move(queue)) {}

  // Returns the shadow of a range, and makes it if need be. A range that overlaps known ones merges them into a new
  // allocation, which moves their shadows. So cover all the arrays of a launch before taking the shadow of any.
  Bytes cover(Bytes memory);
  void forget(Bytes memory);

  template <class T, class Layout>
  BasicSpan<std::remove_const_t<T>, Layout> of(const BasicSpan<T, Layout>& span) {
    const Bytes memory = detail::bytes_of(span);
    if (memory.size() == 0) return {nullptr, span.layout()};
    std::byte* const first = cover(memory).data() + (reinterpret_cast<const std::byte*>(span.data()) - memory.data());
    return {reinterpret_cast<std::remove_const_t<T>*>(first), span.layout()};
  }

 private:
  struct Region {
    std::byte* begin;
    native::Handle storage;
    Bytes shadow;
  };

  Queue queue_;
  std::vector<Region> regions_;  // By address. The compiler of ROCm 5.2 crashes on a std::map.
};

// The shadows that `run_operation` hands to an operation. Asking for an array that the call did not list is an error,
// because the journal has not saved that array's values.
class ListedShadows {
 public:
  ListedShadows(ShadowMemory& memory, std::vector<Bytes> listed) : memory_(&memory), listed_(std::move(listed)) {}

  template <ArrayLike A>
  [[nodiscard]] auto of(const A& array) const {
    require_listed(detail::bytes_of(adjoin::span_of(array)));
    return memory_->of(adjoin::span_of(array));
  }

 private:
  void require_listed(Bytes memory) const;

  ShadowMemory* memory_;
  std::vector<Bytes> listed_;
};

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
  void forget(Bytes memory);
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

  // Whether the memory has no copy yet. From now on it counts as having one.
  bool is_new(Bytes memory);

  std::vector<Copy> copies_;
  std::vector<std::pair<std::byte*, Index>> saved_;  // The same memory, sorted.
};

// The derivatives of one run of a program. Those of second order are the tangents of the adjoints.
struct Shadows {
  explicit Shadows(const Queue& queue) : tangents(queue), adjoints(queue), adjoint_tangents(queue), zeros(queue) {}

  ShadowMemory tangents;
  ShadowMemory adjoints;
  ShadowMemory adjoint_tangents;
  // It stays zero, and serves as the tangent of an array that a Hessian's direction does not move.
  ShadowMemory zeros;
  Copier copier;
};

// Locks the caller's `Queue` object while the program's code runs. A launch or copy on it would bypass the recorder and
// give a wrong derivative, so it throws instead.
class Lent {
 public:
  explicit Lent(const Queue& queue)
      : stream_(&QueueAccess::stream(queue)), before_(std::exchange(stream_->lent, &queue)) {}
  Lent(const Lent&) = delete;
  Lent& operator=(const Lent&) = delete;
  ~Lent() { stream_->lent = before_; }

 private:
  const runtime::Stream* stream_;
  const void* before_;
};

// The steps of a program, or of one segment of a checkpointed loop, kept so that they can be walked backwards. While a
// journal lives, it keeps alive every array that is allocated on its queue.
class Journal {
 public:
  using Adjoint = std::function<void(Queue&, Shadows&)>;

  // A journal without `keeps_steps` saves only the first contents of each range. It can undo all its work at once, but
  // cannot run adjoints.
  Journal(Queue& queue, Shadows& shadows, bool has_tangents, bool keeps_steps);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Begins a step. On the way back, `adjoint` runs after the memory that the step wrote has been restored.
  void add_step(Adjoint adjoint);
  // Saves a range that the current step is about to write.
  void before_writing(Bytes memory);

  // Marks this as the journal of a checkpointed segment, which runs twice inside `outer`.
  void repeat_within(Journal& outer) { repeated_within_ = &outer; }

  // These add to the digest, a hash of all that both runs of a segment must have in common; see replay_check.hpp. Each
  // run allocates its temporaries at other addresses, so those are identified by the order of their first use.
  void digest_bytes(std::span<const std::byte> value);
  void digest_memory(Bytes memory, bool is_written);

  // Whether an array that the segment allocated, and wrote values with derivatives to, is still in use. The second run
  // would write to a new array instead, and so miss the adjoints of the one that is kept.
  [[nodiscard]] bool leaks_temporary() const;
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

  // Both leave memory as it was when the journal began. `walk_back` goes step by step and runs the adjoints.
  void walk_back();
  void undo();

  // Ends the recording. It frees the temporaries that the program has dropped, passes the others on to the enclosing
  // journal, and returns the snapshots that restore all the remaining memory.
  Snapshots close();

  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] Shadows& shadows() const { return *shadows_; }
  [[nodiscard]] ShadowMemory* tangents() const { return has_tangents_ ? &shadows_->tangents : nullptr; }
  [[nodiscard]] const Snapshots& beginning() const { return beginning_; }

  // Tells this journal that a segment inside it overwrote what the snapshots hold.
  void absorb(const Snapshots& written) { beginning_.share(written); }

 private:
  struct Step {
    Snapshots overwritten;
    Adjoint adjoint;
  };

  struct Temporary {
    const void* storage;
    bool is_written;
  };

  Queue* queue_;
  Shadows* shadows_;
  bool has_tangents_;
  bool keeps_steps_;
  std::vector<Step> steps_;
  Snapshots beginning_;
  std::uint64_t digest_ = 0;
  Journal* repeated_within_ = nullptr;
  std::vector<Temporary> temporaries_;  // In the order of their first use.

  // Arrays allocated while recording stay alive, since the steps point into them.
  runtime::Retained retained_;
  runtime::Retained* outer_retained_;
};

}  // namespace adjoin::detail
