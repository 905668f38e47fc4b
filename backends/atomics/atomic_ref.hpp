// Atomic operations on one element.
//
// `AtomicRef` is the public face, and adds memory orders as fences around relaxed operations. `Atomics` (dispatch.hpp)
// carries those out by the method that machine/table.hpp names; read `Atomics::update` first. aggregate.hpp and
// collisions.hpp let lanes that aim at one cell share an atomic, and `ExactSum` (exact_sum.hpp) is a sum that does not
// depend on its order.
#pragma once

#include <adjoin/backends/atomics/aggregate.hpp>
#include <adjoin/backends/atomics/dispatch.hpp>

namespace adjoin {

/// The memory orders of C++. They order accesses among the items of the reference's scope.
enum class Order { relaxed, acquire, release, acquire_release, sequential };

template <Scope S>
struct ScopeTag {};

/// Names a scope in a call: `counts.atomic(i, GroupScope{})`.
using GroupScope = ScopeTag<Scope::group>;
using DeviceScope = ScopeTag<Scope::device>;
using SystemScope = ScopeTag<Scope::system>;

/// Orders the caller's memory accesses, as `std::atomic_thread_fence` does.
template <Scope S = Scope::device>
ADJOIN_INLINE void atomic_fence(Order order, ScopeTag<S> /*scope*/ = {}) {
  if (order != Order::relaxed) detail::instructions::fence<S>(order == Order::sequential);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_ATOMIC_UPDATE(name, fetch_name, op)                                        \
  ADJOIN_INLINE void name(const T& value, Order order = Order::relaxed) const {                  \
    const Ordered ordered(order);                                                                \
    Atomics::template update<AtomicOp::op, false>(cell_, value, Ordered::releases(order));       \
  }                                                                                              \
  ADJOIN_INLINE T fetch_name(const T& value, Order order = Order::relaxed) const {               \
    const Ordered ordered(order);                                                                \
    return Atomics::template update<AtomicOp::op, true>(cell_, value, Ordered::releases(order)); \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// A reference through which every access is atomic, and none takes a lock. In a kernel, `a.atomic(i)` makes one.
/// `atomic_method` says how each operation is done. An older `Architecture` forces that one's fallbacks.
template <Storable T, Scope S = Scope::device, int Architecture = build_target.architecture>
class AtomicRef {
  static_assert(!std::is_const_v<T>, "adjoin: a read-only array has no atomics");
  using Atomics = detail::Atomics<T, S, Architecture>;

  // An order is a fence before a relaxed operation, after it, or both.
  class Ordered {
   public:
    ADJOIN_INLINE static bool releases(Order order) { return order != Order::relaxed && order != Order::acquire; }

    ADJOIN_INLINE explicit Ordered(Order order) : acquires_(order != Order::relaxed && order != Order::release) {
      if (releases(order)) adjoin::atomic_fence<S>(order);
    }
    Ordered(const Ordered&) = delete;
    Ordered& operator=(const Ordered&) = delete;
    ADJOIN_INLINE ~Ordered() {
      if (acquires_) adjoin::atomic_fence<S>(Order::acquire);
    }

   private:
    bool acquires_;
  };

 public:
  ADJOIN_INLINE explicit AtomicRef(T* cell, ScopeTag<S> /*scope*/ = {}) : cell_(cell) {}
  AtomicRef(const AtomicRef&) = default;
  ~AtomicRef() = default;

  ADJOIN_INLINE T load(Order order = Order::relaxed) const {
    const Ordered ordered(order);
    return Atomics::load(cell_);
  }

  ADJOIN_INLINE void store(const T& value, Order order = Order::relaxed) const {
    const Ordered ordered(order);
    Atomics::store(cell_, value);
  }

  /// Stores, and returns the old value.
  ADJOIN_INLINE T exchange(const T& value, Order order = Order::relaxed) const {
    const Ordered ordered(order);
    return Atomics::exchange(cell_, value);
  }

  /// Stores `desired` if the cell has the bits of `expected`, and says whether it did. Either way `expected` becomes
  /// the old value.
  ADJOIN_INLINE bool compare_exchange(T& expected, const T& desired, Order order = Order::relaxed) const {
    const Ordered ordered(order);
    return Atomics::compare_exchange(cell_, expected, desired);
  }

  // Each `fetch_` form returns the old value.
  ADJOIN_DETAIL_ATOMIC_UPDATE(add, fetch_add, add)
  ADJOIN_DETAIL_ATOMIC_UPDATE(sub, fetch_sub, sub)
  ADJOIN_DETAIL_ATOMIC_UPDATE(mul, fetch_mul, mul)
  ADJOIN_DETAIL_ATOMIC_UPDATE(div, fetch_div, div)
  ADJOIN_DETAIL_ATOMIC_UPDATE(min, fetch_min, min)
  ADJOIN_DETAIL_ATOMIC_UPDATE(max, fetch_max, max)
  ADJOIN_DETAIL_ATOMIC_UPDATE(bit_and, fetch_and, bit_and)
  ADJOIN_DETAIL_ATOMIC_UPDATE(bit_or, fetch_or, bit_or)
  ADJOIN_DETAIL_ATOMIC_UPDATE(bit_xor, fetch_xor, bit_xor)

  /// Replaces the value x by `function(x)`, atomically as a whole. The function may be called more than once.
  template <std::invocable<const T&> Function>
  ADJOIN_INLINE void modify(const Function& function, Order order = Order::relaxed) const {
    fetch_modify(function, order);
  }

  template <std::invocable<const T&> Function>
  ADJOIN_INLINE T fetch_modify(const Function& function, Order order = Order::relaxed) const {
    const Ordered ordered(order);
    return Atomics::modify(cell_, function);
  }

  /// A relaxed `add` for cells that many items hit: lanes of a sub-group with the same cell make one atomic together.
  ADJOIN_INLINE void aggregated_add(T value) const {
    const auto add_to = [](T& sum, const T& term) ADJOIN_LAMBDA {
      if constexpr (adds_by_component<T>) {
        adjoin::accumulate(sum, term);
      } else {
        sum = static_cast<T>(Sum{}(sum, term));
      }
    };
    if (detail::aggregate(cell_, value, add_to)) add(value);
  }

  // `a = f(a)` would be two atomic steps with a gap between them.
  ADJOIN_INLINE void operator=(const AtomicRef& /*other*/) const { refuse<T>(); }  // NOLINT
  template <class U>
  ADJOIN_INLINE void operator=(const U& /*value*/) const {  // NOLINT(misc-unconventional-assign-operator)
    refuse<U>();
  }
  ADJOIN_INLINE operator T() const {
    refuse<T>();
    return load();
  }

 private:
  template <class U>
  ADJOIN_INLINE static void refuse() {
    static_assert(detail::never<U>, "adjoin: a = f(a) is not atomic; write a.modify(f), or a.load() and a.store(x)");
  }

  T* cell_;
};

#undef ADJOIN_DETAIL_ATOMIC_UPDATE

}  // namespace adjoin
