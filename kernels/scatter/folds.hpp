// What each operator means on each type. Every strategy is written once over these.
//
// A fold `lift`s each element of the source to a running `Total`, can `combine` two totals, and `finish`es by bringing
// a segment's total into the destination. `empty()` is what an empty segment of a new result holds.
#pragma once

#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/backends/language/reporter.hpp>
#include <adjoin/backends/machine/extremes.hpp>
#include <adjoin/kernels/scatter/route.hpp>

namespace adjoin::detail::scattering {

template <class T>
using Wide = std::conditional_t<NarrowFloat<T>, float, T>;

template <class T>
concept PlainNumber = (Arithmetic<T> || NarrowFloat<T>) && sizeof(T) <= 8;

// Where the value that a segment's total joins comes from.
enum class Origin { destination, initial, identity };

template <class T>
struct Start {
  Origin origin;
  T value;

  ADJOIN_INLINE T of(const T& held) const { return origin == Origin::destination ? held : value; }
};

struct Ending {
  Index segment;
  Index length;  // Known only to a fold that `counts`.
  Origin origin;
};

template <class S, class Running = S, class R = S>
struct BasicFold {
  using Source = S;
  using Total = Running;
  using Result = R;

  // Whether `finish` is `combine`, so that the destination can hold the totals.
  static constexpr bool is_direct = std::same_as<Running, R>;
  static constexpr bool associates = true;
  static constexpr bool is_exact = false;  // Whether the order of the rows has no effect on the result.
  static constexpr bool counts = false;
  static constexpr bool adds = false;
  static constexpr bool takes_packs = false;
  static constexpr bool cheap_atomics = false;
  static constexpr bool has_atomics = adjoin::atomic_method<Running>(AtomicOp::modify) != AtomicMethod::refused;

  ADJOIN_INLINE static Total lift(const S& value, Index /*row*/) { return static_cast<Total>(value); }
};

template <class T>
ADJOIN_INLINE T divided(T value, Index count) {
  adjoin::for_each_scalar(
      [&]<class S>([[maybe_unused]] S& scalar) ADJOIN_LAMBDA {
        if constexpr (RealNumber<S>) scalar = scalar / static_cast<Plain<S>>(count);
      },
      value);
  return value;
}

// Sums and differences.
template <class T, bool Negates = false, class Running = Wide<T>>
struct Adding : BasicFold<T, Running> {
  static constexpr bool adds = true;
  static constexpr bool is_exact = std::integral<T>;
  static constexpr bool takes_packs = PlainNumber<T>;
  static constexpr bool has_atomics = adjoin::atomic_method<Running>(AtomicOp::add) != AtomicMethod::refused;
  static constexpr bool cheap_atomics =
      has_atomics && (adds_by_component<T> || (PlainNumber<T> && sizeof(Running) >= 4));

  static T empty() { return T{}; }
  // Adding -0 changes no number, and adding +0 would change -0.
  ADJOIN_INLINE static Running neutral() { return detail::negated(Running{}); }

  ADJOIN_INLINE static Running lift(const T& value, Index /*row*/) {
    return Negates ? detail::negated(static_cast<Running>(value)) : static_cast<Running>(value);
  }

  ADJOIN_INLINE static Running combine(Running a, const Running& b) {
    if constexpr (adds_by_component<Running>)
      adjoin::accumulate(a, b);
    else
      a = static_cast<Running>(Sum{}(a, b));
    return a;
  }

  ADJOIN_INLINE static T finish(const T& old, const Running& total, const Ending& /*ending*/) {
    return combine(static_cast<Running>(old), total);
  }
};

template <class T>
struct Averaging : Adding<T> {
  using Kernels = Adding<T>;
  static constexpr bool is_direct = false;
  static constexpr bool counts = true;

  ADJOIN_INLINE static T finish(const T& old, const Wide<T>& total, const Ending& ending) {
    return Adding<T>::finish(old, scattering::divided(total, ending.length), ending);
  }
};

template <class T>
struct Multiplying : BasicFold<T, Wide<T>> {
  static T empty() { return neutral(); }
  ADJOIN_INLINE static Wide<T> neutral() { return Product{}.identity<Wide<T>>(); }
  ADJOIN_INLINE static Wide<T> combine(const Wide<T>& a, const Wide<T>& b) { return Product{}(a, b); }

