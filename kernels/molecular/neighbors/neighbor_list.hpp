// The neighbour list: atoms sorted along a space-filling curve into blocks, and each block's neighbours in tiles.
#pragma once

#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/backends/runtime/schedule.hpp>
#include <adjoin/kernels/molecular/neighbors/block_tree.hpp>

namespace adjoin::molecular {
namespace detail {

// An atom in its sorted slot, moved into the box. The last block is padded with atom -1.
template <class Real>
struct alignas(16) SortedAtom {
  Vec3<Real> position;
  int atom;
};

// One image of one neighbour. Bit i of the mask says that it interacts with atom i of the block.
struct alignas(16) Neighbor {
  int slot;
  std::uint32_t mask;
  Image image;
  int block;
};

// The atoms that atom i excludes are partners[starts[i]] up to partners[starts[i + 1]].
struct Exclusions {
  Span<const int> starts;
  Span<const int> partners;

  // The atoms of the block that `atom` excludes, as a mask.
  template <class SlotOf>
  ADJOIN_INLINE std::uint32_t in_block(int atom, int block, const SlotOf& slot_of) const {
    std::uint32_t mask = 0;
    for (int k = starts[atom]; k < starts[atom + 1]; ++k) {
      const int slot = slot_of(partners[k]);
      if (slot / tile_size == block) mask |= 1U << (slot % tile_size);
    }
    return mask;
  }
};

struct ListCounts {
  Index tiles;  // That the last build found, which may be more than there was room for.
  Index builds;
  Index bad;  // Whether it met a bad coordinate, and so holds no tiles.
};

// What the device knows of a list.
struct ListStatus {
  int stale;
  int bad;
  ListCounts counts;
  Index tiles_claimed;  // By the build under way.
  adjoin::detail::StageCounters stages;
};

// All of a list's state, for the traversal in pairs.hpp.
struct ListState {
  Index atom_count = 0;
  Index block_count = 0;
  Index frames = 1;  // Sets of positions, each of `atom_count`. More than one only without a cutoff.
  double cutoff = 0;
  double skin = 0;
  Array<int> exclusion_starts;
  Array<int> exclusion_partners;

  // Whether the host waits for each build, and makes room before any pair is added. Otherwise the pairs of a list that
  // overflows are found as they are needed, until the host happens to learn of it.
  bool waits = !on_gpu;
  Index stored = 0;  // A bound on the tiles that it holds, as of the last `refresh`.
  Event refreshed;
  Array<ListStatus> status;
  PinnedArray<ListCounts> counts_on_host;

  bool built = false;
  Boundary boundary;
  Array<Vec3<double>> positions;
  Array<Vec3<double>> built_from;

  Array<int, 2> order;  // Row 0 has the atom in each slot.
  Array<int> slots;
  Array<SortedAtom<float>> anchors;
  Array<Vec3<double>> offsets;  // By slot: what moves the atom into the box.
  Array<Bounds> bounds;
  Array<Neighbor> neighbors;

  // Kept between calls, so that the steady state allocates nothing.
  Array<std::uint32_t, 2> keys;
  Array<int, 2> sort_table;
  Array<Neighbor, 2> leftovers;
  Array<std::byte> sorted_atoms;
  Array<std::byte> sites;
  Array<std::byte> site_gradients;

  [[nodiscard]] bool has_cutoff() const { return cutoff < std::numeric_limits<double>::infinity(); }
  [[nodiscard]] Exclusions exclusions() const { return {exclusion_starts, exclusion_partners}; }
  [[nodiscard]] Index tile_capacity() const { return neighbors.size() / tile_size; }
  [[nodiscard]] Span<const int> sorted_order() const { return {order.data(), order.extent(1)}; }
  [[nodiscard]] BlockTree tree() const {
    return {Levels(block_count), bounds, adjoin::convert<Lattice<float>>(boundary.value_or(Box{})),
            static_cast<float>(cutoff + skin)};
  }
};

void check_list_arguments(Index atom_count, Index exclusions, double cutoff, double skin);
void check_pair_arguments(const ListState& list, Index positions, Index particles, double cutoff,
                          const Boundary& boundary);

// Builds the list from `state.positions` if the device finds it stale.
void refresh(Queue& queue, ListState& state, const Boundary& boundary);

struct ListAccess;

inline constexpr Fault non_finite_coordinate = fault<ArgumentError>("atom {0} has a coordinate that is not finite");

}  // namespace detail

/// Which atoms lie near which, for `add_pairs`. It rebuilds itself on the device whenever an atom has moved by half the
/// skin or the box has changed, and grows as needed, so no pair is ever lost.
class NeighborList {
 public:
  /// `exclusions` are the pairs to leave out. An infinite cutoff takes all other pairs, and stores none.
  NeighborList(Queue& queue, Index atom_count, Span<const Vec<int, 2>> exclusions, double cutoff, double skin = 0.1);

  [[nodiscard]] double cutoff() const { return state_.cutoff; }

  /// How often the list has been built, by the work that the device has finished.
  [[nodiscard]] Index build_count() const;

  /// Makes the next use rebuild the list.
  void invalidate() { state_.built = false; }

 private:
  friend struct detail::ListAccess;
  detail::ListState state_;
};

struct detail::ListAccess {
  static ListState& state(NeighborList& list) { return list.state_; }
};

}  // namespace adjoin::molecular
