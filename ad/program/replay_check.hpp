// What a stretch of a program must do alike when it is run again from a checkpoint.
#pragma once

#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/program/journal.hpp>
#include <optional>

namespace adjoin::detail {

// Types that have neither padding nor pointers, and so are compared byte for byte.
template <class T>
inline constexpr bool must_replay = false;

// Notes where an array lies, or the numbers in a value. Padding and pointers may differ from run to run, so a struct
// counts only if it lists its fields.
template <class Value>
void digest_value(Journal& journal, [[maybe_unused]] const Value& value) {
  if constexpr (is_a<Value, Duplicated>) {
    detail::digest_value(journal, value.primal);
    detail::digest_value(journal, value.shadow);
  } else if constexpr (IsArray<Value> || IsSum<Value>) {
    using Element = typename decltype(detail::bare_span(value))::Element;
    constexpr bool varies = !is_a<Value, Inactive> && RealNumber<typename Shape<std::remove_const_t<Element>>::Real>;
    journal.digest_memory(detail::bytes_of(detail::bare_span(value)), varies && !std::is_const_v<Element>);
  } else if constexpr (is_a<Value, std::optional>) {
    if (value) detail::digest_value(journal, *value);
  } else if constexpr (is_a<Value, Iota>) {
    detail::digest_value(journal, Vec{value.first, value.step});
  } else if constexpr (must_replay<Value> ||
                       ((Arithmetic<Value> || NarrowFloat<Value> || std::is_enum_v<Value>) && sizeof(Value) <= 8)) {
    journal.digest_bytes(std::as_bytes(std::span(std::addressof(value), 1)));
  } else if constexpr (part_count<Value> > 0) {
    [&]<int... I>(std::integer_sequence<int, I...>) {
      (detail::digest_value(journal, detail::part<I>(value)), ...);
    }(Upto<part_count<Value>>{});
  }
}

// A kernel or an operation: its type and its fields.
template <class Action>
void digest_action(Journal& journal, const Action& action) {
  detail::digest_value(journal, reinterpret_cast<std::uintptr_t>(&detail::label_of<Action>()));
  detail::digest_value(journal, action);
}

template <class Kernel, int Rank>
void digest_launch(Journal& journal, const Kernel& kernel, const NDRange<Rank>& range) {
  detail::digest_action(journal, kernel);
  detail::digest_value(journal, range.extents);
}

}  // namespace adjoin::detail
