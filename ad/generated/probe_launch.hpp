// The item or the workgroup that a kernel receives in a probe.
//
// A workgroup is probed as its backend runs it, so the adjoint is that of the very program that `launch` runs. On the
// host that is one thread's loops over the items, with private values in arrays. On a GPU it is the code of one of the
// group's threads, in which all that the threads do together is a marker.
#pragma once

#include <adjoin/ad/generated/marked.hpp>
#include <adjoin/backends/language/group.hpp>

namespace adjoin::detail {

// Whether several threads run one call of the kernel.
template <class Form>
inline constexpr bool has_threads = on_gpu && Form::phased;

template <class T, int Rank>
ADJOIN_INLINE Vec<T, Rank> ask_each_dimension(marker::ItemQuery query) {
  Vec<T, Rank> answer;
  adjoin::unrolled<Rank>([&](int d) ADJOIN_LAMBDA { answer[d] = static_cast<T>(marker::item_query(query, d)); });
  return answer;
}

template <class Form>
ADJOIN_INLINE GroupGeometry<Form> probed_geometry() {
  constexpr int rank = Form::rank;
  Grid<rank> grid{
      detail::ask_each_dimension<Index, rank>(marker::range),        {},
      detail::ask_each_dimension<int, rank>(marker::group_shape),    marker::item_query(marker::group_count, 0),
      detail::ask_each_dimension<Index, rank>(marker::range_origin), {}};
  adjoin::unrolled<rank>([&](int d)
                             ADJOIN_LAMBDA { grid.groups[d] = detail::ceil_div(grid.extents[d], grid.shape[d]); });
  return {grid, marker::item_query(marker::group_index, 0),
          detail::ask_each_dimension<Index, rank>(marker::group_indices)};
}

// An item whose every query is a marker.
template <class Form>
class ProbedItem : public Item<Form> {
 public:
  using Item<Form>::rank;

  ADJOIN_INLINE ProbedItem()
      : Item<Form>(detail::probed_geometry<Form>(), detail::ask_each_dimension<int, rank>(marker::local_indices),
                   static_cast<int>(marker::item_query(marker::local_index, 0))) {}

  ADJOIN_INLINE Indices<rank> indices() const {
    return detail::ask_each_dimension<Index, rank>(rank == 1 ? marker::index : marker::indices);
  }
  ADJOIN_INLINE Index index() const { return marker::item_query(marker::index, 0); }
  ADJOIN_INLINE Index ordinal() const { return rank == 1 ? index() - this->range_origin()[0] : index(); }
};

// The mask tells LLVM how small the number is.
struct ProbedThread {
  ADJOIN_INLINE static int index() {
    return static_cast<int>(marker::item_query(marker::thread, 0)) & (max_group_size - 1);
  }
};

// The lanes of a GPU's group. A value goes between them as its plain numbers and, apart from those, its tokens. The
// board's values are the array `BoardArray`, and their shadow is the next.
template <class Real, class Form, int BoardArray>
struct ProbedLanes : Lanes<Form, ProbedThread> {
  using Base = Lanes<Form, ProbedThread>;
  static constexpr int width = Form::width;

  template <class T>
  static constexpr int token_count = inputs_in<T, Marked<Real>> * Tokens<Real>::count;

  template <class T>
  struct Board {
    static constexpr int slots = Form::capacity / width;
    static constexpr Index cell_bytes = sizeof(double);  // The generator chooses the precision of the adjoints.

    ADJOIN_INLINE void put(int slot, const T& value) const {
      values()[slot] = without_tokens(value);
      for_each_token(value, [&](marker::Token token, int k)
                                ADJOIN_LAMBDA { marker::seed_stored(token, BoardArray + 1, cell(slot, k)); });
    }

    ADJOIN_INLINE T get(int slot) const {
      T value = with_tokens<T>(values()[slot]);
      for_each_token(value, [&](marker::Token& token, int k)
                                ADJOIN_LAMBDA { token = marker::input(BoardArray + 1, cell(slot, k)); });
      return value;
    }

   private:
    ADJOIN_INLINE static Index cell(int slot, int k) { return (Index{slot} * token_count<T> + k) * cell_bytes; }

