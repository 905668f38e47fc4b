// All that generated code calls: its memory, its stack, its seeds, and the ways in which it adds to a shadow.
#pragma once

#include <adjoin/ad/generated/adjoint.hpp>
#include <adjoin/backends/atomics/adjacent_adds.hpp>
#include <adjoin/backends/language/binding.hpp>
#include <adjoin/backends/machine/fast_math.hpp>
#include <adjoin/backends/machine/raw_memory.hpp>
#include <adjoin/backends/machine/unfused.hpp>
#include <limits>

namespace adjoin::detail {

// The names that generated code has for LLVM's types.
namespace generated {
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
__extension__ using i128 = __int128;
__extension__ using u128 = unsigned __int128;
using Address = char*;
}  // namespace generated

// The bit that LLVM's `is.fpclass` has for the class of a number. Both bits are set for a NaN.
template <std::floating_point T>
ADJOIN_INLINE int class_of(T x) {
  if (adjoin::isnan(x)) return 3;
  const int rank = x == 0 ? 0 : (adjoin::abs(x) < std::numeric_limits<T>::min() ? 1 : (adjoin::isinf(x) ? 3 : 2));
  return adjoin::copysign(T{1}, x) < 0 ? 32 >> rank : 64 << rank;
}

ADJOIN_INLINE int bit_width(std::uint64_t bits) {
  adjoin::unrolled<6>([&](int k) ADJOIN_LAMBDA { bits |= bits >> (1 << k); });
  return adjoin::popcount(bits);
}

// `memmove`, which a GPU lacks.
ADJOIN_INLINE void move_bytes(char* to, const char* from, Index count) {
  for (Index k = 0; k < count; ++k) {
    const Index at = to < from ? k : count - 1 - k;
    to[at] = from[at];
  }
}

// A zero adjoint passes nothing on, so that an infinite slope on a path that was not used cannot become NaN.
template <class To, class Real, class Slope>
ADJOIN_INLINE void pass_back(To& to, Real adjoint, Slope slope) {
  to = adjoint == 0 ? to : to + adjoint * slope;
}

// A local array of the kernel keeps each token's adjoint in the place of the token.
template <class Real>
ADJOIN_INLINE void add_in_place(char* token, Real adjoint) {
  detail::store(token, detail::load<Real>(token) + adjoint);
}

template <class Real>
ADJOIN_INLINE Real take_in_place(char* token) {
  const auto adjoint = detail::load<Real>(token);
  detail::store(token, Real{});
  return adjoint;
}

// A place on an item's stack. The stacks of a GPU's threads are interleaved word by word, so that they read and write
// whole lines together.
struct StackRecord {
  std::uint32_t* first;
  int stride;

  template <class T>
  ADJOIN_INLINE void put(int word, const T& value) const {
    std::uint32_t words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(T));
    adjoin::unrolled<(sizeof(T) + 3) / 4>([&](int k) ADJOIN_LAMBDA { first[(word + k) * stride] = words[k]; });
  }

  template <class T>
  ADJOIN_INLINE T get(int word) const {
    std::uint32_t words[(sizeof(T) + 3) / 4];
    adjoin::unrolled<(sizeof(T) + 3) / 4>([&](int k) ADJOIN_LAMBDA { words[k] = first[(word + k) * stride]; });
    T value;
    __builtin_memcpy(&value, words, sizeof(T));
    return value;
  }
};

// What the generator knows of the items that add to the same cells.
enum class Contention {
  none,      // There are none: the caller has said so.
  rare,      // None unless the launch is huge or its arguments overlap.
  possible,  // Nothing is known.
  likely     // Neighbouring items mostly do.
};

// One thread's run through the items of a pass.
template <int Arrays>
struct Sweep {
  const char* payload;
  const ArraySlot* arrays;
  char* sinks[Arrays];  // Where the cell at offset 0 of each shadow is, for this worker's adds.
  char* local_memory;
  std::uint32_t* stack;
  int stack_stride;
  Allowance allowance;
  Allowance earlier;
  int mark = 0;
  float poison = -0.0F;

  ADJOIN_INLINE char* data(int array) const { return arrays[array].data; }

  ADJOIN_INLINE char* local(int array) const { return local_memory + arrays[array].copy_offset; }

