// The stages that find each block's neighbours in the tree, and pack them into tiles.
#pragma once

#include <adjoin/backends/language/stages.hpp>
#include <adjoin/backends/machine/packs/pack.hpp>
#include <adjoin/kernel.hpp>
#include <adjoin/kernels/molecular/neighbors/neighbor_list.hpp>

namespace adjoin::molecular::detail {

// One bit for each lane, which is set if `vote(item)` is true. Every lane gets the same result.
template <class Group>
ADJOIN_INLINE std::uint32_t votes_of(const Group& group, const auto& vote) {
  if constexpr (on_gpu) {
    auto votes = group.private_value(false);
    group.each([&](auto item) ADJOIN_LAMBDA { votes[item] = vote(item); });
    return static_cast<std::uint32_t>(group.broadcast(group.ballot(votes), 0));
  } else {
    std::uint32_t votes = 0;
    group.each([&](auto item) ADJOIN_LAMBDA { votes |= static_cast<std::uint32_t>(vote(item)) << item.lane(); });
    return votes;
  }
}

// The atoms of the block that is searched for, which lie in `atoms` as three rows. The host keeps them in packs.
template <class Atoms, int Width = adjoin::detail::pack_width<float>>
struct OwnAtoms {
  Atoms atoms;

  // The mask of those within range of a point.
  ADJOIN_INLINE std::uint32_t near(const Vec3<float>& point, float range2) const {
    std::uint32_t mask = 0;
    if constexpr (Width > 1) {
      using Pack = adjoin::detail::Pack<float, Width>;
      adjoin::unrolled<tile_size / Width>([&](int pack) ADJOIN_LAMBDA {
        const auto apart = [&](int d)
                               ADJOIN_LAMBDA { return Pack::load(&atoms.reference({d, pack * Width})) - point[d]; };
        mask |= Pack::bits_at_least(range2, adjoin::norm2(Vec3<Pack>{apart(0), apart(1), apart(2)})) << (pack * Width);
      });
    } else {
      ADJOIN_UNROLL
      for (int i = 0; i < tile_size; ++i) {
        const Vec3<float> apart = Vec{atoms(0, i), atoms(1, i), atoms(2, i)} - point;
        mask |= static_cast<std::uint32_t>(adjoin::dot(apart, apart) <= range2) << i;
      }
    }
    return mask;
  }
};

// Appends to a local list, which holds `count`, the neighbour `find(item)` of each lane, unless its mask is empty. A
// lane's place is the number of lower lanes that found one.
ADJOIN_INLINE void append_found(const auto& group, const auto& list, int& count, const auto& find) {
  auto own = group.private_value(Neighbor{});
  const std::uint32_t found = detail::votes_of(group, [&](auto item) ADJOIN_LAMBDA {
    own[item] = find(item);
    return own[item].mask != 0;
  });
  if (found == 0) return;
  // On the host a store that the next lane overwrites is cheaper than a branch.
  group.each([&](auto item) ADJOIN_LAMBDA {
    if (!on_gpu || own[item].mask != 0)
      list.store(count + adjoin::popcount(found & ((1U << item.lane()) - 1)), own[item]);
  });
  count += adjoin::popcount(found);
}

// How many tiles are stored at once. A GPU's groups would queue at the counter if each claimed one tile at a time.
inline constexpr int tiles_at_once = on_gpu ? 4 : longest_run;

// Packs one block's neighbours into tiles. They collect in `waiting`, a local array that holds one tile more than are
// stored at once. Tiles beyond the list's capacity are counted but not stored, so that the host learns how far to grow
// the list.
template <class Group, class Neighbors, class Waiting>
struct TilePacker {
  Group group;
  Neighbors neighbors;
  Waiting waiting;
  Index* tile_count;
  int block;
  int count = 0;

  ADJOIN_INLINE void take(const auto& find) {
    detail::append_found(group, waiting, count, find);
    if (count >= tiles_at_once * tile_size) flush(tiles_at_once);
  }

  ADJOIN_INLINE Neighbor waiting_at(int place) const {
    return place < count ? waiting[place] : Neighbor{0, 0, {}, block};
  }

  ADJOIN_INLINE void flush_full_tiles() {
    if (count >= tile_size) flush(count / tile_size);
  }

  ADJOIN_INLINE void flush_all() {
    if (count > 0) flush(adjoin::detail::ceil_div(count, int{tile_size}));
  }

