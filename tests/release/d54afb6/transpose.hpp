// A transpose that passes each tile through local memory, so that both its reads and its writes run along rows.
#pragma once

#include <adjoin/kernel.hpp>

struct Transpose {
  static constexpr int side = 32;
  static constexpr int rows_at_once = 8;
  static constexpr adjoin::Vec group_shape{rows_at_once, side};
  static constexpr int groups_in_turn = 2;

  ADJOIN_KERNEL void operator()(adjoin::Workgroup auto group, auto to, auto from, auto tile) const {
    const adjoin::Index top = group.group_indices()[0] * side;
    const adjoin::Index left = group.group_indices()[1] * side;
    const auto height = static_cast<int>(adjoin::min(from.extent(0) - top, side));
    const auto width = static_cast<int>(adjoin::min(from.extent(1) - left, side));
    const auto move_tile = [&](int down, int across) ADJOIN_LAMBDA {
      group.each_of(down, across, [&](int i, int j) { tile.store({i, j}, from(top + i, left + j)); });
      group.each_of(across, down, [&](int j, int i) { to.store({left + j, top + i}, tile(i, j)); });
    };
    // Constant extents let the compiler unroll a whole tile.
    height == side&& width == side ? move_tile(side, side) : move_tile(height, width);
  }
};

// One full group for each tile. The tile's extra column keeps a column's elements in different banks.
inline void transpose(adjoin::Queue& queue, adjoin::Span<float, 2> to, adjoin::Span<const float, 2> from) {
  constexpr int side = Transpose::side;
  const auto tiles = [&](int dimension) { return (from.extent(dimension) + side - 1) / side; };
  adjoin::launch(queue, Transpose{}, adjoin::NDRange{tiles(0) * Transpose::rows_at_once, tiles(1) * side}, to, from,
                 adjoin::local<float, side, side + 1>());
}
