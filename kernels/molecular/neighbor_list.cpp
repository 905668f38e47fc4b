// Builds the neighbour list: the table of exclusions once, and then on demand the order, the tree and the tiles.
#include <adjoin/algorithms.hpp>
#include <adjoin/kernels/molecular/evaluate.hpp>
#include <adjoin/kernels/molecular/neighbor_search.hpp>

namespace adjoin::molecular {
namespace detail {
namespace {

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

// The distance along the Hilbert curve, by Skilling's method (AIP Conf. Proc. 707, 2004): undo each level's rotations
// and reflections from the top down, then read the interleaved bits as a Gray code.
ADJOIN_INLINE std::uint32_t hilbert_index(Vec3<std::uint32_t> cell, int curve_bits) {
  for (std::uint32_t bit = 1U << (curve_bits - 1); bit > 1; bit /= 2) {
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
      const std::uint32_t differing = (cell[0] ^ cell[d]) & (bit - 1);
      const bool reflect = (cell[d] & bit) != 0;
      cell[0] ^= reflect ? bit - 1 : differing;
      cell[d] ^= reflect ? 0 : differing;
    });
  }
  std::uint32_t index = 0;
  for (int level = curve_bits - 1; level >= 0; --level) {
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA { index = 2 * index + (((cell[d] >> level) ^ index) & 1); });
  }
  return index;
}

// The translation into the brick that the box's diagonal spans. The brick tiles space as the box does.
ADJOIN_INLINE Vec3<double> offset_into(const Box& box, const Vec3<double>& x) {
  if (box.a[0] == 0) return {};
  const double k = adjoin::floor(x[2] / box.c[2]);
  const double j = adjoin::floor((x[1] - k * box.c[1]) / box.b[1]);
  const double i = adjoin::floor((x[0] - k * box.c[0] - j * box.b[0]) / box.a[0]);
  return -box.translation(Vec{i, j, k});
}

struct PlaceOnCurve {
  static constexpr const char* label = "adjoin::molecular::neighbor_list::keys";
  Box box;
  double span;  // Space wider than the curve wraps around it, which costs speed at worst.
  int curve_bits;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto keys, auto order, auto positions) const {
    const Vec3<double> x = positions[item.index()];
    const Vec3<double> scaled = (x + offset_into(box, x)) / span;
    Vec3<std::uint32_t> cell{};
    for (int d = 0; d < 3; ++d) {
      const double fraction = scaled[d] - adjoin::floor(scaled[d]);
      cell[d] = fraction < 1 ? static_cast<std::uint32_t>(fraction * (1 << curve_bits)) : 0;
    }
    keys.store(item.index(), hilbert_index(cell, curve_bits));
    order.store(item.index(), item.index());
  }
};

struct Enclose {
  ADJOIN_INLINE Bounds operator()(const Bounds& a, const Bounds& b) const {
    Bounds both{};
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
      both.low[d] = adjoin::min(a.low[d], b.low[d]);
      both.high[d] = adjoin::max(a.high[d], b.high[d]);
    });
    return both;
  }
  template <class T>
  ADJOIN_INLINE T identity() const {
    constexpr float far = std::numeric_limits<float>::infinity();
    return {{far, far, far}, {-far, -far, -far}};
  }
};

struct FormBlocks {
  static constexpr const char* label = "adjoin::molecular::neighbor_list::blocks";
  static constexpr int group_shape = tile_size;
  static constexpr int subgroup_width = tile_size;
  // Beyond this, in units of the cutoff, rounding would send the search through countless images.
  static constexpr double farthest = 1e12;
  Box box;
  double cutoff;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto anchors, auto offsets, auto slots, auto bounds, auto order,
                                auto positions, const Reporter& bad_coordinate) const {
    auto own = group.private_value(Enclose{}.identity<Bounds>());
    group.each([&](auto item) {
      constexpr float nowhere = std::numeric_limits<float>::quiet_NaN();
      const Index slot = item.index();
      if (slot >= order.size()) return anchors.store(slot, {{nowhere, nowhere, nowhere}, -1});
      const int atom = order[slot];
      Vec3<double> x = positions[atom];
      if (!(adjoin::norm2(x) < adjoin::power<2>(farthest * cutoff))) {
        bad_coordinate.report(atom);
        x = {};
      }
      const Vec3<double> offset = offset_into(box, x);
      const auto anchor = adjoin::convert<Vec3<float>>(x + offset);
      anchors.store(slot, {anchor, atom});
      offsets.store(slot, offset);
      slots.store(atom, slot);
      own[item] = {anchor, anchor};
    });
    const Bounds all = group.reduce(own, Enclose{});
    group.once([&] { bounds.store(group.group_index(), all); });
  }
};

