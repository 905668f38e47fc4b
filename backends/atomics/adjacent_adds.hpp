// Atomic adds to several adjacent reals, in as few instructions as the machine allows.
#pragma once

#include <adjoin/backends/atomics/atomic_ref.hpp>

namespace adjoin::detail {

// A term of zero costs nothing, and its cell need not exist.
template <Scope S, class T, int N>
ADJOIN_INLINE void add_one_by_one(T* cells, const Vec<T, N>& terms) {
  adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
    if (terms[k] != 0) AtomicRef<T, S>(cells + k).add(terms[k]);
  });
}

// The terms, moved `shift` places (0 to 3) along a row of zeros.
template <int Length, int N>
ADJOIN_INLINE Vec<float, Length> shifted(const Vec<float, N>& terms, int shift) {
  Vec<float, Length> row;
  adjoin::unrolled<Length>([&](auto k) ADJOIN_LAMBDA { row[k] = k < N ? terms[k < N ? k : 0] : -0.0F; });
  adjoin::unrolled<2>([&](int bit) ADJOIN_LAMBDA {
    const int step = 1 << bit;
    adjoin::unrolled<Length>([&](int back) ADJOIN_LAMBDA {
      const int k = Length - 1 - back;
      row[k] = (shift & step) == 0 ? row[k] : (k < step ? -0.0F : row[k < step ? 0 : k - step]);
    });
  });
  return row;
}

// Adds to N adjacent cells of global memory, the first of which is known to be aligned to `Alignment` bytes. A vector
// atomic needs an aligned address, so the terms are padded with zeros to whole vectors. That is done only inside
// [begin, end), where there must be nothing but floats.
template <int Alignment, class T, int N>
ADJOIN_INLINE void add_adjacent(T* cells, const Vec<T, N>& terms, [[maybe_unused]] const void* begin,
                                [[maybe_unused]] const void* end) {
  using Four = Vec<float, 4>;
  using Two = Vec<float, 2>;
  if constexpr (N > 1 && std::same_as<T, float> && atomic_method<Four>(AtomicOp::add) == AtomicMethod::native) {
    constexpr int width = N == 2 ? 2 : 4;
    constexpr bool aligned = Alignment >= width * sizeof(float);
    const int shift = aligned ? 0 : static_cast<int>(reinterpret_cast<std::uintptr_t>(cells) / sizeof(float) % width);
    constexpr int length = detail::round_up(aligned || N == 2 ? N : N + 3, width);
    float* const first = cells - shift;
    if (first >= begin && first + length <= end && (N > 2 || shift == 0)) {
      if constexpr (N == 2) {
        AtomicRef(reinterpret_cast<Two*>(first)).add(terms);
      } else {
        const auto row = detail::shifted<length>(terms, shift);
        adjoin::unrolled<length / 4>([&](int k) ADJOIN_LAMBDA {
          if (4 * k < N || 4 * k < N + shift) {
            AtomicRef(reinterpret_cast<Four*>(first) + k)
                .add({row[4 * k], row[4 * k + 1], row[4 * k + 2], row[4 * k + 3]});
          }
        });
      }
      return;
    }
  }
  detail::add_one_by_one<Scope::device>(cells, terms);
}

#if ADJOIN_BACKEND_OPENMP

template <class Count>
ADJOIN_INLINE Count greatest_among_lanes(Count count) {
  return count;
}

template <class T, int N, class Key, class Add>
ADJOIN_INLINE void add_among_lanes(Key /*key*/, const Vec<T, N>& terms, const Add& add) {
  adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { add(k, terms[k]); });
}

template <unsigned Bits, class T, int N, class Key, class Add>
ADJOIN_INLINE void add_among_some_lanes(Key key, const Vec<T, N>& terms, const Add& add) {
  detail::add_among_lanes(key, terms, add);
}

#else

