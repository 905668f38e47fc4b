// What a stretch of a program must do alike when it is run again from a checkpoint.
#pragma once

#include <adjoin/ad/duplicated.hpp>
#include <adjoin/ad/journal.hpp>

namespace adjoin::detail {

// Notes where an array of reals with derivatives lies, or the numbers in a value. Padding and pointers may differ from
// run to run, so a struct counts only if it lists its fields.
template <class Value>
void witness_value(Journal& journal, [[maybe_unused]] const Value& value) {
  if constexpr (is_a<Value, Duplicated>) {
    detail::witness_value(journal, value.primal);
    detail::witness_value(journal, value.shadow);
  } else if constexpr (IsArray<Value> || IsSum<Value>) {
    using Element = typename decltype(detail::bare_span(value))::Element;
    if constexpr (!is_a<Value, Inactive> && RealNumber<typename Shape<std::remove_const_t<Element>>::Real>)
      journal.witness_memory(detail::bytes_of(detail::bare_span(value)), !std::is_const_v<Element>);
  } else {
    detail::for_each_scalar(
        [&]<class S>([[maybe_unused]] const S& scalar) {
          if constexpr ((Arithmetic<S> || std::is_enum_v<S>) && sizeof(S) <= 8)
            journal.witness(std::as_bytes(std::span(&scalar, 1)));
        },
        value);
  }
}

template <class Kernel, int Rank>
void witness_launch(Journal& journal, const Kernel& kernel, const NDRange<Rank>& range) {
  detail::witness_value(journal, reinterpret_cast<std::uintptr_t>(&detail::label_of<Kernel>()));
  detail::witness_value(journal, kernel);
  detail::witness_value(journal, range.extents);
}

}  // namespace adjoin::detail
