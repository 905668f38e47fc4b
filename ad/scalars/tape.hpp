// One item's tape: the edges of its computation, and the sweep back over them.
//
// In straight-line code every position below is a compile-time constant once all is inlined, the sweep unrolls, and the
// arrays dissolve into registers. For that the arrays must be locals of their own, apart from the counters.
#pragma once

#include <adjoin/ad/scalars/active.hpp>
#include <adjoin/core/note.hpp>

namespace adjoin::detail {

// Uninitialised room among the locals.
template <class T, int Count>
struct Registers {
  ADJOIN_INLINE Registers() {}  // NOLINT(modernize-use-equals-default): a default one would be zeroed.
  ADJOIN_INLINE T* data() { return values; }
  T values[Count];
};

// A `gated` edge between packs is closed in the lanes where its slope is zero.
enum class EdgeKind : int { closed, plus, minus, scaled, gated };

// It points at the adjoints, where numbers would cost the compiler one more round of analysis than nvcc makes.
template <class T>
struct Edge {
  T* child;
  T* parent;
  EdgeKind kind;
};

template <int First, int Count, class Body>
ADJOIN_INLINE void count_down_unrolled(int end, int first, const Body& body) {
  if (First >= end || First + Count <= first) return;
  if constexpr (Count == 1) {
    body(First);
  } else {
    detail::count_down_unrolled<First + Count / 2, Count - Count / 2>(end, first, body);
    detail::count_down_unrolled<First, Count / 2>(end, first, body);
  }
}

// Calls `body(k)` for k from `end - 1` down to `first`, unrolled if `end` is at most `Unrolled`, which may be 0.
template <int Unrolled, class Body>
ADJOIN_INLINE void count_down(int end, int first, const Body& body) {
  if constexpr (Unrolled > 0 && !ADJOIN_DETAIL_LATE_UNROLLING) {
    detail::count_down_unrolled<0, Unrolled>(end, first, body);
  } else {
#if ADJOIN_DETAIL_LATE_UNROLLING
    if (Unrolled > 0 && __builtin_constant_p(end - first)) {
      ADJOIN_DETAIL_PRAGMA(GCC unroll 1024)
      for (int k = end - 1; k >= first; --k) body(k);
      return;
    }
#endif
    for (int k = end - 1; k >= first; --k) body(k);
  }
}

// `Tag` makes the scalars of a region a type of their own, so that they cannot be mixed with those around it.
template <class T, class Tag = void>
class Tape {
 public:
  using Real = T;

  template <class Element>
  using Log = Element*;

  Note note{};  // For assignments to elements; see ad/launch/assignment.hpp.

  struct Mark {
    int nodes = 1;
    int edges = 0;
    int reserved = 0;
  };

  ADJOIN_INLINE Tape(int capacity, T* adjoints, int* stamps, Edge<T>* edges, T* slopes)
      : capacity_(capacity), adjoints_(adjoints), stamps_(stamps), edges_(edges), slopes_(slopes) {
    adjoints_[0] = T{};
    stamps_[0] = 0;
  }

  ADJOIN_INLINE int capacity() const { return capacity_; }
  ADJOIN_INLINE Mark mark() const { return top_; }

  // Counting goes on past the capacity, so that the room needed is known.
  ADJOIN_INLINE int needed() const { return adjoin::max(adjoin::max(top_.nodes, top_.edges), top_.reserved); }
  ADJOIN_INLINE bool overflowed() const { return needed() > capacity_; }
  ADJOIN_INLINE void reserve(int entries) { top_.reserved = adjoin::max(top_.reserved, entries); }

  // Adjoints start at -0, to which adding anything changes nothing, so the first addition folds away.
  template <int Count>
  ADJOIN_INLINE int add_nodes() {
    const int first = top_.nodes;
    top_.nodes += Count;
    if (top_.nodes <= capacity_) {
      adjoin::unrolled<Count>([&](int k) ADJOIN_LAMBDA {
        adjoints_[first + k] = -T{};
        stamps_[first + k] = stamp_;
      });
    }
    return first;
  }

  ADJOIN_INLINE void add_edge(int child, int parent, PlusOne /*slope*/) { push(child, parent, EdgeKind::plus, 1); }
  ADJOIN_INLINE void add_edge(int child, int parent, MinusOne /*slope*/) { push(child, parent, EdgeKind::minus, -1); }

  template <Scalar S>
  ADJOIN_INLINE void add_edge(int child, int parent, const S& slope) {
    push(child, parent, EdgeKind::scaled, static_cast<T>(slope));
  }

