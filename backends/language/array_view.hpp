// An array as a kernel sees it.
#pragma once

#include <adjoin/backends/atomics/exact_sum.hpp>
#include <adjoin/backends/language/item.hpp>
#include <adjoin/backends/language/reporter.hpp>
#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/core/subview.hpp>

namespace adjoin::detail {

// Who else may write an element that an item adds to.
enum class Sharing {
  device,      // Any item.
  contended,   // Any item, and mostly many at once.
  privatized,  // Any item, and none reads it.
  group,       // The items of its group.
  none,        // Nobody: each item keeps to its own element.
  worker       // Nobody: it lies in the worker's private copy, or is otherwise left to this item.
};

// What the arguments of a running launch share.
template <class Form>
struct Context {
  Cursor<Form::rank>* cursor;
  int worker;
  Reporter reporter;
  FaultChannel* channel;
  std::byte* local_memory;    // Of the current group.
  std::byte* private_copies;  // Of this worker; null for the first, which uses the arrays themselves.
  std::byte* scratch;         // Of the whole launch.

  // Writing between phases is an error, because a GPU runs that code once for each thread and the host only once.
  ADJOIN_INLINE bool may_write() const {
    if (!Form::phased || cursor->in_phase) return true;
    reporter[write_between_phases].report();
    return false;
  }
};

// Reports an assignment to an element between the phases. One that a phase has made in the meantime is in order.
template <class Value, class Form>
struct BetweenPhases {
  Snapshot<Value> before;
  const Context<Form>* context = nullptr;
  int phases = -1;  // That had begun, or -1 inside a phase.

  BetweenPhases() = default;
  BetweenPhases(const BetweenPhases&) = delete;
  BetweenPhases& operator=(const BetweenPhases&) = delete;
  ADJOIN_INLINE ~BetweenPhases() {
    if (phases >= 0 && phases == context->cursor->phases && before.has_changed()) context->may_write();
  }
};

template <class SpanType, Sharing Shared, class Form>
class ArrayView : public Indexing<ArrayView<SpanType, Shared, Form>, SpanType::rank> {
  using Position = detail::Position<SpanType::rank>;
  static constexpr Scope scope =
      Shared == Sharing::device || Shared == Sharing::contended || Shared == Sharing::privatized ? Scope::device
                                                                                                 : Scope::group;
  static constexpr bool only_adds = Shared == Sharing::worker || Shared == Sharing::privatized;
  // `+=` through a reference is not atomic, so an array that many items are said to add to gives none.
  static constexpr bool gives_references = !std::is_const_v<typename SpanType::Element> && !only_adds &&
                                           Shared != Sharing::contended &&
                                           sizeof(typename SpanType::Element) <= sizeof(FaultChannel::sink);

 public:
  using Element = typename SpanType::Element;
  using Value = typename SpanType::Value;
  static constexpr int rank = SpanType::rank;
  static constexpr bool is_readable = Shared != Sharing::worker;
  using Guard = std::conditional_t<gives_references && Form::phased, BetweenPhases<Value, Form>, NoGuard>;
  // A value is const so that assigning to it does not compile.
  using Reference = std::conditional_t<gives_references, Value&,
                                       std::conditional_t<only_adds, WriteOnlyElement<ArrayView>, const Value>>;

  ADJOIN_INLINE ArrayView(const SpanType& span, const Context<Form>& context) : span_(span), context_(context) {}

  ADJOIN_INLINE Index size() const { return span_.size(); }
  ADJOIN_INLINE Index extent(int dimension) const { return span_.extent(dimension); }
  ADJOIN_INLINE Indices<rank> extents() const { return span_.extents(); }

  // What `a[i]`, `a[{i, j}]` and `a(i, j)` give.
  ADJOIN_INLINE Reference element([[maybe_unused]] Guard& guard, const Indices<rank>& at) const {
    if constexpr (only_adds) {
      return {*this, at};
    } else if constexpr (!gives_references) {
      return read(detail::as_position(at));
    } else if constexpr (Form::phased) {
      // A pointer that was set on only one path would keep the context out of registers.
      guard.context = &context_;
      guard.phases = context_.cursor->in_phase ? -1 : context_.cursor->phases;
      // nvcc copies a snapshot byte by byte, and then builds the element's own value from those bytes.
      Value& element = reference(at);
      if (!context_.cursor->in_phase) guard.before.take(element);
      return element;
    } else {
      return reference(at);
    }
  }

  // An index that a check turns away gives a zero that lies elsewhere.
  ADJOIN_INLINE Value& reference(const Indices<rank>& at) const {
    note_read();
    if (allows(at)) return detail::without_padding_lane(*span_.address(at));
    __builtin_memset(context_.channel->sink, 0, sizeof(Value));
    return *reinterpret_cast<Value*>(context_.channel->sink);
  }

  ADJOIN_INLINE Value read(const Position& at) const {
    static_assert(Shared != Sharing::worker, "adjoin: a privatized array can only be added to");
    note_read();
    if constexpr (std::default_initializable<Value>) {
      if (!allows(Indices<rank>{at})) return Value{};
    } else {
      if (!allows(Indices<rank>{at})) return detail::bit_cast<Value>(Vec<std::byte, sizeof(Value)>{});
    }
    const Element whole = *span_.address(Indices<rank>{at});
    return whole;
  }

  /// Writes an element: `a.store(i, x)` or `a.store({i, j}, x)`.
  template <class V = Value>
  ADJOIN_INLINE void store(const Position& at, const V& value) const {
    static_assert(Shared != Sharing::worker, "adjoin: a privatized array can only be added to");
    if (may_write(at)) *span_.address(Indices<rank>{at}) = adjoin::convert<Value>(value);
  }

