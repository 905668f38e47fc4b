// The pair kernel in which one host thread takes a tile. The block's atoms are transposed into packs, which fill vector
// registers. Each neighbour in turn is broadcast to a pack and paired with all of them.
#pragma once

#include <adjoin/backends/machine/packs/pack.hpp>
#include <adjoin/kernels/molecular/energy/tiles.hpp>

namespace adjoin::molecular::detail {

// A potential can run on packs unless it declares that it branches, or its sites hold anything but reals of one
// precision.
template <class Potential, class Site, class Plain>
concept FitsPacks = (adjoin::detail::pack_width<Plain> > 1) && !requires { requires Potential::branches; } &&
                    RealNumber<real_t<Site>> && adjoin::MadeOf<Site, Plain>;

template <class Potential, class Plain, int Width>
struct TilesByPacks : TileWork<Potential, Plain> {
  using Pack = adjoin::detail::Pack<Plain, Width>;
  static constexpr int pack_count = tile_size / Width;

  template <class T>
  using Packed = rebind_t<T, typename adjoin::detail::WithPlain<real_t<T>, Pack>::Type>;

  template <class T>
  ADJOIN_INLINE static Packed<T> in_every_lane(const T& value) {
    Packed<T> packed;
    adjoin::for_each_plain([](Pack& to, Plain from) ADJOIN_LAMBDA { to = from; }, packed, value);
    return packed;
  }

  template <class T>
  ADJOIN_INLINE static void set_lane(Packed<T>& packed, int lane, const T& value) {
    adjoin::for_each_plain([=](Pack& to, Plain from) ADJOIN_LAMBDA { to.lanes[lane] = from; }, packed, value);
  }

  // Turns sums of packs into plain sums. `pick` reduces each pack to a number: the sum of its lanes, or one lane.
  template <class Sums, class PackedSums, class Pick>
  ADJOIN_INLINE static Sums unpacked(const PackedSums& packed, const Pick& pick) {
    Sums sums{};
    const auto each = [&](Plain& to, const Pack& from) ADJOIN_LAMBDA { to = pick(from); };
    adjoin::for_each_plain(each, sums.position, packed.position);
    if constexpr (Wanted<decltype(sums.site)>) adjoin::for_each_plain(each, sums.site, packed.site);
    return sums;
  }

  // Evaluates a whole pack of pairs. Lanes that have no pair get a distance of 1, which avoids a division by zero, and
  // their results are replaced by zero.
  template <bool ByPosition, class SiteGradient, class Real, class Site>
  ADJOIN_INLINE auto interact_where(const typename Pack::Condition& paired, const Real& r2, const Site& first,
                                    const Site& second) const {
    using adjoin::detail::blend;
    auto pair = this->template interact<ByPosition, SiteGradient>(blend(paired, r2, Real(1)), first, second);
    pair.energy = blend(paired, pair.energy, Real{});
    pair.by_r2 = blend(paired, pair.by_r2, Real{});
    if constexpr (Wanted<SiteGradient>) {
      pair.by_first = blend(paired, pair.by_first, SiteGradient{});
      pair.by_second = blend(paired, pair.by_second, SiteGradient{});
    }
    return pair;
  }

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energy, auto position_gradients, auto site_gradients,
                                auto atoms, auto sites) const {
    this->tiles.for_each(item.index(), [&](int frame, const auto& neighbor_at) ADJOIN_LAMBDA {
      add_tile(item.index(), frame, neighbor_at, energy, position_gradients, site_gradients, atoms, sites);
    });
  }

  template <class Energy, class PositionGradients, class SiteGradients, class Sites>
  ADJOIN_INLINE void add_tile(Index job, int frame, const auto& neighbor_at, const Energy& energy,
                              const PositionGradients& position_gradients, const SiteGradients& site_gradients,
                              const auto& atoms, const Sites& sites) const {
    using Site = typename Sites::Value;
    using Real = real_t<decltype(atoms[0].position)>;
    using Sums = AtomSums<Real, std::conditional_t<Wanted<SiteGradients>, rebind_t<Site, Real>, Unwanted>>;
    using SiteGradient = std::conditional_t<Wanted<SiteGradients>, rebind_t<Site, Packed<Real>>, Unwanted>;
    using PackedSums = AtomSums<Packed<Real>, SiteGradient>;

    const Index first = Index{neighbor_at(0).block} * tile_size;
    Vec3<Packed<Real>> positions[pack_count];
    Packed<Site> own_sites[pack_count];
    for (int k = 0; k < tile_size; ++k) {
      set_lane(positions[k / Width], k % Width, atoms[first + k].position);
      set_lane(own_sites[k / Width], k % Width, sites[first + k]);
    }

    const auto accumulator = detail::as_accumulator(energy);
    const Vec3<Real> origin = atoms[first].position;
    Virial<Real> virial{};
    const auto deliver = [&](int atom, const Vec3<Real>& position, const Sums& sums) ADJOIN_LAMBDA {
      this->deliver(position_gradients, site_gradients, atom, sums);
      if (accumulator.wants_virial())
        adjoin::accumulate(virial, detail::virial_of(position - origin, 2 * sums.position));
    };

    PackedSums own_sums[pack_count]{};
    Packed<Real> energies{};
    for (int k = 0; k < tile_size; ++k) {
      const Neighbor neighbor = neighbor_at(k);
      if (neighbor.mask == 0) continue;
      const auto theirs = atoms[neighbor.slot];
      const Vec3<Real> position = theirs.position + this->box.translation(neighbor.image);
      const auto their_position = in_every_lane(position);
      const auto their_site = in_every_lane(sites[neighbor.slot]);
      PackedSums their_sums{};
      for (int pack = 0; pack < pack_count; ++pack) {
        const std::uint32_t bits = (neighbor.mask >> (pack * Width)) & ((1U << Width) - 1);
        if (bits == 0) continue;
        const auto apart = positions[pack] - their_position;
        const auto r2 = adjoin::norm2(apart);
        const auto pair = interact_where<needs_slope<Energy, PositionGradients>, SiteGradient>(
            Pack::Condition::from_bits(bits) && !(r2 >= this->cutoff2), r2, own_sites[pack], their_site);
        energies += pair.energy;
        this->add_pair(own_sums[pack], their_sums, apart, pair);
      }
      deliver(theirs.atom, position,
              unpacked<Sums>(their_sums, [](const Pack& all) ADJOIN_LAMBDA { return all.sum(); }));
    }

    for (int k = 0; k < tile_size; ++k) {
      const auto ours = atoms[first + k];
      deliver(ours.atom, ours.position,
              unpacked<Sums>(own_sums[k / Width], [=](const Pack& all) ADJOIN_LAMBDA { return all.lanes[k % Width]; }));
    }
    Real total{};
    adjoin::for_each_plain([](Plain& to, const Pack& from) ADJOIN_LAMBDA { to = from.sum(); }, total, energies);
    accumulator.add(job, frame, total);
    if (accumulator.wants_virial()) accumulator.add(job, frame, virial);
  }
};

}  // namespace adjoin::molecular::detail
