// What the two tuned pair kernels share: `Tiles` enumerates the work, an accumulator takes energies and virials, and
// `TileWork` differentiates one pair and adds an atom's sums to the gradients.
#pragma once

#include <adjoin/kernels/molecular/energy/evaluate.hpp>
#include <adjoin/kernels/molecular/neighbors/neighbor_list.hpp>

namespace adjoin::molecular::detail {

// The tiles of a list, divided into jobs. There are three cases:
// - Usually a job is one stored tile.
// - Without a cutoff nothing is stored. A job is one pair of blocks of a frame: each block is paired with itself and
//   with the next half of the blocks, cyclically, which covers each pair once.
// - If the list has overflowed, a job is one block, which is paired with each block that the tree finds near it.
class Tiles {
 public:
  explicit Tiles(const ListState& list)
      : status_(list.has_cutoff() ? list.status.data() : nullptr),
        neighbors_(list.neighbors),
        tree_(list.tree()),
        order_(list.sorted_order()),
        slots_(list.slots),
        exclusions_(list.exclusions()),
        per_frame_(list.has_cutoff() ? list.stored : list.block_count * (list.block_count + 1) / 2),
        frames_(static_cast<int>(list.frames)),
        atom_count_(static_cast<int>(list.atom_count)) {}

  [[nodiscard]] ADJOIN_INLINE Index jobs() const { return frames_ * per_frame_; }

  // A place among the tiles of one job. `advance` moves it to each in turn, the first included.
  struct Cursor {
    Index job;
    int frame;
    BlockPair pair;
    bool overflowed;
    bool has_more;
  };

  // One that advances once, for a kernel that also has jobs of another kind.
  ADJOIN_INLINE static Cursor once(int frame) { return {0, frame, {}, false, true}; }

  ADJOIN_INLINE Cursor start(Index job) const {
    const Index found = listed() ? status_->counts.tiles : job + 1;
    const bool overflowed = listed() && found * tile_size > neighbors_.size();
    const int frame = frames_ == 1 ? 0 : static_cast<int>(job / per_frame_);
    BlockPair pair{static_cast<int>(job), static_cast<int>(job) - 1, {}, 0};
    if (!listed()) {
      const Index within = job - frame * per_frame_;
      pair.block = static_cast<int>(within % block_count());
      pair.other = static_cast<int>((pair.block + within / block_count()) % block_count());
    }
    return {job, frame, pair, overflowed, job < (overflowed ? block_count() : found)};
  }

  ADJOIN_INLINE bool advance(Cursor& cursor) const {
    if (!std::exchange(cursor.has_more, cursor.overflowed)) return false;
    if (cursor.overflowed) cursor.pair = BlockTree::pair_after(cursor.pair, tree_);
    return !cursor.overflowed || cursor.pair.other >= 0;
  }

  ADJOIN_INLINE Neighbor neighbor(const Cursor& cursor, int lane) const {
    return listed() && !cursor.overflowed ? Neighbor{neighbors_[cursor.job * tile_size + lane]}
                                          : compute_neighbor(cursor.pair, cursor.frame, lane);
  }

  // The whole tile in memory. One that is not stored is put in `buffer`.
  ADJOIN_INLINE const Neighbor* whole_tile(const Cursor& cursor, Neighbor* buffer) const {
    if (listed() && !cursor.overflowed) return neighbors_.data() + cursor.job * tile_size;
    for (int lane = 0; lane < tile_size; ++lane) buffer[lane] = compute_neighbor(cursor.pair, cursor.frame, lane);
    return buffer;
  }

  // Calls `visit(frame, neighbor_at)` for each tile of the job, where `neighbor_at(lane)` reads the tile.
  template <class Visit>
  ADJOIN_INLINE void for_each(Index job, const Visit& visit) const {
    for (Cursor cursor = start(job); advance(cursor);)
      visit(cursor.frame, [&](int lane) ADJOIN_LAMBDA { return neighbor(cursor, lane); });
  }

  // The jobs from one on that all have the same block. A job in the middle of a run has none.
  struct Run {
    int jobs;
    int frame;
    int block;
  };

