// The tape of an item or a group whose length is known only at run time. It lies in the queue's arena.
//
// It is a list of *entries*, each an operand and its slope. The entries of one operation follow one another, and the
// position of the last is the *node* of the result. An operand is a node, or else a *leaf*, which stands for an element
// of a shadow and takes no room. Whatever else the sweep must do is an entry too, and is called an `Action`.
#pragma once

#include <adjoin/ad/scalars/regions.hpp>
#include <adjoin/backends/atomics/collisions.hpp>
#include <adjoin/backends/language/thread_state.hpp>

namespace adjoin::detail {

// The highest bits of an entry's operand.
inline constexpr std::uint32_t ends_operation = 1U << 31;
inline constexpr std::uint32_t is_action = 1U << 30;
inline constexpr int first_leaf = 1 << 29;  // Nodes lie below it.
inline constexpr int most_leaves = first_leaf;

template <class T>
struct alignas(8) alignas(T) TapeEntry {
  std::uint32_t operand;
  T slope;
};

struct Action {
  enum Kind : std::uint32_t {
    read_element,  // The nodes that end here are the reals of an element of an argument.
    read_local,    // This node is a real of a local array.
    store_local,   // The entry before this one went to such a real.
    add_local,
    read_foreign,  // This node is one of another thread's.
    barrier        // The index is the position of the one before it.
  };
  Kind kind;
  int who;  // An argument's position, or a thread.
  Index index;
};

template <class T>
class CompactTape {
  // A value finds these by itself. If it held their address, they would have to lie on a GPU thread's stack.
  struct alignas(8) Counters {
    int top;
    std::uint32_t stamp;  // It is 0 until the first rewinding. Its lowest bit says that a stale value was used.
  };

 public:
  using Real = T;
  using Mark = int;
  template <class Element>
  using Log = Interleaved<Element>;

  // The arrays of one worker's threads.
  struct Storage {
    TapeEntry<T>* entries;
    T* adjoints;
    int capacity;
  };

  // An earlier launch has recorded the same on a tape of the given capacity, or else that is 0.
  ADJOIN_INLINE explicit CompactTape(int earlier_capacity) : earlier_capacity_(earlier_capacity) {
    counters() = {1, 0};
  }

  ADJOIN_INLINE static int capacity() { return storage().capacity; }
  ADJOIN_INLINE static Mark mark() { return counters().top; }

  // Counting goes on past the capacity, so that the room needed is known.
  ADJOIN_INLINE int needed() const { return adjoin::max(counters().stamp == 0 ? mark() : 2 * mark(), reserved_); }
  ADJOIN_INLINE bool overflowed() const { return needed() > capacity(); }
  ADJOIN_INLINE void reserve(int entries) { reserved_ = adjoin::max(reserved_, entries); }

  // The entries of one operation, which keeps the counters in registers until it is destroyed.
  class Operation {
   public:
    Operation() = default;
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;
    ADJOIN_INLINE ~Operation() { counters() = now_; }

    // Returns the position of the entry, which is a node if the operand has `ends_operation`.
    ADJOIN_INLINE int push(std::uint32_t operand, const T& slope, const T& seed = -T{}) {
      const int at = now_.top;
      now_.top = adjoin::min(at + 1, first_leaf - 1);
      if (at >= storage_.capacity) return at;
      Interleaved<TapeEntry<T>>{storage_.entries}[at] = {operand, slope};
      if ((operand & ends_operation) != 0) Interleaved<T>{storage_.adjoints}[at] = seed;
      if (now_.stamp != 0) stamp_at(storage_, at) = stamp();
      return at;
    }

    // The slope's bytes hold the low half of the index.
    ADJOIN_INLINE int push(const Action& action, std::uint32_t flags) {
      const auto low = static_cast<std::uint32_t>(action.index);
      T bytes{};
      __builtin_memcpy(static_cast<void*>(&bytes), &low, sizeof(low));
      const auto high = static_cast<std::uint32_t>(action.index >> 32);
      return push(flags | is_action | action.kind << 26 | static_cast<std::uint32_t>(action.who) << 16 | high, bytes);
    }

    // A position that was rewound and used anew has another stamp than a value that outlived it.
    ADJOIN_INLINE int push(const Active<CompactTape>& x, const T& slope, std::uint32_t flags, const T& seed = -T{}) {
      if (x.stamp != 0 && (x.node >= now_.top || (x.node < storage_.capacity && stamp_at(storage_, x.node) != x.stamp)))
        now_.stamp |= 1;
      return push(flags | static_cast<std::uint32_t>(x.node), slope, seed);
    }

    ADJOIN_INLINE std::uint32_t stamp() const { return now_.stamp & ~1U; }

   private:
    Counters now_ = counters();
    Storage storage_ = storage();
  };

