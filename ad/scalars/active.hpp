// The scalar of reverse mode: a value, and the node of a tape that stands for it.
#pragma once

#include <adjoin/ad/scalars/arithmetic.hpp>

namespace adjoin {

/// What a kernel computes with under `reverse`. Name it through `real_t` or `auto`; its members are the library's.
template <class Tape>
struct Active {
  using Primal = typename Tape::Real;

  Primal value;
  int node;   // 0 for a constant: whatever flows into that node is never read.
  int stamp;  // See `Tape::check`.
  Tape* tape;
  bool taped;  // False for a constant. Testing the pointer instead would keep the tape in memory.

  Active() = default;
  ADJOIN_INLINE Active(const Primal& at, int id, Tape& owner)
      : value(at), node(id), stamp(owner.stamp_of(id)), tape(&owner), taped(true) {}

  template <Scalar S>
    requires(detail::Nesting<S>::depth <= detail::Nesting<Primal>::depth)
  ADJOIN_INLINE constexpr Active(const S& constant)
      : value(static_cast<Primal>(constant)), node(0), stamp(0), tape(nullptr), taped(false) {}

  ADJOIN_DETAIL_CONVERSIONS
  ADJOIN_DETAIL_ASSIGNS_ELEMENT(Active)
};

namespace detail {

template <class Tape>
inline constexpr bool is_real<Active<Tape>> = true;

template <class Tape>
struct Calculus<Active<Tape>> {
  using R = Active<Tape>;

  ADJOIN_INLINE static auto vanishes(const R& x) { return !x.taped && detail::vanishes(x.value); }

  // Adding a constant has a slope of 1, so the result can share its input's node and the tape does not grow.
  template <class A, class B, class Slope>
    requires(!SameCarrier<typename Shape<B>::Real, R>) && SameCarrier<A, R>
  ADJOIN_INLINE static R combine(const typename R::Primal& value, const Partial<A, PlusOne>& first,
                                 const Partial<B, Slope>& /*constant*/) {
    R result = first.input;
    result.value = value;
    return result;
  }

  template <class... Partials>
  ADJOIN_INLINE static R combine(const typename R::Primal& value, const Partials&... partials) {
    Tape* tape = nullptr;
    bool taped = false;
    const auto find_tape = [&](const R& input, const auto& /*slope*/) ADJOIN_LAMBDA {
      if (!taped) tape = input.tape;
      taped = taped || input.taped;
    };
    (detail::for_each_input<R>(find_tape, partials), ...);
    if (!taped) return value;

    const int node = tape->template add_nodes<1>();
    const auto add_edge = [&](const R& input, const auto& slope) ADJOIN_LAMBDA {
      tape->check(input);
      tape->add_edge(node, input.node, slope);
    };
    (detail::for_each_input<R>(add_edge, partials), ...);
    return {value, node, *tape};
  }
};

// A scalar, vector or struct whose reals are on a tape.
template <class Value, class Tape>
using Taped = Carried<Value, Active<Tape>>;

template <class Value, class Tape>
inline constexpr int taped_scalars = inputs_in<Taped<Value, Tape>, Active<Tape>>;

// Calls `visit(k, active scalar, plain scalar)` for the k-th real of a value, and `other` for its other fields.
template <class Tape, class Visit, class Other, class TapedValue, class Value>
ADJOIN_INLINE void for_each_taped(const Visit& visit, const Other& other, TapedValue& taped, Value& value) {
  int count = 0;
  detail::for_each_scalar(
      [&]<class Scalar>(Scalar& active, auto& plain) ADJOIN_LAMBDA {
        if constexpr (SameCarrier<Scalar, Active<Tape>>) {
          visit(count++, active, plain);
        } else {
          other(active, plain);
        }
      },
      taped, value);
}

struct Ignore {
  template <class... T>
  ADJOIN_INLINE void operator()(const T&... /*values*/) const {}
};

// Makes a scalar stand for a node, with a value that may have another precision than the tape.
template <class S, class Tape, class Value>
ADJOIN_INLINE void place(S& scalar, const Value& value, int node, Tape& tape) {
  const auto own = static_cast<typename S::Primal>(value);
  scalar = Active<Tape>(static_cast<typename Tape::Real>(own), node, tape);
  scalar.value = own;
}

// A taped copy of `value`, whose k-th real belongs to the node `node_of(k)`.
template <class Tape, class Value, class NodeOf>
ADJOIN_INLINE Taped<Value, Tape> put_on(Tape& tape, const Value& value, const NodeOf& node_of) {
  Taped<Value, Tape> taped{};
  detail::for_each_taped<Tape>([&](int k, auto& active, const auto& plain)
                                   ADJOIN_LAMBDA { detail::place(active, plain, node_of(k), tape); },
                               Assign{}, taped, value);
  return taped;
}

// A taped copy of `value` as an input of the tape, whose reals belong to consecutive nodes from `first` on.
template <class Tape, class Value>
ADJOIN_INLINE Taped<Value, Tape> as_inputs(Tape& tape, const Value& value, int first) {
  return detail::put_on(tape, value, [=](int k) ADJOIN_LAMBDA { return first + k; });
}

// Reads the adjoints of such an input back into its shape. Fields that are not reals are zero.
template <class Value, class Tape, class Adjoints>
ADJOIN_INLINE Value adjoints_of(const Adjoints& first) {
  Value gradient{};
  const Taped<Value, Tape> shape{};
  detail::for_each_taped<Tape>([&](int k, const auto& /*active*/, auto& plain)
                                   ADJOIN_LAMBDA { Assign{}(plain, first[k]); },
                               [](const auto& /*active*/, auto& plain) ADJOIN_LAMBDA { plain = {}; }, shape, gradient);
  return gradient;
}

}  // namespace detail
}  // namespace adjoin
