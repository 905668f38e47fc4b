// The tuned pair traversal. A sub-group takes a tile: each lane keeps one neighbour, and the block's atoms pass by it.
#pragma once

#include <adjoin/kernels/molecular/evaluate.hpp>
#include <adjoin/kernels/molecular/neighbor_list.hpp>

namespace adjoin::molecular::detail {

// The tiles of a list. Without a cutoff they are worked out on the spot: each block meets the next half of all blocks.
struct Tiles {
  Span<const Neighbor> neighbors;
  Exclusions exclusions;
  int atom_count;
  int block_count;
  bool listed;

  [[nodiscard]] Index count(Index listed_tiles) const {
    return listed ? listed_tiles : Index{block_count} * (block_count + 1) / 2;
  }

  ADJOIN_INLINE Neighbor operator()(Index tile, int lane) const {
    if (listed) return neighbors[tile * tile_size + lane];
    const auto block = static_cast<int>(tile % block_count);
    const auto other = static_cast<int>((block + tile / block_count) % block_count);
    const int atom = other * tile_size + lane;
    if (atom >= atom_count) return {0, 0, {}, block};
    const int partners = other == block ? lane : adjoin::min(atom_count - block * tile_size, int{tile_size});
    const auto mask = static_cast<std::uint32_t>((std::uint64_t{1} << partners) - 1);
    return {atom, mask & ~exclusions.in_block(atom, block, [](int same) ADJOIN_LAMBDA { return same; }), {}, block};
  }
};

template <class Real, class Site>
struct alignas(Vec<Real, 2>) TileAtom {
  Vec3<Real> position;
  Site site;
};

// Stands for a gradient that is not wanted.
struct Unwanted {};

template <class Potential, class Plain>
struct TileEnergy {
  static constexpr const char* label = "adjoin::molecular::pairs";
  static constexpr int group_shape = tile_size;
  static constexpr int subgroup_width = tile_size;

  Potential potential;
  Tiles tiles;
  Lattice<Plain> box;
  Plain cutoff2;
  Plain scale;
  std::uint64_t check;

  template <class Real, class Site>
  struct Gradient {
    Vec3<Real> position;
    Site site;
  };

  // The pair's energy. `ad/` supplies the derivatives, in the wanted inputs only; positions get half of theirs.
  template <bool ByPosition, class Real, class Site, class SiteGradient>
  ADJOIN_INLINE Real interact(const Vec3<Real>& apart, const Real& r2, const Site& first, const Site& second,
                              [[maybe_unused]] Gradient<Real, SiteGradient>& by_first,
                              [[maybe_unused]] Gradient<Real, SiteGradient>& by_second) const {
    const auto push = [&](const Real& by_r2) ADJOIN_LAMBDA {
      by_first.position += by_r2 * apart;
      by_second.position -= by_r2 * apart;
    };
    if constexpr (!std::same_as<SiteGradient, Unwanted>) {
      const auto of_all = [&](const auto& at, const auto& a, const auto& b)
                              ADJOIN_LAMBDA { return potential.energy(at, a, b); };
      const auto [value, by_r2, by_a, by_b] =
          adjoin::value_and_gradient<detail::tape_capacity_for<Potential>()>(of_all, r2, first, second);
      if constexpr (ByPosition) push(by_r2);
      adjoin::accumulate(by_first.site, by_a);
      adjoin::accumulate(by_second.site, by_b);
      return value;
    } else if constexpr (ByPosition) {
      const auto of_distance = [&](const auto& at) ADJOIN_LAMBDA { return potential.energy(at, first, second); };
      const auto [value, by_r2] = adjoin::value_and_derivative(of_distance, r2);
      push(by_r2);
      return value;
    } else {
      return potential.energy(r2, first, second);
    }
  }

  // `block` holds the block's atoms twice over, so that a lane walks through them without wrapping around.
  template <class PositionGradients, class SiteGradients>
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto energy, PositionGradients position_gradients,
                                SiteGradients site_gradients, auto atoms, auto sites, auto stale, auto block) const {
    using Atom = typename decltype(block)::Value;
    using Real = real_t<decltype(Atom::position)>;
    constexpr bool by_position = !std::same_as<PositionGradients, Unwanted>;
    constexpr bool by_site = !std::same_as<SiteGradients, Unwanted>;
    using Sums = Gradient<Real, std::conditional_t<by_site, rebind_t<decltype(Atom::site), Real>, Unwanted>>;
    struct Lane {
      Atom atom;
      std::uint32_t mask;  // Bit s is for the block's atom that this lane meets at step s.
      int neighbor_index;
      int block_index;
      Sums sums;
      Real energy;
    };
    if (stale[0] == check) return;

    auto lanes = group.private_value(Lane{});
    group.each([&](auto item) {
      const int lane = item.lane();
      const Neighbor neighbor = tiles(group.group_index(), lane);
      const Index slot = Index{neighbor.block} * tile_size + lane;
      const auto theirs = atoms[neighbor.slot];
      const auto ours = atoms[slot];
      const Atom atom{ours.position, sites[slot]};
      block.store(lane, atom);
      block.store(lane + tile_size, atom);
      lanes[item] = {{theirs.position + box.translation(neighbor.image), sites[neighbor.slot]},
                     (neighbor.mask >> lane) | (neighbor.mask << (-lane & (tile_size - 1))),
                     neighbor.mask != 0 ? theirs.atom : -1,
                     ours.atom,
                     {},
                     {}};
    });

    // The sums of a block's atom travel from lane to lane with it, and are home again after the last step.
    auto travelling = group.private_value(Sums{});
    ADJOIN_UNROLL_BY(8)
    for (int step = 0; step < tile_size; ++step) {
      group.each([&](auto item) ADJOIN_LAMBDA {
        Lane& own = lanes[item];
        const Atom other = block[item.lane() + step];
        const Vec3<Real> apart = other.position - own.atom.position;
        const Real r2 = adjoin::norm2(apart);
        if ((own.mask & (1U << step)) == 0 || r2 >= cutoff2) return;
        own.energy += interact<by_position>(apart, r2, other.site, own.atom.site, travelling[item], own.sums);
      });
      if constexpr (by_position || by_site)
        travelling = group.shuffle(travelling, [](int lane) ADJOIN_LAMBDA { return lane + 1; });
    }

    group.each([&](auto item) {
      const auto deliver = [&](int atom, [[maybe_unused]] const Sums& sums) ADJOIN_LAMBDA {
        if (atom < 0) return;
        if constexpr (by_position) position_gradients.add(atom, 2 * scale * sums.position);
        if constexpr (by_site) site_gradients.add(atom, adjoin::scaled(sums.site, scale));
      };
      deliver(lanes[item].neighbor_index, lanes[item].sums);
      deliver(lanes[item].block_index, travelling[item]);
      energy.add(lanes[item].energy);
    });
  }
};

}  // namespace adjoin::molecular::detail