  /// Adds to an element: atomically, unless the launch has said that no other item can add to it.
  template <class V = Value>
  ADJOIN_INLINE void add(const Position& at, const V& value) const {
    if (!may_write(at)) return;
    Element* const cell = span_.address(Indices<rank>{at});
    if constexpr (is_exact_sum<Element>) {
      cell->add(value, ScopeTag<scope>{});
    } else if constexpr (Shared == Sharing::contended) {
      AtomicRef<Element>(cell).aggregated_add(adjoin::convert<Value>(value));
    } else if constexpr (Shared == Sharing::device || Shared == Sharing::privatized || Shared == Sharing::group) {
      if (!add_in_pair(cell, value)) AtomicRef<Element, scope>(cell).add(adjoin::convert<Value>(value));
    } else if constexpr (adds_by_component<Element>) {
      Element sum = *cell;
      adjoin::accumulate(sum, value);
      *cell = sum;
    } else {
      *cell = static_cast<Element>(Sum{}(*cell, adjoin::convert<Value>(value)));
    }
  }

  /// An `AtomicRef` to an element. The scope defaults to the device, or to the group for a local array.
  template <Scope S = scope>
  ADJOIN_INLINE AtomicRef<Element, S> atomic(const Position& at, ScopeTag<S> /*scope*/ = {}) const {
    static_assert(Shared != Sharing::worker, "adjoin: a privatized array can only be added to");
    static_assert(sizeof(Element) <= sizeof(context_.channel->sink),
                  "adjoin: beyond 1024 bytes, elements only take add");
    return AtomicRef<Element, S>(may_write(at) ? span_.address(Indices<rank>{at})
                                               : reinterpret_cast<Element*>(context_.channel->sink));
  }

  // For `reverse`, which links adjoints by their addresses.
  ADJOIN_INLINE Element* address(const Position& at) const { return span_.address(Indices<rank>{at}); }

  // The element at `origin + step`. Reads at constant steps share the work of finding the origin.
  ADJOIN_INLINE const Value read_near(const Indices<rank>& origin, const Indices<rank>& step) const
    requires(!ADJOIN_BOUNDS_CHECK && Shared == Sharing::device && !Form::phased)
  {
    const Element whole = span_.address(origin)[span_.layout().offset(step)];
    return whole;
  }

  // The element that belongs to the running item.
  ADJOIN_INLINE Position own_position() const {
    static_assert(rank == Form::rank, "adjoin: the array must have the rank of the range");
    return detail::as_position(context_.cursor->item);
  }

  ADJOIN_INLINE const Reporter& language_faults() const { return context_.reporter; }

 private:
  ADJOIN_INLINE void note_read() const {
    if constexpr (Form::phased && !std::is_const_v<Element>) {
      if (!context_.cursor->in_phase) context_.cursor->read_between_phases = true;
    }
  }

  template <class V>
  ADJOIN_INLINE bool add_in_pair([[maybe_unused]] Element* cell, [[maybe_unused]] const V& value) const {
    if constexpr (NarrowFloat<Element> && DenseArray<SpanType>) {
      const Index twin = cell - span_.data() + (reinterpret_cast<std::uintptr_t>(cell) % 4 == 0 ? 1 : -1);
      return twin >= 0 && twin < size() &&
             Atomics<Element, scope, build_target.architecture>::add_in_pair(cell, adjoin::convert<Value>(value));
    } else {
      return false;
    }
  }

  ADJOIN_INLINE bool allows(const Indices<rank>& at) const {
    bool allowed = true;
    adjoin::unrolled<rank>([&](int d) ADJOIN_LAMBDA {
      if (ADJOIN_BOUNDS_CHECK && allowed && (at[d] < 0 || at[d] >= extent(d))) {
        context_.reporter[out_of_bounds].report(at[d], d, extent(d));
        allowed = false;
      }
      if (Shared == Sharing::none && allowed && d < Form::rank && at[d] != context_.cursor->item[d]) {
        context_.reporter[not_own_element].report(at[d], context_.cursor->item[d]);
        allowed = false;
      }
    });
    return allowed;
  }

  ADJOIN_INLINE bool may_write(const Position& at) const {
    static_assert(!std::is_const_v<Element>, "adjoin: the kernel writes to a read-only array");
    return context_.may_write() && allows(Indices<rank>{at});
  }

  SpanType span_;
  Context<Form> context_;
};

// The running total of one thread, for an argument made by `sum_into`, `min_into` or `max_into`.
template <class Total, class V, class Form, class Op>
class SumView {
 public:
  using Value = V;

  ADJOIN_INLINE SumView(Total& total, const Context<Form>& context)
      : total_(__builtin_addressof(total)), context_(context) {}

  template <class Term = Value>
  ADJOIN_INLINE void add(const Term& term) const {
    if (!context_.may_write()) return;
    if constexpr (std::same_as<Op, Sum>)
      adjoin::accumulate(*total_, term);
    else
      *total_ = Op{}(*total_, static_cast<Total>(term));
  }

 private:
  Total* total_;
  Context<Form> context_;
};

// `sum += term`, in every mode.
template <class View, class Term>
  requires(!KernelArray<View>) && requires(const View& sum, const Term& term) {
    typename View::Value;
    sum.add(term);
  }
ADJOIN_INLINE void operator+=(const View& sum, const Term& term) {
  sum.add(term);
}

}  // namespace adjoin::detail