struct EncloseChildren {
  static constexpr const char* label = "adjoin::molecular::neighbor_list::tree";
  static constexpr int group_shape = tile_size;
  static constexpr int subgroup_width = tile_size;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto parents, auto children) const {
    auto own = group.private_value(Bounds{});
    group.each([&](auto item) { own[item] = children[item.index()]; });
    const Bounds all = group.reduce(own, Enclose{});
    group.once([&] { parents.store(group.group_index(), all); });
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

void sort_into_blocks(Queue& queue, ListState& state, const Box& box, const Tree& tree) {
  static constexpr Fault bad_coordinate =
      fault<ArgumentError>("atom {0} has a coordinate that is not finite, or is absurdly large");
  // A curve that just covers the box never leaves it. One much wider than the cutoff would be too coarse.
  const double widest = std::max({box.a[0], box.b[1], box.c[2]});
  const double span = widest > 0 ? std::min(widest, 256 * state.cutoff) : 256 * state.cutoff;
  // The sort takes time with each bit, so cells are just small enough for the cutoff and for the number of atoms.
  const double cells = std::max(8 * span / state.cutoff, 2 * std::cbrt(static_cast<double>(state.atom_count)));
  const int curve_bits = std::clamp(static_cast<int>(std::ceil(std::log2(cells))), 1, 10);
  launch(queue, PlaceOnCurve{box, span, curve_bits}, state.atom_count, state.keys, state.order,
         read_only(state.positions));
  sort_by_key(queue, state.keys, state.order, 3 * curve_bits);
  launch(queue, FormBlocks{box, state.cutoff}, state.anchors.size(), state.anchors, state.offsets, state.slots,
         state.bounds, read_only(state.order), read_only(state.positions),
         Reporter(queue, "adjoin::molecular::NeighborList", bad_coordinate));
  const auto level = [&](int k) { return state.bounds.span().rows(tree.starts[k], tree.count(k)); };
  for (int k = 0; k < tree.top; ++k) launch(queue, EncloseChildren{}, tree.count(k), level(k + 1), read_only(level(k)));
}

}  // namespace

void rebuild(Queue& queue, ListState& state, const Boundary& boundary) {
  state.built = false;
  const Box box = boundary.value_or(Box{});
  const Tree tree(state.block_count);
  sort_into_blocks(queue, state, box, tree);
  const FindNeighbors search{tree,
                             state.bounds,
                             state.anchors,
                             state.slots,
                             state.exclusions(),
                             convert<Lattice<float>>(box),
                             static_cast<float>(state.cutoff + state.skin)};
  while (true) {
    clear(queue, state.counter);
    launch(queue, search, state.anchors.size(), state.neighbors, state.counter, local<float, 3, tile_size>(),
           local<Neighbor, Index{2} * tile_size>());
    state.tile_count = to_host(queue, state.counter)[0];
    if (state.tile_count * tile_size <= state.neighbors.size()) break;
    state.neighbors = {};
    state.neighbors = Array<Neighbor>(queue, (state.tile_count + state.tile_count / 8) * tile_size);
  }
  state.boundary = boundary;
  state.built = true;
  ++state.builds;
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
  state.stale = zeros<std::uint64_t>(queue, 1);
  state.stale_on_host = PinnedArray<std::uint64_t>(queue, 1);
  state.stale_on_host[0] = 0;
  if (!state.has_cutoff()) return;
  state.positions = Array<Vec3<double>>(queue, atom_count);
  state.anchors = Array<detail::SortedAtom<float>>(queue, state.block_count * detail::tile_size);
  state.offsets = Array<Vec3<double>>(queue, atom_count);
  state.keys = Array<std::uint32_t>(queue, atom_count);
  state.order = Array<int>(queue, atom_count);
  state.slots = Array<int>(queue, atom_count);
  state.bounds = Array<detail::Bounds>(queue, detail::Tree(state.block_count).size());
  state.counter = Array<int>(queue, 1);
}

}  // namespace adjoin::molecular
