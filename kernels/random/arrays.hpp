// Random fills and dropout of whole arrays. An element's position is its index in row-major order.
#pragma once

#include <adjoin/kernels/random/distributions.hpp>

namespace adjoin::random {

/// Zeroes each value with the given probability, and scales the others to keep the mean. As a function in a kernel,
/// `dropout(draw, position, x)`, it can be differentiated: the mask is drawn again, and never stored.
class Dropout {
 public:
  explicit Dropout(double probability)
      : dropped_(detail::checked_probability("Dropout", probability)),
        scale_(probability < 1 ? 1 / (1 - probability) : 0) {}

  template <class T>
  ADJOIN_INLINE T operator()(const Draw& draw, Index position, const T& x) const {
    return apply(draw(dropped_, position), x);
  }

  /// The same for the four values of a block.
  template <class T>
  ADJOIN_INLINE Vec<T, 4> block(const Draw& draw, Index number, const Vec<T, 4>& x) const {
    const Vec<bool, 4> dropped = dropped_.block(draw, number);
    return {{apply(dropped[0], x[0]), apply(dropped[1], x[1]), apply(dropped[2], x[2]), apply(dropped[3], x[3])}};
  }

 private:
  // This selects zero and does not multiply by it, since an infinity times zero would be NaN.
  template <class T>
  ADJOIN_INLINE T apply(bool dropped, const T& x) const {
    static_assert(RealNumber<T> || NarrowFloat<T>, "adjoin: dropout scales what it keeps, so it needs reals");
    if constexpr (NarrowFloat<T>)
      return apply(dropped, static_cast<float>(x));
    else
      return adjoin::select(dropped, 0, x * static_cast<decltype(adjoin::stop_gradient(x))>(scale_));
  }

  Bernoulli dropped_;
  double scale_;
};

namespace detail {

// The whole blocks at the start of a dense, aligned array, which one item each can move as a vector.
template <int Count, class T, class Layout>
auto blocks_of(const BasicSpan<T, Layout>& array) {
  using Block = std::conditional_t<std::is_const_v<T>, const Vec<std::remove_const_t<T>, Count>, Vec<T, Count>>;
  Index step = 1;
  bool dense = reinterpret_cast<std::uintptr_t>(array.data()) % alignof(Block) == 0;
  for (int d = Layout::rank - 1; d >= 0; step *= array.extent(d), --d) dense = dense && array.strides()[d] == step;
  return Span<Block>(reinterpret_cast<Block*>(array.data()), dense ? array.size() / Count : 0);
}

template <class Array>
ADJOIN_INLINE auto element_at(const Array& array, Index position) {
  Indices<Array::rank> at{};
  for (int d = Array::rank - 1; d > 0; position /= array.extent(d), --d) at[d] = position % array.extent(d);
  at[0] = position;
  if constexpr (Array::rank == 1)
    return position;
  else
    return at;
}

struct FillBlocks {
  static constexpr const char* label = "adjoin::random::fill";
  static constexpr int group_shape = 256;
  static constexpr int groups_in_turn = 16;
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto blocks, Draw draw, auto distribution) const {
    blocks.store(item.index(), distribution.block(draw, item.index()));
  }
};

struct FillRest {
  static constexpr const char* label = "adjoin::random::fill::rest";
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto array, Draw draw, auto distribution, Index first) const {
    array.store(detail::element_at(array, first + item.index()), draw(distribution, first + item.index()));
  }
};

// With one array, in place.
struct DropBlocks {
  static constexpr const char* label = "adjoin::random::dropout";
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Draw draw, Dropout dropout, auto to, auto from) const {
    to.store(item.index(), dropout.block(draw, item.index(), from[item.index()]));
  }
  ADJOIN_KERNEL void operator()(WorkItem auto item, Draw draw, Dropout dropout, auto both) const {
    (*this)(item, draw, dropout, both, both);
  }
};

struct DropRest {
  static constexpr const char* label = "adjoin::random::dropout::rest";
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Draw draw, Dropout dropout, Index first, auto to, auto from) const {
    const auto at = detail::element_at(to, first + item.index());
    to.store(at, dropout(draw, first + item.index(), from[at]));
  }
  ADJOIN_KERNEL void operator()(WorkItem auto item, Draw draw, Dropout dropout, Index first, auto both) const {
    (*this)(item, draw, dropout, first, both, both);
  }
};

template <class Q, class To, class... From>
void drop(Q& queue, const Draw& draw, const Dropout& dropout, const To& to, const From&... from) {
  const Index blocks = std::min({detail::blocks_of<4>(to).size(), detail::blocks_of<4>(from).size()...});
  if (blocks > 0) {
    adjoin::launch(queue, DropBlocks{}, blocks, draw, dropout, adjoin::own(detail::blocks_of<4>(to)),
                   adjoin::own(detail::blocks_of<4>(from))...);
  }
  if (4 * blocks < to.size())
    adjoin::launch(queue, DropRest{}, to.size() - 4 * blocks, draw, dropout, 4 * blocks, to, from...);
}

}  // namespace detail

/// Fills an array of any layout from a distribution: `fill(queue, x, generator.next(), Normal<float>{})`.
template <AnyQueue Q, ArrayLike A, class Distribution>
  requires std::invocable<Draw, Distribution, Index>
void fill(Q& queue, A&& array, const Draw& draw, const Distribution& distribution) {
  const auto span = adjoin::span_of(array);
  using Value = std::invoke_result_t<Draw, Distribution, Index>;
  static_assert(std::same_as<Value, typename decltype(span)::Value> || std::same_as<Value, bool>,
                "adjoin: the distribution must have the array's element type, or rounding could leave its range");
  constexpr int count = decltype(distribution.block(draw, 0))::size();
  const auto blocks = detail::blocks_of<count>(span);
  const Index done = count * blocks.size();
  if (done > 0) adjoin::launch(queue, detail::FillBlocks{}, blocks.size(), blocks, draw, distribution);
  if (done < span.size()) adjoin::launch(queue, detail::FillRest{}, span.size() - done, span, draw, distribution, done);
}

/// Stores the dropout of `from` in `to`. The operation is its own adjoint: apply it to the seed, with the same draw.
template <AnyQueue Q, ArrayLike To, ArrayLike From>
void dropout(Q& queue, To&& to, const From& from, const Draw& draw, double probability) {
  const auto target = adjoin::span_of(to);
  const auto source = adjoin::read_only(from);
  for (int d = 0; d < target.rank; ++d)
    adjoin::require_size("adjoin::random::dropout", "a dimension of the input", source.extent(d), target.extent(d));
  detail::drop(queue, draw, Dropout(probability), target, source);
}

/// Dropout in place.
template <AnyQueue Q, ArrayLike A>
void dropout(Q& queue, A&& array, const Draw& draw, double probability) {
  detail::drop(queue, draw, Dropout(probability), adjoin::span_of(array));
}

}  // namespace adjoin::random

template <>
inline constexpr bool adjoin::detail::must_replay<adjoin::random::Dropout> = true;
