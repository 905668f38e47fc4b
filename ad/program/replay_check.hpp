// The check that a checkpointed segment does the same when it is run again.
//
// A second run that used other arrays, values or random numbers would silently give a wrong gradient. So each run
// hashes its kernels and their arguments into the journal's digest, and `checkpointed` compares the two digests.
#pragma once

#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/program/journal.hpp>
#include <optional>

namespace adjoin::detail {

// A type opts in here to be hashed byte for byte. It must have neither padding nor pointers.
template <class T>
inline constexpr bool must_replay = false;

// Hashes where an array lies, or the numbers in a value. Padding and pointers may differ between two correct runs, so a
// struct is hashed only if it lists its fields.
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

// Hashes a kernel or an operation: its fields, and its type, for which the address of its label stands.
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
