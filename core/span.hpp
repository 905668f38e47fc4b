// Non-owning views of arrays of rank 1 to 6, dense or strided.
#pragma once

#include <adjoin/core/components.hpp>
#include <adjoin/core/scalar.hpp>
#include <adjoin/core/vec.hpp>

namespace adjoin {

/// One index or extent for each dimension.
template <int Rank>
using Indices = Vec<Index, Rank>;

namespace detail {

inline constexpr int max_rank = 6;

// A position is a plain index at rank 1, and is written `{i, j}` above.
template <int Rank>
using Position = std::conditional_t<Rank == 1, Index, Indices<Rank>>;

template <class T, int Rank>
ADJOIN_INLINE constexpr T product(const Vec<T, Rank>& extents) {
  T result = extents[0];
  for (int d = 1; d < Rank; ++d) result *= extents[d];
  return result;
}

// Row-major: the last index runs fastest.
template <class T, class U, int Rank>
ADJOIN_INLINE constexpr T flatten(const Vec<T, Rank>& at, const Vec<U, Rank>& extents) {
  T result = at[0];
  adjoin::unrolled<Rank - 1>([&](int d) ADJOIN_LAMBDA { result = result * extents[d + 1] + at[d + 1]; });
  return result;
}

template <class T, int Rank>
ADJOIN_INLINE constexpr Vec<T, Rank> unflatten(std::type_identity_t<T> linear, const Vec<T, Rank>& extents) {
  using Unsigned = std::make_unsigned_t<T>;
  auto rest = static_cast<Unsigned>(linear);
  Vec<T, Rank> at{};
  adjoin::unrolled<Rank - 1>([&](int back) ADJOIN_LAMBDA {
    const auto extent = static_cast<Unsigned>(extents[Rank - 1 - back]);
    at[Rank - 1 - back] = static_cast<T>(rest % extent);
    rest /= extent;
  });
  at[0] = static_cast<T>(rest);
  return at;
}

template <int Rank>
ADJOIN_INLINE constexpr Indices<Rank> row_major_strides(const Indices<Rank>& extents) {
  Indices<Rank> strides{};
  strides[Rank - 1] = 1;
  for (int d = Rank - 1; d > 0; --d) strides[d - 1] = strides[d] * extents[d];
  return strides;
}

template <int Rank>
struct Dense {
  static constexpr int rank = Rank;
  Indices<Rank> sizes{};

  ADJOIN_INLINE constexpr Indices<Rank> extents() const { return sizes; }
  ADJOIN_INLINE constexpr Indices<Rank> strides() const { return detail::row_major_strides(sizes); }
  ADJOIN_INLINE constexpr Index offset(const Indices<Rank>& at) const { return detail::flatten(at, sizes); }
};

template <Index... Extents>
struct Fixed {
  static constexpr int rank = sizeof...(Extents);

  ADJOIN_INLINE constexpr Indices<rank> extents() const { return {Extents...}; }
  ADJOIN_INLINE constexpr Indices<rank> strides() const { return detail::row_major_strides(extents()); }
  ADJOIN_INLINE constexpr Index offset(const Indices<rank>& at) const { return detail::flatten(at, extents()); }
};

template <int Rank>
struct Strided {
  static constexpr int rank = Rank;
  Indices<Rank> sizes{};
  Indices<Rank> steps{};

  ADJOIN_INLINE constexpr Indices<Rank> extents() const { return sizes; }
  ADJOIN_INLINE constexpr Indices<Rank> strides() const { return steps; }
  ADJOIN_INLINE constexpr Index offset(const Indices<Rank>& at) const { return adjoin::dot(at, steps); }
};

template <class Layout>
inline constexpr bool is_strided = std::same_as<Layout, Strided<Layout::rank>>;

}  // namespace detail

/// Elements of type T in memory that the backend can reach. Use it as `Span` or `StridedSpan`.
template <Storable T, class Layout>
  requires(Layout::rank >= 1 && Layout::rank <= detail::max_rank)
class BasicSpan {
 public:
  using Element = T;
  using Value = detail::Loaded<T>;
  static constexpr int rank = Layout::rank;

  constexpr BasicSpan() = default;
  ADJOIN_INLINE constexpr BasicSpan(T* data, const Layout& layout) : data_(data), layout_(layout) {}

  /// A dense span: `Span<float, 2>(pointer, rows, columns)`.
  template <std::integral... Extents>
    requires(sizeof...(Extents) == rank && !detail::is_strided<Layout>)
  ADJOIN_INLINE constexpr BasicSpan(T* data, Extents... extents)
      : data_(data), layout_{{static_cast<Index>(extents)...}} {}

  /// A strided span. Strides count elements.
  ADJOIN_INLINE constexpr BasicSpan(T* data, const Indices<rank>& extents, const Indices<rank>& strides)
    requires detail::is_strided<Layout>
      : data_(data), layout_{extents, strides} {}

