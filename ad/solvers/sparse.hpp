// Sparse Jacobians and Hessians of a program, from one pass for each colour of their columns.
#pragma once

#include <adjoin/ad/solvers/sparsity.hpp>
#include <adjoin/ad/solvers/vectors.hpp>
#include <adjoin/backends/algorithms/device_wide.hpp>

namespace adjoin {
namespace detail {

struct SparseAccess;

}  // namespace detail

/// A matrix on the device in compressed sparse rows, as in `SparsityPattern`. It colours its pattern when it is made,
/// which takes longer than to fill it, so keep it for as long as the pattern holds.
template <std::floating_point Real>
class SparseMatrix {
 public:
  /// Its values are zero. Throws `ArgumentError` if the pattern is not well formed.
  SparseMatrix(Queue& queue, const SparsityPattern& pattern)
      : SparseMatrix(queue, pattern, detail::color_columns(pattern)) {}

  [[nodiscard]] Index rows() const { return row_starts_.size() - 1; }
  [[nodiscard]] Index columns() const { return colors_.size(); }
  [[nodiscard]] Span<const Index> row_starts() const { return adjoin::read_only(row_starts_); }
  [[nodiscard]] Span<const Index> column_indices() const { return adjoin::read_only(column_indices_); }
  [[nodiscard]] Span<const Real> values() const { return adjoin::read_only(values_); }

  /// Filling it takes this many passes over a program, and one more that checks the pattern.
  [[nodiscard]] int color_count() const { return color_count_; }

 private:
  friend struct detail::SparseAccess;

  SparseMatrix(Queue& queue, const SparsityPattern& pattern, const detail::Coloring& coloring)
      : row_starts_(adjoin::to_device(queue, pattern.row_starts)),
        column_indices_(adjoin::to_device(queue, pattern.column_indices)),
        values_(adjoin::zeros<Real>(queue, column_indices_.size())),
        colors_(adjoin::to_device(queue, coloring.colors)),
        color_count_(coloring.count) {}

  Array<Index> row_starts_;
  Array<Index> column_indices_;
  Array<Real> values_;
  Array<int> colors_;
  int color_count_;
  Array<Real> products_;  // Room for the results of several passes.
};

namespace detail {

// The weight of a column in the pass that checks a pattern. Those of different columns differ, and lie in [1, 2).
template <class Real>
ADJOIN_INLINE Real checking_weight(Index column) {
  const std::uint32_t bits = static_cast<std::uint32_t>(column) * 0x9e3779b1U;
  return 1 + static_cast<Real>((bits ^ (bits >> 15)) & 0x7fffffU) / 0x800000;
}

// The colour -1 stands for the pass that checks.
struct SeedColor {
  static constexpr const char* label = "adjoin::sparse::seed";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto tangents, auto colors, int color) const {
    const Index column = item.index();
    tangents.store(column, color < 0 ? detail::checking_weight<real_t<decltype(tangents)>>(column)
                                     : (colors[column] == color ? 1 : 0));
  }
};

// Takes the entries whose colours are those from `first` on, from the rows of `products`.
struct TakeEntries {
  static constexpr const char* label = "adjoin::sparse::take_entries";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto values, auto starts, auto columns, auto colors, auto products,
                                int first) const {
    for (Index at = starts[item.index()]; at < starts[item.index() + 1]; ++at) {
      const int pass = colors[columns[at]] - first;
      if (pass >= 0 && pass < products.extent(0)) values.store(at, products(pass, item.index()));
    }
  }
};

// Replaces each row's product with the weights by how far the matrix is from giving it, beyond what rounding explains.
struct CheckRows {
  static constexpr const char* label = "adjoin::sparse::check";

  template <class Real>
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto excesses, auto sizes, auto values, auto starts, auto columns,
                                Real tolerance) const {
    Real difference = excesses[item.index()];
    Real size = 0;
    for (Index at = starts[item.index()]; at < starts[item.index() + 1]; ++at) {
      difference -= values[at] * detail::checking_weight<Real>(columns[at]);
      size += adjoin::abs(values[at]);
    }
    const bool is_finite = adjoin::isfinite(size);
    excesses.store(item.index(),
                   is_finite && !adjoin::isnan(difference) ? adjoin::abs(difference) - tolerance * size : 0);
    sizes.store(item.index(), is_finite ? size : 0);
  }
};

