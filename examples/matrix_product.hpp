// A tiled matrix product: barriers inside a loop, two local arrays, and a private sum that outlives the phases.
#pragma once

#include <adjoin/ad.hpp>

struct MatrixProduct {
  static constexpr int side = 16;
  static constexpr adjoin::Vec group_shape{side, side};

  bool adds = false;  // To what c holds.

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
      if (row >= c.extent(0) || column >= c.extent(1)) return;
      adds ? c.add({row, column}, sum[item]) : c.store({row, column}, sum[item]);
    });
  }
};

// The same with a rule of its own: the adjoints of a product are two more products.
struct MatrixProductWithRule : MatrixProduct {
  template <class T>
  static adjoin::StridedSpan<const T, 2> transposed(adjoin::StridedSpan<const T, 2> matrix) {
    return {matrix.data(), {matrix.extent(1), matrix.extent(0)}, {matrix.strides()[1], matrix.strides()[0]}};
  }

  template <class Matrix, class T>
  void reverse(adjoin::Queue& queue, const auto& /*range*/, const adjoin::Duplicated<Matrix, adjoin::Span<T, 2>>& c,
               const auto& a, const auto& b, const auto& a_tile, const auto& b_tile) const {
    const auto add_product = [&](const auto& to, const auto& left, const auto& right) {
      adjoin::launch(queue, MatrixProduct{true}, range(to.extent(0), to.extent(1)), to, left, right, a_tile, b_tile);
    };
    add_product(a.shadow, adjoin::read_only(c.shadow), transposed<T>(b.primal));
    add_product(b.shadow, transposed<T>(a.primal), adjoin::read_only(c.shadow));
    if (!adds) adjoin::clear(queue, c.shadow);
  }
};
