// The kernels by which the host's threads look at the indices of their runs.
#include <adjoin/kernels/scatter/runs.hpp>

namespace adjoin::detail::scattering {
namespace {

constexpr Index block_rows = SegmentTree::span(1);

struct FindReach {
  static constexpr const char* label = "adjoin::scatter::reach";
  static constexpr int group_shape = 1;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto reaches, Targets targets, Index rows) const {
    Run reach{targets.limit, 0};
    each_target(targets, run_of(item, rows), [&](Index /*row*/, Index target) ADJOIN_LAMBDA {
      reach = {adjoin::min(reach.first, target), adjoin::max(reach.end, target + 1)};
    });
    reaches.store(item.index(), reach);
  }
};

// One item cuts each thread's reach down to that of the threads before it.
struct KeepShared {
  static constexpr const char* label = "adjoin::scatter::shared_targets";

  ADJOIN_KERNEL void operator()(WorkItem auto /*item*/, auto reaches) const {
    Index reached = 0;
    for (Index thread = 0; thread < reaches.size(); ++thread) {
      const Run own = reaches[thread];
      reaches.store(thread, {own.first, adjoin::min(own.end, reached)});
      reached = adjoin::max(reached, own.end);
    }
  }
};

struct CountRows {
  static constexpr const char* label = "adjoin::scatter::count";
  static constexpr int group_shape = 1;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Rows<Index> counts, Targets targets, Index rows) const {
    Index* const own = counts.address(item.index(), 0);
    for (Index segment = 0; segment < counts.columns; ++segment) own[segment] = 0;
    Run run = run_of(item, rows);
    take_batches<4>(targets, run, [&](Index /*first*/, Indices<4> batch) ADJOIN_LAMBDA {
      unrolled<4>([&](int k) ADJOIN_LAMBDA { ++own[batch[k]]; });
    });
    each_target(targets, run, [&](Index /*row*/, Index target) ADJOIN_LAMBDA { ++own[target]; });
  }
};

// One item goes through all the segments.
struct PlaceCursors {
  static constexpr const char* label = "adjoin::scatter::cursors";

  ADJOIN_KERNEL void operator()(WorkItem auto /*item*/, Rows<Cursor> cursors, IndexList offsets, SegmentTree tree,
                                Rows<Index> counts) const {
    for (Index block = 0; block < tree.blocks(1); ++block) tree.owners.store(block, -1);
    Index next = 0;
    for (Index segment = 0; segment < counts.columns; ++segment) {
      const Index first = next;
      Index length = 0;
      for (Index thread = 0; thread < counts.count; ++thread) length += counts(thread, segment);
      const bool is_long = length > SegmentTree::longest_plain;
      for (Index thread = 0; thread < counts.count; ++thread) {
        const Index end = next + counts(thread, segment);
        const Index first_whole = round_up(next, block_rows);
        const Index whole_count = is_long ? adjoin::max(end / block_rows * block_rows - first_whole, 0) : 0;
        cursors(thread, segment) = {next, first_whole, whole_count};
        next = end;
      }
      offsets.store(segment, first);
      for (Index block = ceil_div(first, block_rows); is_long && block < next / block_rows; ++block)
        tree.owners.store(block, segment);
    }
    offsets.store(counts.columns, next);
  }
};

}  // namespace

const Run* find_shared_targets(Queue& queue, Targets targets, Index rows, int threads) {
  const Span<Run> reaches(workspace_for<Run>(queue, Workspace::operation, threads), threads);
  if (threads == 1) return reaches.data();
  targets.reports = false;
  launch(queue, FindReach{}, threads, reaches, targets, rows);
  launch(queue, KeepShared{}, 1, reaches);
  return reaches.data();
}

CountedSegments count_segments(Queue& queue, const Targets& targets, Index rows) {
  const Index segments = targets.limit;
  // A thread should have several rows for each of its cursors. The gaps keep threads out of each other's cache lines.
  const Index threads = std::clamp<Index>(rows / std::max(8 * segments, least_share), 1, queue.info().compute_units);
  const Index stride = segments + 64;
  const Rows<Index> counts{workspace_for<Index>(queue, Workspace::counts, threads, stride), threads, segments, stride};
  const Rows<Cursor> cursors{workspace_for<Cursor>(queue, Workspace::totals, threads, stride), threads, segments,
                             stride};

  auto* const order = workspace_for<Index>(queue, Workspace::segments, rows + segments + 1 + rows / block_rows);
  const IndexList offsets{order + rows, true};
  SegmentTree tree(rows, segments, targets.list, {order, true}, offsets, {order + rows + segments + 1, true});
  tree.levels = SegmentTree::levels_within(rows);
  launch(queue, CountRows{}, threads, counts, targets, rows);
  launch(queue, PlaceCursors{}, 1, cursors, offsets, tree, counts);
  return {tree, cursors};
}

}  // namespace adjoin::detail::scattering
