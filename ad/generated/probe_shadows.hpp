// How a probe finds the cell of a shadow that stands for each token of a value.
#pragma once

#include <adjoin/ad/generated/marked.hpp>
#include <adjoin/ad/generated/payload.hpp>
#include <adjoin/ad/reverse/trackers.hpp>

namespace adjoin::detail {

// `bare_span` for an argument without wrappers of derivatives, on the device.
template <class Argument>
ADJOIN_INLINE auto span_in(const Argument& argument) {
  if constexpr (IsSum<Argument>) {
    return Span<std::remove_pointer_t<decltype(argument.cell)>>(argument.cell, 1);
  } else if constexpr (Styled<Argument>) {
    return argument.span;
  } else {
    return argument;
  }
}

// Where a part of a value lies in it.
template <class Whole, class Piece>
ADJOIN_INLINE Index offset_in(const Whole& whole, const Piece& piece) {
  return reinterpret_cast<const char*>(__builtin_addressof(piece)) -
         reinterpret_cast<const char*>(__builtin_addressof(whole));
}

// The element of a shadow as a kernel's view would give it: a dual number where the shadow has tangents.
template <class Shadow>
struct AdjointOf {
  using Type = typename ViewOf<Shadow, GroupForm<false, 1, 0>>::Value;
};
template <class Shadow>
struct AdjointOf<Overwritten<Shadow>> : AdjointOf<Shadow> {};

// A shadow, and the number of its first array.
template <class Shadow>
struct ProbedShadow {
  Shadow shadow;
  int array;

  ADJOIN_INLINE void describe(int traits) const {
    if constexpr (is_a<Shadow, Duplicated>) {
      values().describe(traits);
      tangents().describe(traits);
    } else if constexpr (is_a<Shadow, Overwritten>) {
      inside().describe(traits | marker::is_overwritten);
    } else if constexpr (WrapsOne<Shadow>) {
      inside().describe(traits);
    } else {
      using Element = typename decltype(detail::span_in(shadow))::Element;
      marker::describe_shadow(array, sizeof(Plain<typename Shape<std::remove_const_t<Element>>::Real>),
                              alignof(Element), traits);
    }
  }

  // Calls `visit(token, array, offset)` for each token of the value that has a cell in the element `at`. The shadow
  // stands for each scalar's tokens from `first` on. If it holds several directions, this is about one of them.
  template <int Rank, class Value, class Visit>
  ADJOIN_INLINE void for_each_cell(const Indices<Rank>& at, Value& value, const Visit& visit, int first = 0) const {
    for_each_cell_in<void>(at, value, visit, first, 0);
  }

  template <class OneDirection, int Rank, class Value, class Visit>
  ADJOIN_INLINE void for_each_cell_in(const Indices<Rank>& at, Value& value, const Visit& visit, int first,
                                      [[maybe_unused]] int direction) const {
    if constexpr (is_a<Shadow, Duplicated> || is_a<Shadow, TangentsOnly>) {
      using Adjoint = typename Shape<typename AdjointOf<Shadow>::Type>::Real;
      using Stored = decltype(adjoin::primal(std::declval<typename AdjointOf<Shadow>::Type>()));
      constexpr int stride = Tokens<typename Adjoint::Primal>::count;
      if constexpr (is_a<Shadow, Duplicated>) values().for_each_cell(at, value, visit, first);
      adjoin::unrolled<Tokens<Adjoint>::count / stride - 1>([&](int k) ADJOIN_LAMBDA {
        tangents().template for_each_cell_in<Stored>(at, value, visit, first + (k + 1) * stride, k);
      });
    } else if constexpr (WrapsOne<Shadow> || is_a<Shadow, Overwritten>) {
      inside().template for_each_cell_in<OneDirection>(at, value, visit, first, direction);
    } else {
      const auto span = detail::span_in(shadow);
      using Element = std::remove_const_t<typename decltype(span)::Element>;
      const Element element{};
      const Index start = span.layout().offset(at) * Index{sizeof(Element)};
      const auto visit_scalar = [&]<class S>([[maybe_unused]] S& scalar,
                                             [[maybe_unused]] const auto& cells) ADJOIN_LAMBDA {
        if constexpr (is_a<Carrier<std::remove_const_t<S>>, Marked>) {
          int k = first;
          detail::for_each_plain(
              [&](const auto& cell) ADJOIN_LAMBDA {
                if (k < scalar.tokens.count)
                  visit(scalar.tokens.all[k++], array, start + detail::offset_in(element, cell));
              },
              cells);
        }
      };
      if constexpr (std::is_void_v<OneDirection> || std::same_as<OneDirection, Loaded<Element>>) {
        detail::for_each_scalar(visit_scalar, value, element);
      } else {
        detail::for_each_scalar(visit_scalar, value, element[direction]);
      }
    }
  }

 private:
  template <class Part>
  ADJOIN_INLINE static ProbedShadow<Part> probed(const Part& part, int number) {
    return {part, number};
  }
  ADJOIN_INLINE auto values() const { return probed(shadow.primal, array); }
  ADJOIN_INLINE auto tangents() const {
    if constexpr (is_a<Shadow, TangentsOnly>)
      return inside();
    else
      return probed(shadow.shadow, array + detail::count_arrays<decltype(shadow.primal)>());
  }
  ADJOIN_INLINE auto inside() const {
    if constexpr (WrapsOne<Shadow>)
      return probed(shadow.argument, array);
    else
      return probed(shadow.shadow, array);
  }
};

// A stored value as an input, whose adjoint goes to the element `at` of the shadow.
template <class Real, class Stored, class Shadow, int Rank>
ADJOIN_INLINE MarkedValue<Stored, Real> marked_input(const Stored& stored, const ProbedShadow<Shadow>& shadow,
                                                     const Indices<Rank>& at) {
  auto value = adjoin::convert<MarkedValue<Stored, Real>>(stored);
  shadow.for_each_cell(at, value, [](marker::Token& token, int array, Index offset) ADJOIN_LAMBDA {
    token = marker::input(array, offset);
  });
  return value;
}

}  // namespace adjoin::detail
