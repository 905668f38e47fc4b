// The custom nonbonded force: its pairs, from a neighbour list or from interaction groups.
#include <adjoin/kernels/molecular/custom/long_range.hpp>
#include <adjoin/kernels/molecular/custom/pair_energy.hpp>
#include <adjoin/kernels/molecular/custom/power_series.hpp>
#include <adjoin/kernels/molecular/system/checks.hpp>
#include <set>

namespace adjoin::molecular {
namespace {

using namespace detail;

constexpr const char* element = "CustomNonbondedForce.Particle";

// Each atom of `rows` with each of `columns`, or with each later one if they are the same. Both are sorted.
void add_block(Formulas& formulas, const CustomNonbonded& force, const Scope& scope, const std::vector<int>& rows,
               const std::vector<int>& columns, int cell) {
  if (rows.empty() || columns.empty()) return;
  Domain domain = listed_pairs(nullptr, force.method, force.cutoff, {});
  domain = {.kind = Domain::Kind::near_pairs,
            .rows = std::ssize(rows),
            .columns = std::ssize(columns),
            .cutoff = domain.cutoff,
            .periodic = is_periodic(force.method),
            .row_atoms = formulas.add_table(rows),
            .column_atoms = formulas.add_table(columns),
            .above_diagonal = &rows == &columns};
  for (const auto& [i, j] : force.exclusions) {
    for (const auto& [first, second] : {std::pair{i, j}, std::pair{j, i}}) {
      const auto row = std::ranges::lower_bound(rows, first);
      const auto column = std::ranges::lower_bound(columns, second);
      if (row != rows.end() && *row == first && column != columns.end() && *column == second)
        domain.excluded.push_back({static_cast<int>(row - rows.begin()), static_cast<int>(column - columns.begin())});
    }
  }
  const std::array<Partner, 2> partners{{{Side::row, domain.row_atoms}, {Side::column, domain.column_atoms}}};
  Stage& stage = formulas.add_stage(std::move(domain));
  const Expr r = stage.distance();
  stage.add_energy(
      cell, energy_of(force, scope.symbols(stage.graph), scope.parameters, r, partners) * (1 - faded_share(force, r)));
}

// The atoms that are in both sets meet one another only once.
void add_interaction_group(Formulas& formulas, const CustomNonbonded& force, const Scope& scope,
                           const CustomNonbonded::InteractionGroup& group, int cell) {
  const std::set<int> first(group.first.begin(), group.first.end());
  const std::set<int> second(group.second.begin(), group.second.end());
  std::vector<int> only_first;
  std::vector<int> only_second;
  std::vector<int> both;
  for (const int atom : first) (second.contains(atom) ? both : only_first).push_back(atom);
  std::ranges::set_difference(second, first, std::back_inserter(only_second));
  add_block(formulas, force, scope, only_first, {second.begin(), second.end()}, cell);
  add_block(formulas, force, scope, both, only_second, cell);
  add_block(formulas, force, scope, both, both, cell);
}

}  // namespace

Reach CustomNonbonded::reach() const { return reach_of_pairs(method, cutoff); }

void CustomNonbonded::list_parameters(ParameterList& list) {
  list_custom_parameters(list, element, parameters, tables);
}

void CustomNonbonded::check(const System& system) const {
  check_custom_parameters(name(), parameters, tables, system.atom_count());
  check_custom_pairs(name(), method, cutoff, switching_distance, exclusions, system.atom_count());
  for (std::size_t k = 0; k < interaction_groups.size(); ++k) {
    check_atoms("interaction group", k, interaction_groups[k].first, system.atom_count());
    check_atoms("interaction group", k, interaction_groups[k].second, system.atom_count());
  }
  const Scope scope(system, nullptr, element, parameters, tables);
  Stage trial;
  energy_of(*this, scope.symbols(trial.graph), scope.parameters, trial.distance(), {{{Side::row}, {Side::column}}});
}

void CustomNonbonded::prepare(ForceSetup& setup) const {
  Formulas& formulas = setup.formulas();
  Scope scope(setup.system(), &setup, element, parameters, tables);
  if (long_range_correction && is_periodic(method))
    add_long_range_step(setup, long_range_integral(*this, scope, setup.system().atom_count()));
  if (!interaction_groups.empty()) {
    scope.add_tables(formulas);
    for (const InteractionGroup& group : interaction_groups)
      add_interaction_group(formulas, *this, scope, group, setup.cell());
    return;
  }
  const Domain pairs = listed_pairs(&setup, method, cutoff, exclusions);
  const auto read = [&](const Symbols& shared, Expr r) {
    return energy_of(*this, shared, scope.parameters, r, {{{Side::row}, {Side::column}}});
  };
  if (std::optional<Series> series = as_power_series(formulas, scope, read, pairs.cutoff)) {
    series->cell = setup.cell();
    series->later_is_first = method != NonbondedMethod::no_cutoff;
    if (method != NonbondedMethod::no_cutoff && switching_distance) {
      series->switching_distance = *switching_distance;
      series->inverse_switch_width = 1 / (cutoff - *switching_distance);
    }
    formulas.add_stage(pairs).series = series;
    return;
  }
  scope.add_tables(formulas);
  Stage& stage = formulas.add_stage(pairs);
  const Expr r = stage.distance();
  stage.add_energy(setup.cell(),
                   in_reference_order(read(scope.symbols(stage.graph), r), method) * (1 - faded_share(*this, r)));
}

}  // namespace adjoin::molecular
