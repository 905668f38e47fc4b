// The arrays and sums that a kernel receives in a probe.
//
// Values are really loaded and stored, so an item reads what it has written. The generator drops the stores that
// nothing reads, and gives the others a working copy of their array.
#pragma once

#include <adjoin/ad/generated/probe_shadows.hpp>
#include <adjoin/ad/launch/forward.hpp>
#include <adjoin/ad/reverse/tracked_array.hpp>

namespace adjoin::detail {

// What the views of one item, or of one group, share.
template <class Form>
struct ProbeState {
  Reporter language_faults;
  std::uint64_t aliased;
  Cursor<Form::rank> cursor{};
  int fault = no_fault;
  int faulty_argument = 0;

  ADJOIN_INLINE void refuse(bool condition, DerivativeFault why, int position) {
    fault = condition ? why : fault;
    faulty_argument = condition ? position + 1 : faulty_argument;
  }

  ADJOIN_INLINE bool is_between_phases() const { return Form::phased && !cursor.in_phase; }
};

// A store takes the seed from every earlier write to its element. A read-only seed cannot be zeroed to that end, so an
// item that might store where it has written needs a working copy of the seeds. One whose writes go one way through the
// array does not. The test is on differences, which LLVM can often work out once for all items.
struct WriteOrder {
  Index last = 0;
  bool has_written = false;
  bool has_stored = false;
  bool rises = true;
  bool falls = true;

  ADJOIN_INLINE void note(Index offset, bool replaces) {
    const Index least = replaces ? 1 : 0;
    const Index step = offset - last;
    rises = rises && (!has_written || step >= least);
    falls = falls && (!has_written || step <= -least);
    last = offset;
    has_written = true;
    has_stored = has_stored || replaces;
  }

  ADJOIN_INLINE bool may_have_stored_twice() const { return has_stored && !rises && !falls; }
};

// The values of one array. No other thread writes them, unless they are `Shared` by the threads of a GPU's group.
template <class SpanType, bool Shared>
struct ProbedElements {
  using Element = typename SpanType::Element;
  using Value = typename SpanType::Value;
  static constexpr int rank = SpanType::rank;
  static constexpr bool is_readable = true;
  using Reference = const Value;
  SpanType span;

  ADJOIN_INLINE auto extents() const { return span.extents(); }
  ADJOIN_INLINE Value& reference(const Indices<rank>& at) const {
    return detail::without_padding_lane(*span.address(at));
  }
  ADJOIN_INLINE Value read(const Position<rank>& at) const {
    const Element whole = *span.address(Indices<rank>{at});
    return whole;
  }
  ADJOIN_INLINE void store(const Position<rank>& at, const Value& value) const {
    *span.address(Indices<rank>{at}) = value;
  }
  ADJOIN_INLINE void add([[maybe_unused]] const Position<rank>& at, [[maybe_unused]] const Value& value) const {
    if constexpr (Shared && !is_exact_sum<Element>) {
      add_atomically(*span.address(Indices<rank>{at}), value);
    } else if constexpr (adds_by_component<Element> && !is_exact_sum<Element>) {
      adjoin::accumulate(*span.address(Indices<rank>{at}), value);
    } else if constexpr (!is_exact_sum<Element>) {
      store(at, static_cast<Element>(Sum{}(read(at), value)));
    }
  }

 private:
  ADJOIN_INLINE static void add_atomically([[maybe_unused]] Element& element, [[maybe_unused]] const Value& value) {
    if constexpr (adds_by_component<Element> || std::is_arithmetic_v<Element>) {
      const Element whole = value;
      detail::for_each_plain(
          []<class S>([[maybe_unused]] S& cell, [[maybe_unused]] const S& term) ADJOIN_LAMBDA {
            if constexpr (std::is_arithmetic_v<S>) {
              marker::add_to(&cell, term);
            } else if constexpr (!std::is_enum_v<S>) {
              marker::decline("the items of a group add to numbers that are neither floats, doubles nor integers");
            }
          },
          element, whole);
    } else {
      marker::decline("the items of a group add to elements that have an addition of their own");
    }
  }
};

// A sum that `reverse_and_sum` adds to.
template <class T>
struct ProbedTotal {
  using Value = Loaded<T>;
  int array;

