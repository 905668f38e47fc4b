// The tree of bounding boxes over a neighbour list's blocks, with 32 children to a node.
#pragma once

#include <adjoin/core/span.hpp>
#include <adjoin/kernels/molecular/system/box.hpp>
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

namespace adjoin::molecular::detail {

// The number of atoms in a block, and of neighbours in a tile. It is one sub-group, and one bit of a mask each.
inline constexpr int tile_size = 32;

// A node of the tree has `tile_size` children, so each level takes this many bits of a block's number.
inline constexpr int level_bits = 5;
static_assert(1 << level_bits == tile_size);

// Into how many parts the 32 steps of each tile are divided. Few tiles leave most of a GPU idle, and each group then
// waits for its own arithmetic. It is a power of two.
inline int parts_of_tile(Index tiles, Index groups_wanted = 4096) {
  const Index parts = on_gpu ? groups_wanted / std::max<Index>(tiles, 1) : 1;
  return static_cast<int>(std::bit_floor(std::clamp<std::uint64_t>(parts, 1, 16)));
}

// A periodic image, as multiples of the three box vectors. The fourth entry is not part of it.
using Image = Vec<std::int8_t, 4>;

struct Bounds {
  Vec3<float> low;
  Vec3<float> high;
};

ADJOIN_INLINE float squared_gap(const Bounds& a, const Bounds& b) {
  float sum = 0;
  adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
    const float below = a.low[d] - b.high[d];
    const float above = b.low[d] - a.high[d];
    const float gap = below > above ? below : above;
    sum += adjoin::power<2>(gap > 0 ? gap : 0);
  });
  return sum;
}

// Level 0 holds the blocks, and the top level at most 32 nodes. Node n's children are 32 n to 32 n + 31.
struct Levels {
  static constexpr int most = 6;
  int top = 0;
  int starts[most + 1] = {};

  explicit Levels(Index blocks) {
    for (auto count = static_cast<int>(blocks);; count = (count + tile_size - 1) / tile_size, ++top) {
      starts[top + 1] = starts[top] + count;
      if (count <= tile_size) return;
    }
  }

  ADJOIN_INLINE int count(int level) const { return starts[level + 1] - starts[level]; }
  ADJOIN_INLINE int size() const { return starts[top + 1]; }
};

// A block, and one periodic image of the same or a later block that comes within range of it.
struct BlockPair {
  int block;
  int other;
  Image image;
  int images_passed;  // How many images `for_images` visits before this one, so that a search can resume.
};

struct BlockTree {
  Levels levels;
  Span<const Bounds> bounds;
  Lattice<float> box;  // All zero in open space.
  float reach;         // The cutoff plus the skin.

  // The distance to search around a block. The search is in float, so `reach` is widened by a bound on the rounding
  // error of the coordinates.
  ADJOIN_INLINE float range_of(const Bounds& own) const {
    float size = reach + box.a[0] + box.b[1] + box.c[2];
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA { size += adjoin::max(-own.low[d], own.high[d]); });
    return reach + 8 * std::numeric_limits<float>::epsilon() * size;
  }

  ADJOIN_INLINE bool is_near(int level, int node, const Bounds& target, float range) const {
    return detail::squared_gap(bounds[levels.starts[level] + node], target) <= range * range;
  }

  // Calls `visit(image, target)` for each periodic image of the box that comes within range of the bounds `own`.
  // `target` is `own` shifted back by the image's translation, so that it can be compared with the unshifted tree.
  template <class Visit>
  ADJOIN_INLINE void for_images(const Bounds& own, float range, const Visit& visit) const {
    // A block that has only bad coordinates has empty bounds.
    if (!(own.low[0] <= own.high[0])) return;
    // The first and last multiple of one box vector. In a triclinic box, later vectors shift this axis by `tilt`.
    const auto counts = [&](int d, float length, float tilt) ADJOIN_LAMBDA -> Vec<int, 2> {
      if (length == 0) return {0, 0};
      return {static_cast<int>(adjoin::floor((own.low[d] - range - tilt) / length)),
              static_cast<int>(adjoin::floor((own.high[d] + range - tilt) / length))};
    };
    const Vec<int, 2> ks = counts(2, box.c[2], 0);
    for (int k = ks[0]; k <= ks[1]; ++k) {
      const Vec<int, 2> js = counts(1, box.b[1], box.translation(Vec{0, 0, k})[1]);
      for (int j = js[0]; j <= js[1]; ++j) {
        const Vec<int, 2> is = counts(0, box.a[0], box.translation(Vec{0, j, k})[0]);
        for (int i = is[0]; i <= is[1]; ++i) {
          const auto image = adjoin::convert<Image>(Vec{i, j, k, 0});
          const Vec3<float> shift = box.translation(image);
          visit(image, Bounds{own.low - shift, own.high - shift});
        }
      }
    }
  }

  // The first block from `block` on that is within range, or one past the last. It tests the largest subtree that
  // starts at the block, and skips all of that subtree if it is out of range.
  ADJOIN_INLINE int first_near(int block, const Bounds& target, float range) const {
    while (block < levels.count(0)) {
      int level = 0;
      while (level < levels.top && block % (tile_size << (level_bits * level)) == 0) ++level;
      while (level >= 0 && is_near(level, block >> (level_bits * level), target, range)) --level;
      if (level < 0) return block;
      block += 1 << (level_bits * level);
    }
    return levels.count(0);
  }

  // Iterates over the blocks near one block without storing them, for the traversal of a list that has overflowed.
  // Start from {block, block - 1}; the result after the last pair has an `other` of -1. The function is not inlined,
  // and takes the tree by value because a reference would force the kernel's arguments into addressable memory.
  ADJOIN_DETAIL_APART static BlockPair pair_after(BlockPair last, BlockTree tree) {
    const Bounds own = tree.bounds[last.block];
    const float range = tree.range_of(own);
    BlockPair next{last.block, -1, {}, 0};
    tree.for_images(own, range, [&](const Image& image, const Bounds& target) ADJOIN_LAMBDA {
      if (next.other >= 0) return;
      if (next.images_passed >= last.images_passed) {
        const int from = next.images_passed == last.images_passed ? last.other + 1 : last.block;
        const int other = tree.first_near(from, target, range);
        if (other < tree.levels.count(0)) next = {last.block, other, image, next.images_passed};
      }
      if (next.other < 0) ++next.images_passed;
    });
    return next;
  }
};

}  // namespace adjoin::molecular::detail
