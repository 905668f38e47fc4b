// Builds the neighbour list: the table of exclusions once, and the order, the tree and the tiles whenever they are
// stale.
#include <adjoin/algorithms.hpp>
#include <adjoin/kernels/molecular/neighbors/neighbor_blocks.hpp>
#include <adjoin/kernels/molecular/neighbors/neighbor_search.hpp>
#include <adjoin/kernels/molecular/system/atom_indices.hpp>
#include <atomic>
#include <bit>

namespace adjoin::molecular {
namespace detail {
namespace {

using adjoin::detail::StagedSort;

// Counts each atom's exclusions, and on a second launch, given where they start, lists them.
struct ListExclusions {
  static constexpr const char* label = "adjoin::molecular::neighbor_list::exclusions";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto next, auto partners, auto pairs,
                                const Reporter& bad_atom) const {
    const Vec<int, 2> pair = pairs[item.index()];
    if (!atoms_exist(bad_atom, item.index(), pair, next.size() - 1)) return;
    for (int side = 0; side < 2; ++side) {
      const int place = next.atomic(pair[side]).fetch_add(1);
      if (place < partners.size()) partners.store(place, pair[1 - side]);
    }
  }
};

void list_exclusions(Queue& queue, ListState& state, Span<const Vec<int, 2>> pairs) {
  static constexpr Fault bad_atom = fault<IndexError>("exclusion {0} names atom {1}, and there are {2} atoms");
  const Reporter reporter(queue, "adjoin::molecular::NeighborList", bad_atom);
  auto next = zeros<int>(queue, state.atom_count + 1);
  state.exclusion_starts = Array<int>(queue, next.size());
  state.exclusion_partners = Array<int>(queue, 2 * pairs.size());
  launch(queue, ListExclusions{}, pairs.size(), next, Span<int>(), pairs, reporter);
  exclusive_scan(queue, state.exclusion_starts, next);
  copy(queue, next, state.exclusion_starts);
  launch(queue, ListExclusions{}, pairs.size(), next, state.exclusion_partners, pairs, reporter);
  queue.synchronize();
}

// The whole build is one launch. Only the device knows whether the list is stale, so every evaluation launches this,
// and it must cost little when it returns at once.
struct Build {
  static constexpr const char* label = "adjoin::molecular::neighbor_list::build";
  static constexpr int group_shape = tile_size;
  static constexpr int subgroup_width = tile_size;

  FormBlocks blocks;
  FindNeighbors find_neighbors;
  ListStatus* status;
  ListCounts* counts_on_host;
  double skin;
  bool forced;

