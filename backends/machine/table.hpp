// The one table that says how each atomic operation is done, by type, backend and architecture.
#pragma once

#include <adjoin/backends/machine/target.hpp>
#include <adjoin/core/components.hpp>
#include <adjoin/core/half.hpp>
#include <cstddef>

namespace adjoin {

enum class AtomicOp {
  load,
  store,
  exchange,
  compare_exchange,
  add,
  sub,
  mul,
  div,
  min,
  max,
  bit_and,
  bit_or,
  bit_xor,
  modify
};

enum class AtomicMethod {
  native,         ///< One instruction.
  cas,            ///< A loop around a compare-and-swap of the whole value.
  componentwise,  ///< One atomic for each part. Only sums are done so.
  refused         ///< A compile error.
};

/// The items among which an operation is atomic.
enum class Scope { group, device, system };

/// Whether the sum of two T is the sum of their parts. It holds for vectors, complex numbers, duals and structs with
/// `ADJOIN_FIELDS`. Specialise it to false for a struct whose `operator+` means something else.
template <class T>
inline constexpr bool adds_by_component = detail::part_count<T> > 0;

/// The size in bytes of the widest compare-and-swap.
constexpr std::size_t widest_cas(Target target = build_target) {
  if (target.backend == Backend::cuda) return target.architecture >= 90 ? 16 : 8;
#if defined(__x86_64__)
  if (target.backend == Backend::openmp) return 16;
#endif
  return 8;
}

namespace detail {

template <class T>
concept AtomicInteger = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8;

// Two or four floats and nothing else, aligned as one word.
template <class T>
concept FloatVector =
    (sizeof(T) == 8 || sizeof(T) == 16) && alignof(T) >= sizeof(T) && adds_by_component<T> &&
    (detail::scalars_in<T, float>() * sizeof(float) == sizeof(T) || std::same_as<T, PaddedVec3<float>>);

template <class T>
constexpr bool has_meaning(AtomicOp op) {
  switch (op) {
    case AtomicOp::add:
      return adds_by_component<T> || requires(T a) { static_cast<T>(a + a); };
    case AtomicOp::sub:
      return adds_by_component<T> || requires(T a) { static_cast<T>(a - a); };
    case AtomicOp::mul:
      return requires(T a) { static_cast<T>(a * a); };
    case AtomicOp::div:
      return requires(T a) { static_cast<T>(a / a); };
    case AtomicOp::min:
    case AtomicOp::max:
      return requires(T a) { a < a&& a == a; };
    case AtomicOp::bit_and:
    case AtomicOp::bit_or:
    case AtomicOp::bit_xor:
      return requires(T a) { static_cast<T>((a & a) | (a ^ a)); };
    default:
      return true;
  }
}

template <class T>
constexpr bool has_native_float_add(Target target, Scope scope) {
  const int architecture = target.architecture;
  if (target.backend == Backend::cuda) {
    return std::same_as<T, float> || std::same_as<T, double> || (std::same_as<T, Half> && architecture >= 70) ||
           ((std::same_as<T, BFloat16> || FloatVector<T>) && architecture >= 90);
  }
  // AMD's float instructions do nothing on memory that is shared with the host.
  if (target.backend != Backend::hip || scope == Scope::system) return false;
  const bool instinct = architecture == 0x90a || (architecture >= 0x940 && architecture < 0x1000);
  return (std::same_as<T, double> && instinct) || (std::same_as<T, float> && (instinct || architecture >= 0x1100));
}

template <class T>
constexpr bool has_instruction(AtomicOp op, Target target, Scope scope) {
  const bool host = target.backend == Backend::openmp;
  const bool word = host ? sizeof(T) <= 8 : sizeof(T) >= 4;
  switch (op) {
    case AtomicOp::load:
    case AtomicOp::store:
      return !host || word;
    case AtomicOp::exchange:
      return word;
    case AtomicOp::compare_exchange:
      return host || word;
    case AtomicOp::add:
    case AtomicOp::sub:
      return AtomicInteger<T> ? word : detail::has_native_float_add<T>(target, scope);
    case AtomicOp::min:
    case AtomicOp::max:
      return AtomicInteger<T> && word && !host;
    case AtomicOp::bit_and:
    case AtomicOp::bit_or:
    case AtomicOp::bit_xor:
      return AtomicInteger<T> && word;
    default:
      return false;
  }
}

template <class T>
inline constexpr bool is_word_sized = (sizeof(T) & (sizeof(T) - 1)) == 0;

}  // namespace detail

/// How `op` is done on a T in global memory. Any target may be asked about, whichever this build is for.
template <Storable T>
constexpr AtomicMethod atomic_method(AtomicOp op, Target target = build_target, Scope scope = Scope::device) {
  if (!detail::has_meaning<T>(op)) return AtomicMethod::refused;
  const bool fits = detail::is_word_sized<T> && sizeof(T) <= adjoin::widest_cas(target);
  if (fits && detail::has_instruction<T>(op, target, scope)) return AtomicMethod::native;
  if (adds_by_component<T> && (op == AtomicOp::add || op == AtomicOp::sub)) return AtomicMethod::componentwise;
  return fits ? AtomicMethod::cas : AtomicMethod::refused;
}

}  // namespace adjoin
