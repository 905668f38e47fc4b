// Device-wide reduce and scans as operations of a recorded program.
//
// A sum is linear, so its derivatives of every order are sums too. Any other operator is applied pair by pair, in
// launches that are differentiated as a user's are.
#pragma once

#include <adjoin/ad/program/recorder.hpp>
#include <adjoin/ad/scalars/rules.hpp>
#include <adjoin/backends/algorithms/device_wide.hpp>

namespace adjoin {
namespace detail {

enum class Folding { total, inclusive, exclusive };

// The elements first, first + step, ...
template <class T>
StridedSpan<T> every(Span<T> array, Index first, Index step, Index count) {
  return {count == 0 ? nullptr : array.data() + first, {count}, {step}};
}

// The algorithm itself, with the derivatives of a sum if its elements have any.
template <Folding How, class T, class Op>
struct FoldOperation {
  static constexpr bool is_linear = true;
  static constexpr bool varies = Varies<Span<T>>;
  Span<T> output;
  Span<const T> input;
  Op op;

  void fold(Queue& queue, Span<T> to, Span<const T> from) const {
    if constexpr (How == Folding::total) adjoin::reduce(queue, to, from, op);
    if constexpr (How == Folding::inclusive) adjoin::inclusive_scan(queue, to, from, op);
    if constexpr (How == Folding::exclusive) adjoin::exclusive_scan(queue, to, from, op);
  }

  void run(Queue& queue) const { fold(queue, output, input); }

  void forward([[maybe_unused]] Queue& queue, [[maybe_unused]] const ListedShadows& tangents) const {
    if constexpr (varies) fold(queue, tangents.of(output), tangents.of(input));
  }

  // Every input gets the seed of a total. The adjoint of a scan is the same scan from the other end.
  void reverse([[maybe_unused]] Queue& queue, [[maybe_unused]] const ListedShadows& adjoints) const {
    if constexpr (varies) {
      const Index count = output.size();
      auto seeds = adjoin::zeros<T>(queue, count);
      adjoin::launch(queue, AddElements{}, count, adjoin::own(detail::every(seeds.span(), 0, 1, count)),
                     detail::every(adjoints.of(output), count - 1, -1, count));
      adjoin::clear(queue, adjoints.of(output));
      if constexpr (How != Folding::total) fold(queue, seeds, seeds);
      adjoin::launch(queue, AddElements{}, input.size(),
                     adjoin::own(detail::every(adjoints.of(input), 0, 1, input.size())),
                     detail::every(seeds.span(), count - 1, How == Folding::total ? 0 : -1, input.size()));
    }
  }
};

// A kernel that declares its tape's capacity compiles faster, and its `reverse` need not wait for the queue. The
// capacity is known only for the built-in operators on plain reals.
template <class T, class Op>
struct CombiningTape {};
template <std::floating_point T, class Op>
  requires std::same_as<Op, Product> || std::same_as<Op, Min> || std::same_as<Op, Max>
struct CombiningTape<T, Op> {
  static constexpr int tape_capacity = 8;
};

template <class T, class Op>
struct CombineElements : CombiningTape<T, Op> {
  static constexpr const char* label = "adjoin::combine";
  Op op;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto left, auto right) const {
    using Value = typename decltype(to)::Value;
    const Value a = left[item.index()];
    const Value b = right[item.index()];
    if constexpr (std::same_as<Op, Min>)
      to.store(item.index(), adjoin::min(a, b));
    else if constexpr (std::same_as<Op, Max>)
      to.store(item.index(), adjoin::max(a, b));
    else
      to.store(item.index(), op(a, b));
  }
};

// Reduces and scans by combining neighbours, level by level, in recorded launches. Each level is half as long as the
// one before, so the temporaries of a reduction together hold about as many elements as the input.
template <class Q, class T, class Op>
struct Pairwise {
  Q& recorder;
  Op op;

  void combine(StridedSpan<T> to, StridedSpan<const T> left, StridedSpan<const T> right) const {
    if (to.size() > 0)
      adjoin::launch(recorder, CombineElements<T, Op>{{}, op}, to.size(), adjoin::own(to), left, right);
  }

  void assign(StridedSpan<T> to, StridedSpan<const T> from) const {
    if (to.size() > 0) adjoin::launch(recorder, CopyElements{}, to.size(), adjoin::own(to), from);
  }

