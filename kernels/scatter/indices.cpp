// The kernels that only look at indices: they check them, find their extent, and sort them into segments.
#include <adjoin/backends/algorithms/device_wide.hpp>
#include <adjoin/kernels/scatter/sorting.hpp>
#include <array>
#include <bit>
#include <limits>

namespace adjoin::detail::scattering {
namespace {

constexpr Index most_narrow = std::numeric_limits<std::int32_t>::max();

// The first is for a plain index, and the others for the parts of a tuple.
constexpr std::array faults{
    fault<IndexError>("the index at position {0} is {1}, and must be at least 0 and below {2}"),
    fault<IndexError>("part 0 of the index at position {0} is {1}, and must be at least 0 and below {2}"),
    fault<IndexError>("part 1 of the index at position {0} is {1}, and must be at least 0 and below {2}"),
    fault<IndexError>("part 2 of the index at position {0} is {1}, and must be at least 0 and below {2}"),
    fault<IndexError>("part 3 of the index at position {0} is {1}, and must be at least 0 and below {2}"),
};

template <class Signed>
ADJOIN_INLINE Index read_as(const std::byte* at, bool is_signed) {
  const Signed value = *reinterpret_cast<const Signed*>(at);
  return is_signed ? Index{value} : static_cast<Index>(static_cast<std::make_unsigned_t<Signed>>(value));
}

ADJOIN_INLINE Index read_index(const Tensor& part, bool is_signed, Index position) {
  const std::byte* const at = part.element(position);
  if (part.element_bytes == 4) return read_as<std::int32_t>(at, is_signed);
  if (part.element_bytes == 8) return read_as<std::int64_t>(at, is_signed);
  return part.element_bytes == 2 ? read_as<std::int16_t>(at, is_signed) : read_as<std::int8_t>(at, is_signed);
}

// Flattens each index array that one stride can walk, which saves the kernels a division for each dimension.
IndexArray simplified(IndexArray indices) {
  for (Tensor& part : std::span(indices.parts).first(indices.arity)) {
    if (const auto stride = single_stride(part, 0, part.dims.rank)) {
      part.dims = size_of(part.dims);
      part.strides[0] = *stride;
    }
  }
  return indices;
}

// Turns indices of any type and arity into flat indices, with -1 for one that is out of range.
struct Linearize {
  static constexpr const char* label = "adjoin::scatter::indices";
  IndexArray indices;
  Indices<4> size;
  bool reports;

  ADJOIN_KERNEL void operator()(WorkItem auto item, IndexList list, Reporter reporter) const {
    Index linear = 0;
    adjoin::unrolled<4>([&](int d) ADJOIN_LAMBDA {
      if (d >= indices.arity || linear < 0) return;
      const Index index = read_index(indices.parts[d], indices.is_signed[d], item.index());
      linear = is_below(index, size[d]) ? linear * size[d] + index : -1;
      if (linear < 0 && reports) reporter[indices.arity == 1 ? 0 : 1 + d].report(item.index(), index, size[d]);
    });
    list.store(item.index(), linear);
  }
};

// Raises `most` to the greatest of `count` numbers. Each group reduces many of them, so that there are few atomics.
template <class Numbers>
struct Greatest {
  static constexpr const char* label = "adjoin::scatter::greatest";
  static constexpr int group_shape = 256;
  static constexpr int each = 32;
  Numbers numbers;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto most, Index count) const {
    auto own = group.private_value(Index{0});
    group.each([&](auto item) ADJOIN_LAMBDA {
      const Index first = group.group_origin()[0] * each + item.local_index();
      for (Index i = first; i < adjoin::min(count, first + group_shape * each); i += group_shape)
        own[item] = adjoin::max(own[item], numbers(i));
    });
    const Index greatest = group.reduce(own, Max{});
    group.once([&]() ADJOIN_LAMBDA { most.atomic(0).max(greatest); });
  }
};

struct NeededExtents {
  Tensor part;
  bool is_signed;

  ADJOIN_INLINE Index operator()(Index i) const {
    return adjoin::min(read_index(part, is_signed, i), std::numeric_limits<Index>::max() - 1) + 1;
  }
};

struct Lengths {
  Segments segments;

