// Reverse mode of a scatter. All is generic in the element, so arrays of duals give forward over reverse.
#pragma once

#include <adjoin/kernels/scatter/reduce.hpp>
#include <adjoin/kernels/scatter/slopes.hpp>

namespace adjoin::detail::scattering {

template <class T>
struct Backward {
  Rows<const T> before;  // The destination as the scatter found it, if it started from that.
  Rows<T> seeds;
  Rows<const T> source;
  Rows<T> shadow;  // Of the source.
  Start<T> start;

  // Only then are the seeds replaced by the destination's adjoints.
  ADJOIN_INLINE bool in_place() const { return start.origin == Origin::destination; }

  ADJOIN_INLINE Wide<T> old(Index segment, Index column) const {
    return static_cast<Wide<T>>(in_place() ? before(segment, column) : start.value);
  }
  ADJOIN_INLINE Wide<T> seed(Index segment, Index column) const { return static_cast<Wide<T>>(seeds(segment, column)); }
  ADJOIN_INLINE Wide<T> value(Index row, Index column) const { return static_cast<Wide<T>>(source(row, column)); }

  ADJOIN_INLINE void add(Index row, Index column, const Wide<T>& adjoint) const {
    shadow(row, column) = Adding<T>::finish(shadow(row, column), adjoint, {});
  }
};

// Sums, differences and means.
template <class T>
struct ShareSeeds {
  static constexpr const char* label = "adjoin::scatter::reverse::sum";
  Backward<T> arrays;
  bool negates;
  const Index* lengths;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Targets targets) const {
    const Place place{item.indices()[0], item.indices()[1]};
    const Index target = targets.list[place.row];
    if (!targets.admit(place, target)) return;
    Wide<T> seed = arrays.seed(target, place.column);
    if (lengths != nullptr) seed = scattering::divided(seed, lengths[target]);
    arrays.add(place.row, place.column, negates ? detail::negated(seed) : seed);
  }
};

// The fold that finds the extreme of each segment, and how many rows attain it.
template <class Op, class T>
struct CountingTies : BasicFold<T, Tied<Plain<Wide<T>>>, Tied<Plain<Wide<T>>>> {
  using Ties = Tied<Plain<Wide<T>>>;

  ADJOIN_INLINE static Ties neutral() { return {}; }
  ADJOIN_INLINE static Ties lift(const T& x, Index /*row*/) {
    return {adjoin::stop_gradient(static_cast<Wide<T>>(x)), 1};
  }
  ADJOIN_INLINE static Ties combine(const Ties& a, const Ties& b) { return scattering::join_ties<Op>(a, b); }
  ADJOIN_INLINE static Ties finish(const Ties& /*old*/, const Ties& total, const Ending& /*ending*/) { return total; }
};

// The adjoint of a minimum or maximum: the values that attain the extreme share the seed evenly. It is launched over
// the source, and then over the destination, whose old value may be one of them.
template <class Op, class T>
struct ShareAmongTies {
  static constexpr const char* label = "adjoin::scatter::reverse::extreme";
  using Ties = Tied<Plain<Wide<T>>>;
  Backward<T> arrays;
  Rows<Ties> ties;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Segments segments, bool for_source) const {
    const Index row = item.indices()[0];
    const Index column = item.indices()[1];
    const Index segment = for_source ? segments.segment_of(row) : row;
    if (segment < 0) return;
    const Ties old{adjoin::stop_gradient(arrays.old(segment, column)), arrays.start.origin != Origin::identity};
    const Ties all = scattering::join_ties<Op>(old, ties(segment, column));
    const bool wins =
        scattering::attains(for_source ? adjoin::stop_gradient(arrays.value(row, column)) : old.best, all.best);
    const Wide<T> share = wins ? scattering::divided(arrays.seed(segment, column), all.count) : Wide<T>{};
    if (!for_source)
      arrays.seeds(segment, column) = share;
    else if (wins)
      arrays.add(row, column, share);
  }
};

// The adjoint of an associative operator. A row's adjoint needs the totals of the rows before and after it in its
// segment. Each item takes 16 sorted rows and gets the totals on either side from the tree, so the work stays balanced.
// A second launch, over the destination, gives the adjoints of the starting values.
template <class Op, class Fold>
struct LeaveOneOut {
  static constexpr const char* label = "adjoin::scatter::reverse::product";
  static constexpr int run = 16;
  using W = typename Fold::Total;
  Op op;
  Folder<Fold, 1> folder;
  Backward<typename Fold::Source> arrays;

