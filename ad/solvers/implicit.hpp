// Linear solves and roots as steps of a program. Their derivatives come from the equation, not from the iterations.
//
// The unknowns x obey f(x, p) = b, where p are the parameters, and b is zero for a root. With J the Jacobian of f in x,
//   forward mode solves J dx = db - (∂f/∂p) dp, and
//   reverse mode solves Jᵀ λ = x̄, and adds λ to b̄ and -(∂f/∂p)ᵀ λ to p̄.
// A solve is two operations of the program. `FindSolution` stores x as a constant, and `AttachDerivatives` changes no
// value, so the way back finds the solution still in place when it comes to that one.
#pragma once

#include <adjoin/ad/solvers/captures.hpp>
#include <adjoin/ad/solvers/linear_solver.hpp>
#include <tuple>

namespace adjoin {

/// Newton's method with a line search. It has converged once a step is at most `tolerance` times the length of the
/// unknowns, or of their first guess; 0 stands for the square root of the precision.
template <class Solver = ConjugateGradient>
struct Newton {
  double tolerance = 0;
  int most_iterations = 50;
  Solver linear_solver{};
};

namespace detail {

template <class Solver>
concept AssumesSymmetry = requires { requires Solver::is_symmetric; };

// f(x, p) = b, with the linear solver for its Jacobian. `Unknowns` and the parameters are spans.
template <bool IsLinear, class Function, class Solver, class Unknowns, class... Parameters>
struct Equation {
  using Element = typename Unknowns::Element;
  using Real = real_t<Element>;
  using Vector = Span<Real>;
  using ConstVector = Span<const Real>;
  static constexpr bool is_linear = IsLinear;
  static constexpr std::string_view name = IsLinear ? "adjoin::solve_linear" : "adjoin::solve_root";

  Function function;
  Solver solver;
  Unknowns x;
  ConstVector b;  // Empty for a root.
  std::tuple<Parameters...> parameters;

  Vector unknowns() const { return detail::as_reals(x); }
  Array<Real> new_vector(Queue& queue) const { return adjoin::zeros<Real>(queue, unknowns().size()); }

  // On a queue or in a program.
  void evaluate(AnyQueue auto& queue, Vector result, ConstVector at) const {
    const auto shaped = [&](ConstVector reals) {
      return Unknowns(reinterpret_cast<Element*>(const_cast<Real*>(reals.data())), x.layout());
    };
    adjoin::clear(queue, shaped(result));
    std::apply([&](const auto&... all) { function(queue, shaped(result), adjoin::read_only(shaped(at)), all...); },
               parameters);
  }

  template <class Visit>
  void for_each_varying(const Visit& visit) const {
    [[maybe_unused]] const auto one = [&]<class Parameter>([[maybe_unused]] const Parameter& parameter) {
      if constexpr (Varies<Parameter>) visit(parameter);
    };
    std::apply([&](const auto&... all) { (one(all), ...); }, parameters);
  }

  // Runs f at x as a program of its own. `seed` and `take` get its shadows, and the memory of its result.
  template <bool Adjoints, class Seed, class Take>
  void differentiate(Queue& queue, const Seed& seed, const Take& take) const {
    Array<Real> values(queue, unknowns().size());
    const auto shadows_of = [](ProgramRun& run) -> ShadowMemory& {
      return Adjoints ? run.shadows().adjoints : run.shadows().tangents;
    };
    detail::run_program<!Adjoints, Adjoints>(
        queue, [&](auto& recorder) { evaluate(recorder, values, unknowns()); }, Leave::results,
        [&](ProgramRun& run) {
          run.add_input(detail::use_of(x));
          for_each_varying([&](const auto& parameter) { run.add_input(detail::use_of(parameter)); });
          if (!Adjoints) seed(shadows_of(run), values.span());
        },
        [&](ProgramRun& run) {
          if (Adjoints) seed(shadows_of(run), values.span());
        },
        [&](ProgramRun& run) { take(shadows_of(run), values.span()); });
  }

  void multiply(Queue& queue, Vector product, ConstVector by) const {
    if constexpr (IsLinear) {
      evaluate(queue, product, by);
    } else {
      differentiate<false>(
          queue, [&](ShadowMemory& tangents, Vector /*values*/) { adjoin::copy(queue, tangents.of(unknowns()), by); },
          [&](ShadowMemory& tangents, Vector values) { adjoin::copy(queue, product, tangents.of(values)); });
    }
  }

  // `take_more` gets the adjoints of the parameters.
  template <class Take = Ignore>
  void multiply_transposed(Queue& queue, Vector product, ConstVector by, const Take& take_more = {}) const {
    differentiate<true>(
        queue, [&](ShadowMemory& adjoints, Vector values) { adjoin::copy(queue, adjoints.of(values), by); },
        [&](ShadowMemory& adjoints, Vector /*values*/) {
          adjoin::copy(queue, product, adjoints.of(unknowns()));
          take_more(adjoints);
        });
  }