  // Stores the first tiles as a run, padded with empty masks, and moves the remaining neighbours to the front.
  ADJOIN_INLINE void flush(int tiles) {
    const Index first = adjoin::detail::claim_next(group, tile_count, tiles) * tile_size;
    const int length = tiles * tile_size;
    if (!on_gpu)
      group.once([&]() ADJOIN_LAMBDA { waiting.reference({0}).run_length() = static_cast<std::int8_t>(tiles); });
    group.each_of(length, [&](int place) ADJOIN_LAMBDA {
      if (first + place < neighbors.size()) neighbors.store(first + place, waiting_at(place));
      if (place + length < count) waiting.store(place, waiting[place + length]);
    });
    count = adjoin::max(count - length, 0);
  }
};

struct Union {
  ADJOIN_INLINE std::uint64_t operator()(std::uint64_t a, std::uint64_t b) const { return a | b; }
  template <class T>
  ADJOIN_INLINE T identity() const {
    return 0;
  }
};

// The second half of a build, in which one sub-group searches for each block. A small system has too few blocks to fill
// a GPU, so each search may be split into `parts`. Each part puts the neighbours that do not fill a tile in
// `leftovers`, and a second stage packs those together, so that the split adds no half-empty tiles.
struct FindNeighbors {
  BlockTree tree;
  Span<const SortedAtom<float>> anchors;
  Span<const int> slots;
  Exclusions exclusions;
  Index* tile_count;
  int parts;  // A power of two.

  // Calls `visit(first, blocks)` for the blocks from `block` on that belong to this part and come within range of
  // `target`; bit k of `blocks` stands for block `first + k`. It descends the tree depth first. The lanes test the 32
  // children of a node at once, and `pending` holds for each level the mask of children that are still to be visited.
  ADJOIN_INLINE void for_blocks_near(const auto& group, int block, int part, const Bounds& target, float range,
                                     const auto& visit) const {
    const auto near = [&](int level, int first) ADJOIN_LAMBDA {
      return detail::votes_of(group, [&](auto item) ADJOIN_LAMBDA {
        const int node = first + item.lane();
        return node < tree.levels.count(level) && node >= block >> (level_bits * level) &&
               (level > 0 || (node & (parts - 1)) == part) && tree.is_near(level, node, target, range);
      });
    };
    std::uint32_t pending[Levels::most];
    int level = tree.levels.top;
    int first = 0;
    pending[level] = near(level, first);
    while (level <= tree.levels.top) {
      if (pending[level] == 0) {
        first = first / tile_size / tile_size * tile_size;
        ++level;
        continue;
      }
      if (level == 0) {
        visit(first, std::exchange(pending[level], 0));
        continue;
      }
      first = (first + adjoin::lowest_bit(pending[level])) * tile_size;
      pending[level] &= pending[level] - 1;
      --level;
      pending[level] = near(level, first);
    }
  }

  // Of those blocks, the ones whose atom in this lane, moved by `shift`, comes within range of `bounds`. Several loads
  // are under way at once, and one is repeated where there are too few.
  ADJOIN_INLINE std::uint32_t with_atom_near(int first, std::uint32_t blocks, int lane, const Vec3<float>& shift,
                                             const Bounds& bounds, float range) const {
    std::uint32_t near = 0;
    for (std::uint32_t rest = blocks; rest != 0;) {
      adjoin::unrolled<4>([&](int /*load*/) ADJOIN_LAMBDA {
        const int k = adjoin::lowest_bit(rest != 0 ? rest : blocks);
        rest &= rest - 1;
        const Vec3<float> point = SortedAtom<float>{anchors[(first + k) * tile_size + lane]}.position + shift;
        near |= static_cast<std::uint32_t>(squared_gap({point, point}, bounds) <= range * range) << k;
      });
    }
    return near;
  }

  // Looking up exclusions is slow, and most pairs of blocks have none. So a search first builds a 64-bit filter, with a
  // bit set for each block that holds an excluded partner. Blocks share bits, which only costs a needless look-up.
  ADJOIN_INLINE static std::uint64_t bit_of_block(int slot) { return std::uint64_t{1} << (slot / tile_size % 64); }

  // A candidate is a `Neighbor` whose mask is not yet known, and holds one of these instead.
  static constexpr std::uint32_t not_excluded = 1;
  static constexpr std::uint32_t may_be_excluded = 2;

  // Gives a candidate its mask. A pair is listed only with its later slot as the neighbour, so that it is counted once.
  // Padding lies at NaN, which is near nothing.
  ADJOIN_INLINE Neighbor examined(Neighbor candidate, const Vec3<float>& shift, const auto& own, float range2) const {
    const auto [anchor, atom] = anchors[candidate.slot];
    const int block = candidate.block;
    const std::uint32_t kind = std::exchange(candidate.mask, own.near(anchor + shift, range2));
    if (kind == not_excluded || candidate.mask == 0) return candidate;
    const auto slot_of = [&](int partner) ADJOIN_LAMBDA { return slots[partner]; };
    candidate.mask &= (detail::bit_in_block(candidate.slot, block) - 1) & ~exclusions.in_block(atom, block, slot_of);
    return candidate;
  }

