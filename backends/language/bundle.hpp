// A struct of arrays as one argument.
//
// Each call that takes a kernel first has `unbundled` turn the struct's fields into arguments of their own, and wrap
// the kernel in a `Regrouping`, which puts their views together again under the same names. So nothing else in the
// library knows of such structs.
#pragma once

#include <adjoin/backends/language/binding.hpp>

/// Lists all the fields of a struct that holds arrays or Kokkos Views, inside it and in their order. A kernel then
/// receives a struct with fields of the same names, each as if it had been an argument.
#define ADJOIN_ARRAYS(...)                                                                \
  using AdjoinListsArrays = void;                                                         \
  template <int ADJOIN_DETAIL_FOR_EACH(ADJOIN_DETAIL_FIELD_TYPE, __VA_ARGS__)>            \
  struct AdjoinInKernel {                                                                 \
    ADJOIN_DETAIL_FOR_EACH(ADJOIN_DETAIL_FIELD, __VA_ARGS__)                              \
  };                                                                                      \
  template <class AdjoinSelf, class AdjoinVisitor>                                        \
  static auto adjoin_arrays(AdjoinSelf& adjoin_self, const AdjoinVisitor& adjoin_visit) { \
    auto& [__VA_ARGS__] = adjoin_self;                                                    \
    return adjoin_visit(__VA_ARGS__);                                                     \
  }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_FIELD_TYPE(name) , class AdjoinTypeOf##name
#define ADJOIN_DETAIL_FIELD(name) AdjoinTypeOf##name name;

// Each scan of the text expands one more name, and there are more than 64 scans.
#define ADJOIN_DETAIL_FOR_EACH(DO, ...) \
  ADJOIN_DETAIL_SCAN_16(                \
      ADJOIN_DETAIL_SCAN_16(ADJOIN_DETAIL_SCAN_16(ADJOIN_DETAIL_SCAN_16(ADJOIN_DETAIL_FOR_NEXT(DO, __VA_ARGS__)))))
#define ADJOIN_DETAIL_FOR_NEXT(DO, name, ...) \
  DO(name) __VA_OPT__(ADJOIN_DETAIL_FOR_AGAIN ADJOIN_DETAIL_CALL(DO, __VA_ARGS__))
#define ADJOIN_DETAIL_FOR_AGAIN() ADJOIN_DETAIL_FOR_NEXT
#define ADJOIN_DETAIL_CALL ()
#define ADJOIN_DETAIL_SCAN_16(...) \
  ADJOIN_DETAIL_SCAN_4(ADJOIN_DETAIL_SCAN_4(ADJOIN_DETAIL_SCAN_4(ADJOIN_DETAIL_SCAN_4(__VA_ARGS__))))
#define ADJOIN_DETAIL_SCAN_4(...) \
  ADJOIN_DETAIL_SCAN(ADJOIN_DETAIL_SCAN(ADJOIN_DETAIL_SCAN(ADJOIN_DETAIL_SCAN(__VA_ARGS__))))
#define ADJOIN_DETAIL_SCAN(...) __VA_ARGS__
// NOLINTEND(bugprone-macro-parentheses)

namespace adjoin {
namespace detail {

// Specialised for a wrapper that applies to each field of a struct, with a function `get` that gives a `Bundle`.
template <class Argument>
struct AsBundle;

template <class Struct, class... Fields>
struct AsBundle<Bundle<Struct, Fields...>> {
  static Bundle<Struct, Fields...> get(const Bundle<Struct, Fields...>& argument) { return argument; }
};

template <class Argument>
concept IsBundle = requires { &AsBundle<Argument>::get; };

// How one of the kernel's parameters is made from the views, of which it takes `count`, from the view `First` on.
struct OneView {
  static constexpr int count = 1;

  template <int First, class... Views>
  ADJOIN_INLINE static auto build(const Views&... views) {
    return PickField<First>{}(views...);
  }
};

template <class... Parts>
constexpr int views_before(int part) {
  constexpr int counts[] = {Parts::count...};
  int before = 0;
  for (int k = 0; k < part; ++k) before += counts[k];
  return before;
}

template <class Struct, class... Parts>
struct ViewsOf {
  static constexpr int count = (Parts::count + ...);

