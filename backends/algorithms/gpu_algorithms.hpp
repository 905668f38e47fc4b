// Device-wide reduce, scan and sort on the vendor's library: CUB or rocPRIM.
#pragma once

#include <adjoin/backends/machine/gpu/vendor.hpp>
#include <adjoin/backends/runtime/queue.hpp>

#if ADJOIN_BACKEND_CUDA
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#else
#include <cstring>
#include <iostream>
#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>
#endif

namespace adjoin::detail::algorithms {

// Both libraries are called twice: first to learn how much scratch they need.
template <class Call>
void with_scratch(Queue& queue, const char* action, const Call& call) {
  auto* const stream = static_cast<gpu::StreamHandle>(queue.native_stream());
  const gpu::DeviceScope scope(queue.device());
  std::size_t bytes = 0;
  gpu::check(call(nullptr, bytes, stream), action);
  gpu::check(call(QueueAccess::workspace(queue, Workspace::algorithm, static_cast<Index>(bytes) + 1), bytes, stream),
             action);
}

template <class T, class Op>
void exclusive_scan(Queue& queue, T* output, const T* input, Index count, Op op) {
  const T identity = op.template identity<T>();
  algorithms::with_scratch(
      queue, "adjoin::exclusive_scan", [&](void* scratch, std::size_t& bytes, gpu::StreamHandle stream) {
#if ADJOIN_BACKEND_CUDA
        return cub::DeviceScan::ExclusiveScan(scratch, bytes, input, output, op, identity, count, stream);
#else
    return rocprim::exclusive_scan(scratch, bytes, input, output, identity, count, op, stream);
#endif
      });
}

template <class T, class Op>
void inclusive_scan(Queue& queue, T* output, const T* input, Index count, Op op) {
  algorithms::with_scratch(queue, "adjoin::inclusive_scan",
                           [&](void* scratch, std::size_t& bytes, gpu::StreamHandle stream) {
#if ADJOIN_BACKEND_CUDA
                             return cub::DeviceScan::InclusiveScan(scratch, bytes, input, output, op, count, stream);
#else
    return rocprim::inclusive_scan(scratch, bytes, input, output, count, op, stream);
#endif
                           });
}

template <class T, class Op>
void reduce(Queue& queue, T* output, const T* input, Index count, Op op) {
  const T identity = op.template identity<T>();
  algorithms::with_scratch(queue, "adjoin::reduce", [&](void* scratch, std::size_t& bytes, gpu::StreamHandle stream) {
#if ADJOIN_BACKEND_CUDA
    return cub::DeviceReduce::Reduce(scratch, bytes, input, output, count, op, identity, stream);
#else
    return rocprim::reduce(scratch, bytes, input, output, identity, count, op, stream);
#endif
  });
}

// Sorts back and forth between the arrays and their spares, and says whether the result lies in the spares.
template <class Key, class Value>
bool sort_by_key(Queue& queue, Key* keys, Key* spare_keys, Value* values, Value* spare_values, Index count, int bits) {
#if ADJOIN_BACKEND_CUDA
  cub::DoubleBuffer<Key> key_buffers(keys, spare_keys);
  cub::DoubleBuffer<Value> value_buffers(values, spare_values);
  algorithms::with_scratch(
      queue, "adjoin::sort_by_key", [&](void* scratch, std::size_t& bytes, gpu::StreamHandle stream) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, key_buffers, value_buffers, count, 0, bits, stream);
      });
  return key_buffers.Current() != keys;
#else
  rocprim::double_buffer<Key> key_buffers(keys, spare_keys);
  rocprim::double_buffer<Value> value_buffers(values, spare_values);
  algorithms::with_scratch(
      queue, "adjoin::sort_by_key", [&](void* scratch, std::size_t& bytes, gpu::StreamHandle stream) {
        return rocprim::radix_sort_pairs(scratch, bytes, key_buffers, value_buffers, count, 0, bits, stream);
      });
  return key_buffers.current() != keys;
#endif
}

}  // namespace adjoin::detail::algorithms