  // Nodes without operands.
  template <int Count>
  ADJOIN_INLINE static int add_nodes() {
    Operation operation;
    int last = 0;
    for (int k = 0; k < Count; ++k) last = operation.push(ends_operation, T{});
    return last + 1 - Count;
  }

  ADJOIN_INLINE static int add_node(const Action& source) { return Operation().push(source, ends_operation); }

  // A new node that has the value's derivatives, and whose adjoint starts as `seed`.
  ADJOIN_INLINE static int node_for(const Active<CompactTape>& x, const T& seed = -T{}) {
    return Operation().push(x, x.slope, ends_operation, seed);
  }
  ADJOIN_INLINE static void seed(const Active<CompactTape>& x, const T& adjoint) { node_for(x, adjoint); }

  ADJOIN_INLINE static Interleaved<T> adjoints_from(int node) {
    return Interleaved<T>{storage().adjoints}.from(adjoin::min(node, capacity()));
  }

  ADJOIN_INLINE static Action action_at(int position) { return unpacked(entries()[position]); }

  // Sweeps the entries from `end` down to `first`. The trackers take what flows to leaves, and carry out actions.
  template <class... Trackers>
  ADJOIN_INLINE void sweep_between(Mark first, Mark end, Trackers&... trackers) {
    const Interleaved<TapeEntry<T>> all = entries();
    const Interleaved<T> adjoints = adjoints_from(0);
    // The iterations of an independent_loop that fitted the earlier tape have delivered already.
    const bool delivers = needed() > earlier_capacity_;
    T adjoint{};
    const auto pass_back = [&](const TapeEntry<T>& entry, int at) ADJOIN_LAMBDA {
      if ((entry.operand & ends_operation) != 0) adjoint = adjoints[at];
      const auto operand = static_cast<int>(entry.operand & (is_action - 1));
      if ((entry.operand & is_action) != 0) {
        if (delivers) act(unpacked(entry), at, adjoint, trackers...);
      } else if (operand != 0 && !is_zero(adjoint)) {
        const T flow = times(entry.slope, adjoint);
        if (operand < first_leaf) {
          adjoints[operand] = adjoints[operand] + flow;
        } else if (delivers) {
          (trackers.give_to_leaf(operand - first_leaf, flow), ...);
        }
      }
    };
    // A GPU's lanes go through the same positions together, since those lie side by side in memory.
    for (int at = detail::greatest_of_active_lanes(end) - 1; at >= first; --at) {
      if (at < end) pass_back(all[at], at);
    }
  }

  // Gives NaN to all that has been read and used.
  template <class... Trackers>
  ADJOIN_INLINE void poison(Trackers&... trackers) {
    T nan = detail::not_a_number<T>();
    for (int at = 1; at < mark() && !overflowed(); ++at) {
      const TapeEntry<T> entry = entries()[at];
      const auto operand = static_cast<int>(entry.operand & (is_action - 1));
      adjoints_from(0)[at] = nan;
      if ((entry.operand & is_action) == 0) {
        if (operand >= first_leaf) (trackers.give_to_leaf(operand - first_leaf, nan), ...);
      } else if (unpacked(entry).kind == Action::read_element) {
        (trackers.act(unpacked(entry), at, nan), ...);
      }
    }
  }

  // Forgets all that came after the mark. Values made since then must not be used again.
  ADJOIN_INLINE void rewind(Mark to) {
    reserve(needed());
    first_stamped_ = adjoin::min(first_stamped_, to);
    counters() = {to, counters().stamp + 2};
  }

  ADJOIN_INLINE std::uint32_t stamp_of(int node) const {
    return node >= first_stamped_ && node < capacity() ? stamp_at(storage(), node) : 0;
  }
  ADJOIN_INLINE static bool used_stale_value() { return (counters().stamp & 1) != 0; }

  // A zero on the right stops an infinite slope on the left, so that a path that was not used cannot give NaN.
  ADJOIN_INLINE static T times(const T& slope, const T& later) {
    return detail::blend(detail::vanishes(later), T{}, T(slope * later));
  }

  ADJOIN_INLINE static Storage& storage() { return detail::state_of_worker<Storage>(); }

 private:
  ADJOIN_INLINE static Counters& counters() { return detail::state_of_thread<Counters>(); }
  ADJOIN_INLINE static Interleaved<TapeEntry<T>> entries() { return {storage().entries}; }

  // Only a tape that is rewound has stamps, and it is short. So they have no array that would take the arena from long
  // tapes, but lie in the entries, from the far end back. Such a tape needs twice its length.
  ADJOIN_INLINE static std::uint32_t& stamp_at(const Storage& in, int node) {
    return Interleaved<TapeEntry<T>>{in.entries}[in.capacity - 1 - node].operand;
  }