  // nvcc 13.0 crashes on more than nine parameters declared `auto`.
  template <Workgroup Group, class Ints, class Neighbors, class Leftovers, class Waiting>
  ADJOIN_KERNEL void operator()(Group group, auto keys, Ints order, Ints table, auto anchors, auto offsets, auto slots,
                                auto built_from, auto bounds, Neighbors neighbors, Leftovers leftovers, auto tallies,
                                auto own_atoms, auto candidates, Waiting waiting) const {
    if (!forced && status->stale == 0) return;
    adjoin::detail::Stages stages(group, &status->stages);
    blocks.put_in_order(group, stages, keys, order, table, tallies);
    blocks.anchor(group, stages, order, anchors, offsets, slots, built_from, bounds);
    find_neighbors(group, stages, neighbors, leftovers, own_atoms, candidates, waiting);
    stages.finish([&]() ADJOIN_LAMBDA {
      status->stale = 0;
      status->skin = skin;
      ListCounts& counts = status->counts;
      counts.bad = std::exchange(status->bad, 0);
      counts.tiles = counts.bad != 0 ? 0 : status->tiles_claimed;
      status->tiles_claimed = 0;
      if (counts.bad == 0 && counts.tiles * tile_size <= neighbors.size()) ++counts.builds;
      *counts_on_host = counts;
    });
  }
};

// Applies to the list the linear map that takes its box to a new one. A pair that is not listed was farther apart than
// the cutoff plus the skin, and is still farther than `least_stretch` times that. The tree is not strained, so a list
// that has overflowed, and is traversed through its tree, becomes stale.
struct Strain {
  static constexpr const char* label = "adjoin::molecular::neighbor_list::strain";
  Box strain;  // The images of the three axes, less those axes.
  double least_stretch;
  double cutoff;
  Index tile_capacity;
  ListStatus* status;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto built_from, auto offsets) const {
    built_from.add(item.index(), strain.translation(built_from[item.index()]));
    offsets.add(item.index(), strain.translation(offsets[item.index()]));
    if (item.index() > 0) return;
    status->skin = least_stretch * (cutoff + status->skin) - cutoff;
    if (status->skin < 0 || status->counts.tiles > tile_capacity) status->stale = 1;
  }
};

// Into how many parts each block's search is split, to give the device enough jobs. The split changes the tiles, and so
// the last bits of sums. That is why it depends on the backend alone, and not on the device's size or the thread count.
int search_parts(Index blocks) {
  const Index jobs_wanted = on_gpu ? 4096 : 16;
  return static_cast<int>(std::bit_floor(std::clamp<std::uint64_t>(jobs_wanted / std::max<Index>(blocks, 1), 1, 8)));
}

void build(Queue& queue, ListState& state, bool forced) {
  static constexpr Fault bad_coordinate =
      fault<ArgumentError>("atom {0} has a coordinate that is not finite, or is absurdly large");
  const Box box = state.boundary.value_or(Box{});
  const BlockTree tree = state.tree();
  const Curve curve = Curve::through(box, state.cutoff, state.atom_count);
  const int parts = search_parts(state.block_count);
  ListStatus* const status = state.status.data();
  const Build kernel{.blocks = {.positions = state.positions,
                                .box = box,
                                .cutoff = state.cutoff,
                                .curve = curve,
                                .sort = StagedSort(static_cast<int>(state.atom_count), 3 * curve.bits),
                                .levels = tree.levels,
                                .bad_coordinate = Reporter(queue, "adjoin::molecular::NeighborList", bad_coordinate),
                                .any_bad = &status->bad},
                     .find_neighbors = {.tree = tree,
                                        .anchors = state.anchors,
                                        .slots = state.slots,
                                        .exclusions = state.exclusions(),
                                        .tile_count = &status->tiles_claimed,
                                        .parts = parts},
                     .status = status,
                     .counts_on_host = state.counts_on_host.data(),
                     .skin = state.skin,
                     .forced = forced};
  const Index groups = std::min(state.block_count * parts, Index{on_gpu ? 16 : 1} * queue.info().compute_units);
  launch(queue, kernel, groups * tile_size, state.keys, state.order, state.sort_table, state.anchors, state.offsets,
         state.slots, state.built_from, state.bounds, state.neighbors, state.leftovers,
         local<int, StagedSort::local_ints>(), local<float, 3, tile_size>(), local<Neighbor, Index{2} * tile_size>(),
         local<Neighbor, Index{tiles_at_once + 1} * tile_size>());
}

// Reads a count in pinned memory without waiting. The load is atomic because the device may be writing it.
Index latest(const Index& count) { return std::atomic_ref(const_cast<Index&>(count)).load(std::memory_order_relaxed); }

// Grows the array of tiles if the latest finished build came within a sixteenth of filling it, and says whether it did.
// Growing discards the list. The capacity is at least one tile for each block, because the pair kernel is launched over
// the capacity, and after an overflow it needs one job for each block.
bool grow_if_nearly_full(Queue& queue, ListState& state) {
  const Index tiles = latest(state.counts_on_host[0].tiles);
  if (tiles + tiles / 16 < state.tile_capacity()) return false;
  state.built = false;
  state.neighbors = {};
  state.counts_on_host[0].tiles = 0;
  state.neighbors = Array<Neighbor>(queue, (tiles + tiles / 8 + state.block_count) * tile_size);
  return true;
}

// Throws the error of a build that met a bad coordinate. Otherwise a loop of evaluations that never synchronises would
// run on long after its atoms have flown apart.
void raise_if_bad(Queue& queue, ListState& state) {
  if (latest(state.counts_on_host[0].bad) == 0) return;
  queue.record().wait();
  state.counts_on_host[0].bad = 0;
  queue.synchronize();
}

}  // namespace

