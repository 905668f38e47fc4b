// A transpose that passes each tile through local memory, so that both its reads and its writes run along rows.
#pragma once

#include <adjoin/kernel.hpp>

struct Transpose {
  static constexpr int side = 32;
  static constexpr int rows_at_once = 8;
  static constexpr adjoin::Vec group_shape{rows_at_once, side};

  ADJOIN_KERNEL void operator()(adjoin::Workgroup auto group, auto to, auto from, auto tile) const {
    const adjoin::Index top = group.group_indices()[0] * side;
    const adjoin::Index left = group.group_indices()[1] * side;
    const auto height = static_cast<int>(adjoin::min(from.extent(0) - top, side));
    const auto width = static_cast<int>(adjoin::min(from.extent(1) - left, side));
    const auto move_tile = [&](const auto& inside) {
      group.each([&](auto item) {
        const auto [row, j] = item.local_indices();
        ADJOIN_UNROLL
        for (int k = 0; k < side; k += rows_at_once) {
          if (inside(row + k, j)) tile.store({row + k, j}, from(top + row + k, left + j));
        }
      });
      group.each([&](auto item) {
        const auto [row, i] = item.local_indices();
        ADJOIN_UNROLL
        for (int k = 0; k < side; k += rows_at_once) {
          if (inside(i, row + k)) to.store({left + row + k, top + i}, tile(i, row + k));
        }
      });
    };
    // Only the tiles at the edges pay for checks.
    if (height == side && width == side) {
      move_tile([](int /*i*/, int /*j*/) { return true; });
    } else {
      move_tile([&](int i, int j) { return i < height && j < width; });
    }
  }
};

// One full group for each tile. The tile's extra column keeps a column's elements in different banks.
inline void transpose(adjoin::Queue& queue, adjoin::Span<float, 2> to, adjoin::Span<const float, 2> from) {
  constexpr int side = Transpose::side;
  const auto tiles = [&](int dimension) { return (from.extent(dimension) + side - 1) / side; };
  adjoin::launch(queue, Transpose{}, adjoin::NDRange{tiles(0) * Transpose::rows_at_once, tiles(1) * side}, to, from,
                 adjoin::local<float, side, side + 1>());
}
