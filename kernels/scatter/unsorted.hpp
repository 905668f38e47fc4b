// The strategies that take rows as they come and combine them by atomics, in the totals or in tables in local memory.
#pragma once

#include <adjoin/backends/atomics/collisions.hpp>
#include <adjoin/kernels/scatter/folds.hpp>
#include <adjoin/kernels/scatter/targets.hpp>

namespace adjoin::detail::scattering {

template <class Fold>
concept SelectsNumbers = Fold::cheap_atomics && requires { typename Fold::Extreme; };

template <class Fold, class Ref>
ADJOIN_INLINE void update([[maybe_unused]] const Fold& fold, const Ref& cell, const typename Fold::Total& value) {
  if constexpr (Fold::adds)
    cell.add(value);
  else if constexpr (!requires { typename Fold::Extreme; })
    cell.modify([&](const typename Fold::Total& old) ADJOIN_LAMBDA { return fold.combine(old, value); });
  else if constexpr (std::same_as<typename Fold::Extreme, Min>)
    cell.min(value);
  else
    cell.max(value);
}

// An atomic minimum or maximum of floats, by one integer atomic. Unlike a compare-and-swap loop, that need not be
// waited for. The bits of non-negative floats are ordered like signed integers, and those of negative floats in reverse
// like unsigned ones. A NaN is given the bits that win against all others. The cell must not have started as NaN.
template <class Op, std::floating_point T>
ADJOIN_INLINE void select_by_bits(T* cell, T value) {
  using Unsigned = Word<T>;
  using Signed = std::make_signed_t<Unsigned>;
  constexpr bool least = std::same_as<Op, Min>;
  const Unsigned bits = detail::is_nan(value) ? ~Unsigned{} >> (least ? 0 : 1) : detail::bit_cast<Unsigned>(value);
  if (const auto as_signed = static_cast<Signed>(bits); as_signed >= 0) {
    const AtomicRef ref(reinterpret_cast<Signed*>(cell));
    least ? ref.min(as_signed) : ref.max(as_signed);
  } else {
    const AtomicRef ref(reinterpret_cast<Unsigned*>(cell));
    least ? ref.max(bits) : ref.min(bits);
  }
}

inline constexpr int batch_depth = 4;

// The values that one item adds: N columns of each of several rows. All are loaded before any is used, so that the
// loads are in flight together.
template <class Fold, int N>
struct Batch {
  Index column;
  Vec<Index, batch_depth> targets;  // -1 where there is nothing.
  Bundle<typename Fold::Total, N> values[batch_depth];

  ADJOIN_INLINE Batch(const Fold& fold, const Spread& spread, Index item,
                      const Rows<const typename Fold::Source>& source, const Targets& all) {
    const Place place = spread(item);
    const auto row = [&](int k) ADJOIN_LAMBDA { return place.row + k * spread.rows(); };
    const auto present = [&](int k) ADJOIN_LAMBDA { return adjoin::min(row(k), source.count - 1); };
    column = place.column;
    Bundle<typename Fold::Source, N> packs[batch_depth];
    adjoin::unrolled<batch_depth>([&](int k) ADJOIN_LAMBDA { packs[k] = source.template at<N>(present(k), column); });
    targets = all.list.several<batch_depth>(present);
    bool valid = row(batch_depth - 1) < source.count;
    adjoin::unrolled<batch_depth>([&](int k) ADJOIN_LAMBDA {
      valid &= scattering::is_below(targets[k], all.limit);
      adjoin::unrolled<N>([&](int j) ADJOIN_LAMBDA { values[k][j] = fold.lift(packs[k][j], row(k)); });
    });
    if (valid) return;
    adjoin::unrolled<batch_depth>([&](int k) ADJOIN_LAMBDA {
      if (row(k) >= source.count || !all.admit({row(k), column}, targets[k])) targets[k] = -1;
    });
  }
};

template <class Fold, int N>
struct ByAtomics {
  static constexpr const char* label = "adjoin::scatter::atomics";
  static constexpr int group_shape = 256;
  using Total = typename Fold::Total;

  Fold fold;
  Rows<Total> totals;
  int row_lanes;  // The distance between lanes that have the same column, or 0 to skip the test for collisions.

  ADJOIN_KERNEL void operator()(WorkItem auto item, Spread spread, Rows<const typename Fold::Source> source,
                                Targets targets) const {
    Batch<Fold, N> batch(fold, spread, item.index(), source, targets);
    if constexpr (SelectsNumbers<Fold>) skip_if_unchanged(batch);
    adjoin::unrolled<batch_depth>([&](int k) ADJOIN_LAMBDA {
      if (batch.targets[k] >= 0) deliver(totals.address(batch.targets[k], batch.column * N), batch.values[k]);
    });
  }