// Runs the program once, and leaves memory as it was. `seed(tangents)` is given the zero tangents of `x`, and `take`
// the product with them of the Jacobian of `y`, or of its Hessian.
template <bool IsHessian, class Program, class Y, class X, class Seed, class Take>
void multiply_by_derivative(Queue& queue, const Program& program, const Y& y, const X& x, const Seed& seed,
                            const Take& take) {
  const auto inputs = detail::flat(x);
  const Output output(y);
  const auto before = [&](ProgramRun& run) {
    detail::add_lasting_input(run, x);
    output.add_to(run);
    seed(detail::as_reals(run.shadows().tangents.of(inputs)));
  };
  const auto between = [&](ProgramRun& run) {
    if constexpr (IsHessian)
      detail::seed_loss(run, output);
    else
      take(detail::as_reals(run.shadows().tangents.of(output.after(run))));
  };
  const auto after = [&]([[maybe_unused]] ProgramRun& run) {
    if constexpr (IsHessian) take(detail::as_reals(run.shadows().adjoint_tangents.of(inputs)));
  };
  detail::run_program<true, IsHessian>(queue, program, Leave::inputs, before, between, after);
}

// A tangent of NaN reaches whatever depends on its input. It cancels with nothing, and passes a slope that is zero.
template <bool IsHessian, class Program, class Y, class X>
SparsityPattern pattern_of(Queue& queue, const Program& program, const Y& y, const X& x) {
  using Real = real_t<ElementOf<X>>;
  const Index columns = detail::as_reals(x).size();
  const Index rows = IsHessian ? columns : detail::as_reals(y).size();
  return detail::detect_pattern(rows, columns, [&](std::span<const char> marked) {
    std::vector<Real> tangents;
    for (const char mark : marked) tangents.push_back(mark != 0 ? std::numeric_limits<Real>::quiet_NaN() : 0);
    std::vector<char> depends;
    detail::multiply_by_derivative<IsHessian>(
        queue, program, y, x, [&](auto seeds) { adjoin::copy(queue, seeds, tangents); },
        [&](auto product) {
          adjoin::require_size("adjoin::jacobian_pattern", "the result after the program", product.size(), rows);
          for (const auto real : adjoin::to_host(queue, product)) depends.push_back(static_cast<char>(real != 0));
        });
    return depends;
  });
}

struct SparseAccess {
  // The results of so many passes are sorted into the matrix together, since each sorting goes over all of it.
  static constexpr int passes_together = 8;

  template <bool IsHessian, class Real, class Program, class Y, class X>
  static void fill(Queue& queue, const Program& program, SparseMatrix<Real>& matrix, const Y& y, const X& x) {
    constexpr std::string_view label = IsHessian ? "adjoin::sparse_hessian" : "adjoin::sparse_jacobian";
    adjoin::require_size(label, "the input, in reals,", detail::as_reals(x).size(), matrix.columns());
    const Index rows = matrix.rows();
    const Index room = rows * std::clamp(matrix.color_count_, 2, passes_together);
    if (matrix.products_.size() != room) matrix.products_ = Array<Real>(queue, room);
    const auto product = [&](int pass) { return matrix.products_.span().rows(pass * rows, rows); };
    const auto multiply = [&](int color, Span<Real> to) {
      detail::multiply_by_derivative<IsHessian>(
          queue, program, y, x,
          [&](auto seeds) {
            adjoin::launch(queue, SeedColor{}, seeds.size(), seeds, adjoin::read_only(matrix.colors_), color);
          },
          [&](auto result) {
            adjoin::require_size(label, "the result, in reals,", result.size(), rows);
            adjoin::copy(queue, to, result);
          });
    };
    for (int first = 0; first < matrix.color_count_; first += passes_together) {
      const int count = std::min(passes_together, matrix.color_count_ - first);
      for (int pass = 0; pass < count; ++pass) multiply(first + pass, product(pass));
      adjoin::launch(queue, TakeEntries{}, rows, matrix.values_, matrix.row_starts(), matrix.column_indices(),
                     adjoin::read_only(matrix.colors_), Span<const Real, 2>(matrix.products_.data(), count, rows),
                     first);
    }
    multiply(-1, product(0));
    require_complete(queue, label, matrix, product(0), product(1), detail::epsilon_of<X, Y>);
  }