  ADJOIN_INLINE Index operator()(Index i) const { return segments.end(i) - segments.begin(i); }
};

template <class Numbers>
Index greatest(Queue& queue, const Numbers& numbers, Index count) {
  using Kernel = Greatest<Numbers>;
  const Index items = ceil_div(count, Kernel::each * Kernel::group_shape) * Kernel::group_shape;
  return fetched<Index>(queue, [&](Span<Index> most) { launch(queue, Kernel{numbers}, items, most, count); });
}

// What is counted while the keys are made: those that are less than the key before, and the rows that are skipped.
struct KeyCounts {
  Index descents;
  Index skipped;
  ADJOIN_FIELDS(descents, skipped)
};

// Makes the keys and values of the sort. Skipped rows get a key beyond the last segment's, so they sort to the end.
// A plan also keeps the targets, in `copied`.
struct MakeKeys {
  static constexpr const char* label = "adjoin::scatter::keys";
  static constexpr int group_shape = 256;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto counts, IndexList keys, IndexList order, IndexList copied,
                                Targets targets) const {
    const Index row = item.index();
    const Index before = targets.list[adjoin::max(row - 1, 0)];
    const Index target = targets.list[row];
    const Index key = targets.admit({row, 0}, target) ? target : targets.limit;
    keys.store(row, key);
    order.store(row, row);
    if (copied.data != nullptr) copied.store(row, key < targets.limit ? key : -1);
    counts.add(KeyCounts{key < (is_below(before, targets.limit) ? before : targets.limit), key == targets.limit});
  }
};

// Finds where each segment starts by a binary search in the sorted keys. Unlike filling the gaps between keys, this
// stays balanced however many segments are empty.
struct FindOffsets {
  static constexpr const char* label = "adjoin::scatter::offsets";

  ADJOIN_KERNEL void operator()(WorkItem auto item, IndexList offsets, IndexList keys, Index rows) const {
    Index first = 0;
    for (Index count = rows; count > 0;) {
      const Index half = count / 2;
      first += keys[first + half] < item.index() ? count - half : 0;
      count = half;
    }
    offsets.store(item.index(), first);
  }
};

struct FindOwners {
  static constexpr const char* label = "adjoin::scatter::blocks";

  ADJOIN_KERNEL void operator()(WorkItem auto item, SegmentTree tree, IndexList keys) const {
    const Index first = item.index() * SegmentTree::span(1);
    const Index key = keys[first];
    const bool whole = key < tree.size() && tree.end(key) >= first + SegmentTree::span(1) &&
                       tree.end(key) - tree.begin(key) > SegmentTree::longest_plain;
    tree.owners.store(item.index(), whole ? key : -1);
  }
};

template <class Word>
Sorted sort_as(Queue& queue, const Sorted& lists, const Sorted& spares, Index rows, Index last_key) {
  const auto words = [](const IndexList& list) { return static_cast<Word*>(list.data); };
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(last_key)));
  const bool in_spares = bits > 0 && algorithms::sort_by_key(queue, words(lists.keys), words(spares.keys),
                                                             words(lists.order), words(spares.order), rows, bits);
  return in_spares ? spares : lists;
}

// Takes three lists of `rows` from `memory`. The sorted order ends up in `order` or in one of those.
Sorted sort_rows(Queue& queue, const Targets& targets, Index rows, Lists& memory, const IndexList& order,
                 const IndexList& copied) {
  const Sorted lists{memory.take(rows), order};
  const Sorted spares{memory.take(rows), memory.take(rows)};
  const auto make_keys = [&](Span<KeyCounts> counts) {
    launch(queue, MakeKeys{}, rows, sum_into(counts), lists.keys, lists.order, copied, targets);
  };
  // Indices often come sorted, and then the sort can be skipped. On a GPU, learning that means waiting for the device,
  // which pays only for many rows. Otherwise the counts keep these values, which assume the worst.
  KeyCounts counts{rows / 2, rows};
  if (!on_gpu || rows >= Index{1} << 20)
    counts = fetched<KeyCounts>(queue, make_keys);
  else
    make_keys(Span<KeyCounts>(workspace_for<KeyCounts>(queue, Workspace::operation, 1), 1));
  if (counts.descents == 0) return lists;
  const Index last_key = targets.limit - (counts.skipped == 0 ? 1 : 0);
  return memory.wide ? sort_as<std::uint64_t>(queue, lists, spares, rows, last_key)
                     : sort_as<std::uint32_t>(queue, lists, spares, rows, last_key);
}

Index tree_bytes(const Lists& memory, Index rows, Index segments) {
  return memory.bytes(segments + 1) + memory.bytes(rows / SegmentTree::span(1));
}

// Takes `tree_bytes` from `memory`.
SegmentTree build_tree(Queue& queue, const Targets& targets, const Sorted& sorted, Index rows, Lists& memory) {
  const IndexList offsets = memory.take(targets.limit + 1);
  launch(queue, FindOffsets{}, targets.limit + 1, offsets, sorted.keys, rows);
  SegmentTree tree(rows, targets.limit, targets.list, sorted.order, offsets, memory.take(rows / SegmentTree::span(1)));
  tree.levels = SegmentTree::levels_within(rows);
  if (tree.levels > 0) launch(queue, FindOwners{}, tree.blocks(1), tree, sorted.keys);
  return tree;
}