  template <class S>
  ADJOIN_INLINE void add_edge(int child, int parent, const Factor<S>& slope) {
    add_edge(child, parent, slope.value);
  }

  template <class S>
  ADJOIN_INLINE void add_edge(int child, int parent, const Gate<S>& gate) {
    add_edge(child, parent, gate.slope);
    if (top_.edges <= capacity_)
      edges_[top_.edges - 1].kind = gate.open ? edges_[top_.edges - 1].kind : EdgeKind::closed;
  }

  template <class S, Masked Open>
  ADJOIN_INLINE void add_edge(int child, int parent, const Gate<S, Open>& gate) {
    T slope = 1;
    if constexpr (!std::same_as<S, PlusOne>) slope = gate.slope;
    push(child, parent, EdgeKind::gated, detail::blend(gate.open, slope, T(0)));
  }

  ADJOIN_INLINE int node_for(const Active<Tape>& x) {
    check(x);
    return x.node;
  }

  ADJOIN_INLINE void seed(const Active<Tape>& x, const T& adjoint) {
    if (node_for(x) < capacity_) adjoints_[x.node] = adjoints_[x.node] + adjoint;
  }

  ADJOIN_INLINE T* adjoints_from(int node) const { return adjoints_ + adjoin::min(node, capacity_); }

  // A zero adjoint passes nothing on, so that an infinite slope on a path that was not used cannot become NaN.
  ADJOIN_INLINE void pass_back(int k) {
    const Edge<T> edge = edges_[k];
    const T from = *edge.child;
    const T to = *edge.parent;
    const T flow =
        edge.kind == EdgeKind::plus ? from : (edge.kind == EdgeKind::minus ? T(-from) : T(slopes_[k] * from));
    if constexpr (Packed<Plain<T>>) {
      if (edge.kind == EdgeKind::closed) return;
      *edge.parent = to + flow;
      if (edge.kind >= EdgeKind::scaled) *edge.parent = detail::blend(detail::vanishes(from), to, *edge.parent);
      if (edge.kind == EdgeKind::gated) *edge.parent = detail::blend(detail::vanishes(slopes_[k]), to, *edge.parent);
    } else {
      const bool idle = edge.kind == EdgeKind::closed || (edge.kind == EdgeKind::scaled && detail::vanishes(from));
      *edge.parent = idle ? to : T(to + flow);
    }
  }

  template <int Unrolled>
  ADJOIN_INLINE void sweep(Mark until = {}) {
    detail::count_down<Unrolled>(top_.edges, until.edges, [&](int k) ADJOIN_LAMBDA { pass_back(k); });
  }

  // Forgets all that came after the mark. Values made since then must not be used again; see `check`.
  ADJOIN_INLINE void rewind(Mark to) {
    top_ = to;
    ++stamp_;
  }

  // A node that was rewound and made anew has another stamp than a value that outlived it.
  ADJOIN_INLINE int stamp_of(int node) const { return node < capacity_ ? stamps_[node] : 0; }
  ADJOIN_INLINE void check(const Active<Tape>& x) {
    stale_ = stale_ || x.node >= top_.nodes || (top_.nodes <= capacity_ && x.stamp != stamps_[x.node]);
  }
  ADJOIN_INLINE bool used_stale_value() const { return stale_; }

 private:
  ADJOIN_INLINE void push(int child, int parent, EdgeKind kind, const T& slope) {
    if (top_.edges < capacity_) slopes_[top_.edges] = slope;
    if (top_.edges < capacity_) edges_[top_.edges] = {adjoints_from(child), adjoints_from(parent), kind};
    ++top_.edges;
  }

  int capacity_;
  Mark top_;
  int stamp_ = 0;
  bool stale_ = false;
  T* adjoints_;
  int* stamps_;
  Edge<T>* edges_;
  T* slopes_;
};

// Calls `body(tape)` with a tape among the locals.
template <class T, int Capacity, class Tag = void, class Body>
ADJOIN_INLINE auto with_local_tape(const Body& body) {
  Registers<T, Capacity> adjoints;
  Registers<int, Capacity> stamps;
  Registers<Edge<T>, Capacity> edges;
  Registers<T, Capacity> slopes;
  Tape<T, Tag> tape(Capacity, adjoints.data(), stamps.data(), edges.data(), slopes.data());
  return body(tape);
}

}  // namespace adjoin::detail
