// Makes `y[i] = v` and `y[i] += v` work on an array with derivatives.
//
// Such an element lies nowhere in memory, so `y[i]` cannot be a reference. Nor can it be a proxy: it must have the very
// type of the kernel's other values, or `c ? y[i] : 2 * y[i]` and `f(y[i], t)` would not compile. So it is a const
// temporary of that type, and three steps carry an assignment to it back to the array:
//
// 1. The subscript's guard (core/indexing.hpp) *opens* the element: it leaves the thread a note with the address
//    of a slot.
// 2. The type has an `operator=` for const temporaries, which puts the new value in that slot. C++
//    evaluates the left side of an assignment last, so that is the right one.
// 3. At the end of the whole expression, the guard's destructor stores the value.
//
// After inlining the compiler sees all three together, and little or nothing of them is left.
#pragma once

#include <adjoin/ad/scalars/chain.hpp>
#include <adjoin/backends/language/thread_note.hpp>
#include <adjoin/backends/runtime/schedule.hpp>
#include <adjoin/core/indexing.hpp>
#include <algorithm>

namespace adjoin::detail {

// It tells an element from each of its fields, which are temporaries too.
template <class Value>
inline constexpr int nesting_of = 0;
template <Composite Value>
inline constexpr int nesting_of<Value> = []<int... I>(std::integer_sequence<int, I...>) {
  return 1 + std::max({nesting_of<Part<I, Value>>...});
}(Upto<part_count<Value>>{});

// A tape among the locals has a note of its own, which dissolves into registers with it.
template <class Value>
concept HasOwnNote = requires(Carrier<typename Shape<Value>::Real> scalar) { scalar.tape->note; };

template <class Value>
ADJOIN_INLINE auto& note_for([[maybe_unused]] const Value& element) {
  if constexpr (HasOwnNote<Value>) {
    using R = Carrier<typename Shape<Value>::Real>;
    Note* note = nullptr;
    detail::for_each_scalar(
        [&]<class S>([[maybe_unused]] const S& scalar) ADJOIN_LAMBDA {
          if constexpr (SameCarrier<S, R>) note = &static_cast<R>(scalar).tape->note;
        },
        element);
    return *note;
  } else {
    return detail::note_of_thread();
  }
}

// What an assignment to an element gives. The array has not changed yet, so the statement must end here.
struct Assigned {
  template <class Next>
  ADJOIN_INLINE void operator,(const Next& /*next*/) const {
    refuse<Next>();
  }
  template <class Use>
  ADJOIN_INLINE static void refuse() {
    static_assert(never<Use>, "adjoin: assign to an element with derivatives in a statement of its own, or use store");
  }
};

template <class Value, class V>
ADJOIN_INLINE Assigned change_open_element(const Value& element, Change change, const V& operand) {
  Value value{};
  if constexpr (std::same_as<V, Assigned>)
    Assigned::refuse<V>();
  else if constexpr (std::is_assignable_v<Value&, const V&>)
    value = operand;
  else
    value = adjoin::convert<Value>(operand);
  auto& note = detail::note_for(element);
  const bool is_whole = note.has_nesting(nesting_of<Value>);
  if (is_whole) *static_cast<Value*>(note.slot()) = value;
  note.set(is_whole ? change : Change::partial);
  return {};
}

template <AnyDifferentiable Value, class V>
ADJOIN_INLINE Assigned assign_element(ElementTag /*tag*/, const Value& element, const V& value) {
  return detail::change_open_element(element, Change::store, value);
}

// The guard of such an element. The array has `read`, `store` and `add`. An element that is only assigned or added to
// has not been used, so the array may `forget_read` what it has noted since `before_read`.
template <class Array>
class AssignmentGuard {
  using Value = typename Array::Value;

 public:
  using Slot = Value;
  Slot* slot;

  AssignmentGuard() = default;
  AssignmentGuard(const AssignmentGuard&) = delete;
  AssignmentGuard& operator=(const AssignmentGuard&) = delete;

  ADJOIN_INLINE Value open(const Array& array, const Indices<Array::rank>& at) {
    array_ = __builtin_addressof(array);
    at_ = detail::as_position(at);
    mark_ = array.before_read();
    const Value value = array.read(at_);
    if constexpr (HasOwnNote<Value>) own_note_ = &detail::note_for(value);
    note().open(slot, nesting_of<Value>);
    return value;
  }

  ADJOIN_INLINE ~AssignmentGuard() {
    if (array_ == nullptr) return;
    const Change change = note().change();
    if (change == Change::none) return;
    if (change == Change::store || change == Change::add) array_->forget_read(mark_);
    if (change == Change::partial)
      array_->language_faults()[partial_assignment].report();
    else if (change == Change::add)
      array_->add(at_, *slot);
    else
      array_->store(at_, *slot);
    note().set(Change::none);
  }

 private:
  // The thread's note is not kept as a pointer, which could not be followed out of one arm of `c ? a[i] : b`.
  ADJOIN_INLINE auto& note() const {
    if constexpr (HasOwnNote<Value>)
      return *own_note_;
    else
      return detail::note_of_thread();
  }

  const Array* array_ = nullptr;
  Note* own_note_;
  Position<Array::rank> at_;
  decltype(std::declval<const Array&>().before_read()) mark_;
};

}  // namespace adjoin::detail

namespace adjoin {

// These take only temporaries. The operators for variables are in arithmetic.hpp, vec.hpp and the like.
template <detail::AnyDifferentiable Value, class V>
ADJOIN_INLINE detail::Assigned operator+=(const Value&& element, const V& term) {
  return detail::change_open_element(element, detail::Change::add, term);
}

template <detail::AnyDifferentiable Value, class V>
ADJOIN_INLINE detail::Assigned operator-=(const Value&& element, const V& term) {
  return detail::change_open_element(element, detail::Change::add, detail::negated(term));
}

template <detail::AnyDifferentiable Value, class V>
ADJOIN_INLINE detail::Assigned operator*=(const Value&& element, const V& factor) {
  return detail::change_open_element(element, detail::Change::update, element * factor);
}

template <detail::AnyDifferentiable Value, class V>
ADJOIN_INLINE detail::Assigned operator/=(const Value&& element, const V& divisor) {
  return detail::change_open_element(element, detail::Change::update, element / divisor);
}

}  // namespace adjoin