// At least the caller's count, and as a rule the greatest among the lanes that run with it.
template <class Count>
ADJOIN_INLINE Count greatest_among_lanes(Count count) {
  const auto own = static_cast<unsigned>(adjoin::min(count, Count{0x7fffffff}));
  const gpu::LaneMask active = gpu::active_lanes();
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const unsigned greatest = __reduce_max_sync(active, own);
#else
  unsigned greatest = own;
  if (active == gpu::all_lanes) {
    for (int step = 1; step < native_subgroup_width; step *= 2)
      greatest = adjoin::max(greatest, gpu::shuffle<native_subgroup_width>(active, greatest, gpu::lane() ^ step));
  }
#endif
  return adjoin::max(count, static_cast<Count>(greatest));
}

// Sums each of N terms over the lanes whose numbers differ only in `Bits`, and calls `add(first + k * Stride, sum)` for
// term k in one of them, unless the sum is zero. In each round a lane keeps half of its terms and hands the other half
// to its partner, so the cost is one shuffle for each term rather than one for each round. All lanes must call it.
template <unsigned Bits, int Stride = 1, class T, int N, class Add>
ADJOIN_INLINE void add_by_halves(const Vec<T, N>& terms, int first, const Add& add) {
  if constexpr (Bits == 0) {
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
      if (terms[k] != 0) add(first + k * Stride, terms[k]);
    });
  } else {
    constexpr unsigned step = Bits & ~(Bits - 1);
    constexpr int half = (N + 1) / 2;
    const bool upper = (gpu::lane() & step) != 0;
    Vec<T, half> kept;
    adjoin::unrolled<half>([&](int k) ADJOIN_LAMBDA {
      const T even = terms[2 * k];
      const T odd = 2 * k + 1 < N ? terms[(2 * k + 1) % N] : T{};
      // As an argument this choice would be one between two references, and nvcc would put both terms on the stack.
      const T given = upper ? even : odd;
      kept[k] = (upper ? odd : even) +
                gpu::shuffle<native_subgroup_width>(gpu::all_lanes, given, gpu::lane() ^ static_cast<int>(step));
    });
    detail::add_by_halves<Bits - step, 2 * Stride>(kept, upper ? first + Stride : first, add);
  }
}

// Whether all lanes are running, and those whose numbers differ only in `Bits` have the same key.
template <unsigned Bits, class Key>
ADJOIN_INLINE bool lanes_agree(Key key) {
  const gpu::LaneMask active = gpu::active_lanes();
  const int leader = gpu::lane() & ~static_cast<int>(Bits);
  return active == gpu::all_lanes &&
         gpu::ballot(active, key == gpu::shuffle<native_subgroup_width>(active, key, leader)) == active;
}

// As `add_among_lanes` below, where only the lanes whose numbers differ in `Bits` alone are likely to share cells.
template <unsigned Bits, class T, int N, class Key, class Add>
ADJOIN_INLINE void add_among_some_lanes(Key key, const Vec<T, N>& terms, const Add& add) {
  if (Bits != 0 && detail::lanes_agree<Bits>(key)) {
    detail::add_by_halves<Bits>(terms, 0, add);
  } else {
    detail::add_by_halves<0>(terms, 0, add);
  }
}

// For cells that neighbouring lanes are likely to share: sums their terms first, and calls `add(k, sum)` in as few
// lanes as it can. `key` is the same in two lanes exactly where the cells are.
template <class T, int N, class Key, class Add>
ADJOIN_INLINE void add_among_lanes(Key key, Vec<T, N> terms, const Add& add) {
  if (detail::lanes_agree<native_subgroup_width - 1>(key)) {
    detail::add_by_halves<native_subgroup_width - 1>(terms, 0, add);
  } else if (detail::aggregate(reinterpret_cast<const Vec<T, N>*>(static_cast<std::uintptr_t>(key)), terms,  // NOLINT
                               [](auto& sum, const auto& more) ADJOIN_LAMBDA { adjoin::accumulate(sum, more); })) {
    detail::add_by_halves<0>(terms, 0, add);
  }
}

#endif

}  // namespace adjoin::detail
