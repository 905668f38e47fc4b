// The probe of a call of `reverse`: the function from which the generator makes its adjoint. See markers.hpp.
#pragma once

#include <adjoin/ad/generated/probe_launch.hpp>
#include <adjoin/ad/generated/probe_views.hpp>
#include <adjoin/ad/reverse/reverse_arguments.hpp>

namespace adjoin::detail {

template <class Model>
inline constexpr int traits_of =
    (is_a<Model, Own> ? marker::is_own : 0) | (is_a<Model, Uniform> ? marker::is_uniform : 0) |
    (is_a<Model, Privatized> ? marker::is_privatized : 0);

template <bool KeepSums, class Sum>
ADJOIN_INLINE auto probed_total(const Sum& sum, int array) {
  if constexpr (KeepSums) {
    return detail::probed_values<false>(sum, array);
  } else if constexpr (using Value = typename ViewOf<Sum, GroupForm<false, 1, 0>>::Value; is_a<Sum, Inactive>) {
    return InactiveView<Muted<Value>>({});
  } else {
    return Muted<Value>{};
  }
}

// What the probe keeps of an argument, whose first array has the number `array`.
template <class Real, bool KeepSums, class Form, class Argument>
ADJOIN_INLINE auto probe_of(const Argument& argument, ProbeState<Form>& state, int position, int array) {
  if constexpr (IsSum<Argument>) {
    const auto total = detail::probed_total<KeepSums>(argument, array);
    return ProbedSum<Real, Form, std::remove_const_t<decltype(total)>, NoShadow>{total, {}, &state, position};
  } else if constexpr (IsArray<Argument>) {
    auto values = detail::probed_values<has_threads<Form>>(argument, array);
    return ArrayProbe<Real, Form, decltype(values), NoShadow, false>{values, {}, &state, position};
  } else {
    return argument;
  }
}

// A local array without reals is the language's own, with all its atomics.
template <class Real, bool KeepSums, class Form, class T, class Layout>
ADJOIN_INLINE auto probe_of(const Local<T, Layout>& local, ProbeState<Form>& state, [[maybe_unused]] int position,
                            int array) {
  using Elements = LocalElements<Real, T>;
  using Values = BasicSpan<typename Elements::Stored, Layout>;
  using Shadow = BasicSpan<typename Elements::Adjoint, Layout>;
  constexpr Index fixed_size = std::is_empty_v<Layout> ? detail::product(Layout{}.extents()) : 0;
  marker::describe_local(array, marker::argument, fixed_size * sizeof(typename Elements::Stored));
  const Values values(static_cast<typename Elements::Stored*>(marker::array_data(array)), local.layout);
  if constexpr (Elements::is_active) {
    marker::describe_local(array + 1, marker::argument, fixed_size * sizeof(typename Elements::Adjoint));
    const ProbedShadow<Shadow> shadow{Shadow(nullptr, local.layout), array + 1};
    shadow.describe(0);
    return ArrayProbe<Real, Form, ProbedElements<Values, has_threads<Form>>, Shadow, false>{
        {values}, shadow, &state, position, false};
  } else {
    const Context<Form> context{
        &state.cursor, 0,      state.language_faults, ReporterAccess::channel(state.language_faults), nullptr,
        nullptr,       nullptr};
    return ArrayView<Values, Sharing::group, Form>(values, context);
  }
}

template <class Real, bool KeepSums, class Form, class Primal, class Shadow>
ADJOIN_INLINE auto probe_of(const Duplicated<Primal, Shadow>& argument, ProbeState<Form>& state, int position,
                            int array) {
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
      return ProbedSum<Real, Form, Total, ProbedShadow<Shadow>>{total, shadow, &state, position};
    } else {
      const auto seed = detail::probed_values<false>(argument.shadow, 0);
      return ProbedSum<Real, Form, Total, std::remove_const_t<decltype(seed)>>{total, seed, &state, position};
    }
  } else if constexpr (const auto values = detail::probed_values<has_threads<Form>>(argument.primal, array);
                       IsArray<Primal>) {
    constexpr bool is_own = is_a<CoreOf<Primal>, Own> && !std::same_as<Shadow, NoShadow>;
    ArrayProbe<Real, Form, std::remove_const_t<decltype(values)>, Shadow, is_own> probe{values, shadow, &state,
                                                                                        position};
    probe.begin();
    return probe;
  } else {
    return detail::marked_input<Real>(values, shadow, Indices<1>{0});
  }
}