  ADJOIN_INLINE void add(const Value& term) const {
    const T whole = term;
    detail::for_each_plain(
        [&]<class S>([[maybe_unused]] const S& part) ADJOIN_LAMBDA {
          if constexpr (std::same_as<S, float> || std::same_as<S, double> || (std::integral<S> && sizeof(S) >= 4)) {
            marker::add_term(array, detail::offset_in(whole, part), part);
          } else if constexpr (!std::is_enum_v<S>) {
            marker::decline("it sums numbers other than floats, doubles and integers of 32 or 64 bits");
          }
        },
        whole);
  }
};

// An argument's values, with their tangents if it has any, as `forward` would see them.
template <bool Shared, class Argument>
ADJOIN_INLINE auto probed_values(const Argument& argument, [[maybe_unused]] int array) {
  if constexpr (is_a<Argument, Duplicated>) {
    const auto values = detail::probed_values<Shared>(argument.primal, array);
    const int second = array + detail::count_arrays<decltype(argument.primal)>();
    using Values = std::remove_const_t<decltype(values)>;
    if constexpr (IsSum<Argument>) {
      using Tangents = ProbedTotal<ElementOf<decltype(argument.shadow)>>;
      return DualSum<Values, Tangents>{{values, {second}}};
    } else if constexpr (const auto tangents = detail::probed_values<Shared>(argument.shadow, second);
                         IsArray<Argument>) {
      return DualArray<Values, std::remove_const_t<decltype(tangents)>>({values, tangents});
    } else {
      return DualCodec<Values, std::remove_const_t<decltype(tangents)>>::join(values, tangents);
    }
  } else if constexpr (is_a<Argument, Inactive>) {
    const auto view = detail::probed_values<Shared>(argument.argument, array);
    return InactiveView<std::remove_const_t<decltype(view)>>(view);
  } else if constexpr (IsSum<Argument>) {
    return ProbedTotal<std::remove_pointer_t<decltype(argument.cell)>>{array};
  } else if constexpr (IsArray<Argument>) {
    using S = decltype(detail::span_in(argument));
    return ProbedElements<S, Shared>{
        {static_cast<typename S::Element*>(marker::array_data(array)), detail::span_in(argument).layout()}};
  } else {
    return argument;
  }
}

// What a probe keeps of one array while the kernel runs. `Shadow` is `NoShadow` for a constant.
template <class Real, class Form, class Values, class Shadow, bool IsOwn>
struct ArrayProbe {
  static constexpr int rank = Values::rank;
  static constexpr bool active = !std::same_as<Shadow, NoShadow>;
  static constexpr bool overwritten = is_a<Shadow, Overwritten>;
  static constexpr bool writable = !std::is_const_v<typename Values::Element> && !overwritten;
  static constexpr bool has_references = true;
  using At = Position<rank>;
  using Stored = typename Values::Value;
  using Value = std::conditional_t<active, MarkedValue<Stored, Real>, Stored>;

  Values values;
  ProbedShadow<Shadow> shadow;
  ProbeState<Form>* state;
  int position;
  bool is_aliased = ((state->aliased >> position) & 1) != 0;
  std::conditional_t<overwritten, Value, NoShadow> own_element{};
  WriteOrder order{};

  // An overwritten element gets its adjoint, which may be zero, whether the item reads it or not.
  ADJOIN_INLINE void begin() {
    if constexpr (overwritten) {
      Indices<rank> own;
      adjoin::unrolled<rank>([&](int d) ADJOIN_LAMBDA { own[d] = state->cursor.item[d]; });
      own_element = detail::marked_input<Real>(values.read(detail::as_position(own)), shadow, own);
    }
  }

  ADJOIN_INLINE auto extents() const { return values.extents(); }

  // The threads of a group cannot see each other's stores, so a group is taken to store twice.
  ADJOIN_INLINE bool may_have_stored_twice() const {
    if constexpr (Form::phased && active && !is_a<Shadow, TangentsOnly>)
      return has_read_only_seeds() && !std::is_const_v<typename Values::Element>;
    else
      return order.may_have_stored_twice();
  }

  ADJOIN_INLINE Value read(const At& at) {
    if (!std::is_const_v<typename Values::Element> && state->is_between_phases())
      state->cursor.read_between_phases = true;
    if constexpr (active) {
      if (!allows(Indices<rank>{at})) return detail::filled_with<Value>(0);
    } else {
      if (!allows(Indices<rank>{at})) return detail::bit_cast<Value>(Vec<std::byte, sizeof(Value)>{});
    }
    if constexpr (overwritten) {
      return own_element;
    } else if constexpr (!active) {
      return values.read(at);
    } else if constexpr (has_read_only_seeds()) {
      state->refuse(true, read_of_output, position);
      return adjoin::convert<Value>(values.read(at));
    } else {
      return detail::marked_input<Real>(values.read(at), shadow, Indices<rank>{at});
    }
  }

  ADJOIN_INLINE const Reporter& language_faults() const { return state->language_faults; }
  ADJOIN_INLINE ReadMark before_read() const { return {state->fault, state->faulty_argument}; }
  ADJOIN_INLINE void forget_read(const ReadMark& mark) {
    state->fault = mark.fault;
    state->faulty_argument = mark.number;
  }