// The list lies in the queue's workspace.
Targets linearized(Queue& queue, const Route& route) {
  const Index rows = size_of(route.positions());
  const bool wide = size_of(route.size) > most_narrow;
  const IndexList list{workspace_for<std::byte>(queue, Workspace::targets, rows, wide ? 8 : 4), wide};
  const Reporter reporter(queue, route.label, faults);
  const Linearize kernel{simplified(route.indices), route.size.extents, route.out_of_range == OutOfRange::error};
  launch(queue, kernel, rows, list, reporter);
  return {.list = list, .limit = size_of(route.size), .reports = false, .reporter = reporter};
}

// Throws AllocationError for a size whose lists could not even be counted in bytes.
bool needs_wide_lists(const Route& route) {
  byte_count(extents_of(Indices<1>{size_of(route.size)}), 16);
  return std::max(size_of(route.positions()), size_of(route.size)) > most_narrow;
}

}  // namespace

Sorted sort_and_keep(Queue& queue, const Targets& targets, Index rows, Lists& kept, const IndexList& copied) {
  Lists passing{kept.wide, QueueAccess::workspace(queue, Workspace::segments, 3 * kept.bytes(rows))};
  const IndexList order = kept.take(rows);
  const Sorted sorted = sort_rows(queue, targets, rows, passing, order, copied);
  if (sorted.order.data == order.data) return sorted;
  const Index bytes = rows * (kept.wide ? 8 : 4);
  copy(queue, Span<std::byte>(static_cast<std::byte*>(order.data), bytes),
       Span<std::byte>(static_cast<std::byte*>(sorted.order.data), bytes));
  return {sorted.keys, order};
}

Targets targets_of(Queue& queue, const Route& route) {
  const Reporter reporter(queue, route.label, faults);
  if (route.plan)
    return {.list = route.plan->tree.targets(), .limit = size_of(route.size), .reports = false, .reporter = reporter};
  const Tensor& part = route.indices.parts[0];
  const bool is_list = route.indices.arity == 1 && single_stride(part, 0, part.dims.rank) == 1 &&
                       (part.element_bytes == 8 || (part.element_bytes == 4 && route.indices.is_signed[0]));
  if (!is_list) return linearized(queue, route);
  return {.list = {part.data, part.element_bytes == 8},
          .limit = size_of(route.size),
          .reports = route.out_of_range == OutOfRange::error,
          .reporter = reporter};
}

void check_targets(Queue& queue, const Route& route) {
  if (!route.plan) linearized(queue, route);
}

void infer_size(Queue& queue, Route& route) {
  if (route.plan) route.size = route.plan->size;
  if (route.size.rank > 0) return;
  const IndexArray indices = simplified(route.indices);
  route.size.rank = indices.arity;
  for (int d = 0; d < indices.arity; ++d) {
    route.size.extents[d] =
        greatest(queue, NeededExtents{indices.parts[d], indices.is_signed[d]}, size_of(route.positions()));
  }
}

SegmentTree tree_of(Queue& queue, const Route& route) {
  if (route.plan) return route.plan->tree;
  const Targets targets = targets_of(queue, route);
  const Index rows = size_of(route.positions());
  Lists memory{needs_wide_lists(route)};
  memory.next = QueueAccess::workspace(queue, Workspace::segments,
                                       4 * memory.bytes(rows) + tree_bytes(memory, rows, targets.limit));
  const IndexList order = memory.take(rows);
  const Sorted sorted = sort_rows(queue, targets, rows, memory, order, {});
  return build_tree(queue, targets, sorted, rows, memory);
}

std::shared_ptr<const Plan> make_plan(Queue& queue, Route route, bool wide) {
  require_usable(queue, route);
  infer_size(queue, route);
  const Index rows = size_of(route.positions());
  Lists kept{wide || needs_wide_lists(route)};
  const Index bytes = 2 * kept.bytes(rows) + tree_bytes(kept, rows, size_of(route.size));
  Plan plan{.positions = route.positions(),
            .size = route.size,
            .out_of_range = route.out_of_range,
            .device = queue.device(),
            .memory = {},
            .bytes = bytes,
            .tree = {},
            .itinerary = {}};
  plan.memory = allocate_array(QueueAccess::stream(queue), bytes);
  kept.next = static_cast<std::byte*>(plan.memory.get());

  Targets targets = targets_of(queue, route);
  const IndexList copied = kept.take(rows);
  const Sorted sorted = sort_and_keep(queue, targets, rows, kept, copied);
  targets.list = copied;
  plan.tree = build_tree(queue, targets, sorted, rows, kept);
  plan.tree.levels = SegmentTree::levels_within(greatest(queue, Lengths{plan.tree}, targets.limit));
  plan.itinerary = make_itinerary(queue, plan.tree, targets);
  queue.synchronize();
  return std::make_shared<const Plan>(std::move(plan));
}

}  // namespace adjoin::detail::scattering
