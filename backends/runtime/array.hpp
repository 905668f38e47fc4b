// Arrays that own their memory, and copies between them and the host.
#pragma once

#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/backends/runtime/observer.hpp>
#include <adjoin/backends/runtime/queue.hpp>
#include <adjoin/core/components.hpp>
#include <adjoin/core/span.hpp>
#include <initializer_list>
#include <utility>
#include <vector>

namespace adjoin {
namespace detail {

template <Storable T, int Rank>
class Owner {
 public:
  using Element = T;
  static constexpr int rank = Rank;

  Owner() = default;

  [[nodiscard]] T* data() { return static_cast<T*>(holder_.holding().memory.get()); }
  [[nodiscard]] const T* data() const { return static_cast<const T*>(holder_.holding().memory.get()); }
  [[nodiscard]] Index extent(int dimension) const { return holder_.holding().extents[dimension]; }
  [[nodiscard]] Index size() const { return detail::product(extents()); }

  [[nodiscard]] Indices<Rank> extents() const {
    Indices<Rank> all{};
    for (int d = 0; d < Rank; ++d) all[d] = extent(d);
    return all;
  }

  [[nodiscard]] Span<T, Rank> span() { return {data(), Dense<Rank>{extents()}}; }
  [[nodiscard]] Span<const T, Rank> span() const { return {data(), Dense<Rank>{extents()}}; }
  operator Span<T, Rank>() { return span(); }
  operator Span<const T, Rank>() const { return span(); }

 protected:
  Owner(native::Handle memory, const Indices<Rank>& extents) : holder_(holding(std::move(memory), extents)) {}

  static Index bytes(const Indices<Rank>& extents) {
    return detail::byte_count(detail::extents_of(extents), sizeof(T));
  }

 private:
  static Holding holding(native::Handle memory, const Indices<Rank>& extents) {
    Holding result{std::move(memory), bytes(extents), {}};
    for (int d = 0; d < Rank; ++d) result.extents[d] = extents[d];
    return result;
  }

  Holder holder_;
};

}  // namespace detail

/// A dense row-major array in the device's memory. It moves, and is never copied behind the caller's back.
template <Storable T, int Rank = 1>
class Array : public detail::Owner<T, Rank> {
 public:
  Array() = default;

  /// The elements are not initialised. Throws `AllocationError` if the device is out of memory.
  Array(Queue& queue, const Indices<Rank>& extents)
      : detail::Owner<T, Rank>(detail::allocate_array(detail::QueueAccess::stream(queue), Array::bytes(extents)),
                               extents) {}

  template <std::integral... Extents>
    requires(sizeof...(Extents) == Rank)
  Array(Queue& queue, Extents... extents) : Array(queue, Indices<Rank>{static_cast<Index>(extents)...}) {}
};

/// Page-locked host memory. Copies to and from it do not block the host, and kernels can reach it.
template <Storable T>
class PinnedArray : public detail::Owner<T, 1> {
 public:
  PinnedArray() = default;

  /// The elements are not initialised. The queue shows that a device exists; any queue may use the array.
  PinnedArray(Queue& /*queue*/, Index size)
      : detail::Owner<T, 1>(detail::allocate_pinned_array(PinnedArray::bytes({size}), holds_reals), {size}) {}

  T& operator[](Index i) { return this->data()[i]; }
  const T& operator[](Index i) const { return this->data()[i]; }