  ADJOIN_INLINE static T finish(const T& old, const Wide<T>& total, const Ending& /*ending*/) {
    return combine(static_cast<Wide<T>>(old), total);
  }
};

template <class T>
struct Dividing : Multiplying<T> {
  using Kernels = Multiplying<T>;
  static constexpr bool is_direct = false;

  ADJOIN_INLINE static T finish(const T& old, const Wide<T>& total, const Ending& /*ending*/) {
    return static_cast<Wide<T>>(old) / total;
  }
};

// The product of integer divisors, as a magnitude and a sign. Dividing by it is the same as dividing by each in turn. A
// product that has `overflowed` exceeds every dividend, so it gives a quotient of 0.
struct alignas(16) Divisors {
  std::uint64_t size;
  std::uint32_t negative;
  std::uint32_t overflowed;
};

template <std::integral T>
struct DividingIntegers : BasicFold<T, Divisors> {
  static constexpr Fault by_zero = fault<ArgumentError>("an integer in row {0} of the destination is divided by zero");
  Reporter reporter;

  static T empty() { return 1; }
  ADJOIN_INLINE static Divisors neutral() { return {1, 0, 0}; }

  ADJOIN_INLINE static Divisors lift(T value, Index /*row*/) {
    const bool negative = adjoin::min(value, T{}) != 0;
    const auto bits = static_cast<std::uint64_t>(Index{} + value);
    return {negative ? 0 - bits : bits, negative ? 1U : 0U, 0};
  }

  ADJOIN_INLINE static Divisors combine(const Divisors& a, const Divisors& b) {
    if (a.size == 0 || b.size == 0) return {};
    const bool overflowed =
        a.overflowed != 0 || b.overflowed != 0 || ((a.size | b.size) >> 32 != 0 && a.size > ~std::uint64_t{} / b.size);
    return {overflowed ? 1 : a.size * b.size, a.negative ^ b.negative, overflowed ? 1U : 0U};
  }

  ADJOIN_INLINE T finish(T old, const Divisors& total, const Ending& ending) const {
    if (total.size == 0) {
      reporter.report(ending.segment);
      return old;
    }
    const Divisors dividend = lift(old, 0);
    const std::uint64_t size = total.overflowed != 0 ? 0 : dividend.size / total.size;
    return static_cast<T>(dividend.negative != total.negative ? 0 - size : size);
  }
};

// The minimum or maximum of plain numbers.
template <class Op, class T>
struct Selecting : BasicFold<T, Wide<T>> {
  using Extreme = Op;
  static constexpr bool is_exact = true;
  static constexpr bool takes_packs = PlainNumber<T>;
  static constexpr bool cheap_atomics = PlainNumber<T> && sizeof(Wide<T>) >= 4;

  static T empty() { return neutral(); }
  ADJOIN_INLINE static Wide<T> neutral() { return Op{}.template identity<Wide<T>>(); }
  ADJOIN_INLINE static Wide<T> combine(const Wide<T>& a, const Wide<T>& b) { return detail::extreme_of<Op>(a, b); }

  ADJOIN_INLINE static T finish(const T& old, const Wide<T>& total, const Ending& /*ending*/) {
    return combine(static_cast<Wide<T>>(old), total);
  }
};

// The number under all the derivatives.
template <class T>
ADJOIN_INLINE auto& innermost(T& x) {
  if constexpr (Differentiable<std::remove_const_t<T>>)
    return scattering::innermost(x.value);
  else
    return x;
}

// Whether a value is the extreme that it took part in.
template <class T>
ADJOIN_INLINE bool attains(const T& value, const T& extreme) {
  return value == extreme || detail::is_nan(value);
}

// An extreme, the number of values that attain it, and the sum of their derivatives.
template <class T>
struct Tied {
  T best;
  Index count;
};

template <class Op, class T>
ADJOIN_INLINE Tied<T> join_ties(const Tied<T>& a, const Tied<T>& b) {
  if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
  const auto best = Op{}(scattering::innermost(a.best), scattering::innermost(b.best));
  if (!scattering::attains(scattering::innermost(a.best), best)) return b;
  if (!scattering::attains(scattering::innermost(b.best), best)) return a;
  Tied<T> both{a.best + b.best, a.count + b.count};
  scattering::innermost(both.best) = best;
  return both;
}

// The minimum or maximum of dual numbers. Values that tie share the derivative evenly, so the total counts them.
template <class Op, class T>
struct SelectingDuals : BasicFold<T, Tied<T>> {
  static constexpr bool has_atomics = sizeof(Tied<T>) <= adjoin::widest_cas();

