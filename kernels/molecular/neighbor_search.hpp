// The kernel that finds a block's neighbours, by descending a tree of bounding boxes with 32 children to a node.
#pragma once

#include <adjoin/kernel.hpp>
#include <adjoin/kernels/molecular/neighbor_list.hpp>

namespace adjoin::molecular::detail {

// Level 0 holds the blocks, and the top level at most 32 nodes. Node n's children are 32 n to 32 n + 31.
struct Tree {
  static constexpr int most_levels = 6;
  int top = 0;
  int starts[most_levels + 1] = {};

  explicit Tree(Index blocks) {
    for (auto count = static_cast<int>(blocks);; count = (count + tile_size - 1) / tile_size, ++top) {
      starts[top + 1] = starts[top] + count;
      if (count <= tile_size) return;
    }
  }

  ADJOIN_INLINE int count(int level) const { return starts[level + 1] - starts[level]; }
  ADJOIN_INLINE int size() const { return starts[top + 1]; }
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

struct Union {
  ADJOIN_INLINE std::uint64_t operator()(std::uint64_t a, std::uint64_t b) const { return a | b; }
  template <class T>
  ADJOIN_INLINE T identity() const {
    return 0;
  }
};

struct FindNeighbors {
  static constexpr const char* label = "adjoin::molecular::neighbor_list::search";
  static constexpr int group_shape = tile_size;
  static constexpr int subgroup_width = tile_size;

  Tree tree;
  Span<const Bounds> bounds;
  Span<const SortedAtom<float>> anchors;
  Span<const int> slots;
  Exclusions exclusions;
  Lattice<float> box;  // All zero in open space.
  float reach;

  // The search is in float, so it looks further by what rounding could hide.
  ADJOIN_INLINE float padded_reach(const Bounds& own) const {
    float size = reach + box.a[0] + box.b[1] + box.c[2];
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA { size += adjoin::max(-own.low[d], own.high[d]); });
    return reach + 8 * std::numeric_limits<float>::epsilon() * size;
  }

  // The multiples of a box vector that bring some part of the box within range in dimension d.
  ADJOIN_INLINE static Vec<int, 2> images(const Bounds& own, float range, int d, float length, float lean) {
    if (length == 0) return {0, 0};
    return {static_cast<int>(adjoin::floor((own.low[d] - range - lean) / length)),
            static_cast<int>(adjoin::floor((own.high[d] + range - lean) / length))};
  }

  template <class Group>
  ADJOIN_INLINE static std::uint32_t votes_of(const Group& group, const auto& vote) {
    auto votes = group.private_value(false);
    group.each([&](auto item) ADJOIN_LAMBDA { votes[item] = vote(item); });
    return static_cast<std::uint32_t>(group.broadcast(group.ballot(votes), 0));
  }

  // Calls `visit` for each block from the group's own on whose bounds come within range of `target`.
  ADJOIN_INLINE void for_blocks_near(const auto& group, const Bounds& target, float range2, const auto& visit) const {
    const auto block = static_cast<int>(group.group_index());
    const auto near = [&](int level, int first) ADJOIN_LAMBDA {
      return votes_of(group, [&](auto item) ADJOIN_LAMBDA {
        const int node = first + item.lane();
        return node < tree.count(level) && node >= block >> (5 * level) &&
               squared_gap(bounds[tree.starts[level] + node], target) <= range2;
      });
    };
    std::uint32_t pending[Tree::most_levels];
    int level = tree.top;
    int first = 0;
    pending[level] = near(level, first);
    while (level <= tree.top) {
      if (pending[level] == 0) {
        first = first / tile_size / tile_size * tile_size;
        ++level;
        continue;
      }
      const int node = first + adjoin::lowest_bit(pending[level]);
      pending[level] &= pending[level] - 1;
      if (level == 0) {
        visit(node);
      } else {
        first = node * tile_size;
        --level;
        pending[level] = near(level, first);
      }
    }
  }

  // Most blocks have no atom that one of the group's excludes, and looking is slow. Those that have one set a bit here.
  ADJOIN_INLINE static std::uint64_t bit_of_block(int slot) { return std::uint64_t{1} << (slot / tile_size % 64); }

  ADJOIN_INLINE std::uint64_t blocks_excluded_by(int atom) const {
    std::uint64_t bits = 0;
    if (atom < 0) return bits;
    for (int k = exclusions.starts[atom]; k < exclusions.starts[atom + 1]; ++k)
      bits |= bit_of_block(slots[exclusions.partners[k]]);
    return bits;
  }

