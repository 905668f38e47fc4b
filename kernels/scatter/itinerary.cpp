// Makes a large plan's `Itinerary`, by which nearby.hpp reads narrow rows.
#include <adjoin/kernels/scatter/sorting.hpp>

namespace adjoin::detail::scattering {
namespace {

// Sums over the segments how far apart their first and last rows are.
struct SumReaches {
  static constexpr const char* label = "adjoin::scatter::reaches";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sum, Segments segments) const {
    const Index begin = segments.begin(item.index());
    const Index end = segments.end(item.index());
    if (begin < end) sum.add((segments.row(end - 1) - segments.row(begin)) / Itinerary::tile_rows);
  }
};

struct ListPieces {
  static constexpr const char* label = "adjoin::scatter::pieces";

  ADJOIN_KERNEL void operator()(WorkItem auto item, IndexList pieces, Segments segments) const {
    const Index segment = segments.segment_of(item.index());
    pieces.store(item.index(), segment < 0 ? -1 : item.index() / Itinerary::tile_rows * segments.size() + segment);
  }
};

struct ListFirstRows {
  static constexpr const char* label = "adjoin::scatter::first_rows";

  ADJOIN_KERNEL void operator()(WorkItem auto item, IndexList first_rows, Segments segments) const {
    first_rows.store(item.index(), segments.row(item.index() * SegmentTree::span(1)));
  }
};

struct ListRowsInTurn {
  static constexpr const char* label = "adjoin::scatter::rows_in_turn";

  ADJOIN_KERNEL void operator()(WorkItem auto item, IndexList rows, IndexList blocks, Segments segments) const {
    const Index first = blocks[item.index()] * SegmentTree::span(1);
    for (Index k = 0; k < SegmentTree::span(1); ++k)
      rows.store(k * item.range()[0] + item.index(), segments.row(first + k));
  }
};

// Each tile's launch visits every segment, which pays only if most have rows all over the source.
bool pays_to_tile(Queue& queue, const SegmentTree& tree, Index tiles) {
  if (tree.size() > tree.rows / tiles) return false;
  const auto sum = [&](Span<Index> reaches) {
    launch(queue, SumReaches{}, tree.size(), sum_into(reaches), Segments(tree));
  };
  return 2 * fetched<Index>(queue, sum) > tiles * tree.size();
}

}  // namespace

Itinerary make_itinerary(Queue& queue, const SegmentTree& tree, Targets targets) {
  const Index tiles = ceil_div(tree.rows, Itinerary::tile_rows);
  if (!on_gpu || tiles < Itinerary::fewest_tiles || (tree.levels == 0 && !pays_to_tile(queue, tree, tiles))) return {};
  const Index blocks = tree.blocks(1);
  const Index pieces = tiles * tree.size();
  Lists kept{targets.list.wide};
  Itinerary itinerary;
  itinerary.bytes = kept.bytes(tree.rows) + kept.bytes(tree.levels > 0 ? blocks : pieces + 1);
  itinerary.memory = allocate_array(QueueAccess::stream(queue), itinerary.bytes);
  kept.next = static_cast<std::byte*>(itinerary.memory.get());
  targets.list.data = QueueAccess::workspace(queue, Workspace::targets, kept.bytes(tree.rows));

  if (tree.levels > 0) {
    targets.limit = tree.rows;
    launch(queue, ListFirstRows{}, blocks, targets.list, Segments(tree));
    itinerary.blocks = sort_and_keep(queue, targets, blocks, kept).order;
    itinerary.rows = kept.take(tree.rows);
    launch(queue, ListRowsInTurn{}, blocks, itinerary.rows, itinerary.blocks, Segments(tree));
  } else {
    targets.limit = pieces;
    launch(queue, ListPieces{}, tree.rows, targets.list, Segments(tree));
    const Sorted sorted = sort_and_keep(queue, targets, tree.rows, kept);
    itinerary.pieces = {tree.rows, pieces, {}, sorted.order, find_offsets(queue, sorted.keys, tree.rows, pieces, kept),
                        {}};
  }
  return itinerary;
}

}  // namespace adjoin::detail::scattering
