// The probe of a call of `reverse`: the function from which the generator makes its adjoint. See markers.hpp.
#pragma once

#include <adjoin/ad/generated/probe_views.hpp>
#include <adjoin/ad/reverse/reverse_arguments.hpp>

namespace adjoin::detail {

// An item whose every query is a marker.
template <class Form>
class ProbedItem : public Item<Form> {
 public:
  using Item<Form>::rank;

  ADJOIN_INLINE ProbedItem()
      : Item<Form>({grid(), marker::item_query(marker::group_index, 0), ask<Index>(marker::group_indices)},
                   ask<int>(marker::local_indices), static_cast<int>(marker::item_query(marker::local_index, 0))) {}

  ADJOIN_INLINE Indices<rank> indices() const { return ask<Index>(rank == 1 ? marker::index : marker::indices); }
  ADJOIN_INLINE Index index() const { return marker::item_query(marker::index, 0); }

 private:
  template <class T>
  ADJOIN_INLINE static Vec<T, rank> ask(marker::ItemQuery query) {
    Vec<T, rank> answer;
    adjoin::unrolled<rank>([&](int d) ADJOIN_LAMBDA { answer[d] = static_cast<T>(marker::item_query(query, d)); });
    return answer;
  }

  ADJOIN_INLINE static Grid<rank> grid() {
    Grid<rank> grid{
        ask<Index>(marker::range), {}, ask<int>(marker::group_shape), marker::item_query(marker::group_count, 0), {}};
    adjoin::unrolled<rank>([&](int d)
                               ADJOIN_LAMBDA { grid.groups[d] = detail::ceil_div(grid.extents[d], grid.shape[d]); });
    return grid;
  }
};

template <class Model>
inline constexpr int traits_of =
    (is_a<Model, Own> ? marker::is_own : 0) | (is_a<Model, Uniform> ? marker::is_uniform : 0) |
    (is_a<Model, Privatized> ? marker::is_privatized : 0);

template <bool KeepSums, class Sum>
ADJOIN_INLINE auto probed_total(const Sum& sum, int array) {
  if constexpr (KeepSums) {
    return detail::probed_values(sum, array);
  } else if constexpr (using Value = typename ViewOf<Sum, GroupForm<false, 1, 0>>::Value; is_a<Sum, Inactive>) {
    return InactiveView<Muted<Value>>({});
  } else {
    return Muted<Value>{};
  }
}

// What the probe keeps of an argument, whose first array has the number `array`.
template <class Real, bool KeepSums, class Argument>
ADJOIN_INLINE auto probe_of(const Argument& argument, ProbeState& state, int position, int array) {
  if constexpr (IsSum<Argument>) {
    const auto total = detail::probed_total<KeepSums>(argument, array);
    return ProbedSum<Real, std::remove_const_t<decltype(total)>, NoShadow>{total, {}};
  } else if constexpr (IsArray<Argument>) {
    using Values = decltype(detail::probed_values(argument, array));
    return ArrayProbe<Real, Values, NoShadow, false>{detail::probed_values(argument, array), {}, &state, position};
  } else {
    return argument;
  }
}

template <class Real, bool KeepSums, class Primal, class Shadow>
ADJOIN_INLINE auto probe_of(const Duplicated<Primal, Shadow>& argument, ProbeState& state, int position, int array) {
  const ProbedShadow<Shadow> shadow{argument.shadow, array + detail::count_arrays<Primal>()};
  if constexpr (IsArray<Shadow>) {
    // The tangents of read-only seeds are left alone too.
    using Seed = typename decltype(detail::bare_span(argument.shadow))::Element;
    shadow.describe(traits_of<CoreOf<Primal>> | (std::is_const_v<Seed> ? marker::is_read_only : 0));
  }
  if constexpr (IsSum<Primal>) {
    const auto total = detail::probed_total<KeepSums>(argument.primal, array);
    using Total = std::remove_const_t<decltype(total)>;
    if constexpr (IsArray<Shadow>) {
      return ProbedSum<Real, Total, ProbedShadow<Shadow>>{total, shadow};
    } else {
      const auto seed = detail::probed_values(argument.shadow, 0);
      return ProbedSum<Real, Total, std::remove_const_t<decltype(seed)>>{total, seed};
    }
  } else if constexpr (const auto values = detail::probed_values(argument.primal, array); IsArray<Primal>) {
    constexpr bool is_own = is_a<CoreOf<Primal>, Own> && !std::same_as<Shadow, NoShadow>;
    ArrayProbe<Real, std::remove_const_t<decltype(values)>, Shadow, is_own> probe{values, shadow, &state, position};
    probe.begin();
    return probe;
  } else {
    return detail::marked_input<Real>(values, shadow, Indices<1>{0});
  }
}

template <class Probe>
inline constexpr bool is_array_probe = false;
template <class Real, class Values, class Shadow, bool IsOwn>
inline constexpr bool is_array_probe<ArrayProbe<Real, Values, Shadow, IsOwn>> = true;

template <class Probe>
ADJOIN_INLINE auto view_in(Probe& probe) {
  if constexpr (is_array_probe<Probe>)
    return TrackedArray<Probe>(probe);
  else
    return probe;
}

template <class Probe>
ADJOIN_INLINE bool may_have_stored_twice([[maybe_unused]] const Probe& probe) {
  if constexpr (is_array_probe<Probe>)
    return probe.order.may_have_stored_twice();
  else
    return false;
}

// An argument with a binding of its own reaches the kernel as something that a probe cannot make.
template <class Argument>
concept Probeable = IsArray<Argument> || IsSum<Argument> || is_a<Argument, Duplicated> ||
                    std::same_as<Argument, ViewOf<Argument, GroupForm<false, 1, 0>>>;

template <int Rank, class Argument>
inline constexpr bool overwrites_whole_elements = true;
template <int Rank, class Primal, class Shadow>
inline constexpr bool overwrites_whole_elements<Rank, Duplicated<Primal, Overwritten<Shadow>>> =
    decltype(detail::bare_span(std::declval<Shadow>()))::rank == Rank;

// Compilers differ in what a lambda captures and in what order, so clang's idea of its bytes cannot be trusted.
template <class T>
consteval bool may_hold_captures() {
  return !std::is_empty_v<T> && std::string_view(__PRETTY_FUNCTION__).find("(lambda at ") != std::string_view::npos;
}

// Calls the kernel as `launch` would, only so that the generator can say where it stands in the source.
template <class Form, class... Arguments, class Kernel>
ADJOIN_INLINE void decline(const char* reason, const Kernel& kernel) {
  marker::decline(reason);
  const auto anything = []<class T>(std::type_identity<T>) -> const T& {
    return *static_cast<T*>(marker::array_data(0));
  };
  kernel(anything(std::type_identity<std::conditional_t<Form::phased, Group<Form>, Item<Form>>>{}),
         anything(std::type_identity<ViewOf<CoreOf<Arguments>, Form>>{})...);
}

template <bool KeepSums, int Rank, class Kernel, class... Arguments, int... I>
ADJOIN_INLINE void run_probe(const Payload<KeepSums, Rank, Kernel, Arguments...>& call,
                             std::integer_sequence<int, I...> /*positions*/) {
  using Call = Payload<KeepSums, Rank, Kernel, Arguments...>;
  using Real = typename TapeScalar<float, Arguments...>::Type;
  using Form = FormOf<Kernel, Rank, false>;
  marker::describe_call(marker::protocol_version, fingerprint_of<Call>, sizeof(Plain<Real>), sizeof(Call),
                        alignof(Call), (detail::count_arrays<Arguments>() + ...), Form::width, groups_in_turn<Kernel>);
  adjoin::unrolled<Rank>([](int d) ADJOIN_LAMBDA { marker::describe_dimension(Form::fixed_shape()[d]); });
  static_assert((overwrites_whole_elements<Rank, Arguments> && ...),
                "adjoin: the array must have the rank of the range");
  if constexpr (!IsItemKernel<Kernel, Rank, Arguments...>) {
    detail::decline<FormOf<Kernel, Rank, true>, Arguments...>("it is a workgroup kernel", call.kernel);
  } else if constexpr (detail::may_hold_captures<Kernel>() || (detail::may_hold_captures<Arguments>() || ...)) {
    detail::decline<Form, Arguments...>(
        "compilers lay out the captures of a lambda in different ways; make it a struct, or pass them as arguments",
        call.kernel);
  } else if constexpr (!(Probeable<Arguments> && ...)) {
    detail::decline<Form, Arguments...>("one of its arguments has a binding of its own", call.kernel);
  } else if constexpr (!std::same_as<Plain<Real>, float> && !std::same_as<Plain<Real>, double>) {
    detail::decline<Form, Arguments...>("its reals are neither floats nor doubles", call.kernel);
  } else {
    const ProbedItem<Form> item;
    ProbeState state{call.language_faults, call.aliased, Rank};
    adjoin::unrolled<Rank>([&](int d) ADJOIN_LAMBDA { state.item[d] = item.indices()[d]; });
    const auto first_array = [](int position) ADJOIN_LAMBDA {
      return ((I < position ? detail::count_arrays<Arguments>() : 0) + ...);
    };
    [&](auto&&... probes) ADJOIN_LAMBDA {
      static_cast<void>(call.kernel(item, detail::view_in(probes)...));
      marker::note_repeated_store((detail::may_have_stored_twice(probes) || ...));
    }(detail::probe_of<Real, KeepSums>(detail::slot<I>(call.arguments), state, I, first_array(I))...);

    if (state.fault != no_fault) {
      call.derivative_faults[state.fault].report(state.faulty_argument);
      marker::poison();
    }
  }
}

template <class Call>
ADJOIN_DETAIL_ENTRY void adjoint_probe(const void* payload) {
  const Call& call = *static_cast<const Call*>(payload);
  detail::run_probe(call, []<int... I, class... T>(const Slots<std::integer_sequence<int, I...>, T...>&) {
    return std::integer_sequence<int, I...>{};
  }(call.arguments));
}

}  // namespace adjoin::detail