void follow_box(Queue& queue, ListState& state, const Boundary& boundary) {
  const Boundary last = std::exchange(state.boundary, boundary);
  if (last == boundary) return;
  state.built = state.built && last && boundary;
  if (!state.built || !last || !boundary) return;
  // Both boxes are triangular, so the strain follows by substitution.
  Box strain{};
  strain.a = (boundary->a - last->a) / last->a[0];
  strain.b = (boundary->b - last->b - last->b[0] * strain.a) / last->b[1];
  strain.c = (boundary->c - last->c - last->c[0] * strain.a - last->c[1] * strain.b) / last->c[2];
  // No direction is stretched by less than the least eigenvalue of the map's symmetric part. This is Gershgorin's
  // bound.
  const double shear = (std::abs(strain.b[0]) + std::abs(strain.c[0]) + std::abs(strain.c[1])) / 2;
  const auto [least, most] = std::minmax({strain.a[0], strain.b[1], strain.c[2]});
  constexpr double small = 0.05;
  state.built = std::max(-least, most) + shear < small;
  if (!state.built) return;
  launch(queue, Strain{strain, 1 + least - shear, state.cutoff, state.tile_capacity(), state.status.data()},
         state.atom_count, own(state.built_from), own(state.offsets));
}

void refresh(Queue& queue, ListState& state) {
  adjoin::detail::QueueAccess::require_not_captured(queue);
  // The first build has no capacity and only counts the tiles, so the host must wait for it.
  const bool waits = state.waits || state.tile_capacity() == 0;
  raise_if_bad(queue, state);
  grow_if_nearly_full(queue, state);
  do {
    build(queue, state, !std::exchange(state.built, false));
    state.built = true;
    state.stored = state.tile_capacity();
    if (!waits) return;
    queue.record(state.refreshed);
    state.refreshed.wait();
    raise_if_bad(queue, state);
  } while (grow_if_nearly_full(queue, state));
  state.stored = state.counts_on_host[0].tiles;
}

}  // namespace detail

NeighborList::NeighborList(Queue& queue, Index atom_count, Span<const Vec<int, 2>> exclusions, double cutoff,
                           double skin) {
  detail::check_list_arguments(atom_count, exclusions.size(), cutoff, skin);
  detail::ListState& state = state_;
  state.atom_count = atom_count;
  state.block_count = (atom_count + detail::tile_size - 1) / detail::tile_size;
  state.cutoff = cutoff;
  state.skin = std::min(skin, cutoff);
  detail::list_exclusions(queue, state, exclusions);
  if (!state.has_cutoff()) return;
  state.status = zeros<detail::ListStatus>(queue, 1);
  state.counts_on_host = PinnedArray<detail::ListCounts>(queue, 1);
  state.counts_on_host[0] = {};
  state.positions = Array<Vec3<double>>(queue, atom_count);
  state.built_from = zeros<Vec3<double>>(queue, atom_count);
  state.anchors = Array<detail::SortedAtom<float>>(queue, state.block_count * detail::tile_size);
  state.offsets = Array<Vec3<double>>(queue, atom_count);
  state.keys = Array<std::uint32_t, 2>(queue, {2, atom_count});
  state.order = Array<int, 2>(queue, {2, atom_count});
  state.sort_table = Array<int, 2>(queue, detail::StagedSort::table_extents(atom_count));
  state.slots = Array<int>(queue, atom_count);
  state.bounds = Array<detail::Bounds>(queue, detail::Levels(state.block_count).size());
  const int parts = detail::search_parts(state.block_count);
  state.leftovers = Array<detail::Neighbor, 2>(queue, {parts > 1 ? state.block_count * parts : 0, detail::tile_size});
}

Index NeighborList::build_count() const {
  return state_.counts_on_host.size() > 0 ? detail::latest(state_.counts_on_host[0].builds) : 0;
}

}  // namespace adjoin::molecular
