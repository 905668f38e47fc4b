// Turns results of an expression graph into a routine of the register machine.
#pragma once

#include <adjoin/kernels/molecular/formulas/bytecode.hpp>
#include <adjoin/kernels/molecular/formulas/stages.hpp>
#include <optional>

namespace adjoin::molecular::detail {

// What one routine computes. Outputs to positions come in threes, one for each axis.
struct Task {
  Stage* stage;
  std::vector<Output> outputs{};
  std::vector<Partial> scattered{};  // Lookups, each with what is added at the element that it looks up.
  std::vector<Place> scattered_to{};
  std::optional<Expr> pair_slope{};  // In the squared distance.

  [[nodiscard]] std::vector<Expr> roots() const;
};

// Appends the routine to the plan, and returns how many registers it needs.
int assemble(const Task& task, Plan& plan);

// The same for a series. Each of its sums is given as its register and the place to which it goes.
int assemble(const Series& series, std::span<const std::pair<int, Place>> sums, Plan& plan);

}  // namespace adjoin::molecular::detail
