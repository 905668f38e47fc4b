// A stand-in for a tape that only counts its entries, and so is quick to compile.
#pragma once

#include <adjoin/ad/scalars/tape.hpp>

namespace adjoin::detail {

// It has those members of `Tape` that recording uses.
template <class T>
class CountingTape {
 public:
  using Real = T;
  using Mark = typename Tape<T>::Mark;
  template <class Element>
  using Log = Element*;

  Note note{};

  ADJOIN_INLINE CountingTape(int capacity, const auto*... /*arrays*/) : capacity_(capacity) {}

  ADJOIN_INLINE int capacity() const { return capacity_; }
  ADJOIN_INLINE Mark mark() const { return top_; }
  ADJOIN_INLINE void rewind(Mark to) { top_ = to; }
  ADJOIN_INLINE int needed() const { return adjoin::max(adjoin::max(top_.nodes, top_.edges), top_.reserved); }
  ADJOIN_INLINE bool overflowed() const { return needed() > capacity_; }
  ADJOIN_INLINE void reserve(int entries) { top_.reserved = adjoin::max(top_.reserved, entries); }

  template <int Count>
  ADJOIN_INLINE int add_nodes() {
    top_.nodes += Count;
    return 0;
  }
  ADJOIN_INLINE void add_edge(int /*child*/, int /*parent*/, const auto& /*slope*/) { ++top_.edges; }

  ADJOIN_INLINE int node_for(const auto& /*value*/) { return 0; }
  ADJOIN_INLINE void seed(const auto& /*value*/, const T& /*adjoint*/) {}
  ADJOIN_INLINE void check(const auto& /*value*/) {}
  ADJOIN_INLINE int stamp_of(int /*node*/) const { return 0; }
  ADJOIN_INLINE T* adjoints_from(int /*node*/) const { return nullptr; }

 private:
  int capacity_;
  Mark top_;
};

}  // namespace adjoin::detail
