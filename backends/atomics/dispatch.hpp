// Carries out an atomic operation by the method that machine/table.hpp names for it: one instruction, a
// compare-and-swap loop, or one atomic for each part of a struct. All choices of method are made at compile time.
//
// Read `update` first, which makes the choice, and then `loop`, on which every operation can fall back.
#pragma once

#include <adjoin/backends/atomics/aggregate.hpp>
#include <adjoin/backends/machine/word.hpp>
#include <cstdio>

#if defined(__CUDA_ARCH__)
#include <adjoin/backends/machine/gpu/cuda_instructions.hpp>
#elif defined(__HIP__)
#include <adjoin/backends/machine/gpu/hip_instructions.hpp>
#else
#include <adjoin/backends/machine/host/instructions.hpp>
#endif

#if ADJOIN_USE_KOKKOS
#include <Kokkos_Core.hpp>
#endif

namespace adjoin::detail {

// The relaxed operations on a T, as the table has them for one scope and one architecture of this backend.
template <class T, Scope S, int Architecture>
struct Atomics {
  using W = Word<T>;

  template <AtomicOp Op>
  static constexpr AtomicMethod method = adjoin::atomic_method<T>(Op, {build_target.backend, Architecture}, S);

  // The host runs a whole group on one thread, so an operation of group scope needs no atomic there.
  static constexpr bool is_private = !on_gpu && S == Scope::group;

  // Explains a refused operation in one `static_assert`. Callers test the result so that no further errors follow it.
  template <AtomicOp Op>
  ADJOIN_INLINE static constexpr bool allows() {
    constexpr bool refused = method<Op> == AtomicMethod::refused;
    constexpr bool meaningful = detail::has_meaning<T>(Op);
    constexpr bool narrow = sizeof(T) <= adjoin::widest_cas({build_target.backend, Architecture});
    static_assert(meaningful, "adjoin: the element type has no such operation; for your own function use modify(f)");
    static_assert(!refused || !meaningful || narrow,
                  "adjoin: the element type is wider than this backend's widest compare-and-swap, so only add and sub, "
                  "part by part, are atomic on it");
    static_assert(
        !refused || !meaningful || !narrow,
        "adjoin: an atomic on a whole value needs a size of 1, 2, 4, 8 or 16 bytes; pad the element type with "
        "alignas");
    return !refused;
  }

  // The cell as an unsigned word. A type that is less aligned than its size may lie at an address where the hardware
  // has no atomic, which can only be checked at run time.
  ADJOIN_INLINE static W* word(T* cell) {
    if constexpr (alignof(T) < sizeof(T)) {
      if (reinterpret_cast<std::uintptr_t>(cell) % sizeof(T) != 0) {
        printf("adjoin: an atomic on %d bytes at an address that is no multiple of that; use alignas\n",
               int{sizeof(T)});
        instructions::trap();
      }
    }
    return reinterpret_cast<W*>(cell);
  }

  // Replaces the value x by `function(x)` in a compare-and-swap loop, and returns the old value. It compares bits,
  // since a NaN never equals itself and would loop for ever. A value that is narrower than the hardware's narrowest
  // compare-and-swap is updated inside the word around it, `skew` bytes in, and its neighbours are written back
  // unchanged.
  template <bool SkipIfUnchanged, class Function>
  ADJOIN_INLINE static T loop(T* cell, const Function& function) {
    constexpr bool embedded = sizeof(T) < instructions::narrowest_cas;
    using Outer = std::conditional_t<embedded, unsigned, W>;
    const auto skew = static_cast<unsigned>(embedded ? reinterpret_cast<std::uintptr_t>(cell) % sizeof(Outer) : 0);
    auto* const outer = reinterpret_cast<Outer*>(reinterpret_cast<char*>(word(cell)) - skew);
    Outer seen = instructions::guess<S>(outer);
    while (true) {
      const T old = detail::bit_cast<T>(extract(seen, skew));
      const Outer wanted = insert(seen, skew, detail::bit_cast<W>(static_cast<T>(function(old))));
      if (SkipIfUnchanged && wanted == seen) return old;
      const Outer found = instructions::compare_and_swap<S>(outer, seen, wanted);
      if (found == seen) return old;
      seen = found;
    }
  }

  template <class Outer>
  ADJOIN_INLINE static W extract(Outer outer, [[maybe_unused]] unsigned skew) {
    if constexpr (sizeof(Outer) == sizeof(W)) {
      return outer;
    } else {
      return static_cast<W>(outer >> (8 * skew));
    }
  }

  template <class Outer>
  ADJOIN_INLINE static Outer insert([[maybe_unused]] Outer outer, [[maybe_unused]] unsigned skew, W value) {
    if constexpr (sizeof(Outer) == sizeof(W)) {
      return value;
    } else {
      return outer ^ (static_cast<Outer>(extract(outer, skew) ^ value) << (8 * skew));
    }
  }