template <class Probe>
inline constexpr bool is_array_probe = false;
template <class Real, class Form, class Values, class Shadow, bool IsOwn>
inline constexpr bool is_array_probe<ArrayProbe<Real, Form, Values, Shadow, IsOwn>> = true;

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
    return probe.may_have_stored_twice();
  else
    return false;
}

// An argument with a binding of its own reaches the kernel as something that a probe cannot make.
template <class Argument>
concept Probeable = IsArray<Argument> || IsSum<Argument> || is_a<Argument, Duplicated> || is_a<Argument, Local> ||
                    std::same_as<Argument, ViewOf<Argument, GroupForm<false, 1, 0>>>;

template <int Rank, class Argument>
inline constexpr bool overwrites_whole_elements = true;
template <int Rank, class Primal, class Shadow>
inline constexpr bool overwrites_whole_elements<Rank, Duplicated<Primal, Overwritten<Shadow>>> =
    decltype(detail::bare_span(std::declval<Shadow>()))::rank == Rank;

template <class Argument>
inline constexpr bool overwrites = false;
template <class Primal, class Shadow>
inline constexpr bool overwrites<Duplicated<Primal, Overwritten<Shadow>>> = true;

template <class Argument>
inline constexpr bool is_local_with_duals = false;
template <class T, class Layout>
inline constexpr bool is_local_with_duals<Local<T, Layout>> = Differentiable<typename Shape<T>::Real>;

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
  using Form = FormOf<Kernel, Rank, !IsItemKernel<Kernel, Rank, Arguments...>>;
  constexpr int array_count = (detail::count_arrays<Arguments>() + ...);
  marker::describe_call(marker::protocol_version, fingerprint_of<Call>, sizeof(Plain<Real>), sizeof(Call),
                        alignof(Call), array_count, Form::width, groups_in_turn<Kernel>, Form::phased, layout_of<Call>);
  adjoin::unrolled<Rank>([](int d) ADJOIN_LAMBDA { marker::describe_dimension(Form::fixed_shape()[d]); });
  static_assert((overwrites_whole_elements<Rank, Arguments> && ...),
                "adjoin: the array must have the rank of the range");
  if constexpr (Form::phased && (overwrites<Arguments> || ...)) {
    detail::decline<Form, Arguments...>("a kernel with phases cannot overwrite a shadow", call.kernel);
  } else if constexpr ((is_local_with_duals<Arguments> || ...)) {
    detail::decline<Form, Arguments...>("one of its local arrays holds dual numbers", call.kernel);
  } else if constexpr (detail::may_hold_captures<Kernel>() || (detail::may_hold_captures<Arguments>() || ...)) {
    detail::decline<Form, Arguments...>(
        "compilers lay out the captures of a lambda in different ways; make it a struct, or pass them as arguments",
        call.kernel);
  } else if constexpr (!(Probeable<Arguments> && ...)) {
    detail::decline<Form, Arguments...>("one of its arguments has a binding of its own", call.kernel);
  } else if constexpr (!std::same_as<Plain<Real>, float> && !std::same_as<Plain<Real>, double>) {
    detail::decline<Form, Arguments...>("its reals are neither floats nor doubles", call.kernel);
  } else {
    ProbeState<Form> state{call.language_faults, call.aliased};
    const auto item_or_group = detail::probed_item_or_group<Real, Form, array_count>(state.cursor);
    const auto first_array = [](int position) ADJOIN_LAMBDA {
      return ((I < position ? detail::count_arrays<Arguments>() : 0) + ...);
    };
    [&](auto&&... probes) ADJOIN_LAMBDA {
      static_cast<void>(call.kernel(item_or_group, detail::view_in(probes)...));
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