  ADJOIN_KERNEL void operator()(WorkItem auto item, bool for_source) const {
    const SegmentTree& tree = folder.tree;
    const Index i = item.indices()[0];
    const Index column = item.indices()[1];
    if (for_source) {
      const Index end = adjoin::min((i + 1) * run, tree.begin(tree.size()));
      for (Index first = i * run; first < end;) first = take_part(first, end, column);
    } else if (tree.begin(i) < tree.end(i)) {
      arrays.seeds(i, column) = scattering::start_adjoint(
          op, arrays.old(i, column), total(i, tree.begin(i), tree.end(i), column), arrays.seed(i, column));
    }
  }

  ADJOIN_FUNCTION W total(Index segment, Index first, Index end, Index column) const {
    const int top = folder.tree.levels_for(folder.tree.end(segment) - folder.tree.begin(segment));
    return folder.over(folder.neutral(), first, end, top, column)[0];
  }

  // Takes the rows from `first` on that lie in one segment, and returns where they end.
  ADJOIN_INLINE Index take_part(Index first, Index limit, Index column) const {
    const SegmentTree& tree = folder.tree;
    const Index segment = tree.segment_of(tree.row(first));
    const Index end = adjoin::min(limit, tree.end(segment));
    W after[run];
    after[end - 1 - first] = total(segment, end, tree.end(segment), column);
    for (Index k = end - 1; k > first; --k)
      after[k - 1 - first] = folder.fold.combine(arrays.value(tree.row(k), column), after[k - first]);
    const W old = arrays.old(segment, column);
    const W seed = arrays.seed(segment, column);
    W before = total(segment, tree.begin(segment), first, column);
    for (Index k = first; k < end; ++k) {
      const W x = arrays.value(tree.row(k), column);
      arrays.add(tree.row(k), column, scattering::row_adjoint(op, old, before, x, after[k - first], seed));
      before = folder.fold.combine(before, x);
    }
    return end;
  }
};

// The adjoint of a function that need not be associative. An item folds its segment in order and saves each state, and
// then goes back through the states.
template <class Op, class T>
struct RetraceSteps {
  static constexpr const char* label = "adjoin::scatter::reverse::function";
  Op op;
  Backward<T> arrays;

  ADJOIN_KERNEL void operator()(WorkItem auto item, Segments segments, Rows<T> states) const {
    using D = DualOf<T>;
    const Index segment = item.indices()[0];
    const Index column = item.indices()[1];
    T state = arrays.old(segment, column);
    for (Index k = segments.begin(segment); k < segments.end(segment); ++k) {
      states(k, column) = state;
      state = op(state, arrays.value(segments.row(k), column));
    }
    T seed = arrays.seed(segment, column);
    for (Index k = segments.end(segment); k-- > segments.begin(segment);) {
      const T x = arrays.value(segments.row(k), column);
      const auto old = adjoin::convert<D>(states(k, column));
      arrays.add(segments.row(k), column,
                 scattering::pull_back(x, seed, [&](const D& moved) ADJOIN_LAMBDA { return op(old, moved); }));
      seed = scattering::start_adjoint(op, states(k, column), x, seed);
    }
    if (arrays.in_place()) arrays.seeds(segment, column) = seed;
  }
};

template <class Op>
concept Linear = OneOf<Op, Sum, Difference, Mean>;

template <class Op, class T>
constexpr bool takes_duals() {
  if constexpr (OneOf<Op, Sum, Difference, Mean, Product, Quotient, Min, Max>)
    return true;
  else if constexpr (is_a<Op, Monoid>)
    return scattering::takes_duals<decltype(Op::function), T>();
  else
    return !NarrowFloat<T> && std::invocable<const Op&, const DualOf<Wide<T>>&, const DualOf<Wide<T>>&>;
}

template <class Op, class T>
void require_derivative() {
  static_assert(scattering::takes_duals<Op, T>(),
                "adjoin: to be differentiated, a scatter's operator must be generic in its real type");
}