  // Many atoms of nearby blocks are out of range of this block's bounds. A GPU collects the others in the
  // local list `candidates`, so that all its lanes have one to examine.
  template <class Atoms>
  ADJOIN_INLINE void search(const auto& group, auto& packer, int part, const Atoms& own_atoms,
                            const auto& candidates) const {
    const int block = packer.block;
    const Bounds own = tree.bounds[block];
    const OwnAtoms<Atoms> ours{own_atoms};
    const float range = tree.range_of(own);
    auto excluded_by_lane = group.private_value(std::uint64_t{});
    group.each([&](auto item) ADJOIN_LAMBDA {
      const SortedAtom<float> anchor = anchors[block * tile_size + item.lane()];
      adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA { own_atoms.store({d, item.lane()}, anchor.position[d]); });
      if (anchor.atom >= 0)
        excluded_by_lane[item] =
            exclusions.union_of(anchor.atom, [&](int partner) ADJOIN_LAMBDA { return bit_of_block(slots[partner]); });
    });
    const std::uint64_t excluded = group.reduce(excluded_by_lane, Union{}) | bit_of_block(block * tile_size);

    int held = 0;
    const auto examine_held = [&]() ADJOIN_LAMBDA {
      packer.take([&](auto item) ADJOIN_LAMBDA {
        if (item.lane() >= held) return Neighbor{};
        const Neighbor candidate = candidates[item.lane()];
        return examined(candidate, tree.box.translation(candidate.image), ours, range * range);
      });
      held -= tile_size;
      group.each_of(held, [&](int k) ADJOIN_LAMBDA { candidates.store(k, candidates[k + tile_size]); });
    };
    tree.for_images(own, range, [&](const Image& image, const Bounds& target) ADJOIN_LAMBDA {
      const Vec3<float> shift = tree.box.translation(image);
      for_blocks_near(group, block, part, target, range, [&](int first, std::uint32_t blocks) ADJOIN_LAMBDA {
        auto near = group.private_value(std::uint32_t{});
        if (on_gpu)
          group.each([&](auto item)
                         ADJOIN_LAMBDA { near[item] = with_atom_near(first, blocks, item.lane(), shift, own, range); });
        for (; blocks != 0; blocks &= blocks - 1) {
          const int k = adjoin::lowest_bit(blocks);
          const int slot = (first + k) * tile_size;
          const std::uint32_t kind = (excluded & bit_of_block(slot)) != 0 ? may_be_excluded : not_excluded;
          if constexpr (on_gpu) {
            detail::append_found(group, candidates, held, [&](auto item) ADJOIN_LAMBDA {
              return Neighbor{slot + item.lane(), ((near[item] >> k) & 1) * kind, image, block};
            });
            if (held >= tile_size) examine_held();
          } else {
            packer.take([&](auto item) ADJOIN_LAMBDA {
              return examined({slot + item.lane(), kind, image, block}, shift, ours, range * range);
            });
          }
        }
      });
    });
    if (on_gpu && held > 0) examine_held();
  }

  template <class Group, class Neighbors, class Waiting>
  ADJOIN_INLINE void operator()(const Group& group, adjoin::detail::Stages<Group>& stages, const Neighbors& neighbors,
                                const auto& leftovers, const auto& own_atoms, const auto& candidates,
                                const Waiting& waiting) const {
    using Packer = TilePacker<Group, Neighbors, Waiting>;
    const int blocks = tree.levels.count(0);
    stages.run(blocks * parts, [&](int job) ADJOIN_LAMBDA {
      Packer packer{group, neighbors, waiting, tile_count, job / parts};
      search(group, packer, job % parts, own_atoms, candidates);
      if (parts == 1) return packer.flush_all();
      packer.flush_full_tiles();
      group.each_of(tile_size, [&](int lane) ADJOIN_LAMBDA { leftovers.store({job, lane}, packer.waiting_at(lane)); });
    });
    stages.run(parts > 1 ? blocks : 0, [&](int block) ADJOIN_LAMBDA {
      Packer packer{group, neighbors, waiting, tile_count, block};
      for (int part = 0; part < parts; ++part)
        packer.take([&](auto item) ADJOIN_LAMBDA { return leftovers(block * parts + part, item.lane()); });
      packer.flush_all();
    });
  }
};

}  // namespace adjoin::molecular::detail
