// The Philox counter-based generators of Salmon, Moraes, Dror and Shaw (SC 2011).
#pragma once

#include <adjoin/core/vec.hpp>
#include <cstdint>

namespace adjoin::random {

template <int Count>
using Words = Vec<std::uint32_t, Count>;

namespace detail {

// The high and the low half of a product.
ADJOIN_INLINE constexpr Words<2> multiply(std::uint32_t a, std::uint32_t b) {
  const std::uint64_t product = std::uint64_t{a} * b;
  return {static_cast<std::uint32_t>(product >> 32), static_cast<std::uint32_t>(product)};
}

ADJOIN_INLINE constexpr Words<4> round(const Words<4>& counter, const Words<2>& key) {
  const Words<2> first = detail::multiply(0xd2511f53, counter[0]);
  const Words<2> second = detail::multiply(0xcd9e8d57, counter[2]);
  return {second[0] ^ counter[1] ^ key[0], second[1], first[0] ^ counter[3] ^ key[1], first[1]};
}

ADJOIN_INLINE constexpr Words<2> next_key(const Words<2>& key) { return {key[0] + 0x9e3779b9, key[1] + 0xbb67ae85}; }

}  // namespace detail

/// Philox 2x32: two random words for each counter and key.
template <int Rounds = 10>
  requires(Rounds >= 1)
ADJOIN_INLINE constexpr Words<2> philox(Words<2> counter, std::uint32_t key) {
  adjoin::unrolled<Rounds>([&](int /*round*/) ADJOIN_LAMBDA {
    const Words<2> product = detail::multiply(0xd256d193, counter[0]);
    counter = {product[0] ^ key ^ counter[1], product[1]};
    key += 0x9e3779b9;
  });
  return counter;
}

/// Philox 4x32: four random words for each counter and key.
template <int Rounds = 10>
  requires(Rounds >= 1)
ADJOIN_INLINE constexpr Words<4> philox(Words<4> counter, Words<2> key) {
  adjoin::unrolled<Rounds>([&](int /*round*/) ADJOIN_LAMBDA {
    counter = detail::round(counter, key);
    key = detail::next_key(key);
  });
  return counter;
}

}  // namespace adjoin::random