  /// Adds const.
  template <class U>
    requires std::same_as<const U, T> && (!std::same_as<U, T>)
  ADJOIN_INLINE constexpr BasicSpan(const BasicSpan<U, Layout>& other) : data_(other.data()), layout_(other.layout()) {}

  /// Views a dense span as a strided one.
  template <class U>
    requires detail::is_strided<Layout> && (std::same_as<const U, T> || std::same_as<U, T>)
  ADJOIN_INLINE constexpr BasicSpan(const BasicSpan<U, detail::Dense<rank>>& other)
      : data_(other.data()), layout_{other.extents(), other.strides()} {}

  ADJOIN_INLINE constexpr T* data() const { return data_; }
  ADJOIN_INLINE constexpr const Layout& layout() const { return layout_; }
  ADJOIN_INLINE constexpr Indices<rank> extents() const { return layout_.extents(); }
  ADJOIN_INLINE constexpr Indices<rank> strides() const { return layout_.strides(); }
  ADJOIN_INLINE constexpr Index extent(int dimension) const { return extents()[dimension]; }
  ADJOIN_INLINE constexpr Index size() const { return detail::product(extents()); }
  ADJOIN_INLINE constexpr T* address(const Indices<rank>& at) const { return data_ + layout_.offset(at); }

  /// Reads an element, in a kernel. The result is const so that assigning to it does not compile.
  ADJOIN_INLINE constexpr const Value operator[](const detail::Position<rank>& at) const {
    return *address(Indices<rank>{at});
  }

  /// `count` rows from row `first` on. They must exist.
  ADJOIN_INLINE constexpr BasicSpan rows(Index first, Index count) const {
    Layout part = layout_;
    part.sizes[0] = count;
    return {data_ + first * strides()[0], part};
  }

 private:
  T* data_ = nullptr;
  Layout layout_{};
};

/// A dense row-major array.
template <class T, int Rank = 1>
using Span = BasicSpan<T, detail::Dense<Rank>>;

/// An array with a stride of its own in each dimension.
template <class T, int Rank = 1>
using StridedSpan = BasicSpan<T, detail::Strided<Rank>>;

namespace detail {

// Specialised for another library's elements that kernels see as one of ours, with the same layout.
template <class T>
struct ElementInKernels {
  using Type = T;
};

template <class T>
using InKernels = typename ElementInKernels<std::remove_const_t<T>>::Type;

// Specialised for whatever can be seen as a span without a copy.
template <class T>
struct SpanOf;

template <class T, class Layout>
struct SpanOf<BasicSpan<T, Layout>> {
  static BasicSpan<T, Layout> get(const BasicSpan<T, Layout>& span) { return span; }
};

}  // namespace detail

/// An `Array`, a `PinnedArray`, a span, or a Kokkos View.
template <class A>
concept ArrayLike = requires(A& array) { detail::SpanOf<std::remove_cvref_t<A>>::get(array); };

/// The span of an array's elements.
template <ArrayLike A>
auto span_of(A&& array) {
  return detail::SpanOf<std::remove_cvref_t<A>>::get(array);
}

/// The span of an array's elements, which a kernel can only read.
template <ArrayLike A>
auto read_only(A&& array) {
  const auto span = adjoin::span_of(array);
  using Element = typename decltype(span)::Element;
  return BasicSpan<const Element, std::remove_cvref_t<decltype(span.layout())>>(span.data(), span.layout());
}

namespace detail {

// How many values of the smaller type fit in the size of the larger, padding included.
template <class Whole, class Part>
inline constexpr Index parts_in = sizeof(Whole) / sizeof(Part);  // NOLINT(bugprone-sizeof-expression): it may be 1.

// Views an array of vectors or structs as a flat array of the numbers that they are made of.
template <class Part, class T>
Span<Part> as_parts(Span<T> values) {
  return {reinterpret_cast<Part*>(values.data()), values.size() * parts_in<T, Part>};
}

template <class A>
using SpanType = decltype(adjoin::span_of(std::declval<A&>()));

template <class A>
using ElementOf = std::remove_const_t<typename SpanType<A>::Element>;

}  // namespace detail

/// The values first, first + step, ..., with no memory behind them. Kernels read it like an array.
template <Arithmetic T>
struct Iota {
  using Value = T;
  T first;
  Index count;
  T step = 1;

  ADJOIN_INLINE constexpr T operator[](Index i) const { return static_cast<T>(first + static_cast<T>(i) * step); }
  ADJOIN_INLINE constexpr Index size() const { return count; }
};

/// A lazy range of `count` values.
template <Arithmetic T>
constexpr Iota<T> iota(T first, Index count, std::type_identity_t<T> step = 1) {
  return {first, count, step};
}

}  // namespace adjoin