  static T empty() { return Op{}.template identity<T>(); }
  ADJOIN_INLINE static Tied<T> neutral() { return {}; }
  ADJOIN_INLINE static Tied<T> lift(const T& value, Index /*row*/) { return {value, 1}; }
  ADJOIN_INLINE static Tied<T> combine(const Tied<T>& a, const Tied<T>& b) { return scattering::join_ties<Op>(a, b); }

  ADJOIN_INLINE static T finish(const T& old, const Tied<T>& total, const Ending& ending) {
    if (total.count == 0) return old;
    const Tied<T> all = combine({old, ending.origin != Origin::identity}, total);
    T result = scattering::divided(all.best, all.count);
    scattering::innermost(result) = scattering::innermost(all.best);
    return result;
  }
};

template <class T>
struct alignas(16) Located {
  T value;
  Index row;
};

template <class Op, class T>
struct Locating : BasicFold<T, Located<Plain<Wide<T>>>, Index> {
  using Found = Located<Plain<Wide<T>>>;

  static Index empty() { return -1; }
  ADJOIN_INLINE static Found neutral() { return {{}, -1}; }

  ADJOIN_INLINE static Found lift(const T& value, Index row) {
    return {adjoin::stop_gradient(static_cast<Wide<T>>(value)), row};
  }

  ADJOIN_INLINE static Found combine(const Found& a, const Found& b) {
    if (a.row < 0 || b.row < 0) return a.row < 0 ? b : a;
    const auto best = Op{}(a.value, b.value);
    return scattering::attains(a.value, best) && (a.row < b.row || !scattering::attains(b.value, best)) ? a : b;
  }

  ADJOIN_INLINE static Index finish(Index old, const Found& total, const Ending& /*ending*/) {
    return total.row < 0 ? old : total.row;
  }
};

// A user's operator. Without an identity it need not be associative, and takes the rows one at a time.
template <class Op, class T>
struct Applying : BasicFold<T> {
  static constexpr bool associates = Reduction<Op, T>;
  Op op;

  T empty() const { return neutral(); }

  ADJOIN_INLINE T neutral() const {
    if constexpr (associates)
      return op.template identity<T>();
    else
      return T{};
  }

  ADJOIN_INLINE T combine(const T& a, const T& b) const { return static_cast<T>(op(a, b)); }
  ADJOIN_INLINE T finish(const T& old, const T& total, const Ending& /*ending*/) const { return combine(old, total); }
};

// Whether a total still has its neutral value, and so should be skipped. Combining with a neutral value is not always
// harmless: a complex infinity times (1 + 0i) has a NaN part.
template <class Fold>
ADJOIN_INLINE bool is_neutral([[maybe_unused]] const Fold& fold, [[maybe_unused]] const typename Fold::Total& total) {
  using Total = typename Fold::Total;
  if constexpr (PlainNumber<Total>) {
    return detail::bit_cast<Word<Total>>(total) == detail::bit_cast<Word<Total>>(fold.neutral());
  } else if constexpr (part_count<Total> > 0 && !Fold::adds) {
    bool same = true;
    const Total neutral = fold.neutral();
    adjoin::for_each_scalar(
        [&]<class S>([[maybe_unused]] const S& a, [[maybe_unused]] const S& b) ADJOIN_LAMBDA {
          if constexpr (Differentiable<S>)
            same = same && detail::vanishes(a - b);
          else if constexpr (Arithmetic<S>)
            same = same && a == b;
          else
            same = false;
        },
        total, neutral);
    return same;
  } else {
    return false;
  }
}

}  // namespace adjoin::detail::scattering
