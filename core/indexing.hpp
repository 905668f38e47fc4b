// The subscripts `a[i]`, `a[{i, j}]` and `a(i, j)`, for every kind of array that a kernel can receive.
//
// An array has the function `element(guard, indices)`, and names the type of its `Guard`. The guard is part of the
// subscript, which is a temporary of the caller's. So its destructor runs at the end of the caller's whole expression,
// where it can see whether the element has been assigned to.
#pragma once

#include <adjoin/core/span.hpp>

namespace adjoin {

// A compiler cannot be made to word the error of `double s = x[i]`, but it does quote this name.
template <class Value>
using has_derivatives_so_declare_it_real_t = Value;  // NOLINT(readability-identifier-naming)

namespace detail {

struct NoGuard {};

// A guard may ask for a `Slot`: a second temporary, whose address it can give away. If that were a part of the guard,
// the compiler would keep all of the guard in memory, and with it all that the guard points to.
template <class Guard>
struct SlotOf {
  ADJOIN_INLINE SlotOf() {}  // NOLINT(modernize-use-equals-default): braces must not zero it.
};
template <class Guard>
  requires requires { typename Guard::Slot; }
struct SlotOf<Guard> {
  typename Guard::Slot slot;

  ADJOIN_INLINE SlotOf() {}  // NOLINT(modernize-use-equals-default)
};

template <int Rank, class Guard>
struct Subscript {
  Indices<Rank> at;
  Guard guard;

  // The first of several indices in braces.
  struct First : SlotOf<Guard> {
    Index index;

    template <std::convertible_to<Index> I>
    ADJOIN_INLINE First(const I& first) : index(static_cast<Index>(first)) {}
  };

  template <std::convertible_to<Index> I>
    requires(Rank == 1)
  ADJOIN_INLINE Subscript(const I& index, SlotOf<Guard>&& slot = SlotOf<Guard>()) : at{static_cast<Index>(index)} {
    take(slot);
  }

  template <std::convertible_to<Index>... I>
    requires(Rank > 1 && 1 + sizeof...(I) == Rank)
  ADJOIN_INLINE Subscript(First&& first, const I&... rest) : at{first.index, static_cast<Index>(rest)...} {
    take(first);
  }

  ADJOIN_INLINE Subscript(const Indices<Rank>& indices, SlotOf<Guard>&& slot = SlotOf<Guard>()) : at(indices) {
    take(slot);
  }

  Subscript(const Subscript&) = delete;
  Subscript& operator=(const Subscript&) = delete;
  // g++ would not inline it by itself, which would keep a tape in memory.
  ADJOIN_LAMBDA ~Subscript() = default;

 private:
  ADJOIN_INLINE void take([[maybe_unused]] SlotOf<Guard>& holder) {
    if constexpr (requires { typename Guard::Slot; }) guard.slot = __builtin_addressof(holder.slot);
  }
};

template <int Rank>
ADJOIN_INLINE Position<Rank> as_position(const Indices<Rank>& at) {
  if constexpr (Rank == 1)
    return at[0];
  else
    return at;
}

template <class Array>
concept HasDerivatives = Differentiable<typename Shape<typename Array::Value>::Real>;

// The members are templates only because `Array` is not yet complete here.
template <class Array, int Rank>
struct Indexing {
  template <class A = Array>
    requires(!HasDerivatives<A>)
  ADJOIN_INLINE decltype(auto) operator[](Subscript<Rank, typename A::Guard>&& subscript) const {
    return static_cast<const A&>(*this).element(subscript.guard, subscript.at);
  }

  template <class A = Array, std::integral... I>
    requires(!HasDerivatives<A> && 1 + sizeof...(I) == Rank)
  ADJOIN_INLINE decltype(auto) operator()(Subscript<1, typename A::Guard>&& first, I... rest) const {
    return static_cast<const A&>(*this).element(first.guard, Indices<Rank>{first.at[0], static_cast<Index>(rest)...});
  }

  template <HasDerivatives A = Array>
  ADJOIN_INLINE has_derivatives_so_declare_it_real_t<typename A::Reference> operator[](
      Subscript<Rank, typename A::Guard>&& subscript) const {
    return static_cast<const A&>(*this).element(subscript.guard, subscript.at);
  }

  template <HasDerivatives A = Array, std::integral... I>
    requires(1 + sizeof...(I) == Rank)
  ADJOIN_INLINE has_derivatives_so_declare_it_real_t<typename A::Reference> operator()(
      Subscript<1, typename A::Guard>&& first, I... rest) const {
    return static_cast<const A&>(*this).element(first.guard, Indices<Rank>{first.at[0], static_cast<Index>(rest)...});
  }
};

// The element of an array that cannot be read.
template <class Array>
class WriteOnlyElement {
 public:
  ADJOIN_INLINE WriteOnlyElement(const Array& array, const Indices<Array::rank>& at)
      : array_(array), at_(detail::as_position(at)) {}

  template <class V = typename Array::Value>
  ADJOIN_INLINE void operator=(const V& value) const&& {  // NOLINT(misc-unconventional-assign-operator)
    array_.store(at_, value);
  }
  template <class V = typename Array::Value>
  ADJOIN_INLINE void operator+=(const V& value) const&& {
    array_.add(at_, value);
  }
  template <class V = typename Array::Value>
  ADJOIN_INLINE void operator-=(const V& value) const&& {
    array_.add(at_, detail::negated(value));
  }

  ADJOIN_INLINE operator typename Array::Value() const { return array_.read(at_); }

 private:
  Array array_;
  Position<Array::rank> at_;
};

// What an element of plain numbers held when a reference to it was handed out.
template <class T>
class Snapshot {
  using Word = std::conditional_t<sizeof(T) % 8 == 0 && alignof(T) >= 8, std::uint64_t,
                                  std::conditional_t<sizeof(T) % 4 == 0, std::uint32_t, std::uint8_t>>;
  static constexpr int count = sizeof(T) / sizeof(Word);  // NOLINT(bugprone-sizeof-expression): T may be a word.

 public:
  ADJOIN_INLINE T& take(T& element) {
    element_ = __builtin_addressof(element);
    __builtin_memcpy(words_, element_, sizeof(T));
    return element;
  }

  ADJOIN_INLINE bool has_changed() const {
    if (element_ == nullptr) return false;
    Word now[count];
    __builtin_memcpy(now, element_, sizeof(T));
    bool differs = false;
    for (int k = 0; k < count; ++k) differs |= now[k] != words_[k];
    return differs;
  }

  // Puts the old value back, and returns the new one.
  ADJOIN_INLINE T undo() const {
    const T changed = *element_;
    __builtin_memcpy(static_cast<void*>(element_), words_, sizeof(T));
    return changed;
  }

 private:
  T* element_ = nullptr;
  Word words_[count];
};

// A stored element as the value that kernels see.
template <class T>
ADJOIN_INLINE Loaded<T>& without_padding_lane(T& element) {
  if constexpr (std::same_as<T, Loaded<T>>)
    return element;
  else
    return element.vector;
}

}  // namespace detail
}  // namespace adjoin
