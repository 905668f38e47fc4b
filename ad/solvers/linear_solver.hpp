// What a linear solver is given, and the built-in one.
#pragma once

#include <adjoin/ad/solvers/convergence.hpp>
#include <adjoin/ad/solvers/vectors.hpp>

namespace adjoin {

/// A square matrix, as a solver sees it. `multiply(y, x)` stores its product with x in y.
template <std::floating_point Real>
struct LinearSystem {
  std::function<void(Span<Real> y, Span<const Real> x)> multiply;
  /// Whether it is the transpose of the user's matrix, as in an adjoint equation. `multiply` has taken that into
  /// account.
  bool is_transposed = false;
};

/// `solver(queue, system, x, b)` improves the guess x until the residual is at most `solver.tolerance` times b, in
/// length. A tolerance of 0 stands for the square root of the precision. A solver that only takes symmetric matrices
/// declares `static constexpr bool is_symmetric = true`, and is then never given a transpose.
template <class Solver, class Real>
concept LinearSolver =
    std::copy_constructible<Solver> &&
    requires(const Solver& solver, Queue& queue, const LinearSystem<Real>& system, Span<Real> x, Span<const Real> b) {
      solver(queue, system, x, b);
      { solver.tolerance } -> std::convertible_to<double>;
    };

namespace detail {

template <class Real>
double tolerance_for(double asked) {
  return asked > 0 ? asked : std::sqrt(std::numeric_limits<Real>::epsilon());
}

// Moves x along the direction, and sums the square of the new residual.
struct ConjugateStep {
  static constexpr const char* label = "adjoin::conjugate_gradient::step";

  template <class Real>
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sum, auto x, auto residual, auto direction, auto product,
                                Real length) const {
    const Index i = item.index();
    const Real left = residual[i] - length * product[i];
    x.store(i, x[i] + length * direction[i]);
    residual.store(i, left);
    sum.add(static_cast<double>(left) * left);
  }
};

}  // namespace detail

/// The conjugate gradient method, for a matrix that is symmetric and definite. It has no preconditioner.
struct ConjugateGradient {
  static constexpr bool is_symmetric = true;

  double tolerance = 0;
  Index most_iterations = 10000;

  template <std::floating_point Real>
  void operator()(Queue& queue, const LinearSystem<Real>& system, Span<Real> x, Span<const Real> b) const {
    detail::Products<Real> products(queue);
    const double size = products.norm(b);
    if (size == 0) return adjoin::clear(queue, x);
    const double goal = detail::tolerance_for<Real>(tolerance);
    Array<Real> residual(queue, x.size());
    Array<Real> direction(queue, x.size());
    Array<Real> product(queue, x.size());
    Array<double> sum(queue, 1);
    double squared = 0;
    const auto error = [&] { return std::sqrt(squared) / size; };
    const auto require = [&](bool holds, std::string_view cause) {
      if (!holds) detail::throw_not_converged("adjoin::ConjugateGradient", cause, error(), goal);
    };

    // The residual that the steps carry along drifts from the true one, so the method starts again until that is small.
    for (Index iterations = 0;;) {
      system.multiply(residual, x);
      detail::combine<Real>(queue, residual, 1, b, -1);
      squared = products.dot(residual, residual);
      require(std::isfinite(squared), "the residual is not finite");
      if (error() <= goal) return;
      adjoin::copy(queue, direction, residual);
      for (double last_curvature = 0; error() > goal;) {
        require(iterations++ < most_iterations, "it has used up most_iterations");
        system.multiply(product, direction);
        const double curvature = products.dot(direction, product);
        require(curvature != 0 && (last_curvature == 0 || (curvature > 0) == (last_curvature > 0)),
                "the matrix is not definite");
        last_curvature = curvature;
        adjoin::clear(queue, sum);
        adjoin::launch(queue, detail::ConjugateStep{}, x.size(), adjoin::sum_into(sum), x, residual,
                       adjoin::read_only(direction), adjoin::read_only(product),
                       static_cast<Real>(squared / curvature));
        const double before = std::exchange(squared, adjoin::to_host(queue, sum)[0]);
        detail::combine<Real>(queue, direction, 1, residual, squared / before);
      }
    }
  }
};

}  // namespace adjoin
