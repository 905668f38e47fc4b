// Device-wide reduce, scan and sort on the host's threads.
#pragma once

#include <adjoin/backends/language/launch.hpp>
#include <algorithm>
#include <utility>

namespace adjoin::detail::algorithms {

// The input in contiguous pieces. They do not depend on the thread count, so neither does a floating-point result.
struct Pieces {
  static constexpr Index most = 256;
  static constexpr Index shortest = 4096;

  Index total;
  Index length = std::max(shortest, detail::ceil_div(total, most));
  Index count = detail::ceil_div(total, length);
};

template <class Body>
struct ForPieces {
  static constexpr const char* label = "adjoin::algorithm::piece";
  static constexpr int group_shape = 1;
  const Body* body;

  void operator()(WorkItem auto item, Pieces pieces) const {
    const Index first = item.index() * pieces.length;
    (*body)(item.index(), first, std::min(first + pieces.length, pieces.total));
  }
};

template <class Body>
void for_pieces(Queue& queue, const Pieces& pieces, const Body& body) {
  QueueAccess::require_not_captured(queue);
  adjoin::launch(queue, ForPieces<Body>{std::addressof(body)}, pieces.count, pieces);
}

// For each piece, and for the end, the reduction of all that comes before.
template <class T, class Op>
const T* prefixes(Queue& queue, const Pieces& pieces, const T* input, const Op& op) {
  auto* const before =
      reinterpret_cast<T*>(QueueAccess::workspace(queue, Workspace::algorithm, (pieces.count + 1) * Index{sizeof(T)}));
  algorithms::for_pieces(queue, pieces, [&](Index piece, Index first, Index end) {
    T total = input[first];
    for (Index i = first + 1; i < end; ++i) total = op(total, input[i]);
    before[piece + 1] = total;
  });
  before[0] = op.template identity<T>();
  for (Index piece = 0; piece < pieces.count; ++piece) before[piece + 1] = op(before[piece], before[piece + 1]);
  return before;
}

template <bool Inclusive, class T, class Op>
void scan(Queue& queue, T* output, const T* input, Index count, const Op& op) {
  const Pieces pieces{count};
  const T* const before = algorithms::prefixes(queue, pieces, input, op);
  algorithms::for_pieces(queue, pieces, [&](Index piece, Index first, Index end) {
    T total = before[piece];
    for (Index i = first; i < end; ++i) {
      const T next = op(total, input[i]);
      output[i] = Inclusive ? next : total;
      total = next;
    }
  });
}

template <class T, class Op>
void exclusive_scan(Queue& queue, T* output, const T* input, Index count, Op op) {
  algorithms::scan<false>(queue, output, input, count, op);
}

template <class T, class Op>
void inclusive_scan(Queue& queue, T* output, const T* input, Index count, Op op) {
  algorithms::scan<true>(queue, output, input, count, op);
}

template <class T, class Op>
void reduce(Queue& queue, T* output, const T* input, Index count, Op op) {
  const Pieces pieces{count};
  *output = algorithms::prefixes(queue, pieces, input, op)[pieces.count];
}

// An unsigned word that sorts as the key does. As in the vendors' sorts, -0 ties with +0.
template <class Key>
Word<Key> sortable(Key key) {
  using W = Word<Key>;
  constexpr W sign = W{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::floating_point<Key>) {
    const auto bits = detail::bit_cast<W>(key == 0 ? Key{} : key);
    return (bits & sign) != 0 ? ~bits : bits | sign;
  } else {
    return static_cast<W>(static_cast<W>(key) ^ (std::is_signed_v<Key> ? sign : W{}));
  }
}

// A radix sort, least significant digit first. Says whether the result lies in the spares.
template <class Key, class Value>
bool sort_by_key(Queue& queue, Key* keys, Key* spare_keys, Value* values, Value* spare_values, Index count, int bits) {
  // Wider digits save passes, as long as the cache holds a line for each bucket and the buckets have keys to fill them.
  const int width = detail::ceil_div(bits, detail::ceil_div(bits, count >> 16 != 0 ? 11 : 8));
  const int radix = 1 << width;
  // A stable sort has only one result, so here the pieces may depend on the thread count. Long pieces are faster,
  // because they write long runs to each bucket.
  const Pieces pieces{count, std::max(Pieces::shortest, detail::ceil_div(count, queue.info().compute_units))};
  auto* const starts = reinterpret_cast<Index*>(
      QueueAccess::workspace(queue, Workspace::algorithm, pieces.count * radix * Index{sizeof(Index)}));
  bool swapped = false;
  for (int shift = 0; shift < bits; shift += width, swapped = !swapped) {
    const unsigned mask = (1U << std::min(width, bits - shift)) - 1;
    const auto digit = [=](Key key) { return static_cast<int>((algorithms::sortable(key) >> shift) & mask); };
    algorithms::for_pieces(queue, pieces, [=](Index piece, Index first, Index end) {
      Index* const own = starts + piece * radix;
      std::fill_n(own, radix, 0);
      for (Index i = first; i < end; ++i) ++own[digit(keys[i])];
    });
    Index next = 0;
    for (int bucket = 0; bucket < radix; ++bucket) {
      for (Index piece = 0; piece < pieces.count; ++piece) next += std::exchange(starts[piece * radix + bucket], next);
    }
    algorithms::for_pieces(queue, pieces, [=](Index piece, Index first, Index end) {
      Index* const own = starts + piece * radix;
      for (Index i = first; i < end; ++i) {
        const Key key = keys[i];
        const Index place = own[digit(key)]++;
        const Index soon = std::min(place + 16, count - 1);
        __builtin_prefetch(spare_keys + soon);
        __builtin_prefetch(spare_values + soon);
        spare_keys[place] = key;
        spare_values[place] = values[i];
      }
    });
    std::swap(keys, spare_keys);
    std::swap(values, spare_values);
  }
  return swapped;
}

}  // namespace adjoin::detail::algorithms
