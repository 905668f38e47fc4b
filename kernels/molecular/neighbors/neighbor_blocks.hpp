// The stages that put atoms in order along a space-filling curve, cut the order into blocks, and bound those.
#pragma once

#include <adjoin/ad/scalars/geometry.hpp>
#include <adjoin/backends/algorithms/staged_sort.hpp>
#include <adjoin/kernel.hpp>
#include <adjoin/kernels/molecular/neighbors/neighbor_list.hpp>
#include <algorithm>

namespace adjoin::molecular::detail {

// The distance along the Hilbert curve, by Skilling's method (AIP Conf. Proc. 707, 2004): undo each level's rotations
// and reflections from the top down, then read the interleaved bits as a Gray code.
ADJOIN_INLINE std::uint32_t hilbert_index(Vec3<std::uint32_t> cell, int curve_bits) {
  for (std::uint32_t bit = 1U << (curve_bits - 1); bit > 1; bit /= 2) {
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
      const std::uint32_t differing = (cell[0] ^ cell[d]) & (bit - 1);
      const bool reflect = (cell[d] & bit) != 0;
      cell[0] ^= reflect ? bit - 1 : differing;
      cell[d] ^= reflect ? 0 : differing;
    });
  }
  std::uint32_t index = 0;
  for (int level = curve_bits - 1; level >= 0; --level) {
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA { index = 2 * index + (((cell[d] >> level) ^ index) & 1); });
  }
  return index;
}

// The lattice translation that moves x into the rectangular cell whose sides are the box's diagonal entries. That cell
// tiles space under the same translations as a triclinic box does, and is easier to bound.
ADJOIN_INLINE Vec3<double> offset_into(const Box& box, const Vec3<double>& x) {
  if (box.a[0] == 0) return {};
  const double k = adjoin::floor(x[2] / box.c[2]);
  const double j = adjoin::floor((x[1] - k * box.c[1]) / box.b[1]);
  const double i = adjoin::floor((x[0] - k * box.c[0] - j * box.b[0]) / box.a[0]);
  return -box.translation(Vec{i, j, k});
}

// A Hilbert curve through a cube of 2^bits cells a side, which gives each position its sort key.
struct Curve {
  double span;  // Space wider than the curve wraps around it, which costs speed at worst.
  int bits;     // In each dimension.

  // Chooses the curve for a system. It spans the box, but at most 256 cutoffs, or its cells would be too coarse. Each
  // bit costs the sort time, so there are just enough for 8 cells to a cutoff and about 8 cells to an atom. Ten bits in
  // each dimension fill a 32-bit key.
  static Curve through(const Box& box, double cutoff, Index atoms) {
    const double widest = std::max({box.a[0], box.b[1], box.c[2]});
    const double span = widest > 0 ? std::min(widest, 256 * cutoff) : 256 * cutoff;
    const double cells = std::max(8 * span / cutoff, 2 * std::cbrt(static_cast<double>(atoms)));
    return {span, std::clamp(static_cast<int>(std::ceil(std::log2(cells))), 1, 10)};
  }

  ADJOIN_INLINE std::uint32_t key_of(const Vec3<double>& x) const {
    Vec3<std::uint32_t> cell{};
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
      const double fraction = x[d] / span - adjoin::floor(x[d] / span);
      cell[d] = fraction < 1 ? static_cast<std::uint32_t>(fraction * (1 << bits)) : 0;
    });
    return hilbert_index(cell, bits);
  }
};

// The reduction operator that gives the bounding box of bounding boxes.
struct Enclose {
  ADJOIN_INLINE Bounds operator()(const Bounds& a, const Bounds& b) const {
    Bounds both{};
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
      both.low[d] = adjoin::min(a.low[d], b.low[d]);
      both.high[d] = adjoin::max(a.high[d], b.high[d]);
    });
    return both;
  }
  template <class T>
  ADJOIN_INLINE T identity() const {
    constexpr float far = std::numeric_limits<float>::infinity();
    return {{far, far, far}, {-far, -far, -far}};
  }
};

// The first half of a build: `put_in_order` sorts the atoms, and `anchor` forms the blocks and their tree.
struct FormBlocks {
  // The largest coordinate that is accepted, in cutoffs. Beyond it, rounding could leave an atom far outside the box,
  // and the search would go through countless images.
  static constexpr double farthest = 1e12;
  static constexpr float nowhere = std::numeric_limits<float>::quiet_NaN();

  Span<const Vec3<double>> positions;
  Box box;
  double cutoff;
  Curve curve;
  adjoin::detail::StagedSort sort;
  Levels levels;
  Reporter bad_coordinate;
  int* any_bad;

  ADJOIN_INLINE void put_in_order(const auto& group, auto& stages, const auto& keys, const auto& order,
                                  const auto& table, const auto& tallies) const {
    stages.run(levels.count(0), [&](int block) ADJOIN_LAMBDA {
      group.each([&](auto item) ADJOIN_LAMBDA {
        const int atom = block * tile_size + item.lane();
        if (atom >= positions.size()) return;
        keys.store({sort.first_row(), atom}, curve.key_of(positions[atom] + offset_into(box, positions[atom])));
        order.store({sort.first_row(), atom}, atom);
      });
    });
    sort(group, stages, keys, order, table, tallies);
  }

  // Stores each atom's position in the box and in its slot, and then bounds the blocks and each level above them. An
  // atom with a bad coordinate is stored as NaN. The search then finds no neighbours for it, and the next check finds
  // the list stale.
  ADJOIN_INLINE void anchor(const auto& group, auto& stages, const auto& order, const auto& anchors,
                            const auto& offsets, const auto& slots, const auto& built_from, const auto& bounds) const {
    stages.run(levels.count(0), [&](int block) ADJOIN_LAMBDA {
      enclose(group, bounds, 0, block, [&](int slot) ADJOIN_LAMBDA {
        if (slot >= positions.size()) {
          anchors.store(slot, {{nowhere, nowhere, nowhere}, -1});
          return Enclose{}.identity<Bounds>();
        }
        const int atom = order(0, slot);
        const bool good = adjoin::norm2(positions[atom]) < adjoin::power<2>(farthest * cutoff);
        if (!good) {
          bad_coordinate.report(atom);
          AtomicRef(any_bad).store(1);
        }
        const Vec3<double> x = good ? positions[atom] : Vec3<double>{nowhere, nowhere, nowhere};
        const Vec3<double> offset = offset_into(box, x);
        const auto place = adjoin::convert<Vec3<float>>(x + offset);
        anchors.store(slot, {place, atom});
        offsets.store(slot, offset);
        slots.store(atom, slot);
        built_from.store(atom, x);
        return good ? Bounds{place, place} : Enclose{}.identity<Bounds>();
      });
    });
    for (int level = 0; level < levels.top; ++level) {
      stages.run(levels.count(level + 1), [&](int node) ADJOIN_LAMBDA {
        enclose(group, bounds, level + 1, node, [&](int child) ADJOIN_LAMBDA {
          return child < levels.count(level) ? Bounds{bounds[levels.starts[level] + child]}
                                             : Enclose{}.identity<Bounds>();
        });
      });
    }
  }

  ADJOIN_INLINE void enclose(const auto& group, const auto& bounds, int level, int node, const auto& of_child) const {
    auto own = group.private_value(Bounds{});
    group.each([&](auto item) ADJOIN_LAMBDA { own[item] = of_child(node * tile_size + item.lane()); });
    const Bounds all = group.reduce(own, Enclose{});
    group.once([&]() ADJOIN_LAMBDA { bounds.store(levels.starts[level] + node, all); });
  }
};

}  // namespace adjoin::molecular::detail
