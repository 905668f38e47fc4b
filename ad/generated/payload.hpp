// A call of `reverse` as a generated adjoint gets it: the bytes of its kernel and arguments, and a list of its arrays.
#pragma once

#include <adjoin/ad/launch/forward.hpp>

namespace adjoin::detail {

// The type of a call. Its name is the key by which the call finds its adjoint.
template <bool KeepSums, int Rank, class Kernel, class... Arguments>
struct Payload {
  Reporter language_faults;
  Reporter derivative_faults;
  std::uint64_t aliased;  // A bit for each argument that must not be written.
  Kernel kernel;
  Slots<Upto<sizeof...(Arguments)>, Arguments...> arguments;
};

// The elements of a local array of T and of its shadow, in a call whose tape would compute with `Real`.
template <class Real, class T>
struct LocalElements {
  static constexpr bool is_active = false;
  using Stored = T;
  using Adjoint = T;
};
template <class Real, class T>
  requires RealNumber<typename Shape<T>::Real>
struct LocalElements<Real, T> {
  static constexpr bool is_active = true;
  using Number = typename Shape<T>::Real;
  using Stored = Rebind<T, typename WithPlain<Real, Number>::Type>;
  using Adjoint = Rebind<
      T,
      typename WithPlain<Real, std::conditional_t<(sizeof(Number) > sizeof(Plain<Real>)), Number, Plain<Real>>>::Type>;
};

template <class Argument>
concept WrapsOne = is_a<Argument, Inactive> || is_a<Argument, TangentsOnly>;

// Calls `visit(span)` for each array and sum in an argument, values before shadows.
template <class Argument, class Visit>
void for_each_array([[maybe_unused]] const Argument& argument, [[maybe_unused]] const Visit& visit) {
  if constexpr (is_a<Argument, Duplicated>) {
    detail::for_each_array(argument.primal, visit);
    detail::for_each_array(argument.shadow, visit);
  } else if constexpr (WrapsOne<Argument>) {
    detail::for_each_array(argument.argument, visit);
  } else if constexpr (is_a<Argument, Overwritten>) {
    detail::for_each_array(argument.shadow, visit);
  } else if constexpr (IsArray<Argument> || IsSum<Argument>) {
    visit(detail::bare_span(argument));
  }
}

// The sum of `measure(std::type_identity<Held>{})` over what an argument holds inside its wrappers. The measure of
// values is multiplied by `weight` before that of their shadow is added.
template <class Argument, class Measure>
constexpr std::uint64_t measure_held(Measure measure, [[maybe_unused]] std::uint64_t weight) {
  if constexpr (is_a<Argument, Duplicated>) {
    return detail::measure_held<decltype(Argument::primal)>(measure, weight) * weight +
           detail::measure_held<decltype(Argument::shadow)>(measure, weight);
  } else if constexpr (WrapsOne<Argument>) {
    return detail::measure_held<decltype(Argument::argument)>(measure, weight);
  } else if constexpr (is_a<Argument, Overwritten>) {
    return detail::measure_held<decltype(Argument::shadow)>(measure, weight);
  } else {
    return measure(std::type_identity<Argument>{});
  }
}

// How many arrays `for_each_array` visits. A local array counts as two, its values and their shadow.
template <class Argument>
constexpr int count_arrays() {
  const auto count = []<class Held>(std::type_identity<Held> /*held*/) {
    return is_a<Held, Local> ? 2 : (IsArray<Held> || IsSum<Held> ? 1 : 0);
  };
  return static_cast<int>(detail::measure_held<Argument>(count, 1));
}

inline constexpr std::uint64_t hash_multiplier = 0x100000001b3;

// A hash of a type's own name, without its scope and its template arguments. That much all compilers spell alike.
template <class T>
constexpr std::uint64_t hash_of_bare_name() {
  const char* const text = __PRETTY_FUNCTION__;
  int at = 0;
  while (text[at] != '=') ++at;
  std::uint64_t hash = 0;
  for (int depth = 0; text[at] != '\0' && (depth > 0 || (text[at] != ';' && text[at] != ']')); ++at) {
    const char letter = text[at];
    if (letter == '<' || letter == '(' || letter == '[') ++depth;
    if (depth == 0)
      hash = letter == ':' || letter == ' ' ? 0 : hash * hash_multiplier + static_cast<unsigned char>(letter);
    if (letter == '>' || letter == ')' || letter == ']') --depth;
  }
  return hash;
}

template <class... Numbers>
constexpr std::uint64_t hash_of_numbers(Numbers... numbers) {
  std::uint64_t hash = 0;
  ((hash = hash * hash_multiplier + numbers), ...);
  return hash;
}

template <class T>
constexpr std::uint64_t hash_of_element() {
  return []<int... I>(std::integer_sequence<int, I...> /*fields*/) {
    return detail::hash_of_numbers(sizeof(T), alignof(T), detail::hash_of_element<Part<I, T>>()...);
  }(Upto<(HasFields<T> || part_count<T> == 0 ? part_count<T> : 1)>{});
}

struct HashOfHeld {
  template <class T, class Layout>
  constexpr std::uint64_t operator()(std::type_identity<Local<T, Layout>> /*local*/) const {
    return detail::hash_of_element<T>();
  }
  template <class Held>
  constexpr std::uint64_t operator()(std::type_identity<Held> /*held*/) const {
    if constexpr (IsArray<Held> || IsSum<Held>) {
      using Element = typename decltype(detail::bare_span(std::declval<Held>()))::Element;
      return detail::hash_of_element<std::remove_const_t<Element>>();
    } else {
      return detail::hash_of_numbers(sizeof(Held), alignof(Held));
    }
  }
};

// A hash of the sizes and alignments in a call, down to the fields of its arrays' elements. An adjoint has clang's in
// its addresses, so it serves only a compiler that agrees. g++ does not if a struct has two `alignas`, for example.
template <class Call>
inline constexpr std::uint64_t layout_of = 0;
template <bool KeepSums, int Rank, class Kernel, class... Arguments>
inline constexpr std::uint64_t layout_of<Payload<KeepSums, Rank, Kernel, Arguments...>> =
    detail::hash_of_numbers(sizeof(Payload<KeepSums, Rank, Kernel, Arguments...>), sizeof(Kernel), alignof(Kernel),
                            sizeof(Arguments)..., detail::measure_held<Arguments>(HashOfHeld{}, hash_multiplier)...);

// What can be known of a call at compile time under any compiler. Different calls may share a fingerprint, so it never
// chooses an adjoint. It only tells that every such call has one, and that no tape need be compiled.
template <class Call>
inline constexpr std::uint64_t fingerprint_of = 0;
template <bool KeepSums, int Rank, class Kernel, class... Arguments>
inline constexpr std::uint64_t fingerprint_of<Payload<KeepSums, Rank, Kernel, Arguments...>> = detail::hash_of_numbers(
    detail::hash_of_bare_name<Kernel>(), KeepSums, Rank, layout_of<Payload<KeepSums, Rank, Kernel, Arguments...>>);

}  // namespace adjoin::detail
