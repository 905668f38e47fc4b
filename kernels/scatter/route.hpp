// The untyped side of scatter and gather, which is compiled once: shapes, their checks, and the choice of a strategy.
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

  // By its position in row-major order.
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

// A tensor as rows, one for each position in its `leading` dimensions. Where two strides cannot describe that, they
// are the rows of a dense copy.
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

struct Plan {
  Dims positions;
  Dims size;
  OutOfRange out_of_range;
  int device = 0;
  native::Handle memory;
  Index bytes = 0;
  SegmentTree tree;
};

// Where each row of one operation goes. It has either indices or a plan.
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

struct Named {
  const char* name;
  const Tensor& tensor;
};

// Each of these throws ShapeError or ArgumentError, and launches nothing.
void require_usable(const Queue& queue, const Route& route);
void require_positions(const Route& route, const Named& array);
void require_dims(const Route& route, const Named& array, const Dims& needed);
void require_apart(const Route& route, const Named& written, const Named& read);

// Checks an array with a row for each index against the one that the indices point into, and takes the route's size
// from the latter.
void fit(Route& route, const Named& listed, const Named& indexed);

// Also against itself and the indices.
void require_writable(const Route& route, const Named& written, const Named& read);

[[noreturn]] void refuse(const Route& route, const char* why);

// What the choice of a strategy rests on.
struct Job {
  Index columns;
  Index total_bytes;   // Of one running total.
  bool is_direct;      // The destination can hold the running totals.
  bool has_atomics;    // Some atomic can update a total.
  bool cheap_atomics;  // One that never has to try again, on a GPU.
  bool associates;
};

struct Choice {
  ScatterStrategy strategy;
  int workers = 1;  // Host threads under `copies`; groups under `local_memory`.
  int tables = 1;   // In each group's local memory. A power of two.
};

inline constexpr int local_group_size = 256;

// Throws ArgumentError if the route asks for a strategy that cannot do the job.
Choice choose(const Queue& queue, const Route& route, const Job& job);

// The rest launches kernels.

// Gives the route its size if it has none: the plan's, or the least that holds every index.
void infer_size(Queue& queue, Route& route);

// In the queue's workspace, unless the route has a plan.
SegmentTree tree_of(Queue& queue, const Route& route);

// Throws IndexError. Only tests have a reason to ask for `wide` positions.
std::shared_ptr<const Plan> make_plan(Queue& queue, Route route, bool wide = false);

// The number of rows in each segment, in the queue's workspace.
const Index* count_rows(Queue& queue, const Route& route);

void clear_tensor(Queue& queue, const Tensor& tensor);

// Without a source it stores zeros. Skipped rows are left as they are.
void gather_rows(Queue& queue, const Route& route, const Tensor& destination, const Tensor* source);

}  // namespace adjoin::detail::scattering
