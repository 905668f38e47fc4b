// The host's generator, and the draws that it hands to kernels.
//
// Random numbers are a pure function of a seed, a call number and a position, so kernels hold no state and a reverse
// pass can draw the same numbers again. `Generator` counts the calls, and a `Draw` is one of them. Read `Draw::block`
// first. It calls philox.hpp, distributions.hpp turns its words into values, and arrays.hpp fills whole arrays.
#pragma once

#include <adjoin/ad/program/recorder.hpp>
#include <adjoin/kernels/random/philox.hpp>

namespace adjoin::random {

/// The random numbers of one call, as a kernel argument: an endless array with no memory behind it.
/// Block b is Philox 4x32-10 of the counter (b, call), under the seed as key, each with its low word first.
class Draw {
 public:
  /// The top byte of the call's counter tells uses of one block apart, such as retries.
  static constexpr int call_bits = 56;

  // The keys of all rounds are worked out once, since that is a quarter of a block's work.
  ADJOIN_INLINE constexpr Draw(std::uint64_t seed, std::uint64_t call) : call_(halves(call)) {
    keys_[0] = halves(seed);
    for (int round = 1; round < rounds; ++round) keys_[round] = detail::next_key(keys_[round - 1]);
  }

  ADJOIN_INLINE constexpr Words<4> block(Index number, std::uint32_t use = 0) const {
    const Words<2> where = halves(static_cast<std::uint64_t>(number));
    Words<4> words{where[0], where[1], call_[0], call_[1] | (use << (call_bits - 32))};
    adjoin::unrolled<rounds>([&](int round) ADJOIN_LAMBDA { words = detail::round(words, keys_[round]); });
    return words;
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

 private:
  static constexpr int rounds = 10;

  ADJOIN_INLINE static constexpr Words<2> halves(std::uint64_t value) {
    return {static_cast<std::uint32_t>(value), static_cast<std::uint32_t>(value >> 32)};
  }

  Words<2> call_;
  Words<2> keys_[rounds]{};
};

/// Hands out draws, each independent of all before it. Its whole state is its seed and its number of calls.
class Generator {
 public:
  /// `Generator(g.seed(), g.calls())` goes on exactly as `g` would.
  explicit Generator(std::uint64_t seed, std::uint64_t calls = 0) : seed_(seed), calls_(calls) {}

  [[nodiscard]] std::uint64_t seed() const { return seed_; }
  [[nodiscard]] std::uint64_t calls() const { return calls_; }

  Draw next() {
    if (calls_ >> Draw::call_bits != 0) {
      throw ArgumentError("adjoin::random::Generator: " + std::to_string(calls_) +
                          " calls are more than the 2^56 that a seed has");
    }
    return {seed_, calls_++};
  }

  /// A generator that is independent of this one, and of every other split from it. It costs this one a call.
  Generator split() {
    constexpr std::uint32_t use_for_seeds = 255;
    const Words<4> words = next().block(0, use_for_seeds);
    return Generator((std::uint64_t{words[1]} << 32) | words[0]);
  }

 private:
  std::uint64_t seed_;
  std::uint64_t calls_;
};

}  // namespace adjoin::random

template <>
inline constexpr bool adjoin::detail::must_replay<adjoin::random::Draw> = true;
