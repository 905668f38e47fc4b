// How a value splits into parts, and how its real type is swapped for another.
//
// `part_count<T>` and `part<I>(value)` give vectors, arrays and structs with `ADJOIN_FIELDS` one interface.
// `for_each_scalar` recurses over it, and sums, conversions and derivatives of structs are all written with that.
// `Shape<T>` names an element's real type and rebinds it, so that a kernel which reads a `Particle<float>` can be given
// a `Particle<Dual<float>>` instead.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <adjoin/core/vec.hpp>
#include <array>
#include <cstddef>

/// Lists all the fields of a struct, inside it and in their order. The struct can then be differentiated, converted
/// and summed field by field. A list that leaves a field out does not compile.
#define ADJOIN_FIELDS(...) ADJOIN_DETAIL_ASSIGNS_ELEMENT(void) ADJOIN_DETAIL_FIELDS(__VA_ARGS__)

#define ADJOIN_DETAIL_FIELDS(...)                                                                                    \
  template <class AdjoinSelf, class AdjoinVisitor>                                                                   \
  ADJOIN_INLINE static constexpr decltype(auto) adjoin_fields(AdjoinSelf& adjoin_self, AdjoinVisitor adjoin_visit) { \
    auto& [__VA_ARGS__] = adjoin_self;                                                                               \
    return adjoin_visit(__VA_ARGS__);                                                                                \
  }

