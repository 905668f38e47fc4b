// Finds inputs of a kernel that look as if they had derivatives, but can only be read as constants.
#pragma once

#include <adjoin/ad/launch/constant_warnings.hpp>
#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/scalars/dual.hpp>

namespace adjoin::detail {

// Whether an element has reals that keep their type when its real type is swapped for one with derivatives.
template <class Element, class Swapped = Rebind<Element, Dual<float>>>
inline constexpr bool has_constant_fields = std::floating_point<typename Shape<Element>::Real> &&
                                            detail::scalars_in<Element, float>() +
                                                    detail::scalars_in<Element, double>() >
                                                detail::scalars_in<Swapped, Dual<float>>();

// The bytes of a kernel or an argument in which a span or a pointer may lie. The arrays of a launch have none.
template <class Value>
std::span<const std::byte> opaque_bytes([[maybe_unused]] const Value& value) {
  if constexpr (is_a<Value, Duplicated>) {
    return detail::opaque_bytes(value.primal);
  } else if constexpr (IsArray<Value> || IsSum<Value> || Scalar<Value> || alignof(Value) < alignof(void*)) {
    return {};
  } else {
    return std::as_bytes(std::span(std::addressof(value), 1));
  }
}

// Zeroes the padding of a value, and tells whether the compiler could. g++ 12 cannot for a lambda, but says so only
// after it has been asked about assignment.
template <class Value>
bool clear_padding([[maybe_unused]] Value& value) {
  // NOLINTNEXTLINE(bugprone-branch-clone): they are the same only for a compiler that never can.
  if constexpr (std::is_copy_assignable_v<Value> ? std::is_trivially_copyable_v<Value> : __is_trivially_copyable(Value))
    return ADJOIN_DETAIL_CLEAR_PADDING(std::addressof(value));
  else
    return false;
}

// The same of a copy, whose padding is first cleared, since it may hold addresses that were left on the stack.
template <class Value>
std::span<const std::byte> opaque_members(Value& copy) {
  if constexpr (!IsArray<Value> && !IsSum<Value>) detail::clear_padding(copy);
  return detail::opaque_bytes(copy);
}

template <class Argument>
constexpr bool duplicates_constant_fields() {
  if constexpr (!is_a<Argument, Duplicated>)
    return false;
  else if constexpr (IsArray<Argument> || IsSum<Argument>)
    return has_constant_fields<typename decltype(detail::bare_span(std::declval<Argument>()))::Value>;
  else
    return has_constant_fields<CoreOf<Argument>>;
}

// Both checks, for `forward` and `reverse`.
template <class Kernel, class... Arguments>
void check_constants(std::span<const Footprint> footprints, const Kernel& kernel, const Arguments&... arguments) {
  int position = 0;
  const auto check = [&]<class Value>(Value value) {
    if constexpr (detail::duplicates_constant_fields<Value>())
      detail::warn_of_constant_field(detail::label_of<Kernel>(), position);
    if (const auto bytes = detail::opaque_members(value); !bytes.empty())
      detail::check_hidden_arrays(detail::label_of<Kernel>(), footprints, position, bytes);
    ++position;
  };
  check(kernel);
  (check(arguments), ...);
}

}  // namespace adjoin::detail
