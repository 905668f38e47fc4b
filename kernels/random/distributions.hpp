// Distributions. Each is checked on the host when it is made, and turns one block of words into two or four values.
#pragma once

#include <adjoin/backends/machine/fast_math.hpp>
#include <adjoin/kernels/random/checks.hpp>
#include <adjoin/kernels/random/generator.hpp>
#include <cmath>
#include <limits>
#include <numbers>

namespace adjoin::random {
namespace detail {

ADJOIN_INLINE constexpr std::uint64_t long_word(const Words<4>& words, int which) {
  return (std::uint64_t{words[2 * which + 1]} << 32) | words[2 * which];
}

template <class T>
inline constexpr int values_per_block = sizeof(T) == 8 ? 2 : 4;

// A multiple of 2^-digits in [0, 1), which T holds exactly, so that rounding can never make it 1.
template <class T>
ADJOIN_INLINE auto unit_interval(const Words<4>& words, int which) {
  if constexpr (std::same_as<T, double>) {
    return static_cast<double>(detail::long_word(words, which) >> 11) * 0x1p-53;
  } else if constexpr (std::same_as<T, float>) {
    return static_cast<float>(words[which] >> 8) * 0x1p-24F;
  } else {
    return static_cast<float>(words[which] >> (32 - T::digits)) / (1 << T::digits);
  }
}

// The logarithm of a number in [2^-126, 1]. For floats the host writes it as 2^n m with m near 1, and sums the series
// of ln m = 2 atanh((m - 1) / (m + 1)) to within rounding. Unlike calls of its library, those of a block run side by
// side.
template <class Real>
ADJOIN_INLINE Real log_of_level(Real level) {
  if constexpr (on_gpu || !std::same_as<Real, float>) {
    return adjoin::log(level);
  } else {
    using adjoin::detail::bit_cast;
    constexpr int fraction_bits = 23;
    const auto bits = bit_cast<std::int32_t>(level);
    const std::int32_t n = (bits - bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2)) >> fraction_bits;
    const auto m = bit_cast<float>(bits - n * (1 << fraction_bits));
    const float s = (m - 1) / (m + 1);
    const float y = s * s;
    return static_cast<float>(n) * std::numbers::ln2_v<float> +
           s * (2 + y * (2.0F / 3 + y * (2.0F / 5 + y * (2.0F / 7 + y * (2.0F / 9)))));
  }
}

// The sine and the cosine of 2π times a number in [-1/2, 1/2]. For floats the host folds it into a quarter turn,
// exactly, and sums Taylor's series to within 6e-8. Its library would branch on the quadrant, which no processor can
// predict.
template <class Real>
ADJOIN_INLINE SinCos<Real> sin_cos_of_turns(Real turns) {
  constexpr Real whole_turn = 2 * std::numbers::pi_v<Real>;
  if constexpr (on_gpu || !std::same_as<Real, float>) {
    return adjoin::fast_sin_cos(whole_turn * turns);
  } else {
    const auto sine = [](float x) ADJOIN_LAMBDA {
      const float y = x * x;
      return x +
             x * y *
                 (-1.0F / 6 + y * (1.0F / 120 + y * (-1.0F / 5040 + y * (1.0F / 362880 - y * (1.0F / 39916800.0F)))));
    };
    const float complement = 0.25F - adjoin::abs(turns);
    return {sine(whole_turn * adjoin::copysign(0.25F - adjoin::abs(complement), turns)), sine(whole_turn * complement)};
  }
}

// The high and the low half of a product.
ADJOIN_INLINE constexpr Vec<std::uint64_t, 2> multiply_long(std::uint64_t a, std::uint64_t b) {
  constexpr std::uint64_t low = 0xffffffff;
  const std::uint64_t first = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
  const std::uint64_t second = (a & low) * (b >> 32) + (first & low);
  return {(a >> 32) * (b >> 32) + (first >> 32) + (second >> 32), a * b};
}

}  // namespace detail

template <class T>
concept Float = std::same_as<T, float> || std::same_as<T, double> || NarrowFloat<T>;

/// Uniform in [0, 1). The same bits on every backend.
template <Float T>
struct Uniform {
  ADJOIN_INLINE auto block(const Draw& draw, Index number) const {
    const Words<4> words = draw.block(number);
    Vec<T, detail::values_per_block<T>> values;
    adjoin::unrolled<detail::values_per_block<T>>(
        [&](int k) ADJOIN_LAMBDA { values[k] = detail::unit_interval<T>(words, k); });
    return values;
  }
};

/// Uniform in [low, high). The same bits on every backend.
template <std::floating_point T>
class UniformBetween {
 public:
  UniformBetween(T low, T high) : low_(low), width_(high - low), last_(std::nextafter(high, low)) {
    detail::check_interval(low, std::isfinite(width_) ? high : width_);
  }

