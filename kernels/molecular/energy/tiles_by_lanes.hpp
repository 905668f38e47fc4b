// The pair kernel in which one sub-group takes a tile. It serves a GPU, and the host where packs cannot.
//
// Each lane keeps one neighbour in registers. At step s, lane l pairs it with atom (l + s) mod 32 of the block, so no
// two lanes have the same atom in a step, and all sums stay in registers until the tile is done.
#pragma once

#include <adjoin/kernels/molecular/energy/tiles.hpp>

namespace adjoin::molecular::detail {

template <class Real, class Site>
struct alignas(std::max(alignof(Vec<Real, 2>), alignof(Site))) TileAtom {
  Vec3<Real> position;
  Site site;

  // A block lies twice in a row in local memory, so that the index l + s needs no modulo, if there is room for that.
  static constexpr int in_block = sizeof(Vec3<Real>) + sizeof(Site) > 128 ? tile_size : 2 * tile_size;
  ADJOIN_INLINE static int place_of(int index) { return in_block > tile_size ? index : index % tile_size; }
};

template <class Potential, class Plain>
struct TilesByLanes : TileWork<Potential, Plain> {
  static constexpr int group_shape = tile_size;
  static constexpr int subgroup_width = tile_size;

  static constexpr int steps_at_once = 8;  // With more parts than this allows, their atomics would cost what they gain.
  int steps;  // That each group takes of its tile: a power of two, and a multiple of `steps_at_once`.

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto energy, auto position_gradients, auto site_gradients,
                                auto atoms, auto sites, auto block) const {
    const Index position = group.group_index() * steps;
    this->tiles.for_each(position >> level_bits, [&](int frame, const auto& neighbor_at) ADJOIN_LAMBDA {
      add_tile(group, frame, static_cast<int>(position & (tile_size - 1)), neighbor_at, energy, position_gradients,
               site_gradients, atoms, sites, block);
    });
  }

  // `block` is a local array that holds the block's atoms.
  template <class Energy, class PositionGradients, class SiteGradients, class Block>
  ADJOIN_INLINE void add_tile(const auto& group, int frame, int first_step, const auto& neighbor_at,
                              const Energy& energy, const PositionGradients& position_gradients,
                              const SiteGradients& site_gradients, const auto& atoms, const auto& sites,
                              const Block& block) const {
    using Atom = typename Block::Value;
    using Real = real_t<decltype(Atom::position)>;
    using SiteGradient = std::conditional_t<Wanted<SiteGradients>, rebind_t<decltype(Atom::site), Real>, Unwanted>;
    using Sums = AtomSums<Real, SiteGradient>;
    constexpr bool by_position = needs_slope<Energy, PositionGradients>;
    struct Lane {
      Atom atom;
      std::uint32_t mask;  // Bit s is for the block's atom that this lane meets at step s.
      int neighbor_index;
      int block_index;
      Sums sums;
    };

    const int end_step = first_step + steps;
    auto lanes = group.private_value(Lane{});
    group.each([&](auto item) {
      const int lane = item.lane();
      const Neighbor neighbor = neighbor_at(lane);
      const Index slot = Index{neighbor.block} * tile_size + lane;
      const auto theirs = atoms[neighbor.slot];
      const auto ours = atoms[slot];
      const Atom atom{ours.position, sites[slot]};
      block.store(lane, atom);
      if (Atom::in_block > tile_size) block.store(lane + tile_size, atom);
      lanes[item] = {{theirs.position + this->box.translation(neighbor.image), sites[neighbor.slot]},
                     (neighbor.mask >> lane) | (neighbor.mask << (-lane & (tile_size - 1))),
                     neighbor.mask != 0 ? theirs.atom : -1,
                     steps == tile_size ? ours.atom : atoms[slot - lane + (lane + end_step) % tile_size].atom,
                     {}};
    });

    // The sums of a block's atom are shuffled to the lane that takes the atom next. After the last step, lane l
    // holds those of atom l + `end_step`.
    auto travelling = group.private_value(Sums{});
    auto energies = group.private_value(Real{});
    constexpr int unrolled_steps = on_gpu && sizeof(Sums) <= 32 ? steps_at_once : 1;
    for (int first = first_step; first < end_step; first += unrolled_steps) {
      ADJOIN_UNROLL
      for (int step = 0; step < unrolled_steps; ++step) {
        group.each([&](auto item) ADJOIN_LAMBDA {
          Lane& own = lanes[item];
          const Atom other = block[Atom::place_of(item.lane() + first + step)];
          const Vec3<Real> apart = other.position - own.atom.position;
          const Real r2 = adjoin::norm2(apart);
          if (((own.mask >> first) & (1U << step)) == 0 || r2 >= this->cutoff2) return;
          const auto pair = this->template interact<by_position, SiteGradient>(r2, other.site, own.atom.site);
          energies[item] += pair.energy;
          this->add_pair(travelling[item], own.sums, apart, pair);
        });
        if constexpr (by_position || Wanted<SiteGradient>)
          travelling = group.shuffle(travelling, [](int lane) ADJOIN_LAMBDA { return lane + 1; });
      }
    }

    group.each([&](auto item) {
      this->deliver(position_gradients, site_gradients, lanes[item].neighbor_index, lanes[item].sums);
      this->deliver(position_gradients, site_gradients, lanes[item].block_index, travelling[item]);
    });
    const auto accumulator = detail::as_accumulator(energy);
    detail::add_from_lanes(group, accumulator, frame, energies);
    if (!accumulator.wants_virial()) return;
    // The tile's forces sum to zero, so any origin gives the same virial. A near one loses the fewest digits.
    auto virials = group.private_value(Virial<Real>{});
    group.each([&](auto item) {
      const Vec3<Real> origin = block[0].position;
      virials[item] = SumFields{}(detail::virial_of(lanes[item].atom.position - origin, 2 * lanes[item].sums.position),
                                  detail::virial_of(block[Atom::place_of(item.lane() + end_step)].position - origin,
                                                    2 * travelling[item].position));
    });
    detail::add_from_lanes(group, accumulator, frame, virials);
  }
};

}  // namespace adjoin::molecular::detail
