// The custom generalised Born force: a stage for each computed value, and one for the energies over each domain.
#include <adjoin/kernels/molecular/custom/scope.hpp>

namespace adjoin::molecular {
namespace {

using namespace detail;
using Over = CustomGeneralizedBorn::Over;

constexpr const char* element = "CustomGBForce.Particle";

void add_stages(Formulas& formulas, const CustomGeneralizedBorn& force, const System& system, const ForceSetup* setup) {
  Scope scope(system, setup, element, force.parameters, force.tables);
  if (setup != nullptr) scope.add_tables(formulas);
  std::vector<std::pair<std::string, Place>> arrays = scope.parameters;

  const auto add_stage = [&](Over over) -> Stage& {
    if (over == Over::atoms) return formulas.add_stage({.rows = system.atom_count()});
    return formulas.add_stage(listed_pairs(setup, force.method, force.cutoff,
                                           over == Over::pairs ? force.exclusions : std::span<const Vec<int, 2>>()));
  };
  const auto read = [&](Stage& stage, const std::string& expression) {
    Graph& graph = stage.graph;
    Symbols symbols = scope.symbols(graph);
    if (stage.domain.kind == Domain::Kind::rows) {
      add_variables(symbols, graph, arrays, "", Side::row);
      for (int d = 0; d < 3; ++d) symbols.variables[{"xyz"[d]}] = position_of(graph, Side::row).at(d);
    } else {
      add_variables(symbols, graph, arrays, "1", Side::row);
      add_variables(symbols, graph, arrays, "2", Side::column);
      symbols.variables["r"] = stage.distance();
    }
    return parse(graph, expression, symbols);
  };

  for (const auto& [name, expression, over] : force.values) {
    Stage& stage = add_stage(over);
    const Expr value = read(stage, expression);
    const Place& array = arrays.emplace_back(name, formulas.add_values(system.atom_count())).second;
    stage.add(at(array, Side::row), value);
    if (over != Over::atoms) stage.add(at(array, Side::column), mirrored(value));
  }
  for (const Over over : {Over::atoms, Over::pairs, Over::all_pairs}) {
    if (std::ranges::count(force.terms, over, &CustomGeneralizedBorn::Term::over) == 0) continue;
    Stage& stage = add_stage(over);
    Expr energy = stage.graph.constant(0);
    for (const auto& term : force.terms) energy = term.over == over ? energy + read(stage, term.expression) : energy;
    stage.add_energy(setup == nullptr ? 0 : setup->cell(),
                     over == Over::atoms ? energy : in_reference_order(energy, force.method));
  }
}

}  // namespace

Reach CustomGeneralizedBorn::reach() const {
  Reach reach = reach_of_pairs(method, cutoff);
  const auto is_external = [](const auto& part) {
    return part.over == Over::atoms && mentions_coordinates(part.expression);
  };
  if (std::ranges::any_of(values, is_external) || std::ranges::any_of(terms, is_external))
    reach.moves = Reach::Moves::none;
  return reach;
}

void CustomGeneralizedBorn::list_parameters(ParameterList& list) {
  list_custom_parameters(list, element, parameters, tables);
}

void CustomGeneralizedBorn::check(const System& system) const {
  check_custom_parameters(name(), parameters, tables, system.atom_count());
  check_custom_pairs(name(), method, cutoff, {}, exclusions, system.atom_count());
  Formulas trial;
  add_stages(trial, *this, system, nullptr);
}

void CustomGeneralizedBorn::prepare(ForceSetup& setup) const {
  add_stages(setup.formulas(), *this, setup.system(), &setup);
}

}  // namespace adjoin::molecular
