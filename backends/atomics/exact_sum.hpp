// A floating-point sum that is exact, so that the order of its terms cannot matter.
#pragma once

#include <adjoin/backends/atomics/atomic_ref.hpp>
#include <adjoin/backends/machine/math.hpp>
#include <limits>

namespace adjoin {

/// A cell that takes `add` from any number of items and gives the correctly rounded sum of all its terms, which has the
/// same bits on every run and backend. It starts as zero bytes (`zeros<ExactSum<float>>`), and holds 2^39 terms.
template <class T>
  requires std::same_as<T, float> || std::same_as<T, double>
class ExactSum {
  // The sum is one long fixed-point number, split into 64-bit limbs. Each limb stands for 24 bits of it and has 39 bits
  // to spare, so an add never has to carry into the next limb and can be a plain integer atomic.
  static constexpr int limb_bits = 24;
  static constexpr std::int64_t limb_mask = (1 << limb_bits) - 1;
  static constexpr int digits = std::numeric_limits<T>::digits;
  static constexpr int top_exponent = 2 * std::numeric_limits<T>::max_exponent - 1;
  static constexpr int limbs_per_term = (digits + 2 * limb_bits - 2) / limb_bits;
  static constexpr int limb_count = (top_exponent - 2) / limb_bits + limbs_per_term;
  static constexpr int carried_count = limb_count + 2;

  enum Special : unsigned { positive_infinity = 1, negative_infinity = 2 };

 public:
  /// Adds a term atomically. In a kernel, `sums.add(i, term)` calls this.
  template <Scope S = Scope::device>
  ADJOIN_INLINE void add(T term, ScopeTag<S> scope = {}) {
    const std::uint64_t bits = detail::bit_cast<detail::Word<T>>(term);
    const bool negative = detail::sign_bit(term);
    const auto exponent = static_cast<int>((bits >> (digits - 1)) & top_exponent);
    const std::uint64_t hidden_bit = std::uint64_t{1} << (digits - 1);
    const std::uint64_t fraction = bits & (hidden_bit - 1);
    if (exponent == top_exponent) {
      const unsigned infinity = negative ? negative_infinity : positive_infinity;
      AtomicRef(&special_, scope).bit_or(fraction != 0 ? positive_infinity | negative_infinity : infinity);
      return;
    }
    const int position = adjoin::max(exponent - 1, 0);
    const std::uint64_t mantissa = exponent == 0 ? fraction : fraction | hidden_bit;
    const int shift = position % limb_bits;
    for (int k = 0; k < limbs_per_term; ++k) {
      const std::uint64_t part =
          k == 0 ? mantissa << shift : (mantissa >> (limb_bits - shift)) >> ((k - 1) * limb_bits);
      const auto digit = static_cast<std::int64_t>(part & limb_mask);
      if (digit != 0) AtomicRef(&limbs_[position / limb_bits + k], scope).aggregated_add(negative ? -digit : digit);
    }
  }

  /// The sum, rounded once to nearest. As in any sum, a NaN or infinities of both signs give NaN.
  ADJOIN_FUNCTION T value() const {
    if (special_ == (positive_infinity | negative_infinity)) return std::numeric_limits<T>::quiet_NaN();
    if (special_ != 0) return special_ == positive_infinity ? detail::highest<T>() : detail::lowest<T>();
    std::int64_t carried[carried_count];
    const bool negative = carry(carried, 1) < 0;
    if (negative) carry(carried, -1);
    const T magnitude = rounded(carried);
    return negative ? -magnitude : magnitude;
  }

 private:
  // Writes the digits of `sign` times the sum, and returns the last carry, which is negative if that number is.
  ADJOIN_FUNCTION std::int64_t carry(std::int64_t* carried, int sign) const {
    std::int64_t rest = 0;
    for (int k = 0; k < carried_count; ++k) {
      rest += k < limb_count ? sign * limbs_[k] : 0;
      carried[k] = rest & limb_mask;
      rest >>= limb_bits;
    }
    return rest;
  }

  ADJOIN_FUNCTION static T rounded(const std::int64_t* carried) {
    const auto bit = [&](int position) { return (carried[position / limb_bits] >> (position % limb_bits)) & 1; };
    int top_limb = carried_count - 1;
    while (top_limb > 0 && carried[top_limb] == 0) --top_limb;
    int top = (top_limb + 1) * limb_bits - 1;
    while (top > 0 && bit(top) == 0) --top;
    const int last = adjoin::max(top - digits + 1, 0);
    if (last >= top_exponent - 1) return detail::highest<T>();
    std::uint64_t mantissa = 0;
    for (int position = top; position >= last; --position) mantissa = 2 * mantissa + bit(position);
    if (last > 0 && bit(last - 1) != 0) {
      const int tie_limb = (last - 1) / limb_bits;
      bool above_tie = (carried[tie_limb] & ((1 << ((last - 1) % limb_bits)) - 1)) != 0;
      for (int k = 0; k < tie_limb; ++k) above_tie = above_tie || carried[k] != 0;
      mantissa += above_tie ? 1 : mantissa & 1;
    }
    // The hidden bit, and a carry out of the rounding, each raise the exponent by one.
    return detail::bit_cast<T>(
        static_cast<detail::Word<T>>((static_cast<std::uint64_t>(last) << (digits - 1)) + mantissa));
  }

  std::int64_t limbs_[limb_count];
  unsigned special_;
};

namespace detail {

template <class T>
inline constexpr bool is_exact_sum = false;
template <class T>
inline constexpr bool is_exact_sum<ExactSum<T>> = true;

}  // namespace detail
}  // namespace adjoin
