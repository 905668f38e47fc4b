// Carries each kind of argument from the host into a kernel.
//
// A binding is made on the host and copied to the device. There each thread gives it a `State`, asks it for the `view`
// that the kernel receives, and lets it `finish` after the thread's last group. `after` runs on the host again.
#pragma once

#include <adjoin/backends/language/arguments.hpp>
#include <adjoin/backends/language/array_view.hpp>
#include <adjoin/backends/language/group.hpp>
#include <tuple>

namespace adjoin::detail {

// What the bindings of a launch are told, and what they ask for.
struct Request {
  const Queue& queue;
  const std::string& label;
  Extents range;
  Extents origin;
  Resources resources{};
  Observer* observer = detail::current_observer();

  // Each binding of an array says so, in case a recorded program is running and this launch bypasses its recorder.
  template <class SpanType>
  void announce(const SpanType& array) const {
    if (observer != nullptr)
      observer->before_launching(queue, label, detail::bytes_of(array), !std::is_const_v<typename SpanType::Element>);
  }
};

// What a binding may do on the host once the kernel has been launched.
struct Launched {
  Queue& queue;
  int workers;
  std::byte* private_copies;
  Index private_bytes;
};

struct Stateless {
  static constexpr bool uses_local_memory = false;
  struct State {};

  template <class Form>
  ADJOIN_INLINE void finish(State& /*state*/, const Context<Form>& /*context*/) const {}
  void after(const Launched& /*launch*/) const {}
};

// To g++ 12 a lambda stops being trivially copyable once anything has asked whether it can be assigned to.
template <class T>
concept CopiesAsBytes = std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>;

// Scalars, structs, functors and lazy ranges arrive as they are.
template <class Argument>
struct Binding : Stateless {
  static_assert(CopiesAsBytes<Argument>,
                "adjoin: a kernel argument must be an array on the device, or trivially copyable; a struct that "
                "holds arrays lists its fields with ADJOIN_ARRAYS");
  Argument value;

  Binding(const Argument& argument, Request& /*request*/) : value(argument) {}

  template <class Form>
  ADJOIN_INLINE Argument view(State& /*state*/, const Context<Form>& /*context*/) const {
    return value;
  }
};

template <class SpanType, Sharing Shared>
struct ArrayBinding : Stateless {
  SpanType span;

  ArrayBinding(const SpanType& array, const Request& request) : span(array) { request.announce(array); }

  template <class Form>
  ADJOIN_INLINE ArrayView<SpanType, Shared, Form> view(State& /*state*/, const Context<Form>& context) const {
    return {span, context};
  }
};

template <class T, class Layout>
struct Binding<BasicSpan<T, Layout>> : ArrayBinding<BasicSpan<T, Layout>, Sharing::device> {
  Binding(const BasicSpan<T, Layout>& array, Request& request) : Binding::ArrayBinding(array, request) {}
};

template <class SpanType>
struct Binding<Uniform<SpanType>> : ArrayBinding<SpanType, Sharing::contended> {
  Binding(const Uniform<SpanType>& array, Request& request) : Binding::ArrayBinding(array.span, request) {}
};

template <class SpanType>
struct Binding<Own<SpanType>> : ArrayBinding<SpanType, Sharing::none> {
  Binding(const Own<SpanType>& own, Request& request) : Binding::ArrayBinding(own.span, request) {
    const auto extents = own.span.extents();
    const Extents leading =
        detail::extents_of(extents).first(adjoin::min(request.range.size(), std::size_t{SpanType::rank}));
    detail::require_own_shape(request.label, leading, request.origin, request.range);
  }
};

template <class T, class Layout>
struct Binding<Local<T, Layout>> : Stateless {
  static constexpr bool uses_local_memory = true;
  static_assert(alignof(T) <= local_alignment, "adjoin: local memory is aligned to 16 bytes, and no more");
  Layout layout;
  int offset;

  Binding(const Local<T, Layout>& local, Request& request)
      : layout(local.layout), offset(static_cast<int>(request.resources.local_bytes)) {
    const Index bytes = detail::byte_count(detail::extents_of(layout.extents()), sizeof(T));
    request.resources.local_bytes =
        adjoin::min(request.resources.local_bytes, Index{1} << 61) + detail::round_up(bytes, local_alignment);
  }