    ADJOIN_INLINE static auto* values() {
      using Stored = decltype(without_tokens(std::declval<T>()));
      marker::describe_local(BoardArray, marker::board, slots * sizeof(Stored));
      marker::describe_local(BoardArray + 1, marker::board, cell(slots, 0));
      return static_cast<Stored*>(marker::array_data(BoardArray));
    }
  };

  template <class T>
  ADJOIN_INLINE static Board<T> board() {
    return {};
  }

  ADJOIN_INLINE static void barrier() { marker::barrier(); }

  template <class Values, class Source>
  ADJOIN_INLINE static Values shuffle(int count, const Values& values, const Source& source) {
    using T = std::remove_cvref_t<decltype(values.at(0))>;
    const int lane = Base::own_thread();
    const int from = source(lane);
    const int own = lane & (width - 1);
    auto plain = without_tokens(values.at(0));
    int words[(sizeof(plain) + 3) / 4] = {};
    __builtin_memcpy(words, __builtin_addressof(plain), sizeof(plain));
    adjoin::unrolled<(sizeof(plain) + 3) / 4>([&](int k)
                                                  ADJOIN_LAMBDA { words[k] = marker::shuffle_word(words[k], from); });
    __builtin_memcpy(static_cast<void*>(__builtin_addressof(plain)), words, sizeof(plain));

    marker::Token tokens[token_count<T> + 1];
    for_each_token(values.at(0), [&](marker::Token token, int k) ADJOIN_LAMBDA {
      tokens[k] = marker::shuffle_token(token, from, (from ^ own) & (width - 1), (from - own) & (width - 1));
    });
    T result = with_tokens<T>(plain);
    for_each_token(result, [&](marker::Token& token, int k) ADJOIN_LAMBDA { token = tokens[k]; });
    return {count, result};
  }

  template <class Vote>
  ADJOIN_INLINE static auto ballot(int count, const Vote& vote) {
    return typename Base::template Values<std::uint64_t>(count, marker::ballot(vote(Base::own_thread())));
  }

 private:
  template <class T>
  ADJOIN_INLINE static auto without_tokens(const T& value) {
    if constexpr (token_count<T> > 0)
      return adjoin::primal(value);
    else
      return value;
  }

  // Its tokens are those of a constant.
  template <class T, class Stored>
  ADJOIN_INLINE static T with_tokens(const Stored& stored) {
    if constexpr (token_count<T> > 0)
      return adjoin::convert<T>(stored);
    else
      return stored;
  }

  // Calls `visit(token, k)` for the k-th token of the value. A scalar of another precision has them in its carrier.
  template <class T, class Visit>
  ADJOIN_INLINE static void for_each_token([[maybe_unused]] T& value, [[maybe_unused]] const Visit& visit) {
    if constexpr (token_count<std::remove_const_t<T>> > 0) {
      int next = 0;
      detail::for_each_scalar(
          [&]<class S>([[maybe_unused]] S& scalar) ADJOIN_LAMBDA {
            if constexpr (SameCarrier<S, Marked<Real>>) {
              Marked<Real> carrier = scalar;
              adjoin::unrolled<Tokens<Real>::count>([&](int k) ADJOIN_LAMBDA { visit(carrier.tokens.all[k], next++); });
              if constexpr (!std::is_const_v<S>) {
                const auto own = scalar.value;
                scalar = carrier;
                scalar.value = own;
              }
            }
          },
          value);
    }
  }
};

// The kernel's first argument, in a call that has `ArrayCount` arrays.
template <class Real, class Form, int ArrayCount>
ADJOIN_INLINE auto probed_item_or_group(Cursor<Form::rank>& cursor) {
  if constexpr (Form::phased) {
    using GroupLanes = std::conditional_t<on_gpu, ProbedLanes<Real, Form, ArrayCount>, Lanes<Form>>;
    return Group<Form, GroupLanes>(detail::probed_geometry<Form>(), cursor);
  } else {
    const ProbedItem<Form> item;
    cursor.item = item.indices();
    return item;
  }
}

}  // namespace adjoin::detail