 private:
  static constexpr bool holds_reals = detail::scalars_in<T, float>() + detail::scalars_in<T, double>() > 0;
};

namespace detail {

struct SpanOfOwner {
  template <class A>
  static auto get(A& array) {
    return array.span();
  }
};

template <class T, int Rank>
struct SpanOf<Array<T, Rank>> : SpanOfOwner {};
template <class T>
struct SpanOf<PinnedArray<T>> : SpanOfOwner {};

template <class A>
inline constexpr bool is_pinned = false;
template <class T>
inline constexpr bool is_pinned<PinnedArray<T>> = true;

template <class A>
concept DenseArray = ArrayLike<A> && !is_strided<std::remove_cvref_t<decltype(std::declval<SpanType<A>>().layout())>>;

template <class A>
concept HostArray = is_pinned<std::remove_cvref_t<A>> || (!ArrayLike<A> && requires(A& array) {
                      { array.data() } -> std::convertible_to<const void*>;
                      array.size();
                    });

// The first `size` elements of a workspace that is kept between calls. One that is too small is replaced, and loses its
// contents.
template <class T>
Span<T> workspace_span(Queue& queue, Array<T>& workspace, Index size) {
  if (workspace.size() < size) workspace = Array<T>(queue, size);
  return workspace.span().rows(0, size);
}

// The same in a workspace that serves several types in turn.
template <class T>
Span<T> workspace_span_as(Queue& queue, Array<std::byte>& workspace, Index size) {
  return {reinterpret_cast<T*>(detail::workspace_span(queue, workspace, size * Index{sizeof(T)}).data()), size};
}

// The bytes of elements, or none if they may have padding, which differs between equal values.
template <class T>
std::span<const std::byte> without_padding([[maybe_unused]] std::span<T> elements) {
  using Element = std::remove_const_t<T>;
  using Number = typename Shape<Element>::Real;
  if constexpr (Arithmetic<Number> && detail::scalars_in<Element, Number>() * sizeof(Number) == sizeof(Element))
    return std::as_bytes(elements);
  else
    return {};
}

// Tells the observer that a dense array is about to be set to constants.
template <class S>
void announce_replacing(const Queue& queue, const S& span) {
  if (Observer* const observer = detail::current_observer())
    observer->before_replacing(queue, detail::bytes_of(span), {});
}

template <class A>
struct ElementOnHost {
  using Type = ElementOf<A>;
};
template <class A>
  requires requires { typename SpanOf<A>::Original; }
struct ElementOnHost<A> {
  using Type = typename SpanOf<A>::Original;
};

template <class A>
auto flat(A& array) {
  if constexpr (ArrayLike<A>) {
    const auto span = adjoin::span_of(array);
    return Span<typename decltype(span)::Element>(span.data(), span.size());
  } else {
    return Span<std::remove_pointer_t<decltype(array.data())>>(array.data(), array.size());
  }
}

}  // namespace detail

/// Copies a dense array into another, in the queue's order. One side may be on the host (a `std::vector`, `std::span`
/// or `PinnedArray`), and must then be left alone until the queue is synchronised.
template <class To, class From>
  requires(detail::DenseArray<To> || detail::HostArray<To>) && (detail::DenseArray<From> || detail::HostArray<From>) &&
          (ArrayLike<To> || ArrayLike<From>)
void copy(Queue& queue, To&& to, const From& from) {
  const auto target = detail::flat(to);
  const auto source = detail::flat(from);
  using Element = typename decltype(target)::Element;
  static_assert(!std::is_const_v<Element>, "adjoin: copy cannot write to a read-only array");
  static_assert(std::same_as<detail::InKernels<Element>, detail::InKernels<typename decltype(source)::Element>>,
                "adjoin: copy needs the same element type on both sides");
  if constexpr (detail::HostArray<To> || detail::HostArray<From>) {
    adjoin::require_size("adjoin::copy", "the source", source.size(), target.size());
  } else {
    detail::require_shape("adjoin::copy", "the source", detail::extents_of(adjoin::span_of(from).extents()),
                          detail::extents_of(adjoin::span_of(to).extents()));
  }
  using detail::runtime::Direction;
  constexpr Direction direction = detail::HostArray<From>
                                      ? Direction::to_device
                                      : (detail::HostArray<To> ? Direction::to_host : Direction::on_device);
  if (direction == Direction::on_device) detail::QueueAccess::require_not_lent(queue, "adjoin::copy");
  if (target.size() == 0 || static_cast<const void*>(target.data()) == source.data()) return;
  const auto bytes = static_cast<std::size_t>(target.size()) * sizeof(Element);
  detail::require_apart(target.data(), source.data(), bytes);
  if (detail::Observer* const observer = detail::current_observer()) {
    if (ArrayLike<From>) observer->before_copying(queue, detail::bytes_of(source), direction == Direction::to_host);
    const std::span upload(source.data(),
                           direction == Direction::to_device ? static_cast<std::size_t>(source.size()) : 0);
    if (ArrayLike<To>) observer->before_replacing(queue, detail::bytes_of(target), detail::without_padding(upload));
  }
  detail::QueueAccess::copy(queue, target.data(), source.data(), bytes, direction);
}

/// Sets every byte of a dense array to zero, in the queue's order.
template <detail::DenseArray A>
void clear(Queue& queue, A&& array) {
  const auto span = adjoin::span_of(array);
  if (span.size() == 0) return;
  detail::announce_replacing(queue, span);
  detail::QueueAccess::clear(queue, span.data(), static_cast<std::size_t>(span.size()) * sizeof(*span.data()));
}

/// A new array of zeros: `zeros<float>(queue, a.extents())`.
template <Storable T, int Rank>
Array<T, Rank> zeros(Queue& queue, const Indices<Rank>& extents) {
  Array<T, Rank> array(queue, extents);
  adjoin::clear(queue, array);
  return array;
}

/// A new array of zeros: `zeros<float>(queue, rows, columns)`.
template <Storable T, std::integral... Extents>
Array<T, sizeof...(Extents)> zeros(Queue& queue, Extents... extents) {
  return adjoin::zeros<T>(queue, Indices<sizeof...(Extents)>{static_cast<Index>(extents)...});
}

/// A new array with the given values and, above rank 1, extents. It synchronises the queue.
template <Storable T, std::integral... Extents>
auto to_device(Queue& queue, const std::vector<T>& values, Extents... extents) {
  if constexpr (sizeof...(Extents) == 0) {
    return adjoin::to_device(queue, values, values.size());
  } else {
    Array<T, sizeof...(Extents)> array(queue, extents...);
    adjoin::copy(queue, array, values);
    queue.synchronize();
    return array;
  }
}

/// A new array with the listed values: `to_device<float>(queue, {1, 2, 3})`. It synchronises the queue.
template <Storable T>
Array<T> to_device(Queue& queue, std::initializer_list<T> values) {
  return adjoin::to_device(queue, std::vector<T>(values));
}

/// The elements of a dense array in row-major order. It synchronises the queue.
template <detail::DenseArray A>
std::vector<typename detail::ElementOnHost<A>::Type> to_host(Queue& queue, const A& array) {
  std::vector<typename detail::ElementOnHost<A>::Type> values(static_cast<std::size_t>(adjoin::span_of(array).size()));
  adjoin::copy(queue, values, array);
  queue.synchronize();
  return values;
}

}  // namespace adjoin