  template <class Form>
  ADJOIN_INLINE ArrayView<BasicSpan<T, Layout>, Sharing::group, Form> view(State& /*state*/,
                                                                           const Context<Form>& context) const {
    return {{reinterpret_cast<T*>(context.local_memory + offset), layout}, context};
  }
};

// A host thread adds up far more terms than a GPU thread, so it sums floats in double.
template <class T>
using RunningTotal = std::conditional_t<
    NarrowFloat<T>, std::conditional_t<on_gpu, float, double>,
    std::conditional_t<!on_gpu && std::same_as<typename Shape<T>::Real, float>, Rebind<T, double>, Loaded<T>>>;

template <class T>
struct Binding<SumInto<T>> : Stateless {
  struct State {
    RunningTotal<T> total{};
  };
  T* cell;

  Binding(const SumInto<T>& sum, Request& request) : cell(sum.cell) {
    request.resources.sums = true;
    request.announce(Span<T>(cell, 1));
  }

  template <class Form>
  ADJOIN_INLINE SumView<RunningTotal<T>, Loaded<T>, Form, Sum> view(State& state, const Context<Form>& context) const {
    return {state.total, context};
  }

  template <class Form>
  ADJOIN_INLINE void finish(State& state, const Context<Form>& /*context*/) const {
    if (detail::sum_over_worker(state.total)) AtomicRef<T>(cell).add(adjoin::convert<Loaded<T>>(state.total));
  }
};

template <class T, class Op>
struct Binding<SumInto<T, Op>> : Binding<SumInto<T>> {
  struct State {
    T extreme = Op{}.template identity<T>();
  };

  Binding(const SumInto<T, Op>& into, Request& request) : Binding<SumInto<T>>({into.cell}, request) {}

  template <class Form>
  ADJOIN_INLINE SumView<T, T, Form, Op> view(State& state, const Context<Form>& context) const {
    return {state.extreme, context};
  }

  // Most threads see at once that they have nothing to add.
  template <class Form>
  ADJOIN_INLINE void finish(State& state, const Context<Form>& /*context*/) const {
    const AtomicRef<T> result(this->cell);
    const T known = result.load();
    if constexpr (std::same_as<Op, Min>) {
      if (!(known < state.extreme)) result.min(state.extreme);
    } else {
      if (!(known > state.extreme)) result.max(state.extreme);
    }
  }
};

// Two arguments that a kernel receives as one.
template <class First, class Second>
struct Both {
  First first;
  Second second;
};

template <class First, class Second>
struct Binding<Both<First, Second>> {
  static constexpr bool uses_local_memory = Binding<First>::uses_local_memory || Binding<Second>::uses_local_memory;
  using State = Both<typename Binding<First>::State, typename Binding<Second>::State>;
  Binding<First> first;
  Binding<Second> second;

  Binding(const Both<First, Second>& both, Request& request)
      : first(both.first, request), second(both.second, request) {}

  template <class Form>
  ADJOIN_INLINE auto view(State& state, const Context<Form>& context) const {
    using Views = Both<decltype(first.view(state.first, context)), decltype(second.view(state.second, context))>;
    return Views{first.view(state.first, context), second.view(state.second, context)};
  }

  template <class Form>
  ADJOIN_INLINE void finish(State& state, const Context<Form>& context) const {
    first.finish(state.first, context);
    second.finish(state.second, context);
  }

  void after(const Launched& launch) const {
    first.after(launch);
    second.after(launch);
  }
};

// The fields of a struct with `ADJOIN_ARRAYS`, each as an argument; see bundle.hpp.
template <class Struct, class... Fields>
struct Bundle {
  std::tuple<Fields...> fields;
};

template <class Struct, class... Fields>
Bundle<Struct, Fields...> bundle(const Fields&... fields) {
  return {{fields...}};
}

template <class Argument>
concept ListsArrays = requires { typename std::remove_cvref_t<Argument>::AdjoinListsArrays; };

// Arrays are launched as their spans.
template <class Argument>
auto as_argument(Argument&& argument) {
  if constexpr (ArrayLike<Argument>) {
    return adjoin::span_of(argument);
  } else if constexpr (ListsArrays<Argument>) {
    using Struct = std::remove_cvref_t<Argument>;
    return Struct::adjoin_arrays(
        argument, [](auto&... fields) { return detail::bundle<Struct>(detail::as_argument(fields)...); });
  } else {
    return argument;
  }
}

template <class Argument>
using ArgumentType = decltype(detail::as_argument(std::declval<Argument&>()));

}  // namespace adjoin::detail
