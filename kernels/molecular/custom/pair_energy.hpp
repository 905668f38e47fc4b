// The energy of a pair under a custom nonbonded force, which its stages and its long-range correction share.
#pragma once

#include <adjoin/kernels/molecular/custom/scope.hpp>

namespace adjoin::molecular::detail {

// One of a pair's two atoms, as a stage finds its parameters.
struct Partner {
  Side side;
  int table = no_table;
};

inline Expr energy_of(const CustomNonbonded& force, const Symbols& shared,
                      std::span<const std::pair<std::string, Place>> parameters, Expr r,
                      const std::array<Partner, 2>& partners) {
  Graph& graph = *r.graph;
  Symbols symbols = shared;
  for (const std::string suffix : {"1", "2"}) {
    const auto [side, table] = partners.at(suffix == "1" ? 0 : 1);
    add_variables(symbols, graph, parameters, suffix, side, table);
    Symbols of_atom = shared;
    add_variables(of_atom, graph, parameters, "", side, table);
    for (const auto& [name, expression] : force.computed_values)
      symbols.variables[name + suffix] = parse(graph, expression, of_atom);
  }
  symbols.variables["r"] = r;
  return parse(graph, force.energy, symbols);
}

// The share of the energy that the switch takes away.
inline Expr faded_share(const CustomNonbonded& force, Expr r) {
  if (force.method == NonbondedMethod::no_cutoff || !force.switching_distance) return r.graph->constant(0);
  const double start = *force.switching_distance;
  const Expr t = 1 / (force.cutoff - start) * maximum(r - start, r.graph->constant(0));
  return power(t, 3) * (t * (6 * t - 15) + 10);
}

}  // namespace adjoin::molecular::detail
