// The pair kernel in which one host thread takes a run of tiles. The block's atoms are transposed into packs, which
// fill vector registers. A neighbour is broadcast to a pack, and paired with all of one pack's atoms at once.
//
// Each tile is first pruned: a cheap pass lists, for each pack, the neighbours that are now within the cutoff of any of
// its atoms. So the skin costs little, and the loop that evaluates the potential has no branch to mispredict.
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

  // The sums over all lanes.
  template <class Sums, class PackedSums>
  ADJOIN_INLINE static Sums total_of(const PackedSums& packed) {
    Sums sums{};
    auto& [x, y, z] = sums.position.components;
    const auto three = [](Plain& to_x, Plain& to_y, Plain& to_z, const Pack& a, const Pack& b, const Pack& c)
                           ADJOIN_LAMBDA {
                             const Vec3<Plain> all = Pack::sums(a, b, c);
                             to_x = all[0];
                             to_y = all[1];
                             to_z = all[2];
                           };
    adjoin::for_each_plain(three, x, y, z, packed.position[0], packed.position[1], packed.position[2]);
    if constexpr (Wanted<decltype(sums.site)>) {
      // The site's reals are summed three at a time too, after the last has been repeated to fill its three.
      constexpr int count = adjoin::detail::scalars_in<decltype(sums.site), Plain>();
      const Pack* packs[count];
      Plain totals[count + 2];
      int k = 0;
      adjoin::for_each_plain([&](const Pack& pack) ADJOIN_LAMBDA { packs[k++] = &pack; }, packed.site);
      adjoin::unrolled<(count + 2) / 3>([&](int j) ADJOIN_LAMBDA {
        const auto pack = [&](int i) ADJOIN_LAMBDA { return *packs[adjoin::min(3 * j + i, count - 1)]; };
        three(totals[3 * j], totals[3 * j + 1], totals[3 * j + 2], pack(0), pack(1), pack(2));
      });
      k = 0;
      adjoin::for_each_plain([&](Plain& to) ADJOIN_LAMBDA { to = totals[k++]; }, sums.site);
    }
    return sums;
  }

  // Pack by pack, since g++ clears a large struct with a string instruction that is slow to start.
  template <class PackedSums>
  ADJOIN_INLINE static void clear(PackedSums& packed) {
    const auto zero = [](Pack& pack) ADJOIN_LAMBDA { pack = 0; };
    adjoin::for_each_plain(zero, packed.position);
    if constexpr (Wanted<decltype(packed.site)>) adjoin::for_each_plain(zero, packed.site);
  }

  template <class Sums, class PackedSums>
  ADJOIN_INLINE static Sums lane_of(const PackedSums& packed, int lane) {
    Sums sums{};
    const auto each = [=](Plain& to, const Pack& from) ADJOIN_LAMBDA { to = from.lanes[lane]; };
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

  // What is left of a tile once it is pruned. Bit k of `paired` stands for neighbour k.
  template <class Real>
  struct Pruned {
    Vec3<Real> positions[tile_size];  // Of the neighbours' images.
    std::uint32_t masks[tile_size];
    Vec<std::uint32_t, pack_count> paired;
  };

  // No address here depends on a distance, so the processor can work on many neighbours at once. A distance of NaN
  // counts as near, so that it shows in the results.
  template <class Real, class Positions>
  ADJOIN_INLINE void prune(Pruned<Real>& pruned, const Neighbor* tile, const Positions& positions,
                           const auto& atoms) const {
    std::uint32_t image = 0;
    Vec3<Plain> shift{};
    for (int k = 0; k < tile_size; ++k) {
      if (const auto bits = std::bit_cast<std::uint32_t>(tile[k].image); bits != image) [[unlikely]] {
        image = bits;
        shift = this->box.translation(tile[k].image);
      }
      pruned.positions[k] = atoms[tile[k].slot].position + shift;
    }
    for (int k = 0; k < tile_size; ++k) {
      const auto point = in_every_lane(adjoin::stop_gradient(pruned.positions[k]));
      std::uint32_t far = 0;
      adjoin::unrolled<pack_count>([&](int pack) ADJOIN_LAMBDA {
        const Pack r2 = adjoin::norm2(adjoin::stop_gradient(positions[pack]) - point);
        far |= Pack::bits_at_least(r2, this->cutoff2) << (pack * Width);
      });
      pruned.masks[k] = tile[k].mask & ~far;
    }
    adjoin::unrolled<pack_count>([&](int pack) ADJOIN_LAMBDA {
      pruned.paired[pack] = 0;
      for (int k = 0; k < tile_size; k += Width)
        pruned.paired[pack] |= Pack::has_any(pruned.masks + k, ((1U << Width) - 1) << (pack * Width)).bits() << k;
    });
  }

  ADJOIN_INLINE static void for_each_bit(std::uint32_t bits, const auto& visit) {
    for (; bits != 0; bits &= bits - 1) visit(adjoin::lowest_bit(bits));
  }

  template <class Energy, class PositionGradients, class SiteGradients, class Sites>
  ADJOIN_KERNEL void operator()(WorkItem auto item, Energy energy, PositionGradients position_gradients,
                                SiteGradients site_gradients, auto atoms, Sites sites) const {
    using Site = typename Sites::Value;
    using Real = real_t<decltype(atoms[0].position)>;
    using Sums = AtomSums<Real, std::conditional_t<Wanted<SiteGradients>, rebind_t<Site, Real>, Unwanted>>;
    using SiteGradient = std::conditional_t<Wanted<SiteGradients>, rebind_t<Site, Packed<Real>>, Unwanted>;
    using PackedSums = AtomSums<Packed<Real>, SiteGradient>;

    const Index job = item.index();
    const Tiles::Run run = this->tiles.run_from(job);
    if (run.jobs == 0) return;
    const Index first = Index{run.block} * tile_size;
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
    const auto flush_virial = [&]() ADJOIN_LAMBDA {
      if (accumulator.wants_virial()) accumulator.add(job, run.frame, std::exchange(virial, {}));
    };

    PackedSums own_sums[pack_count]{};
    PackedSums their_sums[tile_size]{};
    const auto add_tile = [&](const Neighbor* tile) ADJOIN_LAMBDA {
      Pruned<Real> pruned;
      prune(pruned, tile, positions, atoms);
      Packed<Real> energies{};
      std::uint32_t paired = 0;
      for (int pack = 0; pack < pack_count; ++pack) {
        PackedSums sums = own_sums[pack];
        for_each_bit(pruned.paired[pack], [&](int k) ADJOIN_LAMBDA {
          const auto apart = positions[pack] - in_every_lane(pruned.positions[k]);
          const auto pair = interact_where<needs_slope<Energy, PositionGradients>, SiteGradient>(
              Pack::Condition::from_bits(pruned.masks[k] >> (pack * Width)), adjoin::norm2(apart), own_sites[pack],
              in_every_lane(sites[tile[k].slot]));
          if constexpr (!std::derived_from<Potential, SlopeOnly>) energies += pair.energy;
          this->add_pair(sums, their_sums[k], apart, pair);
        });
        own_sums[pack] = sums;
        paired |= pruned.paired[pack];
      }
      for_each_bit(paired, [&](int k) ADJOIN_LAMBDA {
        deliver(atoms[tile[k].slot].atom, pruned.positions[k], total_of<Sums>(their_sums[k]));
        clear(their_sums[k]);
      });
      Real total{};
      adjoin::for_each_plain([](Plain& to, const Pack& from) ADJOIN_LAMBDA { to = from.sum(); }, total, energies);
      accumulator.add(job, run.frame, total);
      flush_virial();
    };
    Neighbor buffer[tile_size];
    for (int next = 0; next < run.jobs; ++next) {
      for (Tiles::Cursor cursor = this->tiles.start(job + next); this->tiles.advance(cursor);)
        add_tile(this->tiles.whole_tile(cursor, buffer));
    }
    for (int k = 0; k < tile_size; ++k)
      deliver(atoms[first + k].atom, atoms[first + k].position, lane_of<Sums>(own_sums[k / Width], k % Width));
    flush_virial();
  }
};

}  // namespace adjoin::molecular::detail