  // No solver is taken at its word. The factor allows for another order of rounding than its own.
  void require_solved(Queue& queue, Vector product, ConstVector right, std::string_view cause) const {
    Products<Real> products(queue);
    detail::combine<Real>(queue, product, -1, right, 1);
    const double miss = products.norm(product);
    const double size = products.norm(right);
    const double tolerance = detail::tolerance_for<Real>(solver.tolerance);
    if (!(miss <= 10 * tolerance * size)) detail::throw_not_converged(name, cause, miss / size, tolerance);
  }

  // Solves J solution = right.
  void solve(Queue& queue, Vector solution, ConstVector right) const {
    const LinearSystem<Real> system{[&](Vector product, ConstVector by) { multiply(queue, product, by); }};
    solver(queue, system, solution, right);
    Array<Real> product = new_vector(queue);
    multiply(queue, product, solution);
    require_solved(queue, product, right, "the solver has not solved the system");
  }
};

template <class Equation>
void find_root(Queue& queue, const Equation& equation, double asked, int most_iterations) {
  using Real = typename Equation::Real;
  constexpr int most_halvings = 30;
  const double tolerance = detail::tolerance_for<Real>(asked);
  const auto x = equation.unknowns();
  Array<Real> residual = equation.new_vector(queue);
  Array<Real> step = equation.new_vector(queue);
  Array<Real> trial = equation.new_vector(queue);
  Products<Real> products(queue);
  const double first_size = products.norm(x);
  double error = 1;
  const auto require = [&](bool holds, std::string_view cause) {
    if (!holds) detail::throw_not_converged(Equation::name, cause, error, tolerance);
  };

  equation.evaluate(queue, residual, x);
  double miss = products.norm(residual);
  require(std::isfinite(miss), "the residual of the first guess is not finite");
  for (int iteration = 0; miss > 0; ++iteration) {
    require(iteration < most_iterations, "Newton's method has used up most_iterations");
    adjoin::clear(queue, step);
    equation.solve(queue, step, residual);
    error = products.norm(step) / std::max(products.norm(x), first_size);
    if (error <= tolerance) return detail::combine<Real>(queue, x, -1, step, 1);
    const double before = miss;
    for (int halvings = 0; !(miss < before); ++halvings) {
      require(halvings < most_halvings, "no part of Newton's step makes the residual smaller");
      adjoin::copy(queue, trial, x);
      detail::combine<Real>(queue, trial, -std::ldexp(1.0, -halvings), step, 1);
      equation.evaluate(queue, residual, trial);
      miss = products.norm(residual);
    }
    adjoin::copy(queue, x, trial);
  }
}

template <class Equation>
struct FindSolution {
  static constexpr const char* label = "adjoin::solve";
  Equation equation;
  double tolerance;  // These two are Newton's.
  int most_iterations;

  void run(Queue& queue) const {
    if (equation.x.size() == 0) return;
    if constexpr (Equation::is_linear) {
      equation.solve(queue, equation.unknowns(), equation.b);
    } else {
      detail::find_root(queue, equation, tolerance, most_iterations);
    }
  }
  void forward(Queue& queue, ListedShadows& tangents) const { adjoin::clear(queue, tangents.of(equation.x)); }
  void reverse(Queue& queue, ListedShadows& adjoints) const { adjoin::clear(queue, adjoints.of(equation.x)); }
};

struct Subtract {
  static constexpr const char* label = "adjoin::solve::subtract";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto from) const {
    const auto at = detail::as_position(item.indices());
    to.add(at, detail::negated(from[at]));
  }
};

template <class Equation>
struct AttachDerivatives {
  static constexpr const char* label = "adjoin::solve::derivative";
  using Real = typename Equation::Real;
  using Vector = Span<Real>;
  Equation equation;

  void run(Queue& /*queue*/) const {}

  void forward(Queue& queue, ListedShadows& tangents) const {
    Array<Real> right = equation.new_vector(queue);
    if constexpr (Equation::is_linear) adjoin::copy(queue, right, tangents.of(equation.b));
    equation.template differentiate<false>(
        queue,
        [&](ShadowMemory& inner, Vector /*values*/) {
          equation.for_each_varying(
              [&](const auto& parameter) { adjoin::copy(queue, inner.of(parameter), tangents.of(parameter)); });
        },
        [&](ShadowMemory& inner, Vector values) { detail::combine<Real>(queue, right, -1, inner.of(values), 1); });
    equation.solve(queue, tangents.of(equation.unknowns()), right);
  }

