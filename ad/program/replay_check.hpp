// The check that a program, or a checkpointed segment of it, does the same when it is run again.
//
// A second run that used other arrays, values or random numbers would silently give a wrong gradient. So each run
// hashes its kernels and their arguments into a digest, and the digests are compared.
#pragma once

#include <adjoin/ad/launch/constants.hpp>
#include <adjoin/ad/program/run.hpp>
#include <optional>

namespace adjoin::detail {

// A type opts in here to be hashed byte for byte. It must have neither padding nor pointers.
template <class T>
inline constexpr bool must_replay = false;

// Hashes where an array lies, or the numbers in a value. Padding and pointers may differ between two correct runs, so a
// struct is hashed only if it lists its fields.
template <class Value>
void digest_value(ProgramRun& run, [[maybe_unused]] const Value& value) {
  if constexpr (is_a<Value, Duplicated>) {
    detail::digest_value(run, value.primal);
    detail::digest_value(run, value.shadow);
  } else if constexpr (IsArray<Value> || IsSum<Value>) {
    using Element = typename decltype(detail::bare_span(value))::Element;
    constexpr bool varies = !is_a<Value, Inactive> && RealNumber<typename Shape<std::remove_const_t<Element>>::Real>;
    run.digest_memory(detail::bytes_of(detail::bare_span(value)), varies && !std::is_const_v<Element>);
  } else if constexpr (is_a<Value, std::optional>) {
    if (value) detail::digest_value(run, *value);
  } else if constexpr (is_a<Value, Iota>) {
    detail::digest_value(run, Vec{value.first, value.step});
  } else if constexpr (must_replay<Value> ||
                       ((Arithmetic<Value> || NarrowFloat<Value> || std::is_enum_v<Value>) && sizeof(Value) <= 8)) {
    run.digest_bytes(std::as_bytes(std::span(std::addressof(value), 1)));
  } else if constexpr (part_count<Value> > 0) {
    [&]<int... I>(std::integer_sequence<int, I...>) {
      (detail::digest_value(run, detail::part<I>(value)), ...);
    }(Upto<part_count<Value>>{});
  }
}

// Hashes a kernel or an argument that does not list its fields, if its padding can be told from its members.
template <class Value>
void digest_members([[maybe_unused]] ProgramRun& run, [[maybe_unused]] Value value) {
  if constexpr (std::is_class_v<Value> && !std::is_empty_v<Value> && part_count<Value> == 0 && !must_replay<Value>) {
    if (detail::clear_padding(value))
      run.digest_members(std::as_bytes(std::span(std::addressof(value), 1)), alignof(Value) >= alignof(void*));
  }
}

// Hashes a kernel or an operation: its fields, and its type, for which the address of its label stands.
template <class Action>
void digest_action(ProgramRun& run, const Action& action) {
  detail::digest_value(run, reinterpret_cast<std::uintptr_t>(&detail::label_of<Action>()));
  detail::digest_value(run, action);
}

template <class Kernel, int Rank>
void digest_launch(ProgramRun& run, const Kernel& kernel, const NDRange<Rank>& range) {
  detail::digest_action(run, kernel);
  detail::digest_value(run, range.extents);
  detail::digest_value(run, range.origin);
}

}  // namespace adjoin::detail
