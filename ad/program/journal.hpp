// The untyped side of a recorded program: the shadows of its memory, and copies of what it overwrote.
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

// Mirrors stretches of memory, so that arrays which overlap have shadows which overlap alike. New shadows are zero.
class ShadowMemory {
 public:
  explicit ShadowMemory(Queue queue) : queue_(std::move(queue)) {}

  // Covering more may move shadows, so cover all the arrays of a launch before using any.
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

// The shadows as an operation sees them. An array that it did not list has not been saved, so it has none.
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

// Makes copies of memory, in the room of copies that are no longer needed. A GPU waits whenever memory is freed, and a
// checkpointed loop drops several copies a step.
class Copier {
 public:
  native::Handle copy_of(Queue& queue, Bytes memory);

 private:
  using Spares = std::vector<std::pair<Index, native::Handle>>;
  std::shared_ptr<Spares> spares_ = std::make_shared<Spares>();
};

// Copies of memory, and of its tangents, from before it was first written.
class Snapshots {
 public:
  void save_once(Queue& queue, Copier& copier, Bytes memory, ShadowMemory* tangents);
  void restore(Queue& queue, ShadowMemory* tangents) const;
  void forget(Bytes memory);
  void share(const Snapshots& other);

  // Copies of the same memory as it is now.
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
  ShadowMemory zeros;
  Copier copier;
};

// While it lives, the program's code is running, and the caller's own queue refuses launches and copies.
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

// What a stretch of a program did, so that it can be walked backwards.
class Journal {
 public:
  using Adjoint = std::function<void(Queue&, Shadows&)>;

  // Without `keeps_steps` it can only undo the stretch as a whole.
  Journal(Queue& queue, Shadows& shadows, bool has_tangents, bool keeps_steps);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Begins a step, whose adjoint runs once all that the step is about to write has been restored.
  void add_step(Adjoint adjoint);
  void before_writing(Bytes memory);

  // Makes this a stretch that is run twice, inside another journal's.
  void repeat_within(Journal& outer) { repeated_within_ = &outer; }

  // Fold what a replay must reproduce into the digest. A replay has temporaries of its own, so those count by the
  // order of their first use.
  void digest_bytes(std::span<const std::byte> value);
  void digest_memory(Bytes memory, bool is_written);

  // Whether an array that was made in the stretch, and written with derivatives, is still in use.
  [[nodiscard]] bool leaks_temporary() const;
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

  // Leaves memory as it was before the stretch.
  void walk_back();
  void undo();

  // Ends the stretch, lets go of the arrays that were made and dropped in it, and gives what undoes the rest.
  Snapshots close();

  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] Shadows& shadows() const { return *shadows_; }
  [[nodiscard]] ShadowMemory* tangents() const { return has_tangents_ ? &shadows_->tangents : nullptr; }
  [[nodiscard]] const Snapshots& beginning() const { return beginning_; }

  // Tells this journal that a stretch inside it overwrote what the snapshots hold.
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
