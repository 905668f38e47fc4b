// A tiled matrix product: barriers inside a loop, two local arrays, and a private sum that outlives the phases.
#pragma once

#include <adjoin/ad.hpp>

struct MatrixProduct {
  static constexpr int side = 16;
  static constexpr adjoin::Vec group_shape{side, side};

  // Whole groups, since every item helps to load the tiles.
  static adjoin::NDRange<2> range(adjoin::Index rows, adjoin::Index columns) {
    return {(rows + side - 1) / side * side, (columns + side - 1) / side * side};
  }

  ADJOIN_INLINE static auto at_or_zero(const auto& matrix, adjoin::Index i, adjoin::Index j) {
    return i < matrix.extent(0) && j < matrix.extent(1) ? matrix(i, j) : 0;
  }

  ADJOIN_KERNEL void operator()(adjoin::Workgroup auto group, auto c, auto a, auto b, auto a_tile, auto b_tile) const {
    auto sum = group.private_value(adjoin::real_t<decltype(a_tile)>{0});
    for (adjoin::Index first = 0; first < a.extent(1); first += side) {
      group.each([&](auto item) {
        const auto [row, column] = item.indices();
        const auto [i, j] = item.local_indices();
        a_tile.store({i, j}, at_or_zero(a, row, first + j));
        b_tile.store({i, j}, at_or_zero(b, first + i, column));
      });
      group.each([&](auto item) {
        const auto [i, j] = item.local_indices();
        ADJOIN_UNROLL
        for (int k = 0; k < side; ++k) sum[item] += a_tile(i, k) * b_tile(k, j);
      });
    }
    group.each([&](auto item) {
      const auto [row, column] = item.indices();
      if (row < c.extent(0) && column < c.extent(1)) c.store({row, column}, sum[item]);
    });
  }
};