  ADJOIN_INLINE static T load(T* cell) {
    if constexpr (allows<AtomicOp::load>())
      return detail::bit_cast<T>(instructions::load<S>(word(cell)));
    else
      return *cell;
  }

  ADJOIN_INLINE static void store(T* cell, const T& value) {
    if constexpr (method<AtomicOp::store> == AtomicMethod::native) {
      instructions::store<S>(word(cell), detail::bit_cast<W>(value));
    } else {
      exchange(cell, value);
    }
  }

  ADJOIN_INLINE static T exchange(T* cell, const T& value) {
    if constexpr (!allows<AtomicOp::exchange>()) {
      return value;
    } else if constexpr (method<AtomicOp::exchange> == AtomicMethod::native) {
      return detail::bit_cast<T>(instructions::exchange<S>(word(cell), detail::bit_cast<W>(value)));
    } else {
      return loop<false>(cell, Apply<AtomicOp::exchange, T>{value});
    }
  }

  ADJOIN_INLINE static bool compare_exchange(T* cell, T& expected, const T& desired) {
    if constexpr (allows<AtomicOp::compare_exchange>()) {
      const auto wanted = detail::bit_cast<W>(expected);
      if constexpr (method<AtomicOp::compare_exchange> == AtomicMethod::native) {
        const W found = instructions::compare_and_swap<S>(word(cell), wanted, detail::bit_cast<W>(desired));
        __builtin_memcpy(static_cast<void*>(__builtin_addressof(expected)), &found, sizeof(T));
        return found == wanted;
      } else {
        expected = loop<false>(cell, [&](const T& old) { return detail::bit_cast<W>(old) == wanted ? desired : old; });
        return detail::bit_cast<W>(expected) == wanted;
      }
    } else {
      return false;
    }
  }

  template <class Function>
  ADJOIN_INLINE static T modify(T* cell, const Function& function) {
    if constexpr (allows<AtomicOp::modify>())
      return loop<false>(cell, function);
    else
      return *cell;
  }

  // Applies `Op` to the cell. The result is the old value only if `Fetch` is set. `publishes` says that the operation
  // has release order, so that it must write even if it is a minimum or maximum that changes nothing.
  template <AtomicOp Op, bool Fetch>
  ADJOIN_INLINE static T update(T* cell, const T& value, [[maybe_unused]] bool publishes = false) {
    if constexpr (!allows<Op>()) {
      return value;
    } else if constexpr (method<Op> == AtomicMethod::componentwise) {
      return by_parts<Op, Fetch>(cell, value);
    } else if constexpr (is_private) {
      const T old = *cell;
      *cell = Apply<Op, T>{value}(old);
      return old;
    } else if constexpr (method<Op> == AtomicMethod::cas) {
      if constexpr (Op == AtomicOp::min || Op == AtomicOp::max) {
        if (!publishes) return extreme<Op, Fetch>(cell, value);
      }
      return loop<false>(cell, Apply<Op, T>{value});
    } else if constexpr (Op == AtomicOp::sub) {
      return update<AtomicOp::add, Fetch>(cell, detail::negated(value));
    } else if constexpr (AtomicInteger<T>) {
      using Operand = IntegerOperand<Op, T>;
      return static_cast<T>(instruction<Op, Fetch>(reinterpret_cast<Operand*>(cell), static_cast<Operand>(value)));
    } else if constexpr (FloatVector<T>) {
      return instructions::is_global(cell) ? instruction<Op, Fetch>(cell, value) : by_parts<Op, Fetch>(cell, value);
    } else {
      return instruction<Op, Fetch>(cell, value);
    }
  }

  // A minimum or maximum for which there is no instruction. It avoids writing wherever it can.
  template <AtomicOp Op, bool Fetch>
  ADJOIN_INLINE static T extreme(T* cell, T value) {
    if constexpr (on_gpu && std::floating_point<T>) {
      // Most calls change nothing. A plain load shows that even if it is stale, since the cell only moves one way. Most
      // other calls succeed with one swap.
      const auto beats = [](T a, T b) ADJOIN_LAMBDA { return Op == AtomicOp::min ? a < b : a > b; };
      const T held = Fetch ? detail::bit_cast<T>(instructions::guess<S>(word(cell))) : *cell;
      if (beats(held, value)) return held;
      if (beats(value, held)) {
        const W seen = detail::bit_cast<W>(held);
        const W found = instructions::compare_and_swap<S>(word(cell), seen, detail::bit_cast<W>(value));
        if (found == seen || beats(detail::bit_cast<T>(found), value)) return detail::bit_cast<T>(found);
      }
    }
    // Lanes that all aim at one cell would make each other's swaps fail. So they combine their values first, and one
    // lane goes on.
    const auto keep = [](T& best, const T& other) ADJOIN_LAMBDA { best = Apply<Op, T>{other}(best); };
    if (!Fetch && detail::all_lanes_share(cell) && !detail::aggregate(cell, value, keep)) return value;
    return loop<true>(cell, Apply<Op, T>{value});
  }