  // Combines each element at an even position with the next. The last of an odd number is copied as it is.
  Array<T> halved(Span<const T> from) const {
    const Index pairs = from.size() / 2;
    auto to = adjoin::zeros<T>(recorder, from.size() - pairs);
    combine(to.span().rows(0, pairs), detail::every(from, 0, 2, pairs), detail::every(from, 1, 2, pairs));
    assign(to.span().rows(pairs, from.size() % 2), from.rows(2 * pairs, from.size() % 2));
    return to;
  }

  // The input must not be empty. It may overlap the output.
  void reduce(Span<T> to, Span<const T> from) const {
    const Array<T> half = halved(from);
    half.size() == 1 ? assign(to, half.span()) : reduce(to, half.span());
  }

  // The input does not overlap the output.
  void scan(Span<T> to, Span<const T> from) const {
    const Index count = from.size();
    if (count > 1) {
      auto prefixes = adjoin::zeros<T>(recorder, count / 2);
      scan(prefixes, halved(from.rows(0, count / 2 * 2)));
      const Index evens = (count - 1) / 2;
      assign(detail::every(to, 1, 2, count / 2), adjoin::read_only(prefixes));
      combine(detail::every(to, 2, 2, evens), adjoin::read_only(prefixes).rows(0, evens),
              detail::every(from, 2, 2, evens));
    }
    if (count > 0) assign(to.rows(0, 1), from.rows(0, 1));
  }
};

template <Folding How, class Q, class T, class Op>
void record_fold(Q& recorder, Span<T> output, Span<const T> input, const Op& op) {
  if constexpr (std::same_as<Op, Sum> || !Varies<Span<T>>) {
    adjoin::run_operation(recorder, FoldOperation<How, T, Op>{output, input, op}, output, input);
  } else if (output.size() > 0) {
    const Pairwise<Q, T, Op> pairwise{recorder, op};
    const Index first = How == Folding::exclusive || input.size() == 0 ? 1 : 0;
    if constexpr (How == Folding::total) {
      if (input.size() > 0) pairwise.reduce(output, input);
    } else {
      auto prefixes = adjoin::zeros<T>(recorder, output.size() - first);
      pairwise.scan(prefixes, input.rows(0, prefixes.size()));
      pairwise.assign(output.rows(first, prefixes.size()), adjoin::read_only(prefixes));
    }
    if (first > 0) adjoin::fill(recorder, output.rows(0, 1), op.template identity<T>());
  }
}

}  // namespace detail

/// `reduce` in a program. The function of a `Monoid` on reals must be generic, as a kernel is.
template <Recording Q, detail::DenseArray Result, detail::DenseArray Input,
          Reduction<detail::ElementOf<Input>> Op = Sum>
void reduce(Q& recorder, Result&& result, const Input& input, Op op = {}) {
  adjoin::require_size("adjoin::reduce", "the result", detail::flat(result).size(), 1);
  detail::record_fold<detail::Folding::total>(recorder, detail::flat(result), adjoin::read_only(detail::flat(input)),
                                              op);
}

/// `inclusive_scan` in a program.
template <Recording Q, detail::DenseArray Output, detail::DenseArray Input,
          Reduction<detail::ElementOf<Input>> Op = Sum>
void inclusive_scan(Q& recorder, Output&& output, const Input& input, Op op = {}) {
  const auto from = adjoin::read_only(detail::flat(input));
  adjoin::require_size("adjoin::inclusive_scan", "the output", detail::flat(output).size(), from.size());
  detail::record_fold<detail::Folding::inclusive>(recorder, detail::flat(output), from, op);
}

/// `exclusive_scan` in a program.
template <Recording Q, detail::DenseArray Output, detail::DenseArray Input,
          Reduction<detail::ElementOf<Input>> Op = Sum>
void exclusive_scan(Q& recorder, Output&& output, const Input& input, Op op = {}) {
  const auto from = adjoin::read_only(detail::flat(input));
  adjoin::require_size("adjoin::exclusive_scan", "the output", detail::flat(output).size(), from.size());
  detail::record_fold<detail::Folding::exclusive>(recorder, detail::flat(output), from, op);
}

}  // namespace adjoin
