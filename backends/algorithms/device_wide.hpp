// Reduce, scan and sort over whole arrays. Results stay on the device, and nothing here waits for it.
//
// The public functions here check their arguments, and call host_algorithms.hpp or gpu_algorithms.hpp, which have the
// same interface. Read `reduce` first. The rest of the folder stands alone: `fill` (fill.hpp), `RealFft` (fft.hpp) for
// PME, and `StagedSort` (staged_sort.hpp), which sorts inside another kernel.
#pragma once

#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/core/operators.hpp>

#if ADJOIN_BACKEND_OPENMP
#include <adjoin/backends/algorithms/host_algorithms.hpp>
#else
#include <adjoin/backends/algorithms/gpu_algorithms.hpp>
#endif

namespace adjoin {
namespace detail {

// Gives the operator the exact type of the elements, which the vendors' libraries take their accumulator from.
template <class T, class Op>
struct Closed {
  Op op;

  ADJOIN_INLINE T operator()(const T& a, const T& b) const { return op(a, b); }
  template <class U>
  U identity() const {
    return op.template identity<U>();
  }
};

}  // namespace detail

/// Stores the reduction of `input` in the one element of `result`. `op` must be associative and commutative.
template <detail::DenseArray Result, detail::DenseArray Input, Reduction<detail::ElementOf<Input>> Op = Sum>
void reduce(Queue& queue, Result&& result, const Input& input, Op op = {}) {
  using T = detail::ElementOf<Input>;
  const Span<T> to = detail::flat(result);
  const Span<const T> from = detail::flat(input);
  adjoin::require_size("adjoin::reduce", "the result", to.size(), 1);
  detail::algorithms::reduce(queue, to.data(), from.data(), from.size(), detail::Closed<T, Op>{op});
}

/// output[i] = input[0] op ... op input[i]. The two may be the same array. `op` must be associative.
template <detail::DenseArray Output, detail::DenseArray Input, Reduction<detail::ElementOf<Input>> Op = Sum>
void inclusive_scan(Queue& queue, Output&& output, const Input& input, Op op = {}) {
  using T = detail::ElementOf<Input>;
  const Span<T> to = detail::flat(output);
  const Span<const T> from = detail::flat(input);
  adjoin::require_size("adjoin::inclusive_scan", "the output", to.size(), from.size());
  if (from.size() > 0)
    detail::algorithms::inclusive_scan(queue, to.data(), from.data(), from.size(), detail::Closed<T, Op>{op});
}

/// The same without input[i]; output[0] is the identity.
template <detail::DenseArray Output, detail::DenseArray Input, Reduction<detail::ElementOf<Input>> Op = Sum>
void exclusive_scan(Queue& queue, Output&& output, const Input& input, Op op = {}) {
  using T = detail::ElementOf<Input>;
  const Span<T> to = detail::flat(output);
  const Span<const T> from = detail::flat(input);
  adjoin::require_size("adjoin::exclusive_scan", "the output", to.size(), from.size());
  if (from.size() > 0)
    detail::algorithms::exclusive_scan(queue, to.data(), from.data(), from.size(), detail::Closed<T, Op>{op});
}

/// Sorts the keys in ascending order, and the values with them. Equal keys keep their order. Unsigned keys sort faster
/// when told how many of their low `bits` count.
template <detail::DenseArray Keys, detail::DenseArray Values>
  requires Arithmetic<detail::ElementOf<Keys>>
void sort_by_key(Queue& queue, Keys&& keys, Values&& values, int bits = 8 * sizeof(detail::ElementOf<Keys>)) {
  using Key = detail::ElementOf<Keys>;
  using Value = detail::ElementOf<Values>;
  constexpr int key_bits = 8 * sizeof(Key);
  const Span<Key> key_span = detail::flat(keys);
  const Span<Value> value_span = detail::flat(values);
  const Index count = key_span.size();
  adjoin::require_size("adjoin::sort_by_key", "the array of values", value_span.size(), count);
  if (bits < 0 || bits > key_bits || (bits != key_bits && !std::unsigned_integral<Key>)) {
    throw ArgumentError("adjoin::sort_by_key: " + std::to_string(bits) + " bits were asked for; the keys have " +
                        std::to_string(key_bits) + ", and only unsigned keys can be sorted on fewer");
  }
  if (count < 2 || bits == 0) return;

  const Index key_bytes = detail::round_up(count * Index{sizeof(Key)}, 256);
  std::byte* const spare =
      detail::QueueAccess::workspace(queue, detail::Workspace::sort, key_bytes + count * Index{sizeof(Value)});
  const Span<Key> spare_keys(reinterpret_cast<Key*>(spare), count);
  const Span<Value> spare_values(reinterpret_cast<Value*>(spare + key_bytes), count);
  if (detail::algorithms::sort_by_key(queue, key_span.data(), spare_keys.data(), value_span.data(), spare_values.data(),
                                      count, bits)) {
    adjoin::copy(queue, key_span, spare_keys);
    adjoin::copy(queue, value_span, spare_values);
  }
}

}  // namespace adjoin
