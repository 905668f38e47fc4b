// The host's generator, and the draws that it hands to kernels.
#pragma once

#include <adjoin/ad/recorder.hpp>
#include <adjoin/kernels/random/philox.hpp>

namespace adjoin::random {

/// The random numbers of one call, as a kernel argument: an endless array with no memory behind it.
/// Block b is Philox 4x32-10 of the counter (b, call), under the seed as key, each with its low word first.
struct Draw {
  std::uint64_t seed;
  std::uint64_t call;

  /// The top byte of the call's counter tells uses of one block apart, such as retries.
  static constexpr int call_bits = 56;

  ADJOIN_INLINE constexpr Words<4> block(Index number, std::uint32_t use = 0) const {
    const auto halves = [](std::uint64_t value) ADJOIN_LAMBDA {
      return Words<2>{static_cast<std::uint32_t>(value), static_cast<std::uint32_t>(value >> 32)};
    };
    const Words<2> where = halves(static_cast<std::uint64_t>(number));
    const Words<2> when = halves(call | (std::uint64_t{use} << call_bits));
    return random::philox(Words<4>{where[0], where[1], when[0], when[1]}, halves(seed));
  }

  /// The value at a position: the same that `fill` puts there.
  template <class Distribution>
    requires requires(const Distribution& distribution, const Draw& draw) { distribution.block(draw, Index{}); }
  ADJOIN_INLINE auto operator()(const Distribution& distribution, Index position) const {
    constexpr int count = decltype(distribution.block(*this, 0))::size();
    const auto values = distribution.block(*this, static_cast<Index>(static_cast<std::uint64_t>(position) / count));
    auto value = values[0];
    adjoin::unrolled<count>([&](int k) ADJOIN_LAMBDA { value = (position & (count - 1)) == k ? values[k] : value; });
    return value;
  }
};

/// Hands out draws, each independent of all before it. Its whole state is its seed and its number of calls.
class Generator {
 public:
  /// `Generator(g.seed(), g.calls())` goes on exactly as `g` would.
  explicit Generator(std::uint64_t seed, std::uint64_t calls = 0) : next_{seed, calls} {}

  [[nodiscard]] std::uint64_t seed() const { return next_.seed; }
  [[nodiscard]] std::uint64_t calls() const { return next_.call; }

  Draw next() {
    if (next_.call >> Draw::call_bits != 0) {
      throw ArgumentError("adjoin::random::Generator: " + std::to_string(next_.call) +
                          " calls are more than the 2^56 that a seed has");
    }
    return {next_.seed, next_.call++};
  }

  /// A generator that is independent of this one, and of every other split from it. It costs this one a call.
  Generator split() {
    constexpr std::uint32_t use_for_seeds = 255;
    const Words<4> words = next().block(0, use_for_seeds);
    return Generator((std::uint64_t{words[1]} << 32) | words[0]);
  }

 private:
  Draw next_;
};

}  // namespace adjoin::random

template <>
inline constexpr bool adjoin::must_replay<adjoin::random::Draw> = true;
