// Gathering, and the dense copy of an awkward view. Both only move bytes, so they are compiled once for every type.
#include <adjoin/backends/machine/cache_hints.hpp>
#include <adjoin/kernels/scatter/targets.hpp>
#include <cstring>

namespace adjoin::detail::scattering {
namespace {

// Without a source it stores zeros.
struct CopyTensor {
  static constexpr const char* label = "adjoin::scatter::dense_copy";

  ADJOIN_KERNEL void operator()(WorkItem auto item, Tensor to, Tensor from) const {
    std::byte* const target = to.element(item.index());
    const std::byte* const source = from.data != nullptr ? from.element(item.index()) : nullptr;
    for (Index k = 0; k < to.element_bytes; ++k) target[k] = source != nullptr ? source[k] : std::byte{};
  }
};

// An item copies one word from each of several rows, so that their loads are in flight together and hide their latency.
template <class Word>
struct GatherWords {
  static constexpr const char* label = "adjoin::gather";
  static constexpr int group_shape = 256;
  static constexpr int depth = sizeof(Word) <= 4 ? 8 : 4;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Spread spread, Rows<Word> to, Rows<const Word> from,
                                Targets targets) const {
    const Place place = spread(item.index());
    const auto row = [&](int k) ADJOIN_LAMBDA { return place.row + k * spread.rows(); };
    if (row(depth - 1) < to.count) {
      const auto sources = targets.list.several<depth>(row);
      bool valid = from.data != nullptr;
      adjoin::unrolled<depth>([&](int k) ADJOIN_LAMBDA { valid &= is_below(sources[k], targets.limit); });
      if (valid) {
        Word words[depth];
        adjoin::unrolled<depth>([&](int k) ADJOIN_LAMBDA { words[k] = from(sources[k], place.column); });
        adjoin::unrolled<depth>([&](int k) ADJOIN_LAMBDA { to(row(k), place.column) = words[k]; });
        return;
      }
    }
    ADJOIN_UNROLL_BY(1)
    for (Index own = place.row; own < to.count; own += spread.rows()) {
      const Index source = targets.list[own];
      if (targets.admit({own, place.column}, source))
        to(own, place.column) = from.data != nullptr ? from(source, place.column) : Word{};
    }
  }
};

// A host thread copies a run of whole rows, whose words lie side by side.
template <class Word>
struct GatherRuns {
  static constexpr const char* label = "adjoin::gather";
  static constexpr int group_shape = 1;
  static constexpr Index beyond_caches = Index{1} << 26;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Index length, Rows<Word> to, Rows<const Word> from,
                                Targets targets) const {
    Index first = item.index() * length;
    const Index end = adjoin::min(first + length, to.count);
    const auto each_row = [&](const auto& move) ADJOIN_LAMBDA {
      constexpr int ahead = 16;
      for (Index row = first; row < end; ++row) {
        if (to.columns > 1) {
          const Index later = targets.list[adjoin::min(row + ahead, end - 1)];
          if (is_below(later, from.count)) prefetch(&from(later, 0), to.columns * Index{sizeof(Word)});
        }
        const Index source = targets.list[row];
        if (targets.admit({row, 0}, source)) move(&to(row, 0), &from(source, 0));
      }
    };
    const Index bytes = to.columns * Index{sizeof(Word)};
    if (to.columns == 1) {
      // The usual case has a loop of its own, since each instruction counts here.
      if (!targets.list.wide && to.row_stride == 1 && from.row_stride == 1) {
        const auto* const list = static_cast<const std::int32_t*>(targets.list.data);
        for (; first < end && is_below(list[first], targets.limit); ++first) to.data[first] = from.data[list[first]];
      }
      each_row([](Word* target, const Word* source) ADJOIN_LAMBDA { std::memcpy(target, source, sizeof(Word)); });
    } else if (to.columns <= 4) {
      // Copies the first two words and the last two. Those may overlap, and cover any row of 2 to 4 words without a
      // loop.
      each_row([&](Word* target, const Word* source) ADJOIN_LAMBDA {
        std::memcpy(target, source, 2 * sizeof(Word));
        std::memcpy(target + to.columns - 2, source + to.columns - 2, 2 * sizeof(Word));
      });
    } else if (sizeof(Word) == 16 && to.is_dense() && to.count * bytes >= beyond_caches) {
      each_row([&](Word* target, const Word* source) ADJOIN_LAMBDA { stream_words(target, source, to.columns); });
      end_streaming();
    } else {
      each_row([&](Word* target, const Word* source) ADJOIN_LAMBDA { std::memcpy(target, source, bytes); });
    }
  }
};

template <class Word>
Rows<Word> as_words(const Rows<std::byte>& bytes) {
  constexpr auto size = static_cast<Index>(sizeof(Word));
  return {reinterpret_cast<Word*>(bytes.data), bytes.count, bytes.columns, bytes.row_stride / size,
          bytes.column_stride / size};
}

