// A row or another part of an array, inside a kernel.
#pragma once

#include <adjoin/core/indexing.hpp>

namespace adjoin {

/// For `subview`: every index of a dimension. Kokkos's `ALL` means the same.
struct AllIndices {};

namespace detail {

template <class Array>
concept KernelArray = requires { typename Array::Guard; };

// It passes each use on to its array, and so serves every mode of differentiation. `Kept` has a bit for each dimension
// of the array that it has too.
template <class Array, unsigned Kept>
class Subview : public Indexing<Subview<Array, Kept>, __builtin_popcount(Kept)> {
 public:
  static constexpr int rank = __builtin_popcount(Kept);
  using Value = typename Array::Value;
  using Guard = typename Array::Guard;
  using Reference = typename Array::Reference;

  ADJOIN_INLINE Subview(const Array& array, const Indices<Array::rank>& first, const Indices<Array::rank>& end)
      : array_(array), first_(first) {
    for_each_kept([&](int own, int d) ADJOIN_LAMBDA { extents_[own] = end[d] - first[d]; });
  }

  ADJOIN_INLINE Indices<rank> extents() const { return extents_; }
  ADJOIN_INLINE Index extent(int dimension) const { return extents_[dimension]; }
  ADJOIN_INLINE Index size() const { return detail::product(extents_); }

  ADJOIN_INLINE Reference element(Guard& guard, const Indices<rank>& at) const {
    return array_.element(guard, in_array(at));
  }

  template <class V = Value>
  ADJOIN_INLINE void store(const Position<rank>& at, const V& value) const {
    array_.store(detail::as_position(in_array(Indices<rank>{at})), value);
  }
  template <class V = Value>
  ADJOIN_INLINE void add(const Position<rank>& at, const V& value) const {
    array_.add(detail::as_position(in_array(Indices<rank>{at})), value);
  }
  template <class... AnyScope>
  ADJOIN_INLINE auto atomic(const Position<rank>& at, AnyScope... scope) const {
    return array_.atomic(detail::as_position(in_array(Indices<rank>{at})), scope...);
  }

 private:
  // Calls `visit(own dimension, the array's dimension)`.
  template <class Visit>
  ADJOIN_INLINE static void for_each_kept(const Visit& visit) {
    int own = 0;
    adjoin::unrolled<Array::rank>([&](int d) ADJOIN_LAMBDA {
      if (((Kept >> d) & 1U) != 0) visit(own++, d);
    });
  }

  ADJOIN_INLINE Indices<Array::rank> in_array(const Indices<rank>& at) const {
    Indices<Array::rank> result = first_;
    for_each_kept([&](int own, int d) ADJOIN_LAMBDA { result[d] += at[own]; });
    return result;
  }

  Array array_;
  Indices<Array::rank> first_;
  Indices<rank> extents_{};
};

template <class Choice>
concept IndexPair = requires(const Choice& pair) { pair.second - pair.first; };

template <int Rank, class... Choices>
constexpr unsigned kept_dimensions() {
  unsigned dropped = 0;
  int d = 0;
  ((dropped |= (std::integral<Choices> ? 1U : 0U) << d++), ...);
  return ((1U << Rank) - 1) & ~dropped;
}

}  // namespace detail

/// A part of an array, in a kernel. For each dimension it takes an index, which drops the dimension; a pair of the
/// first index and the end; or `AllIndices{}`. Dimensions that are left out are whole, so `subview(a, i)` is a row.
template <detail::KernelArray Array, class... Choices>
  requires(sizeof...(Choices) <= Array::rank &&
           ((std::integral<Choices> || detail::IndexPair<Choices> || std::is_empty_v<Choices>) && ...))
ADJOIN_INLINE auto subview(const Array& array, Choices... choices) {
  constexpr unsigned kept = detail::kept_dimensions<Array::rank, Choices...>();
  static_assert(kept != 0, "adjoin: a subview keeps at least one dimension");
  Indices<Array::rank> first{};
  Indices<Array::rank> end = array.extents();
  int d = 0;
  const auto choose = [&]<class Choice>([[maybe_unused]] const Choice& choice) ADJOIN_LAMBDA {
    if constexpr (std::integral<Choice>) {
      first[d] = static_cast<Index>(choice);
    } else if constexpr (detail::IndexPair<Choice>) {
      first[d] = static_cast<Index>(choice.first);
      end[d] = static_cast<Index>(choice.second);
    }
    ++d;
  };
  (choose(choices), ...);
  return detail::Subview<Array, kept>(array, first, end);
}

}  // namespace adjoin
