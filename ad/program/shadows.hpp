// The derivatives of a program's memory, looked up by address.
#pragma once

#include <adjoin/backends/runtime/array.hpp>
#include <functional>
#include <map>
#include <vector>

namespace adjoin::detail {

// Holds one kind of derivative for the program's memory. Shadows are found by address and not by array, so arrays that
// overlap have shadows that overlap in the same way. A new shadow is zero.
class ShadowMemory {
 public:
  // These are compiled with the library, since the compiler of ROCm 5.2 crashes on a std::map in a file of kernels.
  explicit ShadowMemory(Queue queue);
  ShadowMemory(const ShadowMemory&) = delete;
  ShadowMemory& operator=(const ShadowMemory&) = delete;
  ~ShadowMemory();

  // Returns the shadow of a range, and makes it if need be. A range that overlaps known ones merges them into a new
  // allocation, which moves their shadows. So cover all the arrays of a launch before taking the shadow of any.
  Bytes cover(Bytes memory);
  // Drops the shadows within an allocation that is about to be freed.
  void forget(Bytes allocation);

  template <class T, class Layout>
  BasicSpan<std::remove_const_t<T>, Layout> of(const BasicSpan<T, Layout>& span) {
    const Bytes memory = detail::bytes_of(span);
    if (memory.size() == 0) return {nullptr, span.layout()};
    std::byte* const first = cover(memory).data() + (reinterpret_cast<const std::byte*>(span.data()) - memory.data());
    return {reinterpret_cast<std::remove_const_t<T>*>(first), span.layout()};
  }

 private:
  struct Region {
    Bytes memory;
    native::Handle storage;
    Bytes shadow;
  };

  Queue queue_;
  std::map<std::byte*, Region> regions_;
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

// The derivatives of one run of a program. Those of second order are the tangents of the adjoints.
struct Shadows {
  explicit Shadows(const Queue& queue) : tangents(queue), adjoints(queue), adjoint_tangents(queue), zeros(queue) {}

  ShadowMemory tangents;
  ShadowMemory adjoints;
  ShadowMemory adjoint_tangents;
  // It stays zero, and serves as the tangent of an array that a Hessian's direction does not move.
  ShadowMemory zeros;

  // Whether anybody reads the adjoints of this memory.
  std::function<bool(Bytes)> is_wanted;
};

}  // namespace adjoin::detail