  ADJOIN_INLINE Run run_from(Index job) const {
    const Cursor cursor = start(job);
    if (!cursor.has_more) return {};
    if (!listed() || cursor.overflowed) return {1, cursor.frame, cursor.frame * block_count() + cursor.pair.block};
    Neighbor first = neighbor(cursor, 0);
    return {first.run_length(), cursor.frame, first.block};
  }

  // The atom's number within its frame, or -1 for padding.
  ADJOIN_INLINE int atom_in(int slot, int frame) const {
    const int within = slot - frame * block_count() * tile_size;
    return within >= atom_count_ ? -1 : (listed() ? order_[within] : within);
  }

 private:
  ADJOIN_INLINE bool listed() const { return status_ != nullptr; }
  ADJOIN_INLINE int block_count() const { return tree_.levels.count(0); }

  // One lane of a tile that is not stored. Its mask has all the pairs that are not excluded, and the kernel's own test
  // of the cutoff drops the distant ones.
  ADJOIN_INLINE Neighbor compute_neighbor(const BlockPair& pair, int frame, int lane) const {
    const int block = pair.block;
    const int first = frame * block_count();
    const int slot = pair.other * tile_size + lane;
    if (slot >= atom_count_) return {0, 0, {}, first + block};
    const int partners = pair.other == block ? lane : adjoin::min(atom_count_ - block * tile_size, int{tile_size});
    const auto mask = static_cast<std::uint32_t>((std::uint64_t{1} << partners) - 1);
    const auto slot_of = [&](int atom) ADJOIN_LAMBDA { return listed() ? slots_[atom] : atom; };
    return {first * tile_size + slot, mask & ~exclusions_.in_block(listed() ? order_[slot] : slot, block, slot_of),
            pair.image, first + block};
  }

  const ListStatus* status_;
  Span<const Neighbor> neighbors_;
  BlockTree tree_;
  Span<const int> order_;
  Span<const int> slots_;
  Exclusions exclusions_;
  Index per_frame_;
  int frames_;
  int atom_count_;
};

// Stands for a gradient that is not wanted.
struct Unwanted {};

template <class T>
concept Wanted = !std::same_as<T, Unwanted>;

// An accumulator takes energies and virials through `add(source, frame, value)`, where `source` is a number that
// differs between callers and may be used to spread their atomics. This one wraps a `sum_into` argument. That sums in
// each thread's registers, so every lane may add to it directly. The other is in accumulator.hpp.
template <class SumView>
struct SingleCellAccumulator {
  static constexpr bool for_every_lane = true;
  SumView sum;

  ADJOIN_INLINE static constexpr bool wants_virial() { return HasVirial<typename SumView::Value>; }

  template <class Real>
  ADJOIN_INLINE void add(Index /*source*/, int /*frame*/, const Real& energy) const {
    if constexpr (wants_virial())
      sum.add(EnergyAndVirial<Real>{energy, {}});
    else
      sum.add(energy);
  }

  template <class Real>
  ADJOIN_INLINE void add(Index /*source*/, int /*frame*/, [[maybe_unused]] const Virial<Real>& virial) const {
    if constexpr (wants_virial()) sum.add(detail::only_virial(virial));
  }
};

template <class Energy>
ADJOIN_INLINE auto as_accumulator(const Energy& energy) {
  if constexpr (requires { Energy::for_every_lane; })
    return energy;
  else
    return SingleCellAccumulator<Energy>{energy};
}

// Adds each lane's value to the accumulator. Where each add is an atomic, the group sums its values first.
template <class Group, class Accumulator, class Values>
ADJOIN_INLINE void add_from_lanes(const Group& group, const Accumulator& accumulator, int frame, const Values& values) {
  if constexpr (Accumulator::for_every_lane) {
    group.each([&](auto item) ADJOIN_LAMBDA { accumulator.add(0, frame, values[item]); });
  } else if constexpr (!on_gpu) {
    typename Values::Value total{};
    group.each([&](auto item) ADJOIN_LAMBDA { adjoin::accumulate(total, values[item]); });
    group.once([&]() ADJOIN_LAMBDA { accumulator.add(group.group_index(), frame, total); });
  } else {
    const auto total = group.reduce(values, SumFields{});
    group.once([&]() ADJOIN_LAMBDA { accumulator.add(group.group_index(), frame, total); });
  }
}

// The sums over an atom's pairs. `position` sums dE/d(r²) times the displacement, which is half of the gradient; the
// factor of 2 is applied once, in `deliver`.
template <class Real, class SiteGradient>
struct AtomSums {
  Vec3<Real> position;
  SiteGradient site;
};

template <class Real, class SiteGradient>
struct PairDerivatives {
  Real energy;
  Real by_r2;
  SiteGradient by_first;
  SiteGradient by_second;
};

inline constexpr Fault long_potential = adjoin::fault<DerivativeError>(
    "the potential needs a tape of more than {0} entries; give it a larger `static constexpr int tape_capacity`");

struct SlopeOnly {};

template <class Potential, class Plain>
struct TileWork {
  static constexpr const char* label = "adjoin::molecular::pairs";

