// A source whose elements have another type than the destination's, which is converted before it is moved.
#pragma once

#include <adjoin/ad/program/recorder.hpp>

namespace adjoin::detail::scattering {

struct ConvertElements {
  static constexpr const char* label = "adjoin::scatter::convert";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto from) const {
    const auto at = detail::as_position(item.indices());
    if constexpr (NarrowFloat<typename decltype(from)::Value>)
      to.store(at, static_cast<float>(from[at]));
    else
      to.store(at, from[at]);
  }
};

// Calls `use` with a dense copy of the source that has elements of type T. A program records the copying.
template <class T, class Q, class Source, class Use>
void with_converted(Q& queue, const Source& source, const Use& use) {
  using From = ElementOf<Source>;
  static_assert(SameShape<T, From>, "adjoin: the elements of the source and the destination need equally many parts");
  static_assert(!std::integral<typename Shape<T>::Real> || std::integral<typename Shape<From>::Real>,
                "adjoin: a destination of integers would cut off the fractions of this source; round it first");
  constexpr int rank = SpanType<Source>::rank;
  const auto from = adjoin::read_only(source);
  const auto convert_to = [&](Span<T, rank> to) {
    if constexpr (Varies<Span<T>> || !Varies<Span<From>>)
      adjoin::launch(queue, ConvertElements{}, from.extents(), to, from);
    else
      adjoin::launch(queue, ConvertElements{}, from.extents(), to, adjoin::inactive(from));
    use(adjoin::read_only(to));
  };
  if constexpr (Recording<Q>) {
    convert_to(adjoin::zeros<T>(queue, from.extents()));
  } else {
    std::byte* const memory = QueueAccess::workspace(queue, Workspace::converted, from.size() * Index{sizeof(T)});
    convert_to({reinterpret_cast<T*>(memory), Dense<rank>{from.extents()}});
  }
}

}  // namespace adjoin::detail::scattering