template <class Word>
void gather_as(Queue& queue, const Rows<std::byte>& to_bytes, const Rows<std::byte>& from_bytes,
               const Targets& targets) {
  const auto to = as_words<Word>(to_bytes);
  const auto from = as_words<const Word>(from_bytes);
  if constexpr (!on_gpu) {
    if (to.column_stride == 1 && from.column_stride == 1 && from.data != nullptr) {
      const Index length = ceil_div(Index{1} << 16, to.columns * Index{sizeof(Word)});
      return launch(queue, GatherRuns<Word>{}, ceil_div(to.count, length), length, to, from, targets);
    }
  }
  const Spread spread(ceil_div(to.count, GatherWords<Word>::depth), to.columns);
  launch(queue, GatherWords<Word>{}, spread.items(), spread, to, from, targets);
}

// Here strides count bytes, and columns count words.
void gather_words(Queue& queue, Index word, const Rows<std::byte>& to, const Rows<std::byte>& from,
                  const Targets& targets) {
  if (word == 16) return gather_as<Vec<std::uint32_t, 4>>(queue, to, from, targets);
  if (word == 8) return gather_as<std::uint64_t>(queue, to, from, targets);
  if (word == 4) return gather_as<std::uint32_t>(queue, to, from, targets);
  if (word == 2) return gather_as<std::uint16_t>(queue, to, from, targets);
  gather_as<std::uint8_t>(queue, to, from, targets);
}

}  // namespace

Flattened::Flattened(Queue& queue, const Tensor& tensor, int leading) : tensor_(tensor) {
  Dims outer = tensor.dims;
  outer.rank = leading;
  rows_ = {tensor.data, size_of(outer), size_of(joined({}, tensor.dims, leading))};
  const auto row_stride = single_stride(tensor, 0, leading);
  const auto column_stride = single_stride(tensor, leading, tensor.dims.rank);
  if (row_stride && column_stride) {
    if (rows_.count > 1) rows_.row_stride = *row_stride;
    rows_.column_stride = *column_stride;
    return;
  }
  copy_ = allocate(QueueAccess::stream(queue), size_of(tensor.dims) * tensor.element_bytes);
  rows_.data = static_cast<std::byte*>(copy_.get());
  const Index size = size_of(tensor.dims);
  launch(queue, CopyTensor{}, size, dense_tensor(rows_.data, tensor.element_bytes, size), tensor);
}

void Flattened::write_back(Queue& queue) const {
  const Index size = size_of(tensor_.dims);
  if (copy_) launch(queue, CopyTensor{}, size, tensor_, dense_tensor(rows_.data, tensor_.element_bytes, size));
}

void clear_tensor(Queue& queue, const Tensor& tensor) {
  const Index size = size_of(tensor.dims);
  if (single_stride(tensor, 0, tensor.dims.rank) == 1)
    clear(queue, Span<std::byte>(tensor.data, size * tensor.element_bytes));
  else
    launch(queue, CopyTensor{}, size, tensor, Tensor{});
}

void gather_rows(Queue& queue, const Route& route, const Tensor& destination, const Tensor* source) {
  if (size_of(destination.dims) == 0) return check_targets(queue, route);
  const Flattened flat_destination(queue, destination, route.positions().rank);
  const Flattened flat_source(queue, source != nullptr ? *source : dense_tensor(nullptr, 1, 0),
                              source != nullptr ? route.arity() : 1);
  Rows<std::byte> to = flat_destination.rows<std::byte>();
  Rows<std::byte> from = flat_source.rows<std::byte>();

  // If a row's elements are adjacent, the row is copied as one piece. Otherwise each element is a piece, and each word
  // of the elements takes a launch. The word is the largest power of two, up to 16 bytes, that divides the piece's
  // size, the row strides and the addresses.
  const Index size = destination.element_bytes;
  const bool adjacent = to.column_stride == 1 && from.column_stride == 1;
  const Index piece = adjacent ? size * to.columns : size;
  Index multiples = piece | 16;
  for (Rows<std::byte>* const rows : {&to, &from}) {
    rows->row_stride *= size;
    rows->column_stride *= size;
    multiples |= rows->row_stride | static_cast<Index>(reinterpret_cast<std::uintptr_t>(rows->data));
  }
  const Index word = multiples & -multiples;
  if (adjacent) {
    to.columns = from.columns = piece / word;
    to.column_stride = from.column_stride = word;
  }
  const Targets targets = targets_of(queue, route);
  for (Index done = 0; done < (adjacent ? word : size); done += word) {
    gather_words(queue, word, to, from, targets);
    to.data += word;
    if (from.data != nullptr) from.data += word;
  }
  flat_destination.write_back(queue);
}

}  // namespace adjoin::detail::scattering
