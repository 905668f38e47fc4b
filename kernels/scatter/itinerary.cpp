// Makes a large plan's `Itinerary`, by which nearby.hpp reads narrow rows.
#include <adjoin/backends/algorithms/device_wide.hpp>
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

// A segment's rows are in ascending order, so those in one tile are consecutive. Each item measures one segment's.
struct MeasurePieces {
  static constexpr const char* label = "adjoin::scatter::piece_lengths";

  ADJOIN_KERNEL void operator()(WorkItem auto item, IndexList lengths, Segments segments, Index tiles) const {
    const Index end = segments.end(item.index());
    Index next = segments.begin(item.index());
    for (Index tile = 0; tile < tiles; ++tile) {
      const Index first = next;
      while (next < end && segments.row(next) < (tile + 1) * Itinerary::tile_rows) ++next;
      lengths.store(tile * segments.size() + item.index(), next - first);
    }
    if (item.index() == 0) lengths.store(tiles * segments.size(), 0);
  }
};

struct FillPieces {
  static constexpr const char* label = "adjoin::scatter::pieces";

  ADJOIN_KERNEL void operator()(WorkItem auto item, SegmentTree pieces, Segments segments) const {
    Index next = segments.begin(item.index());
    for (Index piece = item.index(); piece < pieces.size(); piece += segments.size()) {
      for (Index k = pieces.begin(piece), end = pieces.end(piece); k < end; ++k)
        pieces.order().store(k, segments.row(next++));
    }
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

// Cuts each segment at the ends of the tiles. The lists are taken from `kept`.
SegmentTree cut_into_pieces(Queue& queue, const SegmentTree& tree, Index tiles, Lists& kept) {
  const Index count = tiles * tree.size();
  const IndexList offsets = kept.take(count + 1);
  launch(queue, MeasurePieces{}, tree.size(), offsets, Segments(tree), tiles);
  const auto scan = [&]<class Word>(Word* list) {
    const Span<Word> lengths(list, count + 1);
    exclusive_scan(queue, lengths, lengths);
  };
  offsets.wide ? scan(static_cast<std::int64_t*>(offsets.data)) : scan(static_cast<std::int32_t*>(offsets.data));
  const SegmentTree pieces(tree.rows, count, {}, kept.take(tree.rows), offsets, {});
  launch(queue, FillPieces{}, tree.size(), pieces, Segments(tree));
  return pieces;
}

}  // namespace

Itinerary make_itinerary(Queue& queue, const SegmentTree& tree, Targets targets) {
  const Index tiles = ceil_div(tree.rows, Itinerary::tile_rows);
  if (!on_gpu || tiles < Itinerary::fewest_tiles || (tree.levels == 0 && !pays_to_tile(queue, tree, tiles))) return {};
  const Index blocks = tree.blocks(1);
  Lists kept{targets.list.wide};
  Itinerary itinerary;
  itinerary.bytes = kept.bytes(tree.rows) + kept.bytes(tree.levels > 0 ? blocks : tiles * tree.size() + 1);
  itinerary.memory = allocate_array(QueueAccess::stream(queue), itinerary.bytes);
  kept.next = static_cast<std::byte*>(itinerary.memory.get());

  if (tree.levels > 0) {
    targets.list.data = QueueAccess::workspace(queue, Workspace::targets, kept.bytes(blocks));
    targets.limit = tree.rows;
    launch(queue, ListFirstRows{}, blocks, targets.list, Segments(tree));
    itinerary.blocks = sort_and_keep(queue, targets, blocks, kept).order;
    itinerary.rows = kept.take(tree.rows);
    launch(queue, ListRowsInTurn{}, blocks, itinerary.rows, itinerary.blocks, Segments(tree));
  } else {
    itinerary.pieces = cut_into_pieces(queue, tree, tiles, kept);
  }
  return itinerary;
}

}  // namespace adjoin::detail::scattering