  // CUDA's hardware adds 16-bit floats only in pairs, and turns a single add into a loop. This adds a pair whose other
  // half is -0, which changes no number. The caller must make sure that the other half of the word belongs to the same
  // array. Returns whether the add was made.
  ADJOIN_INLINE static bool add_in_pair([[maybe_unused]] T* cell, [[maybe_unused]] const T& value) {
#if defined(__CUDA_ARCH__)
    if constexpr (NarrowFloat<T> && S == Scope::device && method<AtomicOp::add> == AtomicMethod::native) {
      const auto skew = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(cell) & 2);
      auto* const pair = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(cell) - skew);
      // Adding -0 to a neighbour that is NaN would change its payload, so that case is left to the caller.
      if (T::from_bits(extract(instructions::guess<S>(pair), 2 - skew)).is_nan()) return false;
      instructions::add_pair<T>(pair, insert(0x80008000U, skew, value.bits));
      return true;
    } else
#endif
    {
      return false;
    }
  }

  template <AtomicOp Op, bool Fetch>
  ADJOIN_INLINE static T by_parts(T* cell, const T& value) {
    T old = value;
    adjoin::unrolled<part_count<T>>([&](auto index) ADJOIN_LAMBDA {
      constexpr int i = decltype(index)::value;
      update_part<Op, Fetch>(detail::part<i>(*cell), detail::part<i>(value), detail::part<i>(old));
    });
    return old;
  }

  // Updates one part of a struct. Adding an integer zero is skipped, because the integer fields of a gradient are
  // always zero. Booleans and enumerations have no sum, and are left alone.
  template <AtomicOp Op, bool Fetch, class P>
  ADJOIN_INLINE static void update_part([[maybe_unused]] P& cell, [[maybe_unused]] const P& value,
                                        [[maybe_unused]] P& old) {
    if constexpr (std::is_array_v<P>) {
      for (std::size_t i = 0; i < std::extent_v<P>; ++i) update_part<Op, Fetch>(cell[i], value[i], old[i]);
    } else if constexpr (std::is_enum_v<P> || std::same_as<P, bool>) {
      if constexpr (Fetch) old = Atomics<P, S, Architecture>::load(__builtin_addressof(cell));
    } else {
      if constexpr (AtomicInteger<P> && !Fetch) {
        if (value == 0) return;
      }
      old = Atomics<P, S, Architecture>::template update<Op, Fetch>(__builtin_addressof(cell), value);
    }
  }

  // Issues one atomic instruction. Kokkos's atomics are relaxed and of device scope, and are used wherever they compile
  // to that same instruction. AMD's float adds do so only under a compiler flag, so those are issued directly.
  template <AtomicOp Op, bool Fetch, class U>
  ADJOIN_INLINE static U instruction(U* cell, U value) {
#if ADJOIN_USE_KOKKOS
    constexpr bool scalar = std::integral<U> || (std::floating_point<U> && build_target.backend == Backend::cuda);
    if constexpr (S == Scope::device && scalar && sizeof(U) >= 4) {
      using Exact = std::conditional_t<std::same_as<U, long long>, std::int64_t,
                                       std::conditional_t<std::same_as<U, unsigned long long>, std::uint64_t, U>>;
      return through_kokkos<Op, Fetch>(reinterpret_cast<Exact*>(cell), static_cast<Exact>(value));
    } else
#endif
    {
      return instructions::update<Op, S>(cell, value);
    }
  }

#if ADJOIN_USE_KOKKOS
  template <AtomicOp Op, bool Fetch, class U>
  ADJOIN_INLINE static U through_kokkos(U* cell, U value) {
    if constexpr (Op == AtomicOp::add)
      return Fetch ? Kokkos::atomic_fetch_add(cell, value) : (Kokkos::atomic_add(cell, value), value);
    else if constexpr (Op == AtomicOp::min)
      return Fetch ? Kokkos::atomic_fetch_min(cell, value) : (Kokkos::atomic_min(cell, value), value);
    else if constexpr (Op == AtomicOp::max)
      return Fetch ? Kokkos::atomic_fetch_max(cell, value) : (Kokkos::atomic_max(cell, value), value);
    else if constexpr (Op == AtomicOp::bit_and)
      return Fetch ? Kokkos::atomic_fetch_and(cell, value) : (Kokkos::atomic_and(cell, value), value);
    else if constexpr (Op == AtomicOp::bit_or)
      return Fetch ? Kokkos::atomic_fetch_or(cell, value) : (Kokkos::atomic_or(cell, value), value);
    else
      return Kokkos::atomic_fetch_xor(cell, value);
  }
#endif
};

}  // namespace adjoin::detail