  ADJOIN_INLINE auto block(const Draw& draw, Index number) const {
    auto values = Uniform<T>{}.block(draw, number);
    adjoin::unrolled<detail::values_per_block<T>>(
        [&](int k) ADJOIN_LAMBDA { values[k] = adjoin::min(adjoin::fma(values[k], width_, low_), last_); });
    return values;
  }

 private:
  T low_;
  T width_;
  T last_;
};

/// Normal, by Box and Muller's method. The same to rounding on every backend. Tails end at 6.7 deviations, or at 9.4
/// for double. For derivatives in the mean or the deviation, scale a standard one in the kernel.
template <Float T>
class Normal {
  using Real = std::conditional_t<NarrowFloat<T>, float, T>;

 public:
  Normal() = default;
  Normal(double mean, double deviation) : mean_(static_cast<Real>(mean)), deviation_(static_cast<Real>(deviation)) {
    detail::check_normal(mean_, deviation_);
  }

  ADJOIN_INLINE auto block(const Draw& draw, Index number) const {
    const Words<4> words = draw.block(number);
    Vec<T, detail::values_per_block<T>> values;
    adjoin::unrolled<detail::values_per_block<T> / 2>([&](int pair) ADJOIN_LAMBDA {
      // A value in (0, 1]. Near 0, where a logarithm is most sensitive, it keeps all the bits of the word.
      const Real level = sizeof(Real) == 8
                             ? (static_cast<Real>(detail::long_word(words, 0)) + Real(0.5)) * Real(0x1p-64)
                             : (static_cast<Real>(words[2 * pair]) + Real(0.5)) * Real(0x1p-32);
      const Real square = -2 * detail::log_of_level(level);
      // A GPU has an instruction for the inverse root, and the host one for the root.
      const Real radius = on_gpu ? deviation_ * square * adjoin::rsqrt(square + std::numeric_limits<Real>::min())
                                 : deviation_ * adjoin::sqrt(square);
      const auto direction = detail::sin_cos_of_turns(detail::unit_interval<Real>(words, 2 * pair + 1) - Real(0.5));
      values[2 * pair] = mean_ + radius * direction.cos;
      values[2 * pair + 1] = mean_ + radius * direction.sin;
    });
    return values;
  }

 private:
  Real mean_ = 0;
  Real deviation_ = 1;
};

/// True with the given probability, to the nearest 2^-32. The same on every backend.
class Bernoulli {
 public:
  explicit Bernoulli(double probability)
      : threshold_(
            static_cast<std::uint64_t>(std::llround(detail::checked_probability("Bernoulli", probability) * 0x1p32))) {}

  ADJOIN_INLINE Vec<bool, 4> block(const Draw& draw, Index number) const {
    const Words<4> words = draw.block(number);
    return {words[0] < threshold_, words[1] < threshold_, words[2] < threshold_, words[3] < threshold_};
  }

 private:
  std::uint64_t threshold_;
};

/// The integers of [low, high), each exactly as likely, by Lemire's method. The same on every backend and in every T.
template <std::integral T>
class Integers {
 public:
  Integers(T low, T high) : low_(static_cast<std::uint64_t>(low)), count_(static_cast<std::uint64_t>(high) - low_) {
    if (low >= high)
      throw ArgumentError("adjoin::random::Integers: the interval [" + std::to_string(low) + ", " +
                          std::to_string(high) + ") is empty");
    rejected_ = (0 - count_) % count_;
  }

  ADJOIN_INLINE Vec<T, 2> block(const Draw& draw, Index number) const {
    const Words<4> words = draw.block(number);
    Vec<T, 2> values{};
    adjoin::unrolled<2>([&](int k) ADJOIN_LAMBDA {
      auto product = detail::multiply_long(detail::long_word(words, k), count_);
      for (std::uint32_t retry = 1; product[1] < rejected_; ++retry)
        product = detail::multiply_long(detail::long_word(draw.block(number, retry), k), count_);
      values[k] = static_cast<T>(low_ + product[0]);
    });
    return values;
  }

 private:
  std::uint64_t low_;
  std::uint64_t count_;
  std::uint64_t rejected_ = 0;
};

}  // namespace adjoin::random

namespace adjoin::detail {

template <class T>
inline constexpr bool must_replay<random::UniformBetween<T>> = sizeof(T) <= 8;
template <class T>
inline constexpr bool must_replay<random::Normal<T>> = true;
template <class T>
inline constexpr bool must_replay<random::Integers<T>> = true;
template <>
inline constexpr bool must_replay<random::Bernoulli> = true;

}  // namespace adjoin::detail
