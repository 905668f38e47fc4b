// The neighbour list: atoms sorted along a space-filling curve into blocks, and each block's neighbours in tiles.
// - A slot is an atom's position in the sorted order, and a block is 32 consecutive slots, so its atoms lie close.
// - A `Neighbor` is one periodic image of one atom, with a mask of the block's atoms that it interacts with.
// - A tile is 32 `Neighbor`s of one block. It is the unit of work of the pair kernels in energy/.
// - A run is tiles of one block that are stored in a row, which a host thread takes together. On a GPU it is one tile.
// - `BlockTree` (block_tree.hpp) is a tree of bounding boxes over the blocks, in which the neighbours are found.
// - `ListState` holds all of these on the host's side, and `ListStatus` is the part that the device updates.
//
// The list includes pairs up to the cutoff plus a skin, so it stays valid until an atom has moved by half the skin.
// When the box changes a little, the list is strained with it, and its skin changes to match.
// Read `refresh` and `Build` in neighbor_list.cpp first; the build's stages are in neighbor_blocks.hpp and
// neighbor_search.hpp.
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

  // On the host, that of a run's first neighbour is its number of tiles. All others' is 0.
  ADJOIN_INLINE std::int8_t& run_length() { return image[3]; }
};

inline constexpr int longest_run = on_gpu ? 1 : 32;

// The slot's bit in a mask of the block's atoms, or 0 if it lies in another block.
ADJOIN_INLINE std::uint32_t bit_in_block(int slot, int block) {
  return slot / tile_size == block ? 1U << (slot % tile_size) : 0U;
}

// The atoms that atom i excludes are partners[starts[i]] up to partners[starts[i + 1]].
struct Exclusions {
  Span<const int> starts;
  Span<const int> partners;

  // The union of `bits_of(partner)` over the atoms that this one excludes. A GPU has several look-ups under way at
  // once, and repeats the last where there are too few.
  ADJOIN_INLINE auto union_of(int atom, const auto& bits_of) const {
    constexpr int depth = on_gpu ? 8 : 1;
    decltype(bits_of(0)) bits = 0;
    for (int k = starts[atom], end = starts[atom + 1]; k < end; k += depth)
      adjoin::unrolled<depth>([&](int j) ADJOIN_LAMBDA { bits |= bits_of(partners[adjoin::min(k + j, end - 1)]); });
    return bits;
  }

  // The atoms of the block that `atom` excludes, as a mask.
  ADJOIN_INLINE std::uint32_t in_block(int atom, int block, const auto& slot_of) const {
    return union_of(atom, [&](int partner) ADJOIN_LAMBDA { return detail::bit_in_block(slot_of(partner), block); });
  }
};

struct ListCounts {
  Index tiles;   // How many the last build found, which may exceed the capacity.
  Index builds;  // How many builds have given a complete list.
  Index bad;     // Whether the last build met a bad coordinate, and so holds no tiles.
};

// The part of a list's state that lies on the device, so that checking and rebuilding need no word from the host.
struct ListStatus {
  int stale;
  int bad;
  double skin;  // What the strains since the last build have left of it. It may be negative.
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

  // Whether the host waits for each build, and grows the list before any pair is added. If it does not, a list may
  // overflow. The pair kernel then searches the tree itself, which is slower, until the host sees the count and grows
  // it.
  bool waits = !on_gpu;
  Index stored = 0;  // An upper bound on the number of tiles, as of the last `refresh`.
  Event refreshed;
  Array<ListStatus> status;
  PinnedArray<ListCounts> counts_on_host;

  bool built = false;  // False forces the next build, whether or not atoms have moved.
  Boundary boundary;
  Array<Vec3<double>> positions;   // By atom: the present positions.
  Array<Vec3<double>> built_from;  // By atom: the positions at the last build.

  Array<int, 2> order;               // Row 0 has the atom in each slot.
  Array<int> slots;                  // By atom: its slot.
  Array<SortedAtom<float>> anchors;  // By slot: the position at the last build, moved into the box.
  Array<Vec3<double>> offsets;       // By slot: what moves the atom into the box.
  Array<Bounds> bounds;              // The nodes of the tree, level after level.
  Array<Neighbor> neighbors;         // The tiles, in no particular order.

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
  // About how many tiles a liquid gives. Unlike the true count it never changes, and neither does the order of sums.
  [[nodiscard]] Index usual_tile_count() const {
    constexpr Index for_each_block = 16;
    return frames * block_count * std::min(block_count / 2 + 1, has_cutoff() ? for_each_block : block_count);
  }
  [[nodiscard]] Span<const int> sorted_order() const { return {order.data(), order.extent(1)}; }
  [[nodiscard]] BlockTree tree() const {
    return {Levels(block_count), bounds, adjoin::convert<Lattice<float>>(boundary.value_or(Box{})),
            static_cast<float>(cutoff + skin)};
  }
};

void check_list_arguments(Index atom_count, Index exclusions, double cutoff, double skin);
void check_pair_arguments(const ListState& list, Index positions, Index particles, double cutoff,
                          const Boundary& boundary);

// Carries the list over to another box if that is near the last, and otherwise makes the next `refresh` rebuild it.
void follow_box(Queue& queue, ListState& state, const Boundary& boundary);

// Builds the list from `state.positions` if the device finds it stale.
void refresh(Queue& queue, ListState& state);

struct ListAccess;

inline constexpr Fault non_finite_coordinate = fault<ArgumentError>("atom {0} has a coordinate that is not finite");

}  // namespace detail

/// Which atoms lie near which, for `add_pairs`. It rebuilds itself on the device whenever an atom has moved by half the
/// skin, and grows as needed, so no pair is ever lost. A small change of the box only takes from the skin, or adds to
/// it.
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