  ADJOIN_INLINE static bool is_zero([[maybe_unused]] const T& adjoint) {
    if constexpr (Packed<Plain<T>>)
      return false;
    else
      return detail::vanishes(adjoint);
  }

  ADJOIN_INLINE static Action unpacked(const TapeEntry<T>& entry) {
    std::uint32_t low = 0;
    __builtin_memcpy(&low, &entry.slope, sizeof(low));
    return {static_cast<Action::Kind>(entry.operand >> 26 & 15), static_cast<int>(entry.operand >> 16 & 1023),
            Index{entry.operand & 0xffff} << 32 | low};
  }

  template <class... Trackers>
  ADJOIN_INLINE static void act(const Action& action, int at, T& adjoint, Trackers&... trackers) {
    if (on_gpu && action.kind == Action::read_foreign) {
      AtomicRef<T, Scope::group>(&adjoints_from(0).of_thread(action.who, static_cast<int>(action.index))).add(adjoint);
    } else if (action.kind != Action::barrier) {
      (trackers.act(action, at, adjoint), ...);
    }
  }

  int earlier_capacity_;
  int reserved_ = 0;
  int first_stamped_ = first_leaf;
};

template <class Tape>
inline constexpr bool is_compact = is_a<Tape, CompactTape>;

template <class T>
inline constexpr bool is_active<Active<CompactTape<T>>> = false;  // A `branch` gains nothing from a tape of its own.

}  // namespace adjoin::detail

namespace adjoin {

// Its derivatives are `slope` times those of a node or a leaf, so an operation with one operand needs no entry.
template <class T>
struct Active<detail::CompactTape<T>> {
  using Primal = T;

  T value;
  T slope;
  int node;  // 0 for a constant.
  std::uint32_t stamp;

  Active() = default;
  ADJOIN_INLINE Active(const T& at, const T& factor, int id, std::uint32_t since)
      : value(at), slope(factor), node(id), stamp(since) {}
  ADJOIN_INLINE Active(const T& at, int id, const detail::CompactTape<T>& tape)
      : Active(at, T(1), id, tape.stamp_of(id)) {}

  template <Scalar S>
    requires(detail::Nesting<S>::depth <= detail::Nesting<T>::depth)
  ADJOIN_INLINE constexpr Active(const S& constant) : value(static_cast<T>(constant)), slope{}, node(0), stamp(0) {}

  ADJOIN_DETAIL_CONVERSIONS
  ADJOIN_DETAIL_ASSIGNS_ELEMENT(Active)
};

template <class T>
struct detail::Calculus<Active<detail::CompactTape<T>>> {
  using Tape = CompactTape<T>;
  using R = Active<Tape>;

  ADJOIN_INLINE static auto vanishes(const R& x) { return x.node == 0 && detail::vanishes(x.value); }

  ADJOIN_INLINE static R scaled(const R& x, PlusOne /*slope*/) { return x; }
  ADJOIN_INLINE static R scaled(const R& x, MinusOne /*slope*/) { return {x.value, T(-x.slope), x.node, x.stamp}; }

  template <Scalar S>
  ADJOIN_INLINE static R scaled(const R& x, const S& slope) {
    return {x.value, Tape::times(x.slope, static_cast<T>(slope)), x.node, x.stamp};
  }
  template <class S>
  ADJOIN_INLINE static R scaled(const R& x, const Factor<S>& slope) {
    return scaled(x, slope.value);
  }
  template <class S, class Open>
  ADJOIN_INLINE static R scaled(const R& x, const Gate<S, Open>& gate) {
    R passed = scaled(x, gate.slope);
    if constexpr (Masked<Open>) {
      passed.slope = detail::blend(gate.open, passed.slope, T{});
    } else if (!gate.open) {
      passed = x.value;
    }
    return passed;
  }

  template <class... Partials>
  ADJOIN_INLINE static R combine(const T& value, const Partials&... partials) {
    constexpr int count = (inputs_in<std::remove_cvref_t<decltype(partials.input)>, R> + ...);
    const auto for_each_operand = [&](const auto& visit) ADJOIN_LAMBDA {
      (detail::for_each_input<R>([&](const R& input, const auto& slope) ADJOIN_LAMBDA { visit(scaled(input, slope)); },
                                 partials),
       ...);
    };
    R result = value;
    int varying = 0;
    for_each_operand([&](const R& operand) ADJOIN_LAMBDA {
      if (count > 1 && operand.node == 0) return;
      ++varying;
      result = {value, operand.slope, operand.node, operand.stamp};
    });
    if (count < 2 || varying < 2) return result;

    typename Tape::Operation operation;
    int left = count;
    for_each_operand([&](const R& operand) ADJOIN_LAMBDA {
      result.node = operation.push(operand, operand.slope, --left == 0 ? ends_operation : 0);
    });
    return {value, T(1), result.node, operation.stamp()};
  }
};

}  // namespace adjoin
