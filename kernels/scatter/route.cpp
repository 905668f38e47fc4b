// Shapes, and the checks that come before any launch.
#include <fmt/format.h>

#include <adjoin/kernels/scatter/route.hpp>
#include <algorithm>
#include <array>

namespace adjoin::detail::scattering {
namespace {

Extents extents_in(const Dims& dims) { return extents_of(dims.extents).first(dims.rank); }

Dims first_of(Dims dims, int rank) {
  dims.rank = rank;
  return dims;
}

}  // namespace

Index size_of(const Dims& dims) { return byte_count(extents_in(dims), 1); }

Dims joined(const Dims& leading, const Dims& rest, int dropped) {
  Dims dims = leading;
  for (int d = dropped; d < rest.rank; ++d) dims.extents[dims.rank++] = rest.extents[d];
  return dims;
}

Tensor dense_tensor(void* data, Index element_bytes, const Dims& dims) {
  Tensor tensor{static_cast<std::byte*>(data), element_bytes, dims, {}, {}};
  Index stride = 1;
  for (int d = dims.rank; d-- > 0; stride *= dims.extents[d]) tensor.strides[d] = stride;
  return tensor;
}

std::optional<Index> single_stride(const Tensor& tensor, int first, int end) {
  Index stride = 1;
  Index length = 1;
  for (int d = end; d-- > first && size_of(tensor.dims) > 0; length *= tensor.dims.extents[d]) {
    if (tensor.dims.extents[d] == 1) continue;
    if (length == 1) stride = tensor.strides[d];
    if (tensor.strides[d] != stride * length) return std::nullopt;
  }
  return stride;
}

// No two elements overlap if each stride is longer than the distance that all the shorter strides can cover together.
// The test is conservative, so some interleaved layouts are reported although they do not overlap.
bool may_overlap_itself(const Tensor& tensor) {
  if (size_of(tensor.dims) == 0) return false;
  std::array<std::pair<Index, Index>, 4> steps{};
  for (int d = 0; d < tensor.dims.rank; ++d) steps.at(d) = {std::abs(tensor.strides[d]), tensor.dims.extents[d] - 1};
  std::ranges::sort(steps);
  Index reach = 0;
  for (const auto& [stride, count] : steps) {
    if (count > 0 && stride <= reach) return true;
    reach += stride * count;
  }
  return false;
}

void refuse(const Route& route, const char* why) { throw ArgumentError(fmt::format("{}: {}", route.label, why)); }

void require_usable(const Queue& queue, const Route& route) {
  if (route.plan && route.plan->device != queue.device()) {
    throw ArgumentError(fmt::format("{}: the plan lies on device {}, and the queue runs on device {}", route.label,
                                    route.plan->device, queue.device()));
  }
  for (int part = 1; part < route.indices.arity; ++part)
    require_dims(route, {"an array of the tuple of indices", route.indices.parts[part]}, route.positions());
  if (route.size.rank == 0) return;
  if (route.size.rank != route.arity()) {
    throw ShapeError(fmt::format("{}: the size has {} extents, where {} are needed, one for each part of an index",
                                 route.label, route.size.rank, route.arity()));
  }
  size_of(route.size);
  if (route.plan) require_shape(route.label, "the size", extents_in(route.size), extents_in(route.plan->size));
}

void require_dims(const Route& route, const Named& array, const Dims& needed) {
  require_shape(route.label, array.name, extents_in(array.tensor.dims), extents_in(needed));
}

void require_positions(const Route& route, const Named& array) {
  require_dims(route, array, joined(route.positions(), array.tensor.dims, route.positions().rank));
}

void fit(Route& route, const Named& listed, const Named& indexed) {
  require_positions(route, listed);
  if (route.size.rank == 0) route.size = route.plan ? route.plan->size : first_of(indexed.tensor.dims, route.arity());
  require_dims(route, indexed, joined(route.size, listed.tensor.dims, route.positions().rank));
}

void require_apart(const Route& route, const Named& written, const Named& read) {
  if (overlap(written.tensor.footprint, read.tensor.footprint))
    throw ArgumentError(fmt::format("{}: {} overlaps {}", route.label, written.name, read.name));
}

void require_writable(const Route& route, const Named& written, const Named& read) {
  require_apart(route, written, read);
  for (int part = 0; part < route.indices.arity; ++part)
    require_apart(route, written, {"the indices", route.indices.parts[part]});
  if (may_overlap_itself(written.tensor))
    throw ArgumentError(fmt::format("{}: the strides of {} let its elements overlap", route.label, written.name));
}

}  // namespace adjoin::detail::scattering
