// Reads OpenMM's expression language into an expression graph.
#pragma once

#include <adjoin/kernels/molecular/formulas/expression_error.hpp>
#include <adjoin/kernels/molecular/formulas/geometry.hpp>
#include <string>

namespace adjoin::molecular::detail {

// The names that an expression may use, beside the built-in functions and its own sub-expressions.
struct Symbols {
  struct Function {
    std::size_t arity;
    std::function<Expr(std::span<const Expr>)> call;
    bool takes_points = false;  // If so it is called with three numbers for each argument.
  };

  template <class T>
  using ByName = std::map<std::string, T, std::less<>>;

  ByName<Expr> variables;
  ByName<Point> points;  // Such as p1, which only a function that takes points can use.
  ByName<Function> functions;
};

// The text is a formula, and then any definitions "name = formula", with semicolons between them. Each may use those
// after it. Throws `ExpressionError`.
Expr parse(Graph& graph, std::string_view text, const Symbols& symbols);

}  // namespace adjoin::molecular::detail
