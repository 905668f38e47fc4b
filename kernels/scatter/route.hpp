// The untyped side of scatter and gather, which is compiled once: shapes, their checks, and the choice of a strategy.
//
// `Route` is the struct to read first. It says where each row goes, by an `IndexArray` or by a `Plan` that has sorted
// one. The kernels see it either as `Targets` (`targets_of`) or as sorted segments (`tree_of`).
#pragma once

#include <adjoin/ad/launch/footprint.hpp>
#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/kernels/scatter/options.hpp>
#include <adjoin/kernels/scatter/rows.hpp>
#include <memory>

namespace adjoin::detail::scattering {

using Dims = ScatterSize;

Index size_of(const Dims& dims);

// The dimensions of `leading`, and then those of `rest` after its first `dropped`.
Dims joined(const Dims& leading, const Dims& rest, int dropped);

// An array of any element, rank and layout.
struct Tensor {
  std::byte* data = nullptr;
  Index element_bytes = 0;
  Dims dims;
  Indices<4> strides{};
  Footprint footprint;

  // The element at a position, counted in row-major order.
  template <class T = std::byte>
  ADJOIN_INLINE T* element(Index position) const {
    Index offset = 0;
    adjoin::unrolled<3>([&](int back) ADJOIN_LAMBDA {
      const int d = 3 - back;
      if (d >= dims.rank) return;
      offset += position % dims.extents[d] * strides[d];
      position /= dims.extents[d];
    });
    return reinterpret_cast<T*>(data + (offset + position * strides[0]) * element_bytes);
  }
};

template <class T, class Layout>
Tensor tensor_of(const BasicSpan<T, Layout>& span) {
  static_assert(Layout::rank <= 4, "adjoin: scatter and gather take arrays of at most 4 dimensions");
  Tensor tensor{reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(span.data())),
                sizeof(T),
                {},
                {},
                detail::footprint_of(span)};
  tensor.dims.rank = Layout::rank;
  for (int d = 0; d < Layout::rank; ++d) {
    tensor.dims.extents[d] = span.extent(d);
    tensor.strides[d] = span.strides()[d];
  }
  return tensor;
}

Tensor dense_tensor(void* data, Index element_bytes, const Dims& dims);

// The one stride that walks dimensions [first, end) in row-major order, if there is one.
std::optional<Index> single_stride(const Tensor& tensor, int first, int end);

bool may_overlap_itself(const Tensor& tensor);

// Views a tensor as a matrix, with one row for each position in its first `leading` dimensions. If a row stride and a
// column stride cannot describe its layout, the view is of a dense copy, and a caller that writes must call
// `write_back`.
class Flattened {
 public:
  Flattened(Queue& queue, const Tensor& tensor, int leading);

  template <class T>
  [[nodiscard]] Rows<T> rows() const {
    return {reinterpret_cast<T*>(rows_.data), rows_.count, rows_.columns, rows_.row_stride, rows_.column_stride};
  }

  void write_back(Queue& queue) const;

 private:
  Tensor tensor_;
  Rows<std::byte> rows_;
  native::Handle copy_;
};

// One array of integers for each part of a tuple.
struct IndexArray {
  int arity = 0;
  Tensor parts[4];
  bool is_signed[4] = {};
};

// An order of work in which a GPU reads a large source from start to end, though the segments' rows lie all over it.
// Its lists lie in `memory`, which is null if the plan has no itinerary.
struct Itinerary {
  // A tile is consecutive rows of the source that fit the cache, if each has at most `widest_row` bytes.
  static constexpr Index tile_rows = Index{1} << 21;
  static constexpr Index widest_row = 16;
  static constexpr Index fewest_tiles = 8;

  native::Handle memory;
  Index bytes = 0;

  // If all segments are short: their rows in each tile, as segments of their own, one tile after another.
  SegmentTree pieces;

  // Otherwise: the lowest level's blocks in the order of their first rows. Then the first row of each of those, the
  // second of each, and so on.
  IndexList blocks;
  IndexList rows;
};

// What a `ScatterPlan` holds: checked and sorted indices. The lists of `tree` lie in `memory`.
struct Plan {
  Dims positions;
  Dims size;
  OutOfRange out_of_range;
  int device = 0;
  native::Handle memory;
  Index bytes = 0;
  SegmentTree tree;
  Itinerary itinerary;
};

// Where each row of one operation goes, given by either `indices` or `plan`. `positions()` is the shape of the index
// array, `arity()` the number of parts in an index, and `size` the extents that the indices point into.
struct Route {
  const char* label;
  IndexArray indices;
  std::shared_ptr<const Plan> plan;
  Dims size;
  ScatterStrategy strategy;
  OutOfRange out_of_range;

  [[nodiscard]] const Dims& positions() const { return plan ? plan->positions : indices.parts[0].dims; }
  [[nodiscard]] int arity() const { return plan ? plan->size.rank : indices.arity; }
};

// An array with its name in error messages.
struct Named {
  const char* name;
  const Tensor& tensor;
};

// Each of these throws ShapeError or ArgumentError, and launches nothing.
void require_usable(const Queue& queue, const Route& route);
void require_positions(const Route& route, const Named& array);
void require_dims(const Route& route, const Named& array, const Dims& needed);
void require_apart(const Route& route, const Named& written, const Named& read);

// Checks the shape of `listed`, which has a row for each index, against `indexed`, which the indices point into. If the
// route has no size yet, it takes that of its plan or of `indexed`.
void fit(Route& route, const Named& listed, const Named& indexed);

// Like `require_apart`, and also refuses a written array that overlaps itself or the indices.
void require_writable(const Route& route, const Named& written, const Named& read);

[[noreturn]] void refuse(const Route& route, const char* why);

// The properties of a fold and its rows that decide which strategies can run it, and which is fastest.
struct Job {
  Index columns;
  Index total_bytes;   // Of one running total.
  bool is_direct;      // The destination can hold the running totals.
  bool has_atomics;    // Some atomic can update a total.
  bool cheap_atomics;  // On a GPU that atomic seldom or never has to retry.
  bool associates;
  bool is_exact;
};

struct Choice {
  ScatterStrategy strategy;
  int workers = 1;           // Host threads under `copies`; groups under `local_memory`.
  int tables = 1;            // In each group's local memory. A power of two.
  bool is_streamed = false;  // Whether `segments` may do without its sort.
};

inline constexpr int local_group_size = 256;

// A host thread with fewer elements than this costs more than it saves.
inline constexpr Index least_share = Index{1} << 14;

// From this size on, a row costs so much more than its index that extra work on the indices pays.
inline constexpr Index wide_row_bytes = 128;

// Throws ArgumentError if the route asks for a strategy that cannot do the job.
Choice choose(const Queue& queue, const Route& route, const Job& job);

// The functions below launch kernels.

// Gives the route its size if it has none: the plan's, or the least that holds every index.
void infer_size(Queue& queue, Route& route);

// The sorted segments: the plan's if there is one, or else newly sorted into the queue's workspace.
SegmentTree tree_of(Queue& queue, const Route& route);

// Throws IndexError. Only tests have a reason to ask for `wide` positions.
std::shared_ptr<const Plan> make_plan(Queue& queue, Route route, bool wide = false);

// The number of rows in each segment, in the queue's workspace.
const Index* count_rows(Queue& queue, const Route& route);

void clear_tensor(Queue& queue, const Tensor& tensor);

// Without a source it stores zeros. Skipped rows are left as they are.
void gather_rows(Queue& queue, const Route& route, const Tensor& destination, const Tensor* source);

}  // namespace adjoin::detail::scattering