  // An entry that is what is left of larger terms has their rounding error. So the largest row sets a floor for all.
  template <class Real>
  static void require_complete(Queue& queue, std::string_view label, const SparseMatrix<Real>& matrix,
                               Span<Real> excesses, Span<Real> sizes, double epsilon) {
    if (matrix.rows() == 0) return;
    adjoin::launch(queue, CheckRows{}, matrix.rows(), excesses, sizes, matrix.values(), matrix.row_starts(),
                   matrix.column_indices(), static_cast<Real>(std::sqrt(epsilon)));
    Array<Real> greatest(queue, 2);
    adjoin::reduce(queue, greatest.span().rows(0, 1), excesses, Max{});
    adjoin::reduce(queue, greatest.span().rows(1, 1), sizes, Max{});
    const std::vector<Real> found = adjoin::to_host(queue, greatest);
    if (found[0] <= 256 * epsilon * found[1]) return;
    const std::vector<Real> all = adjoin::to_host(queue, excesses);
    detail::throw_entry_missing(label, std::max_element(all.begin(), all.end()) - all.begin());
  }
};

}  // namespace detail

/// Which reals of `y` (the rows) depend on which reals of `x`, along the branches that the program takes at their
/// present values. Arrays are left as they were.
template <class Program, detail::RealVector Y, detail::RealVector X>
SparsityPattern jacobian_pattern(Queue& queue, const Program& program, const Y& y, const X& x) {
  return detail::pattern_of<false>(queue, program, y, x);
}

/// The same for the Hessian of the one element of `loss`.
template <class Program, detail::RealVector Loss, detail::RealVector X>
SparsityPattern hessian_pattern(Queue& queue, const Program& program, const Loss& loss, const X& x) {
  return detail::pattern_of<true>(queue, program, loss, x);
}

/// Fills the matrix with the Jacobian of `y` in `x`. Throws `DerivativeError` if its pattern lacks an entry. Arrays are
/// left as they were.
template <class Program, detail::RealVector Y, detail::RealVector X>
void sparse_jacobian(Queue& queue, const Program& program, SparseMatrix<real_t<detail::ElementOf<Y>>>& matrix,
                     const Y& y, const X& x) {
  detail::SparseAccess::fill<false>(queue, program, matrix, y, x);
}

/// The same for the Hessian of the one element of `loss`.
template <class Program, detail::RealVector Loss, detail::RealVector X>
void sparse_hessian(Queue& queue, const Program& program, SparseMatrix<real_t<detail::ElementOf<X>>>& matrix,
                    const Loss& loss, const X& x) {
  detail::SparseAccess::fill<true>(queue, program, matrix, loss, x);
}

/// The Jacobian in a new matrix, whose pattern is detected.
template <class Program, detail::RealVector Y, detail::RealVector X>
auto sparse_jacobian(Queue& queue, const Program& program, const Y& y, const X& x) {
  SparseMatrix<real_t<detail::ElementOf<Y>>> matrix(queue, adjoin::jacobian_pattern(queue, program, y, x));
  adjoin::sparse_jacobian(queue, program, matrix, y, x);
  return matrix;
}

/// The Hessian in a new matrix, whose pattern is detected.
template <class Program, detail::RealVector Loss, detail::RealVector X>
auto sparse_hessian(Queue& queue, const Program& program, const Loss& loss, const X& x) {
  SparseMatrix<real_t<detail::ElementOf<X>>> matrix(queue, adjoin::hessian_pattern(queue, program, loss, x));
  adjoin::sparse_hessian(queue, program, matrix, loss, x);
  return matrix;
}

}  // namespace adjoin