  template <int First, class... Views>
  ADJOIN_INLINE static auto build(const Views&... views) {
    return build_fields<First>(Upto<sizeof...(Parts)>{}, views...);
  }

  template <int First, int... I, class... Views>
  ADJOIN_INLINE static auto build_fields(std::integer_sequence<int, I...> /*indices*/, const Views&... views) {
    return join(Parts::template build<First + detail::views_before<Parts...>(I)>(views...)...);
  }

  template <class... Fields>
  ADJOIN_INLINE static auto join(const Fields&... fields) {
    return typename Struct::template AdjoinInKernel<0, Fields...>{fields...};
  }
};

template <class Kernel>
const std::string& label_of();

// It derives from the kernel for the sake of what that declares, such as its `group_shape`.
template <class Kernel, class Positions, class... Parts>
struct Regrouping;

template <class Kernel, int... I, class... Parts>
struct Regrouping<Kernel, std::integer_sequence<int, I...>, Parts...> : Kernel {
  static std::string label() { return detail::label_of<Kernel>(); }

  template <class Part, int Position, class... Views>
  using Built = decltype(Part::template build<detail::views_before<Parts...>(Position)>(std::declval<Views>()...));

  template <class Who, class... Views>
    requires std::is_invocable_v<const Kernel&, const Who&, const Built<Parts, I, Views...>&...>
  ADJOIN_KERNEL void operator()(const Who& who, const Views&... views) const {
    call(who, Parts::template build<detail::views_before<Parts...>(I)>(views...)...);
  }

  template <class... Parameters>
  ADJOIN_INLINE void call(const Parameters&... parameters) const {
    static_cast<void>(static_cast<const Kernel&>(*this)(parameters...));
  }
};

template <class Argument>
struct Unbundling {
  using Part = OneView;
  static std::tuple<Argument> leaves(const Argument& argument) { return std::tuple<Argument>(argument); }
};

template <IsBundle Argument>
struct Unbundling<Argument> {
  template <class Struct, class... Fields>
  static ViewsOf<Struct, typename Unbundling<Fields>::Part...> part_of(const Bundle<Struct, Fields...>&);
  using Part = decltype(part_of(AsBundle<Argument>::get(std::declval<Argument>())));

  static auto leaves(const Argument& argument) {
    return std::apply(
        []<class... Fields>(const Fields&... fields) { return std::tuple_cat(Unbundling<Fields>::leaves(fields)...); },
        AsBundle<Argument>::get(argument).fields);
  }
};

// Calls `call(arguments...)` with each struct of arrays replaced by its fields.
template <class Call, class... Arguments>
auto with_fields(const Call& call, const Arguments&... arguments) {
  return std::apply(call, std::tuple_cat(Unbundling<Arguments>::leaves(arguments)...));
}

// Calls `call(kernel, arguments...)` in the same way, with a kernel that takes those fields.
template <class Call, class Kernel, class... Arguments>
auto unbundled(const Call& call, const Kernel& kernel, const Arguments&... arguments) {
  static_assert(
      CopiesAsBytes<Kernel>,
      "adjoin: a kernel must be trivially copyable, so it cannot hold or capture a View or an Array; pass each "
      "as an argument, which also lets it have derivatives");
  if constexpr (!CopiesAsBytes<Kernel>) {
    return;
  } else if constexpr ((IsBundle<Arguments> || ...)) {
    const Regrouping<Kernel, Upto<sizeof...(Arguments)>, typename Unbundling<Arguments>::Part...> regrouping{kernel};
    return detail::with_fields([&](const auto&... fields) { return call(regrouping, fields...); }, arguments...);
  } else {
    return call(kernel, arguments...);
  }
}

template <class Argument>
auto with_read_only_arrays(const Argument& argument) {
  if constexpr (ArrayLike<Argument>)
    return adjoin::read_only(argument);
  else
    return argument;
}

template <class Struct, class... Fields>
auto with_read_only_arrays(const Bundle<Struct, Fields...>& argument) {
  return std::apply([](const Fields&... fields) { return detail::bundle<Struct>(with_read_only_arrays(fields)...); },
                    argument.fields);
}

}  // namespace detail

/// A struct of arrays, all of which a kernel can only read.
template <detail::ListsArrays Struct>
auto read_only(Struct&& arrays) {
  return detail::with_read_only_arrays(detail::as_argument(arrays));
}

}  // namespace adjoin
