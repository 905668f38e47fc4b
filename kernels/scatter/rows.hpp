// What the kernels of scatter and gather work on: arrays as rows, and the place of each row. Neither the rank of an
// array nor the type of an index is part of a type here, so one kernel serves them all.
#pragma once

#include <adjoin/backends/runtime/schedule.hpp>
#include <adjoin/core/span.hpp>
#include <bit>

namespace adjoin {
namespace detail::scattering {

// Signed integers of 32 or 64 bits.
struct IndexList {
  void* data = nullptr;
  bool wide = false;

  ADJOIN_INLINE Index operator[](Index i) const {
    return wide ? static_cast<const std::int64_t*>(data)[i] : static_cast<const std::int32_t*>(data)[i];
  }

  // The entries at `position(0)`, `position(1)`, and so on. The width is tested once for all of them, so that the loads
  // can be in flight together.
  template <int Count, class Position>
  ADJOIN_INLINE Vec<Index, Count> several(const Position& position) const {
    Vec<Index, Count> entries;
    const auto load = [&](const auto* list) ADJOIN_LAMBDA {
      adjoin::unrolled<Count>([&](int k) ADJOIN_LAMBDA { entries[k] = list[position(k)]; });
    };
    wide ? load(static_cast<const std::int64_t*>(data)) : load(static_cast<const std::int32_t*>(data));
    return entries;
  }

  ADJOIN_INLINE void store(Index i, Index value) const {
    if (wide)
      static_cast<std::int64_t*>(data)[i] = value;
    else
      static_cast<std::int32_t*>(data)[i] = static_cast<std::int32_t>(value);
  }
};

// Whether 0 <= index < limit. A negative index becomes huge as an unsigned number, so one comparison does both.
ADJOIN_INLINE bool is_below(Index index, Index limit) {
  return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(limit);
}

// N neighbouring columns. A single one keeps its own alignment, which may be less than a Vec's.
template <class T, int N>
using Bundle = std::conditional_t<N == 1, std::array<T, 1>, Vec<T, N>>;

template <class T>
struct Rows {
  T* data = nullptr;
  Index count = 0;
  Index columns = 0;
  Index row_stride = columns;
  Index column_stride = 1;

  ADJOIN_INLINE T* address(Index row, Index column) const { return data + (row * row_stride + column * column_stride); }
  ADJOIN_INLINE T& operator()(Index row, Index column) const { return *address(row, column); }

  // The N elements from column `N * pack` on, to be moved as one.
  template <int N>
  ADJOIN_INLINE auto& at(Index row, Index pack) const {
    using Pack = std::conditional_t<std::is_const_v<T>, const Bundle<std::remove_const_t<T>, N>, Bundle<T, N>>;
    return *reinterpret_cast<Pack*>(N == 1 ? address(row, pack) : data + (row * row_stride + pack * N));
  }

  [[nodiscard]] bool has_packs_of(int length) const {
    const std::size_t alignment = detail::natural_alignment(length * sizeof(T), alignof(T));
    return column_stride == 1 && columns % length == 0 &&
           (reinterpret_cast<std::uintptr_t>(data) | (row_stride * sizeof(T))) % alignment == 0;
  }

  [[nodiscard]] bool is_dense() const { return column_stride == 1 && row_stride == columns; }
};

struct Place {
  Index row;
  Index column;
};

// Maps a flat range of items to (row, column), so that neighbouring items touch neighbouring memory and no lane idles,
// whatever the rows' width.
class Spread {
 public:
  Spread(Index rows, Index columns) : rows_(rows), columns_(columns), divisor_(columns) {}

  ADJOIN_INLINE Index rows() const { return rows_; }
  ADJOIN_INLINE Index columns() const { return columns_; }
  ADJOIN_INLINE Index items() const { return rows_ * columns_; }

  ADJOIN_INLINE Place operator()(Index item) const {
    const Index row = items() >> 31 == 0 ? divisor_.quotient(static_cast<int>(item)) : item / columns_;
    return {row, item - row * columns_};
  }

 private:
  Index rows_;
  Index columns_;
  Divisor divisor_;
};

struct SegmentTree;

}  // namespace detail::scattering

/// A plan as a kernel sees it. The rows that go to one place form a segment, and keep their order in it:
/// `for (Index k = segments.begin(s); k < segments.end(s); ++k) sum += x[segments.row(k)]`.
/// Positions in index arrays and tuples of indices are counted in row-major order.
class Segments {
 public:
  /// The number of segments, empty ones included.
  ADJOIN_INLINE Index size() const { return size_; }
  ADJOIN_INLINE Index begin(Index segment) const { return offsets_[segment]; }
  ADJOIN_INLINE Index end(Index segment) const { return offsets_[segment + 1]; }
  ADJOIN_INLINE Index row(Index k) const { return order_[k]; }

  /// The segment of a row, or -1 if it is skipped.
  ADJOIN_INLINE Index segment_of(Index row) const {
    const Index target = targets_[row];
    return detail::scattering::is_below(target, size_) ? target : -1;
  }

 private:
  friend struct detail::scattering::SegmentTree;
  Index size_ = 0;
  detail::scattering::IndexList targets_;
  detail::scattering::IndexList order_;
  detail::scattering::IndexList offsets_;
};

namespace detail::scattering {

// Segments, with a tree of partial sums for the long ones. The sorted rows are cut into blocks of 32, those into blocks
// of 32 blocks, and so on. Each block that lies wholly inside a long segment is reduced by an item of its own, and the
// segment then takes it as one value. So no item has much to do, however skewed the indices are. The cuts depend on the
// indices alone, which makes the result the same on every run.
struct SegmentTree : Segments {
  static constexpr int level_bits = 5;
  static constexpr Index longest_plain = 128;  // A segment of at most this many rows uses no blocks.

  Index rows = 0;
  int levels = 0;    // The highest level of block that any segment may use.
  IndexList owners;  // For each block of the lowest level, the long segment that holds all of it, or -1.

  SegmentTree() = default;
  SegmentTree(Index row_count, Index segments, IndexList targets, IndexList order, IndexList offsets, IndexList blocks)
      : rows(row_count), owners(blocks) {
    size_ = segments;
    targets_ = targets;
    order_ = order;
    offsets_ = offsets;
  }

  ADJOIN_INLINE const IndexList& order() const { return order_; }
  [[nodiscard]] IndexList targets() const { return targets_; }

  // The highest level of block that a segment of this length may use.
  static int levels_within(Index length) {
    if (length <= longest_plain) return 0;
    return (static_cast<int>(std::bit_width(static_cast<std::uint64_t>(length))) - 1) / level_bits;
  }

  ADJOIN_INLINE static constexpr Index span(int level) { return Index{1} << (level_bits * level); }
  ADJOIN_INLINE Index blocks(int level) const { return rows >> (level_bits * level); }
  ADJOIN_INLINE int levels_for(Index length) const { return length > longest_plain ? levels : 0; }

  // Blocks are numbered level after level.
  ADJOIN_INLINE Index blocks_below(int level) const {
    Index count = 0;
    for (int lower = 1; lower < level; ++lower) count += blocks(lower);
    return count;
  }

  ADJOIN_INLINE bool is_whole(int level, Index block) const {
    const Index owner = owners[block * span(level - 1)];
    return owner >= 0 && (level == 1 || owner == owners[(block + 1) * span(level - 1) - 1]);
  }
};

}  // namespace detail::scattering
}  // namespace adjoin