  // The atoms of the block that the atom in `slot`, moved by `shift`, interacts with. Each pair belongs to its later
  // slot.
  ADJOIN_INLINE std::uint32_t mask_of(int slot, const Vec3<float>& shift, int block, const Bounds& own,
                                      const auto& own_atoms, float range2, std::uint64_t excluded_blocks) const {
    const auto [anchor, atom] = anchors[slot];
    const Vec3<float> position = anchor + shift;
    if (atom < 0 || squared_gap({position, position}, own) > range2) return 0;
    std::uint32_t mask = 0;
    ADJOIN_DETAIL_UNROLL_ON_GPU
    for (int i = 0; i < tile_size; ++i) {
      const Vec3<float> apart = Vec{own_atoms(0, i), own_atoms(1, i), own_atoms(2, i)} - position;
      mask |= static_cast<std::uint32_t>(adjoin::dot(apart, apart) <= range2) << i;
    }
    if (slot / tile_size == block) mask &= (1U << (slot % tile_size)) - 1;
    if (mask == 0 || (excluded_blocks & bit_of_block(slot)) == 0) return mask;
    return mask & ~exclusions.in_block(atom, block, [&](int other) ADJOIN_LAMBDA { return slots[other]; });
  }

  // Tiles are counted even where there is no room for them, so that the host learns how much it must make.
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto neighbors, auto tile_count, auto own_atoms,
                                auto waiting) const {
    const auto block = static_cast<int>(group.group_index());
    const Bounds own = bounds[block];
    const float range = padded_reach(own);
    auto excluded_by_lane = group.private_value(std::uint64_t{});
    group.each([&](auto item) {
      const SortedAtom<float> anchor = anchors[item.index()];
      adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA { own_atoms.store({d, item.lane()}, anchor.position[d]); });
      excluded_by_lane[item] = blocks_excluded_by(anchor.atom);
    });
    const std::uint64_t excluded = group.reduce(excluded_by_lane, Union{});

    int count = 0;
    const auto flush = [&]() ADJOIN_LAMBDA {
      auto claimed = group.private_value(0);
      group.each([&](auto item) ADJOIN_LAMBDA {
        if (item.lane() == 0) claimed[item] = tile_count.atomic(0).fetch_add(1);
      });
      const Index first = Index{group.broadcast(claimed, 0)} * tile_size;
      group.each([&](auto item) ADJOIN_LAMBDA {
        const int lane = item.lane();
        if (first < neighbors.size())
          neighbors.store(first + lane, lane < count ? waiting[lane] : Neighbor{0, 0, {}, block});
        if (lane + tile_size < count) waiting.store(lane, waiting[lane + tile_size]);
      });
      count = adjoin::max(count - tile_size, 0);
    };

    const auto search_image = [&](int i, int j, int k) ADJOIN_LAMBDA {
      const auto image = adjoin::convert<Vec<std::int8_t, 4>>(Vec{i, j, k, 0});
      const Vec3<float> shift = box.translation(image);
      for_blocks_near(group, {own.low - shift, own.high - shift}, range * range, [&](int other) ADJOIN_LAMBDA {
        auto masks = group.private_value(0U);
        const std::uint32_t found = votes_of(group, [&](auto item) ADJOIN_LAMBDA {
          masks[item] = mask_of(other * tile_size + item.lane(), shift, block, own, own_atoms, range * range, excluded);
          return masks[item] != 0;
        });
        group.each([&](auto item) ADJOIN_LAMBDA {
          const int place = count + adjoin::popcount(found & ((1U << item.lane()) - 1));
          if (masks[item] != 0) waiting.store(place, {other * tile_size + item.lane(), masks[item], image, block});
        });
        count += adjoin::popcount(found);
        if (count >= tile_size) flush();
      });
    };

    const Vec<int, 2> ks = images(own, range, 2, box.c[2], 0);
    for (int k = ks[0]; k <= ks[1]; ++k) {
      const Vec<int, 2> js = images(own, range, 1, box.b[1], box.translation(Vec{0, 0, k})[1]);
      for (int j = js[0]; j <= js[1]; ++j) {
        const Vec<int, 2> is = images(own, range, 0, box.a[0], box.translation(Vec{0, j, k})[0]);
        for (int i = is[0]; i <= is[1]; ++i) search_image(i, j, k);
      }
    }
    if (count > 0) flush();
  }
};

}  // namespace adjoin::molecular::detail
