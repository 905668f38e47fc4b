// The functions that pair potentials spend their time in, on all the lanes of a pack at once. Each is within a few
// units in the last place, and erfc(x) within about x² more.
#pragma once

#include <adjoin/core/operators.hpp>
#include <cmath>
#include <limits>
#include <numbers>

#if defined(__SSE2__)
#include <immintrin.h>
#endif

namespace adjoin::detail::pack_math {

template <class P>
using Limits = std::numeric_limits<typename P::Lane>;

template <class P>
inline constexpr bool is_single = sizeof(typename P::Lane) == 4;

template <class P>
using Bits = typename P::Condition::Native;

template <class P>
ADJOIN_INLINE Bits<P> bits_of(P x) {
  return detail::bit_cast<Bits<P>>(x);
}

// Adding it rounds to a whole number, which then stands in the low bits.
template <class P>
inline constexpr auto rounder = static_cast<typename P::Lane>(3LL << (Limits<P>::digits - 2));

template <class P>
ADJOIN_INLINE P abs(P x) {
  return detail::bit_cast<P>(pack_math::bits_of(x) & ~pack_math::bits_of(P(-0.0)));
}

template <class P>
ADJOIN_INLINE P sqrt(P x) {
  // NOLINTBEGIN(portability-simd-intrinsics)
#if defined(__AVX512F__)
  if constexpr (sizeof(P) == 64 && is_single<P>) return P(_mm512_maskz_sqrt_ps(0xffff, x.lanes));
  if constexpr (sizeof(P) == 64 && !is_single<P>) return P(_mm512_maskz_sqrt_pd(0xff, x.lanes));
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(P) == 32 && is_single<P>) return P(_mm256_sqrt_ps(x.lanes));
  if constexpr (sizeof(P) == 32 && !is_single<P>) return P(_mm256_sqrt_pd(x.lanes));
#endif
#if defined(__SSE2__)
  if constexpr (sizeof(P) == 16 && is_single<P>) return P(_mm_sqrt_ps(x.lanes));
  if constexpr (sizeof(P) == 16 && !is_single<P>) return P(_mm_sqrt_pd(x.lanes));
#endif
  // NOLINTEND(portability-simd-intrinsics)
  return x.map([](auto lane) ADJOIN_LAMBDA { return std::sqrt(lane); });
}

// The hardware's estimate and Newton's steps. At 0 and infinity the estimate is exact, and a step would give NaN.
template <class P>
ADJOIN_INLINE P rsqrt(P x) {
  [[maybe_unused]] const auto refined = [&](P y) ADJOIN_LAMBDA {
    const P better = y + y * 0.5 * (1 - x * y * y);
    return P::select(better.isnan(), y, better);
  };
  // NOLINTBEGIN(portability-simd-intrinsics)
#if defined(__AVX512F__)
  if constexpr (sizeof(P) == 64 && is_single<P>) return refined(P(_mm512_maskz_rsqrt14_ps(0xffff, x.lanes)));
  if constexpr (sizeof(P) == 64 && !is_single<P>) return refined(refined(P(_mm512_maskz_rsqrt14_pd(0xff, x.lanes))));
#endif
  // NOLINTEND(portability-simd-intrinsics)
  return 1 / pack_math::sqrt(x);
}

// The highest coefficient comes first.
template <class P, class... Rest>
ADJOIN_INLINE P polynomial(P x, double highest, Rest... rest) {
  P sum = highest;
  ((sum = sum * x + rest), ...);
  return sum;
}

// ln 2, as a part whose small multiples are exact, and the rest.
template <class P>
// NOLINTNEXTLINE(modernize-use-std-numbers)
inline constexpr double ln2_high = is_single<P> ? 0x1.62e4p-1 : 0x1.62e42feep-1;
template <class P>
inline constexpr double ln2_low = is_single<P> ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33;