  Potential potential;
  Tiles tiles;
  Lattice<Plain> box;
  Plain cutoff2;
  Plain scale;
  Reporter tape_too_short;

  // The energy of one pair and its wanted derivatives. The sites' gradients have many inputs, so they take reverse mode
  // on a local tape. The derivative in r² alone is cheaper in forward mode. A built-in potential whose energy is not
  // wanted may give that derivative itself.
  template <bool ByPosition, class SiteGradient, class Real, class Site>
  ADJOIN_INLINE PairDerivatives<Real, SiteGradient> interact(const Real& r2, const Site& first,
                                                             const Site& second) const {
    if constexpr (Wanted<SiteGradient>) {
      const auto of_all = [&](const auto& at, const auto& a, const auto& b)
                              ADJOIN_LAMBDA { return potential.energy(at, a, b); };
      constexpr int capacity = detail::tape_capacity_for<Potential>();
      bool fits = true;
      const auto [value, by_r2, by_first, by_second] =
          adjoin::try_value_and_gradient<capacity, Real>(of_all, fits, r2, first, second);
      if (!fits) tape_too_short.report(capacity);
      return {value, by_r2, by_first, by_second};
    } else if constexpr (std::derived_from<Potential, SlopeOnly>) {
      return {{}, potential.slope(r2, first, second), {}, {}};
    } else if constexpr (ByPosition) {
      const auto of_distance = [&](const auto& at) ADJOIN_LAMBDA { return potential.energy(at, first, second); };
      const auto [value, by_r2] = adjoin::value_and_derivative(of_distance, r2);
      return {value, by_r2, {}, {}};
    } else {
      return {potential.energy(r2, first, second), {}, {}, {}};
    }
  }

  template <class Real, class SiteGradient>
  ADJOIN_INLINE static void add_pair(AtomSums<Real, SiteGradient>& first, AtomSums<Real, SiteGradient>& second,
                                     const Vec3<Real>& apart, const PairDerivatives<Real, SiteGradient>& pair) {
    first.position += pair.by_r2 * apart;
    second.position -= pair.by_r2 * apart;
    if constexpr (Wanted<SiteGradient>) {
      adjoin::accumulate(first.site, pair.by_first);
      adjoin::accumulate(second.site, pair.by_second);
    }
  }

  // Adds an atom's sums to the gradients. A negative atom is padding.
  template <class PositionGradients, class SiteGradients, class Sums>
  ADJOIN_INLINE void deliver([[maybe_unused]] const PositionGradients& position_gradients,
                             [[maybe_unused]] const SiteGradients& site_gradients, int atom,
                             [[maybe_unused]] const Sums& sums) const {
    if (atom < 0) return;
    if constexpr (Wanted<PositionGradients>) position_gradients.add(atom, 2 * scale * sums.position);
    if constexpr (Wanted<SiteGradients>) site_gradients.add(atom, adjoin::scaled(sums.site, scale));
  }
};

// Whether the derivative in r² is needed, which it is for forces and for the virial.
template <class Energy, class PositionGradients>
inline constexpr bool needs_slope = Wanted<PositionGradients>;
template <class Energy>
  requires HasVirial<typename Energy::Value>
inline constexpr bool needs_slope<Energy, Unwanted> = true;

}  // namespace adjoin::molecular::detail
