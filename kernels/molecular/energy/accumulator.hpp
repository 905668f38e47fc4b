// How the kernels of a force field add to its energies and its virial.
#pragma once

#include <adjoin/kernels/molecular/energy/cell.hpp>
#include <adjoin/kernels/molecular/energy/totals.hpp>
#include <adjoin/kernels/molecular/neighbors/block_tree.hpp>

namespace adjoin::molecular::detail {

// Each frame has `stripes` copies of its `count` cells, so that fewer atomics meet at one address.
struct CellLayout {
  int count = first_force_cell;
  int stripes = 1;  // A power of two.

  ADJOIN_INLINE Index at(Index frame, Index stripe, int cell) const {
    return (frame * stripes + stripe) * count + cell;
  }
};

// The accumulator of a force field; `SingleCellAccumulator` describes the interface. An energy goes to `cell`, and a
// virial to the six cells from `virial_cell` on.
template <class CellAdder>
struct Accumulator {
  static constexpr bool for_every_lane = false;
  CellAdder cells;
  CellLayout layout;
  Cell cell;
  bool virial;

  ADJOIN_INLINE bool wants_virial() const { return virial; }
  ADJOIN_INLINE Accumulator of(Cell other) const { return {cells, layout, other, virial}; }

  template <class Value>
  ADJOIN_INLINE void add(Index source, int frame, const Value& value) const {
    Index at = layout.at(frame, source & (layout.stripes - 1), RealNumber<Value> ? cell : virial_cell);
    adjoin::for_each_scalar([&](const auto& part) ADJOIN_LAMBDA { cells.add(at++, part); }, value);
  }
};

struct MakeAccumulator {
  MakeAdder<double> adder;
  CellLayout layout;
  Cell cell;
  bool virial;

  template <class View>
  ADJOIN_INLINE Accumulator<Adder<View>> operator()(const View& view) const {
    return {adder(view), layout, cell, virial};
  }
};

template <class S>
struct Cells {
  CellLayout layout;
  Totals<InDouble<S>> totals;

  Cells() = default;
  Cells(Queue& queue, const CellLayout& of_frame, Index frames, bool exact)
      : layout(of_frame), totals(queue, of_frame.at(frames, 0, 0), exact) {}

  // The argument that a kernel receives as an `Accumulator`.
  [[nodiscard]] auto accumulator(Cell cell, bool virial) {
    const auto cells = adjoin::privatized(totals.values());
    return adjoin::detail::Composed<MakeAccumulator, std::remove_const_t<decltype(cells)>>{
        {{totals.bins()}, layout, cell, virial}, cells};
  }
};

// The base of kernels whose groups are one sub-group, which makes the reduction in `add_from_lanes` cheap.
struct InSubgroups {
  static constexpr int group_shape = tile_size;
  static constexpr int subgroup_width = tile_size;

  // On a GPU several such groups share a block and its local memory.
  static Index local_bytes_in(const Queue& queue) {
    return queue.info().max_local_bytes / adjoin::detail::GroupForm<true, tile_size, tile_size>::groups_per_worker;
  }
};

}  // namespace adjoin::molecular::detail