  // Most values do not change a minimum or maximum, and a load shows that more cheaply than an atomic. The cell only
  // moves one way, so a stale load at worst lets a needless atomic through.
  ADJOIN_INLINE void skip_if_unchanged(Batch<Fold, N>& batch) const {
    constexpr Scope cached = on_gpu ? Scope::group : Scope::device;
    Total held[batch_depth] = {};
    adjoin::unrolled<batch_depth>([&](int k) ADJOIN_LAMBDA {
      if (batch.targets[k] >= 0)
        held[k] = AtomicRef<Total, cached>(totals.address(batch.targets[k], batch.column)).load();
    });
    adjoin::unrolled<batch_depth>([&](int k) ADJOIN_LAMBDA {
      const Total best = fold.combine(held[k], batch.values[k][0]);
      if (detail::is_nan(held[k]) || detail::bit_cast<Word<Total>>(best) == detail::bit_cast<Word<Total>>(held[k]))
        batch.targets[k] = -1;
    });
  }

  ADJOIN_INLINE void deliver(Total* cell, Bundle<Total, N> values) const {
    auto* const cells = reinterpret_cast<Bundle<Total, N>*>(cell);
    const auto take = [&](Bundle<Total, N>& own, const Bundle<Total, N>& other) ADJOIN_LAMBDA {
      adjoin::unrolled<N>([&](int j) ADJOIN_LAMBDA { own[j] = fold.combine(own[j], other[j]); });
    };
    if (row_lanes > 0 && detail::lanes_collide(cell, row_lanes) && !detail::aggregate(cells, values, take)) return;
    if constexpr (N > 1)
      AtomicRef<Bundle<Total, N>>(cells).add(values);
    else if constexpr (SelectsNumbers<Fold> && std::floating_point<Total>)
      scattering::select_by_bits<typename Fold::Extreme>(cell, values[0]);
    else
      scattering::update(fold, AtomicRef<Total>(cell), values[0]);
  }
};

// Sums of 16-bit floats straight into the destination. An array knows how to add them in pairs, where it is dense.
template <class Fold>
struct ByRawAtomics {
  static constexpr const char* label = "adjoin::scatter::raw_atomics";
  using T = typename Fold::Source;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto dense, Rows<T> destination, Spread spread,
                                Rows<const T> source, Targets targets) const {
    const Place place = spread(item.index());
    const Index target = targets.list[place.row];
    const T value = Fold::lift(source(place.row, place.column), place.row);
    if (!targets.admit(place, target)) return;
    if (dense.size() > 0)
      dense.add(target * destination.columns + place.column, value);
    else
      AtomicRef<T>(destination.address(target, place.column)).add(value);
  }
};

// Each group reduces its rows into `tables` copies of the destination in local memory, and then merges those into the
// real one. The copies are interleaved, so that lanes which use different ones also use different banks.
template <class Fold>
struct ByLocalMemory {
  static constexpr const char* label = "adjoin::scatter::local_memory";
  static constexpr int group_shape = local_group_size;
  using Total = typename Fold::Total;

  Fold fold;
  Rows<Total> totals;
  int tables;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto local, Spread spread,
                                Rows<const typename Fold::Source> source, Targets targets) const {
    const auto columns = static_cast<int>(totals.columns);
    const int cells = static_cast<int>(totals.count) * columns;
    group.each_of(cells * tables, [&](int k) ADJOIN_LAMBDA { local.store(k, fold.neutral()); });

    group.each([&](auto item) ADJOIN_LAMBDA {
      const int table = item.local_index() & (tables - 1);
      const Index items = spread.items();
      ADJOIN_UNROLL_BY(1)
      for (Index i = item.index(); i < items; i += item.range()[0]) {
        const Batch<Fold, 1> batch(fold, spread, i, source, targets);
        adjoin::unrolled<batch_depth>([&](int k) ADJOIN_LAMBDA {
          if (batch.targets[k] < 0) return;
          const int cell = static_cast<int>(batch.targets[k]) * columns + static_cast<int>(batch.column);
          scattering::update(fold, local.atomic(cell * tables + table), batch.values[k][0]);
        });
      }
    });

    group.each_of(cells, [&](int cell) ADJOIN_LAMBDA {
      Total total = local[cell * tables + (cell & (tables - 1))];
      for (int k = 1; k < tables; ++k) total = fold.combine(total, local[cell * tables + ((cell + k) & (tables - 1))]);
      if (!scattering::is_neutral(fold, total))
        scattering::update(fold, AtomicRef<Total>(totals.address(cell / columns, cell % columns)), total);
    });
  }
};

// Brings totals into the destination. Without any, it only stores the starting values.
template <class Fold>
struct Finish {
  static constexpr const char* label = "adjoin::scatter::finish";
  using Result = typename Fold::Result;

  Fold fold;
  Start<Result> start;
  const Index* lengths;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Rows<Result> destination, Rows<typename Fold::Total> totals) const {
    const Index row = item.indices()[0];
    Result& cell = destination(row, item.indices()[1]);
    Result result = start.of(cell);
    if (totals.count > 0) {
      const auto total = totals.data[item.index()];
      const Ending ending{row, Fold::counts ? lengths[row] : 1, start.origin};
      if (ending.length > 0 && !scattering::is_neutral(fold, total)) result = fold.finish(result, total, ending);
    }
    cell = result;
  }
};

}  // namespace adjoin::detail::scattering