// x = n ln 2 + r, with Taylor's series in r. The power of two is applied in halves, so that it may leave the range.
template <class P>
ADJOIN_INLINE P exp(P x) {
  constexpr double reach = 1.3 * Limits<P>::max_exponent;
  x = P::select(x < -reach, -reach, P::select(x > reach, reach, x));
  const P shifted = x * std::numbers::log2e + rounder<P>;
  const P n = shifted - rounder<P>;
  const P r = x - n * ln2_high<P> - n * ln2_low<P>;
  constexpr int degree = is_single<P> ? 7 : 13;
  double coefficient = 1;
  for (int k = 2; k <= degree; ++k) coefficient /= k;
  P sum = coefficient;
  adjoin::unrolled<degree>([&](int k) ADJOIN_LAMBDA { sum = sum * r + (coefficient *= degree - k); });
  const Bits<P> power = pack_math::bits_of(shifted) - pack_math::bits_of(P(rounder<P>));
  const auto two_to = [](Bits<P> exponent) ADJOIN_LAMBDA {
    return detail::bit_cast<P>((exponent + (Limits<P>::max_exponent - 1)) << (Limits<P>::digits - 1));
  };
  return sum * two_to(power >> 1) * two_to(power - (power >> 1));
}

// x = 2^n m with m near 1, and ln m = 2 atanh((m - 1) / (m + 1)).
template <class P>
ADJOIN_INLINE P log(P x) {
  constexpr int shift = Limits<P>::digits - 1;
  const auto subnormal = x < Limits<P>::min();
  const Bits<P> bits = pack_math::bits_of(P::select(subnormal, pack_math::abs(x) * (1LL << shift), x));
  const Bits<P> power = (bits - pack_math::bits_of(P(std::numbers::sqrt2 / 2))) >> shift;
  const P m = detail::bit_cast<P>(bits - (power << shift));
  const P n =
      detail::bit_cast<P>(power + pack_math::bits_of(P(rounder<P>))) - rounder<P> - P::select(subnormal, shift, 0);
  const P s = (m - 1) / (m + 1);
  constexpr int terms = is_single<P> ? 5 : 11;
  P sum = 0;
  adjoin::unrolled<terms>([&](int k) ADJOIN_LAMBDA { sum = sum * (s * s) + 2.0 / (2 * (terms - k) - 1); });
  const P special = P::select(x == 0, -Limits<P>::infinity(), P::select(x < 0, Limits<P>::quiet_NaN(), x));
  return P::select(x > 0 && x < Limits<P>::infinity(), n * ln2_high<P> + (s * sum + n * ln2_low<P>), special);
}

// Chebyshev interpolants of (1 + 2x) exp(x²) erfc(x) in t = (x - 4) / (x + 4), from 0 to where erfc underflows.
template <class P>
ADJOIN_INLINE P erfc(P x) {
  constexpr double reach = is_single<P> ? 11 : 28;
  const P size = P::select(pack_math::abs(x) > reach, reach, pack_math::abs(x));
  const P inverse = 1 / ((size + 4) * (1 + 2 * size));
  const P t = (size - 4) * (1 + 2 * size) * inverse;
  P fit;
  if constexpr (is_single<P>) {
    fit = pack_math::polynomial(t, 0.000742842785, 0.0065980025, -0.0162923571, 0.0363834737, -0.0665093782,
                                0.0938634879, -0.10100143, 0.068088399, 0.0153775926, -0.139620936, 1.23299513);
  } else {
    fit = pack_math::polynomial(
        t, -8.9062086639346223e-9, -9.4562715249156916e-9, 1.0181247475149971e-7, 5.883230632914435e-8,
        -8.1876625629157856e-7, 3.0994402010831545e-7, 5.7068274750682637e-6, -1.1232086023404734e-5,
        -2.4398609353512904e-5, 0.00015062567141369432, -0.00019925669640425624, -0.00075777430616933707,
        0.0050319699523291529, -0.016197733895959855, 0.037167515542420758, -0.06633036582729279, 0.093732834997984629,
        -0.10103906603558063, 0.068097054254702127, 0.015379652102606133, -0.13962111684056255, 1.2329951186255526);
  }
  const P tail = fit * (size + 4) * inverse * pack_math::exp(-x * x);
  return P::select(x < 0, 2 - tail, tail);
}

}  // namespace adjoin::detail::pack_math
