// Two workgroup kernels as textbooks have them, for the benchmarks of their adjoints.
#pragma once

#include <adjoin/ad.hpp>

namespace bench {

// The softened potential of each body in the field of all. A body is its position and its mass. The number of bodies is
// a multiple of the group's size.
struct TiledBodies {
  static constexpr int group_shape = 128;

  ADJOIN_KERNEL void operator()(adjoin::Workgroup auto group, auto potentials, auto bodies, auto tile) const {
    using Real = adjoin::real_t<decltype(tile)>;
    auto own = group.private_value(adjoin::Vec<Real, 4>{});
    auto sum = group.private_value(Real{0});
    group.each([&](auto item) { own[item] = bodies[item.index()]; });
    for (adjoin::Index first = 0; first < bodies.size(); first += group_shape) {
      group.each([&](auto item) { tile.store(item.local_index(), bodies[first + item.local_index()]); });
      group.each([&](auto item) {
        for (int k = 0; k < group_shape; ++k) {
          const auto other = tile[k];
          const auto dx = other[0] - own[item][0];
          const auto dy = other[1] - own[item][1];
          const auto dz = other[2] - own[item][2];
          sum[item] += other[3] * adjoin::rsqrt(dx * dx + dy * dy + dz * dz + 0.01F);
        }
      });
    }
    group.each([&](auto item) { potentials.store(item.index(), sum[item]); });
  }
};

// A group for each row, which finds the row's largest value and the sum of its exponentials by reductions.
struct RowSoftmax {
  static constexpr int group_shape = 128;

  static adjoin::Index range(adjoin::Index rows) { return rows * group_shape; }

  ADJOIN_KERNEL void operator()(adjoin::Workgroup auto group, auto y, auto x) const {
    using Real = adjoin::real_t<decltype(x)>;
    const adjoin::Index row = group.group_index();
    const auto for_columns = [&](auto item, const auto& body) {
      for (adjoin::Index k = item.local_index(); k < x.extent(1); k += group_shape) body(k);
    };
    auto largest = group.private_value(Real{-1e30F});
    group.each([&](auto item) {
      for_columns(item, [&](adjoin::Index k) { largest[item] = adjoin::max(largest[item], x(row, k)); });
    });
    const Real shift = group.reduce(largest, adjoin::Max{});
    auto sum = group.private_value(Real{0});
    group.each(
        [&](auto item) { for_columns(item, [&](adjoin::Index k) { sum[item] += adjoin::exp(x(row, k) - shift); }); });
    const Real scale = 1 / group.reduce(sum);
    group.each([&](auto item) {
      for_columns(item, [&](adjoin::Index k) { y.store({row, k}, adjoin::exp(x(row, k) - shift) * scale); });
    });
  }
};

}  // namespace bench