  // Loops keep their records from the bottom of the stack up, and loads from memory that changes are logged from the
  // top down. Past the end everything lands in the last record, and the item does not get past `admit`.
  ADJOIN_INLINE StackRecord record(Index position, int words) const {
    const int stride = on_gpu ? stack_stride : 1;
    return {detail::in_global_memory(stack) + adjoin::min(position, allowance.words - words) * stride, stride};
  }
  ADJOIN_INLINE StackRecord log(Index position, int words) const {
    return record(adjoin::max(allowance.words - words - position, Index{0}), words);
  }

  // Whether this pass is the one that serves the item. It is asked before the item has changed anything.
  ADJOIN_INLINE bool admit(Index words, bool may_have_stored_twice) {
    const auto serves = [&](const Allowance& pass) ADJOIN_LAMBDA {
      return words <= pass.words && (!may_have_stored_twice || pass.repeated_stores);
    };
    if (serves(allowance)) return !serves(earlier);
    const Index needed = adjoin::min(words / words_per_mark + 1, Index{std::numeric_limits<int>::max()});
    mark = adjoin::max(mark, words > allowance.words ? static_cast<int>(needed) : stored_twice);
    return false;
  }

  template <class T>
  ADJOIN_INLINE T seed(int array, Index offset) const {
    return *cell<T>(array, offset) + poison;
  }
  template <class T>
  ADJOIN_INLINE void clear_seed(int array, Index offset) const {
    *cell<T>(array, offset) = 0;
  }

  // Stores the adjoints of N adjacent cells, the first of which is aligned to `Alignment` bytes.
  template <int Alignment, class T, int N>
  ADJOIN_INLINE void overwrite(int array, Index offset, const Vec<T, N>& adjoints) const {
    T* const cells = static_cast<T*>(__builtin_assume_aligned(cell<T>(array, offset), Alignment));
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { cells[k] = adjoints[k] + T{}; });
  }

  // Adds to them. Nothing is added for an adjoint of zero, whose read may not even have happened.
  template <Contention C, int Alignment, class T, int N>
  ADJOIN_INLINE void add(int array, Index offset, const Vec<T, N>& adjoints) const {
    const ArraySlot& slot = arrays[array];
    if (slot.route == Route::none) return;
    if constexpr (C == Contention::none || !on_gpu) {
      T* const cells = C == Contention::none ? cell<T>(array, offset) : reinterpret_cast<T*>(sinks[array] + offset);
      if (C != Contention::none && slot.route == Route::atomic) [[unlikely]]
        return detail::add_one_by_one<Scope::device>(cells, adjoints);
      adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
        if (adjoints[k] != 0) cells[k] += adjoints[k];
      });
    } else if constexpr (C == Contention::likely) {
      detail::add_among_lanes(offset, adjoints, [&](int k, T sum) ADJOIN_LAMBDA {
        if (slot.route == Route::copy) {
          AtomicRef<T, Scope::group>(reinterpret_cast<T*>(sinks[array] + offset) + k).add(sum);
        } else {
          AtomicRef<T>(cell<T>(array, offset) + k).add(sum);
        }
      });
    } else {
      bool any = false;
      adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { any = any || adjoints[k] != 0; });
      if (!any) return;
      if (C == Contention::possible && slot.route == Route::copy) {
        detail::add_one_by_one<Scope::group>(reinterpret_cast<T*>(sinks[array] + offset), adjoints);
      } else {
        detail::add_adjacent<Alignment>(cell<T>(array, offset), adjoints, slot.begin,
                                        slot.holds_only_reals ? slot.end : nullptr);
      }
    }
  }

  // Adds what the worker's threads have summed over all their items. Every thread of the worker must call it.
  template <class T, class Total>
  ADJOIN_INLINE void add_total(int array, Index offset, Total total) const {
    if (!detail::sum_over_worker(total) || total == 0 || arrays[array].data == nullptr) return;
    // The first worker on the host may be adding to the same cell plainly.
    if (!on_gpu && arrays[array].route == Route::copy) {
      *reinterpret_cast<T*>(sinks[array] + offset) += static_cast<T>(total);
    } else {
      AtomicRef<T>(cell<T>(array, offset)).add(static_cast<T>(total));
    }
  }

 private:
  template <class T>
  ADJOIN_INLINE T* cell(int array, Index offset) const {
    return reinterpret_cast<T*>(detail::in_global_memory(arrays[array].data + offset));
  }
};

}  // namespace adjoin::detail
