// The strategy `segments` on a GPU, for a large plan and narrow rows. The results have the same bits.
//
// Gathering a narrow row uses few of the bytes that a load brings from memory. The rest serve other segments only if
// those ask while the bytes are still in the cache. So the plan's `Itinerary` (route.hpp) has the items that run
// together read the same part of the source.
#pragma once

#include <adjoin/kernels/scatter/segments.hpp>

namespace adjoin::detail::scattering {

// One launch for each tile of the source. An item adds a segment's rows in that tile to its total from the tiles
// before.
template <class Fold>
struct ByTiles {
  static constexpr const char* label = "adjoin::scatter::tiles";
  static constexpr int group_shape = 128;

  BySegments<Fold, 1> whole;
  Folder<Fold, 1> pieces;  // Its partials have a row for each segment.

  ADJOIN_KERNEL void operator()(WorkItem auto item, Spread spread, Index first_piece) const {
    const auto [segment, column] = spread(item.index());
    const Index piece = first_piece + segment;
    auto totals = first_piece == 0 ? pieces.neutral() : pieces.partials(segment, column);
    pieces.take_rows(totals, pieces.tree.begin(piece), pieces.tree.end(piece), column);
    if (first_piece + spread.rows() < pieces.tree.size()) {
      pieces.partials(segment, column) = totals;
    } else {
      const Index length = whole.folder.tree.end(segment) - whole.folder.tree.begin(segment);
      whole.finish(whole.destination.template at<1>(segment, column), totals, {segment, length, whole.start.origin});
    }
  }
};

// Finds the totals of the lowest level's blocks, in the order of their first rows.
template <class Fold>
struct BlocksInTurn {
  static constexpr const char* label = "adjoin::scatter::blocks_in_turn";
  static constexpr int group_shape = 128;

  Folder<Fold, 1> folder;
  IndexList blocks;
  IndexList rows;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Spread spread) const {
    const Place place = spread(item.index());
    const Index block = blocks[place.row];
    if (!folder.tree.is_whole(1, block)) return;
    constexpr int depth = 8;
    auto total = folder.fold.neutral();
    for (Index first = 0; first < SegmentTree::span(1); first += depth) {
      const auto some =
          rows.several<depth>([&](int k) ADJOIN_LAMBDA { return (first + k) * spread.rows() + place.row; });
      adjoin::unrolled<depth>([&](int k) ADJOIN_LAMBDA {
        total = folder.fold.combine(total, folder.fold.lift(folder.source(some[k], place.column), some[k]));
      });
    }
    folder.partials(block, place.column) = {total};
  }
};

// Reduces the segments and returns true, if the plan has an itinerary that serves these rows.
template <class Fold>
bool reduce_nearby(Queue& queue, const Plan& plan, const Fold& fold, const Rows<typename Fold::Result>& destination,
                   const Rows<const typename Fold::Source>& source, const Start<typename Fold::Result>& start) {
  const Itinerary& itinerary = plan.itinerary;
  if (!itinerary.memory || source.columns * Index{sizeof(typename Fold::Source)} > Itinerary::widest_row) return false;
  const BySegments<Fold, 1> whole{scattering::folder_of<1>(queue, fold, plan.tree, source), destination, start};
  const Spread cells(destination.count, destination.columns);
  if (plan.tree.levels > 0) {
    const Spread blocks(plan.tree.blocks(1), source.columns);
    adjoin::launch(queue, BlocksInTurn<Fold>{whole.folder, itinerary.blocks, itinerary.rows}, blocks.items(), blocks);
    scattering::fold_levels(queue, whole.folder, 2);
    whole.run(queue, cells, 0);
    return true;
  }
  using Totals = typename Folder<Fold, 1>::Totals;
  auto* const totals = scattering::workspace_for<Totals>(queue, Workspace::totals, cells.items());
  const ByTiles<Fold> kernel{whole, {fold, itinerary.pieces, source, {totals, cells.rows(), cells.columns()}}};
  for (Index first = 0; first < itinerary.pieces.size(); first += cells.rows())
    adjoin::launch(queue, kernel, cells.items(), cells, first);
  return true;
}

}  // namespace adjoin::detail::scattering