template <class Op, class T>
void reverse_rows(Queue& queue, const Route& route, [[maybe_unused]] const Op& op, const Backward<T>& arrays) {
  scattering::require_derivative<Op, T>();
  const Index columns = arrays.source.columns;
  if (columns == 0) return scattering::check_targets(queue, route);
  const NDRange sources{arrays.source.count, columns};
  const NDRange cells{arrays.seeds.count, columns};
  if constexpr (Linear<Op>) {
    const Index* const lengths = std::same_as<Op, Mean> ? scattering::count_rows(queue, route) : nullptr;
    adjoin::launch(queue, ShareSeeds<T>{arrays, std::same_as<Op, Difference>, lengths}, sources,
                   scattering::targets_of(queue, route));
  } else if constexpr (const SegmentTree tree = scattering::tree_of(queue, route); OneOf<Op, Min, Max>) {
    using Ties = typename CountingTies<Op, T>::Ties;
    const Rows<Ties> ties{scattering::workspace_for<Ties>(queue, Workspace::totals, tree.size(), columns), tree.size(),
                          columns};
    scattering::reduce_segments<1>(queue, CountingTies<Op, T>{}, tree, ties, arrays.source, {Origin::identity, {}});
    adjoin::launch(queue, ShareAmongTies<Op, T>{arrays, ties}, sources, Segments(tree), true);
    if (arrays.in_place()) adjoin::launch(queue, ShareAmongTies<Op, T>{arrays, ties}, cells, Segments(tree), false);
  } else if constexpr (std::same_as<Op, Quotient> || Reduction<Op, T>) {
    const auto fold = scattering::fold_of<T>(queue, op);
    const auto folder = scattering::fold_blocks<1>(queue, scattering::kernels_of(fold), tree, arrays.source);
    const LeaveOneOut<Op, decltype(folder.fold)> kernel{op, folder, arrays};
    adjoin::launch(queue, kernel, NDRange{detail::ceil_div(tree.rows, kernel.run), columns}, true);
    if (arrays.in_place()) adjoin::launch(queue, kernel, cells, false);
  } else {
    Array<T, 2> states(queue, tree.rows, columns);
    adjoin::launch(queue, RetraceSteps<Op, T>{op, arrays}, cells, Segments(tree),
                   Rows<T>{states.data(), tree.rows, columns});
  }
}

template <class T>
struct AddToOverlapping {
  static constexpr const char* label = "adjoin::scatter::reverse::broadcast";

  ADJOIN_KERNEL void operator()(WorkItem auto item, Tensor shadow, const T* terms) const {
    AtomicRef<T>(shadow.element<T>(item.index())).add(terms[item.index()]);
  }
};

// Calls `add(tensor)`, which adds to the tensor without atomics. The elements of a broadcast array share memory, so
// that would be a race on its shadow. Such a shadow gets the terms through a dense array, with atomics.
template <class T, class Add>
void add_to_shadow(Queue& queue, const Tensor& shadow, const Add& add) {
  if (!scattering::may_overlap_itself(shadow)) return add(shadow);
  auto terms = adjoin::zeros<T>(queue, scattering::size_of(shadow.dims));
  add(scattering::dense_tensor(terms.data(), sizeof(T), shadow.dims));
  adjoin::launch(queue, AddToOverlapping<T>{}, terms.size(), shadow, static_cast<const T*>(terms.data()));
}

// `before` is read, and `seeds` written, only if the scatter started from its destination.
template <class T, class Op>
void reverse_scatter(Queue& queue, const Route& route, const Op& op, const Tensor& before, const Tensor& seeds,
                     const Tensor& source, const Tensor& shadow, const Start<T>& start) {
  const Flattened flat_before(queue, before, route.arity());
  const Flattened flat_seeds(queue, seeds, route.arity());
  const Flattened flat_source(queue, source, route.positions().rank);
  scattering::add_to_shadow<T>(queue, shadow, [&](const Tensor& terms) {
    const Flattened flat_terms(queue, terms, route.positions().rank);
    scattering::reverse_rows(queue, route, op,
                             Backward<T>{flat_before.rows<const T>(), flat_seeds.rows<T>(), flat_source.rows<const T>(),
                                         flat_terms.rows<T>(), start});
    flat_terms.write_back(queue);
  });
  if (start.origin == Origin::destination) flat_seeds.write_back(queue);
}

}  // namespace adjoin::detail::scattering