  void reverse(Queue& queue, ListedShadows& adjoints) const {
    constexpr bool is_symmetric = AssumesSymmetry<decltype(equation.solver)>;
    const Vector seeds = adjoints.of(equation.unknowns());
    const LinearSystem<Real> system{.multiply =
                                        [&](Vector product, Span<const Real> by) {
                                          is_symmetric ? equation.multiply(queue, product, by)
                                                       : equation.multiply_transposed(queue, product, by);
                                        },
                                    .is_transposed = !is_symmetric};
    Array<Real> multipliers = equation.new_vector(queue);
    equation.solver(queue, system, multipliers.span(), Span<const Real>(seeds));

    // The pass that gives the parameters their adjoints also gives Jᵀ λ, which shows whether λ is right.
    Array<Real> product = equation.new_vector(queue);
    equation.multiply_transposed(queue, product, multipliers, [&](ShadowMemory& inner) {
      equation.for_each_varying([&](const auto& parameter) {
        // Parameters may overlap, so each adjoint is taken away as it is added.
        const auto found = inner.of(parameter);
        adjoin::launch(queue, Subtract{}, found.extents(), adjoints.of(parameter), adjoin::read_only(found));
        adjoin::clear(queue, found);
      });
    });
    equation.require_solved(
        queue, product, seeds,
        is_symmetric ? "the solver needs a symmetric matrix, and the adjoint equation shows that this one is not"
                     : "the solver has not solved the transposed system");
    if constexpr (Equation::is_linear) detail::combine<Real>(queue, adjoints.of(equation.b), 1, multipliers, 1);
  }
};

// Arrays become read-only spans, and anything else stays as it is.
template <class Parameter>
auto as_parameter(const Parameter& parameter) {
  if constexpr (ArrayLike<Parameter>)
    return adjoin::read_only(parameter);
  else
    return parameter;
}

template <class Parameter>
auto arrays_among([[maybe_unused]] const Parameter& parameter) {
  if constexpr (ArrayLike<Parameter>)
    return std::tuple{parameter};
  else
    return std::tuple{};
}

template <class Q, class Equation>
void run_solve(Q& queue, const Equation& equation, double tolerance, int most_iterations) {
  const auto record = [&](const auto&... arrays) {
    if ((detail::overlap(detail::footprint_of(equation.x), detail::footprint_of(arrays)) || ...))
      throw ArgumentError(
          detail::joined(Equation::name, ": the unknowns share memory with another argument; copy that first"));
    if constexpr (Recording<Q>) {
      detail::require_no_captures(RecorderAccess::run(queue), Equation::name, {detail::bytes_of(arrays)...}, [&] {
        Queue& plain = queue.unrecorded();
        auto result = equation.new_vector(plain);
        auto at = equation.new_vector(plain);
        {
          const Observing unobserved(nullptr);
          adjoin::copy(plain, at, equation.unknowns());
        }
        equation.evaluate(plain, result, at);
      });
    }
    adjoin::run_operation(queue, FindSolution<Equation>{equation, tolerance, most_iterations}, equation.x, arrays...);
    if constexpr (Recording<Q>)
      adjoin::run_operation(queue, AttachDerivatives<Equation>{equation}, equation.x, arrays...);
  };
  std::apply(
      [&](const auto&... all) {
        std::apply(record, std::tuple_cat(std::tuple{equation.b}, detail::arrays_among(all)...));
      },
      equation.parameters);
}

template <class Parameter>
concept SolveParameter =
    DenseArray<Parameter> || (!HasMemory<ArgumentType<Parameter>> && std::is_trivially_copyable_v<Parameter>);

}  // namespace detail

/// Solves A x = b, from the guess that x holds. `multiply(q, y, x, parameters...)` is a program that adds A x to y, or
/// stores it there. It gets each array as a span, and must capture none that has derivatives. Throws
/// `ConvergenceError`.
template <AnyQueue Q, std::copy_constructible Multiply, detail::RealVector X, detail::RealVector B,
          LinearSolver<real_t<detail::ElementOf<X>>> Solver, detail::SolveParameter... Parameters>
  requires std::same_as<detail::ElementOf<X>, detail::ElementOf<B>>
void solve_linear(Q& queue, const Multiply& multiply, X&& x, const B& b, const Solver& solver,
                  const Parameters&... parameters) {
  adjoin::require_size("adjoin::solve_linear", "b", detail::flat(b).size(), detail::flat(x).size());
  using Equation =
      detail::Equation<true, Multiply, Solver, detail::SpanType<X>, decltype(detail::as_parameter(parameters))...>;
  detail::run_solve(
      queue, Equation{multiply, solver, adjoin::span_of(x), detail::as_reals(b), {detail::as_parameter(parameters)...}},
      0, 0);
}

/// Finds the x at which a residual vanishes, from the guess that x holds. `residual(q, r, x, parameters...)` is a
/// program that adds the residual to r, or stores it there; the rest is as for `solve_linear`.
template <AnyQueue Q, std::copy_constructible Residual, detail::RealVector X,
          LinearSolver<real_t<detail::ElementOf<X>>> Solver, detail::SolveParameter... Parameters>
void solve_root(Q& queue, const Residual& residual, X&& x, const Newton<Solver>& newton,
                const Parameters&... parameters) {
  using Equation =
      detail::Equation<false, Residual, Solver, detail::SpanType<X>, decltype(detail::as_parameter(parameters))...>;
  detail::run_solve(
      queue, Equation{residual, newton.linear_solver, adjoin::span_of(x), {}, {detail::as_parameter(parameters)...}},
      newton.tolerance, newton.most_iterations);
}

}  // namespace adjoin