  // For an element without derivatives.
  ADJOIN_INLINE Value& reference(const At& at) {
    if (state->is_between_phases()) state->cursor.read_between_phases = true;
    // An index that the bounds check has reported gives the first element.
    return values.reference(allows(Indices<rank>{at}) ? Indices<rank>{at} : Indices<rank>{});
  }

  ADJOIN_INLINE void note_change(const At& /*at*/, const Snapshot<Value>& before) {
    state->refuse(is_aliased && before.has_changed(), aliased_write, position);
  }

  template <class V>
  ADJOIN_INLINE static Value accept(const V& value) {
    static_assert(writable,
                  "adjoin: the kernel writes to a read-only array, or to one whose shadow is marked overwrite");
    return detail::accepted<Value, Values>(value);
  }

  ADJOIN_INLINE void write(const At& at, const Value& value, bool replaces) {
    state->refuse(is_aliased, aliased_write, position);
    state->refuse(state->is_between_phases(), misplaced_write, position);
    if (state->is_between_phases() || !allows(Indices<rank>{at})) return;
    const Stored stored = stored_form(value);
    replaces ? values.store(at, stored) : values.add(at, stored);
    if constexpr (is_a<Shadow, TangentsOnly>) {
      state->refuse(true, misplaced_write, position);
    } else if constexpr (active) {
      bool is_first = true;
      shadow.for_each_cell(Indices<rank>{at}, value, [&](marker::Token token, int array, Index offset) ADJOIN_LAMBDA {
        replaces ? marker::seed_stored(token, array, offset) : marker::seed_added(token, array, offset);
        if (has_read_only_seeds() && is_first) order.note(offset, replaces);
        is_first = false;
      });
    }
  }

 private:
  static constexpr bool has_read_only_seeds() {
    return std::is_const_v<typename decltype(detail::bare_span(std::declval<Shadow>()))::Element>;
  }

  ADJOIN_INLINE static Stored stored_form(const Value& value) {
    if constexpr (active)
      return adjoin::convert<Stored>(adjoin::primal(value));
    else
      return value;
  }

  ADJOIN_INLINE bool allows(const Indices<rank>& at) const {
    bool allowed = true;
    adjoin::unrolled<rank>([&](int d) ADJOIN_LAMBDA {
      if (ADJOIN_BOUNDS_CHECK && allowed && (at[d] < 0 || at[d] >= extents()[d])) {
        state->language_faults[out_of_bounds].report(at[d], d, extents()[d]);
        allowed = false;
      }
      if (IsOwn && allowed && d < Form::rank && at[d] != state->cursor.item[d]) {
        state->language_faults[not_own_element].report(at[d], state->cursor.item[d]);
        allowed = false;
      }
    });
    return allowed;
  }
};

// A sum. `Seed` is a `ProbedShadow`, a plain value, or `NoShadow`.
template <class Real, class Form, class Total, class Seed>
struct ProbedSum {
  static constexpr bool active = !std::same_as<Seed, NoShadow>;
  using Value = std::conditional_t<active, MarkedValue<typename Total::Value, Real>, typename Total::Value>;
  Total total;
  Seed seed;
  ProbeState<Form>* state;
  int position;

  template <class V = Value>
  ADJOIN_INLINE void add(const V& term) const {
    state->refuse(state->is_between_phases(), misplaced_write, position);
    const auto value = detail::accepted<Value, Total>(term);
    if constexpr (!active) {
      total.add(value);
    } else {
      if constexpr (!requires { Total::is_muted; })
        total.add(adjoin::convert<typename Total::Value>(adjoin::primal(value)));
      if constexpr (is_a<Seed, ProbedShadow>) {
        seed.for_each_cell(Indices<1>{0}, value, [](marker::Token token, int array, Index offset) ADJOIN_LAMBDA {
          marker::seed_added(token, array, offset);
        });
      } else {
        detail::for_each_scalar([](const auto& scalar, const auto& part) ADJOIN_LAMBDA { seed_scalar(scalar, part); },
                                value, seed);
      }
    }
  }

 private:
  template <class S, class Part>
  ADJOIN_INLINE static void seed_scalar([[maybe_unused]] const S& scalar, [[maybe_unused]] const Part& part) {
    if constexpr (is_a<Carrier<S>, Marked>) {
      int k = 0;
      const auto whole = static_cast<Real>(part);
      detail::for_each_plain([&](auto plain) { marker::seed_value(scalar.tokens.all[k++], plain); }, whole);
    }
  }
};

}  // namespace adjoin::detail
