// An associative operator that does not commute, to show that operands keep their order.
#pragma once

#include <adjoin/core/scalar.hpp>
#include <random>
#include <vector>

namespace adjoin::test {

// The map x -> scale x + shift.
struct Affine {
  unsigned scale;
  unsigned shift;
  bool operator==(const Affine&) const = default;
};

struct Compose {
  ADJOIN_INLINE Affine operator()(const Affine& first, const Affine& then) const {
    return {first.scale * then.scale, first.shift * then.scale + then.shift};
  }
};

inline std::vector<Affine> random_affines(Index count) {
  std::mt19937 engine(count);
  std::vector<Affine> values(count);
  for (Affine& value : values) value = {static_cast<unsigned>(engine()) | 1U, static_cast<unsigned>(engine())};
  return values;
}

}  // namespace adjoin::test