namespace adjoin {
namespace detail {

struct CountFields {
  template <class... Fields>
  ADJOIN_INLINE constexpr auto operator()(Fields&... /*fields*/) const {
    return std::integral_constant<int, sizeof...(Fields)>{};
  }
};

template <int I>
struct PickField {
  template <class First, class... Rest>
  ADJOIN_INLINE constexpr auto& operator()([[maybe_unused]] First& first, [[maybe_unused]] Rest&... rest) const {
    if constexpr (I == 0) {
      return first;
    } else {
      return PickField<I - 1>{}(rest...);
    }
  }
};

template <class T>
concept HasFields = requires(T& value) { T::adjoin_fields(value, CountFields{}); };

template <class T>
inline constexpr int part_count = 0;
template <class T, int N>
inline constexpr int part_count<Vec<T, N>> = N;
template <class T>
inline constexpr int part_count<PaddedVec3<T>> = 3;
template <class T, std::size_t N>
inline constexpr int part_count<std::array<T, N>> = N;
template <class T, std::size_t N>
inline constexpr int part_count<T[N]> = N;
template <HasFields T>
inline constexpr int part_count<T> = decltype(T::adjoin_fields(std::declval<T&>(), CountFields{}))::value;

template <int I, class T>
ADJOIN_INLINE constexpr auto& part(T& value) {
  if constexpr (HasFields<std::remove_const_t<T>>) {
    return T::adjoin_fields(value, PickField<I>{});
  } else {
    return value[I];
  }
}

template <int I, class T>
using Part = std::remove_cvref_t<decltype(detail::part<I>(std::declval<T&>()))>;

// A dual number has parts, but counts as one scalar.
template <class T>
concept Composite = (part_count<std::remove_const_t<T>> > 0) && !RealNumber<std::remove_const_t<T>>;

// These share their names with the public functions below. Argument-dependent lookup ignores a using-directive, so a
// user's unqualified call stays unambiguous even on a scalar that involves a type of `detail`, as a taped one does.
namespace no_adl {

template <bool IntoDuals = false, class Visit, class First, class... Rest>
ADJOIN_INLINE constexpr void for_each_scalar(const Visit& visit, First& first, Rest&... rest);

template <bool IntoDuals, int I, class Visit, class... Values>
ADJOIN_INLINE constexpr void visit_part(const Visit& visit, Values&... values) {
  no_adl::for_each_scalar<IntoDuals>(visit, detail::part<I>(values)...);
}

template <bool IntoDuals, class Visit, int... I, class... Values>
ADJOIN_INLINE constexpr void visit_parts(const Visit& visit, std::integer_sequence<int, I...> /*indices*/,
                                         Values&... values) {
  (no_adl::visit_part<IntoDuals, I>(visit, values...), ...);
}

// Calls `visit` on the corresponding scalars of values of one shape.
template <bool IntoDuals, class Visit, class First, class... Rest>
ADJOIN_INLINE constexpr void for_each_scalar(const Visit& visit, First& first, Rest&... rest) {
  constexpr int parts = part_count<std::remove_const_t<First>>;
  if constexpr (IntoDuals ? parts > 0 : Composite<First>) {
    static_assert(((parts == part_count<std::remove_const_t<Rest>>) && ...),
                  "adjoin: the value has another number of components than the element that it is written to");
    no_adl::visit_parts<IntoDuals>(visit, Upto<parts>{}, first, rest...);
  } else {
    visit(first, rest...);
  }
}

// The same on their plain numbers, those inside dual numbers included.
template <class Visit, class... Values>
ADJOIN_INLINE constexpr void for_each_plain(const Visit& visit, Values&... values) {
  no_adl::for_each_scalar<true>(visit, values...);
}

}  // namespace no_adl

using namespace no_adl;

template <class A, class B>
constexpr bool same_shape();

template <class A, class B, int... I>
constexpr bool same_shape_in_parts(std::integer_sequence<int, I...> /*indices*/) {
  return (detail::same_shape<Part<I, A>, Part<I, B>>() && ...);
}

template <class A, class B>
constexpr bool same_shape() {
  if constexpr (Composite<A> && Composite<B> && part_count<A> == part_count<B>) {
    return detail::same_shape_in_parts<A, B>(Upto<part_count<A>>{});
  } else {
    return !Composite<A> && !Composite<B>;
  }
}

// The number of scalars of one type in a T. The type `void` counts all plain numbers.
template <class T, class Wanted>
constexpr int scalars_in() {
  if constexpr (part_count<T> > 0 && !std::same_as<T, Wanted>) {
    return []<int... I>(std::integer_sequence<int, I...>) {
      return (detail::scalars_in<Part<I, T>, Wanted>() + ...);
    }(Upto<part_count<T>>{});
  } else {
    return std::same_as<T, Wanted> || std::is_void_v<Wanted> ? 1 : 0;
  }
}

// Whether a T holds nothing but plain numbers of one type.
template <class T, class Plain>
concept MadeOf = (detail::scalars_in<T, Plain>() == detail::scalars_in<T, void>());

// Negates each scalar that can be negated, and leaves the rest, such as enumerations. Integers wrap around.
template <class T>
ADJOIN_INLINE T negated(T value) {
  detail::for_each_scalar(
      []<class S>([[maybe_unused]] S& scalar) ADJOIN_LAMBDA {
        if constexpr (std::integral<S>)
          scalar = Difference{}(S{}, scalar);
        else if constexpr (!std::is_enum_v<S> && requires { -scalar; })
          scalar = -scalar;
        else if constexpr (!std::is_enum_v<S> && requires { S{} - scalar; })
          scalar = S{} - scalar;
      },
      value);
  return value;
}

// The real type of an element, and the same element over another real type. Elements without one stay as they are.
template <class T>
struct Shape {
  using Real = T;
  template <class To>
  using With = std::conditional_t<RealNumber<T>, To, T>;
};

template <class T, int N>
struct Shape<Vec<T, N>> {
  using Real = typename Shape<T>::Real;
  template <class To>
  using With = Vec<typename Shape<T>::template With<To>, N>;
};

template <class T>
struct Shape<PaddedVec3<T>> : Shape<Vec3<T>> {};

template <class T, std::size_t N>
struct Shape<std::array<T, N>> {
  using Real = typename Shape<T>::Real;
  template <class To>
  using With = std::array<typename Shape<T>::template With<To>, N>;
};

template <template <class> class Struct, RealNumber T>
  requires HasFields<Struct<T>> && Composite<Struct<T>>
struct Shape<Struct<T>> {
  using Real = T;
  template <class To>
  using With = Struct<To>;
};

template <template <class, auto> class Struct, RealNumber T, auto N>
  requires HasFields<Struct<T, N>> && Composite<Struct<T, N>>
struct Shape<Struct<T, N>> {
  using Real = T;
  template <class To>
  using With = Struct<To, N>;
};

template <class T, class To>
using Rebind = typename Shape<T>::template With<To>;

// What a kernel gets when it reads a stored T. Padding matters only in memory, so it is dropped.
template <class T>
struct LoadedAs {
  using Type = T;
};
template <class T>
struct LoadedAs<PaddedVec3<T>> {
  using Type = Vec3<T>;
};
template <class T>
using Loaded = typename LoadedAs<std::remove_const_t<T>>::Type;

template <class T>
struct RealOf {
  using Type = typename Shape<T>::Real;
};
template <class T>
  requires(!Composite<T>) && requires { typename T::Value; }
struct RealOf<T> : RealOf<typename T::Value> {};

// The type with which to declare a variable that takes a T and either of the operands that gave it.
template <class T>
struct DeclaredAs {
  using Type = T;
};

template <class First, class... Rest>
struct CommonReal {
  using Type = First;
};
template <class First, class Second, class... Rest>
struct CommonReal<First, Second, Rest...>
    : CommonReal<typename DeclaredAs<decltype(std::declval<First>() + std::declval<Second>())>::Type, Rest...> {};
template <RealNumber Same, class... Rest>
struct CommonReal<Same, Same, Rest...> : CommonReal<Same, Rest...> {};

struct Assign {
  template <class To, class From>
  ADJOIN_INLINE constexpr void operator()(To& to, const From& from) const {
    to = static_cast<To>(from);  // NOLINT(bugprone-signed-char-misuse): an int8_t is a number.
  }
};

struct AddTo {
  template <class To, class From>
  ADJOIN_INLINE constexpr void operator()(To& to, const From& from) const {
    if constexpr (!std::is_enum_v<To>) to = static_cast<To>(Sum{}(to, static_cast<To>(from)));
  }
};

}  // namespace detail

/// The real type of one or more arrays or values in a kernel: `real_t<decltype(x)> sum = 0`. Under differentiation it
/// carries derivatives as soon as one of them does.
template <class... T>
  requires(sizeof...(T) > 0)
using real_t = typename detail::CommonReal<typename detail::RealOf<std::remove_cvref_t<T>>::Type...>::Type;

/// A scalar, vector or struct like T, over another real type.
template <class T, RealNumber Real>
using rebind_t = detail::Rebind<T, Real>;

/// Types whose vectors, arrays and structs nest alike and have equally many parts, so that their scalars correspond one
/// to one. The scalars' own types may differ.
template <class A, class B>
concept SameShape = detail::same_shape<std::remove_cvref_t<A>, std::remove_cvref_t<B>>();

/// A scalar, vector or struct whose plain numbers, those inside a `Dual` included, all have the type `Number`.
template <class T, class Number>
concept MadeOf = detail::MadeOf<T, Number>;

/// Calls `visit` on each scalar of a value, in the order of its fields, or on the corresponding scalars of several
/// values at once. It descends into vectors, arrays and structs with `ADJOIN_FIELDS`. Anything else is one scalar, such
/// as an integer field or a number with derivatives. Scalars are passed by reference, and the traversal is unrolled.
template <class Visit, class First, class... Rest>
  requires(SameShape<First, Rest> && ...)
ADJOIN_INLINE constexpr void for_each_scalar(const Visit& visit, First&& first, Rest&&... rest) {
  detail::for_each_scalar(visit, first, rest...);
}

/// `for_each_scalar`, which also descends into each `Dual`: first its value, then its tangents.
template <class Visit, class First, class... Rest>
  requires(SameShape<First, Rest> && ...)
ADJOIN_INLINE constexpr void for_each_plain(const Visit& visit, First&& first, Rest&&... rest) {
  detail::for_each_scalar<true>(visit, first, rest...);
}

/// `to += from` for a scalar, vector or struct, scalar by scalar, which needs no operator from the user.
template <Storable To, Storable From>
ADJOIN_INLINE constexpr void accumulate(To& to, const From& from) {
  detail::for_each_scalar(detail::AddTo{}, to, from);
}

/// A scalar, vector or struct with each of its reals multiplied by `factor`.
template <Storable T, Scalar S>
ADJOIN_INLINE constexpr T scaled(T value, const S& factor) {
  detail::for_each_scalar(
      [&]<class R>([[maybe_unused]] R& scalar) ADJOIN_LAMBDA {
        if constexpr (RealNumber<R>) scalar = static_cast<R>(scalar * factor);
      },
      value);
  return value;
}

/// Converts a scalar, vector or struct to another precision, scalar by scalar.
template <class To, class From>
  requires std::default_initializable<To>
ADJOIN_INLINE constexpr To convert(const From& from) {
  if constexpr (std::same_as<To, From>) {
    return from;
  } else if constexpr (detail::Composite<To> && !detail::Composite<From> && std::is_assignable_v<To&, const From&>) {
    To to{};
    to = from;
    return to;
  } else {
    To to{};
    detail::for_each_scalar(detail::Assign{}, to, from);
    return to;
  }
}

}  // namespace adjoin
