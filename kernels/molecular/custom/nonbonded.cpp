// The custom nonbonded force: its pairs, from a neighbour list or from interaction groups, and its long-range integral.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/custom/long_range.hpp>
#include <adjoin/kernels/molecular/custom/power_series.hpp>
#include <adjoin/kernels/molecular/custom/quadrature.hpp>
#include <adjoin/kernels/molecular/system/checks.hpp>
#include <set>

namespace adjoin::molecular {
namespace {

using namespace detail;
using Arrays = std::span<const std::pair<std::string, Place>>;

constexpr const char* element = "CustomNonbondedForce.Particle";

// The pairs of classes are listed, so their number is bounded.
constexpr int max_classes = 4096;

// One of a pair's two atoms, as a stage finds its parameters.
struct Partner {
  Side side;
  int table = no_table;
};

Expr energy_of(const CustomNonbonded& force, const Symbols& shared, Arrays parameters, Expr r,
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
Expr faded_share(const CustomNonbonded& force, Expr r) {
  if (force.method == NonbondedMethod::no_cutoff || !force.switching_distance) return r.graph->constant(0);
  const double start = *force.switching_distance;
  const Expr t = 1 / (force.cutoff - start) * maximum(r - start, r.graph->constant(0));
  return power(t, 3) * (t * (6 * t - 15) + 10);
}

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

class Integral final : public LongRangeIntegral {
 public:
  Integral(const CustomNonbonded& force, Scope scope, Index atom_count)
      : scope_(std::move(scope)), sets_of_atom_(atom_count) {
    force_ = {.energy = force.energy,
              .method = force.method,
              .cutoff = force.cutoff,
              .switching_distance = force.switching_distance,
              .computed_values = force.computed_values};
    for (const auto& [first, second] : force.interaction_groups) {
      for (const int atom : first) sets_of_atom_[atom].insert(2 * group_count_);
      for (const int atom : second) sets_of_atom_[atom].insert(2 * group_count_ + 1);
      ++group_count_;
    }
    Graph graph;
    const Expr r = graph.insert({.op = Op::squared_distance});
    const Expr energy = energy_of(force_, scope_.symbols(graph), scope_.parameters, r, {{{Side::row}, {Side::column}}});
    const std::vector<bool> needed = graph.needed_for({&energy, 1});
    for (int id = 0; id < graph.size(); ++id) {
      if (needed[id] && graph[id].op == Op::load && graph[id].place.side != Side::none)
        used_.insert(graph[id].place.offset);
    }
    const auto is_own = [](const Node& node) { return node.op == Op::load && node.place.side != Side::none; };
    for (const Partial& partial : differentiate(std::array{Partial{energy, graph.constant(1)}}, is_own))
      smooth_.insert(graph[partial.node.id].place.offset);
  }

  [[nodiscard]] std::vector<int> classes_of(std::span<const double> numbers, int parts,
                                            bool by_tangents) const override {
    std::map<std::pair<std::vector<std::int64_t>, std::set<int>>, int> numbered;
    std::vector<int> classes;
    for (std::size_t atom = 0; atom < sets_of_atom_.size(); ++atom) {
      std::vector<std::int64_t> key;
      for (const int first : used_) {
        for (const double number :
             numbers.subspan((first + atom) * parts, by_tangents && smooth_.contains(first) ? parts : 1))
          key.push_back(std::bit_cast<std::int64_t>(number + 0.0));
      }
      classes.push_back(numbered.try_emplace({std::move(key), sets_of_atom_[atom]}, numbered.size()).first->second);
    }
    if (numbered.size() > max_classes) {
      throw ArgumentError(
          fmt::format("the long-range correction of a CustomNonbondedForce has {} classes of atoms with "
                      "different parameters, and the limit is {}",
                      numbered.size(), max_classes));
    }
    return classes;
  }

  [[nodiscard]] std::shared_ptr<Formulas> formulas(const std::vector<int>& classes, Index interval) const override {
    auto formulas = std::make_shared<Formulas>();
    std::vector<int> first_atoms;
    std::vector<double> sizes;
    for (int atom = 0; atom < std::ssize(classes); ++atom) {
      if (classes[atom] == std::ssize(sizes)) {
        first_atoms.push_back(atom);
        sizes.push_back(0);
      }
      ++sizes[classes[atom]];
    }
    Scope scope = scope_;
    scope.add_tables(*formulas);
    const auto means = add_means(*formulas, classes, first_atoms, sizes);

    const auto atoms = static_cast<double>(classes.size());
    std::array<std::vector<int>, 2> pairs;
    std::vector<double> weights;
    for (int a = 0; a < std::ssize(sizes); ++a) {
      for (int b = a; b < std::ssize(sizes); ++b) {
        const double count =
            pair_count(sets_of_atom_[first_atoms[a]], sets_of_atom_[first_atoms[b]], sizes[a], sizes[b], a == b);
        if (count == 0) continue;
        pairs[0].push_back(a);
        pairs[1].push_back(b);
        weights.push_back(4 * std::numbers::pi * atoms / (atoms + 1) * count);
      }
    }
    Stage& stage = formulas->add_stage({.kind = Domain::Kind::grid, .rows = std::ssize(weights)});
    const auto [r, measure] = add_nodes(*formulas, stage, interval);
    const Expr energy =
        energy_of(force_, scope.symbols(stage.graph), means, r,
                  {{{Side::row, formulas->add_table(pairs[0])}, {Side::row, formulas->add_table(pairs[1])}}});
    stage.add_energy(0, stage.graph.load(at(formulas->add_constants(weights), Side::row)) * (measure * energy));
    return formulas;
  }

 private:
  // A mean is summed as differences from the class's first atom, so that it is exact, as a test of equality needs.
  std::vector<std::pair<std::string, Place>> add_means(Formulas& formulas, const std::vector<int>& classes,
                                                       const std::vector<int>& first_atoms,
                                                       const std::vector<double>& sizes) const {
    std::vector<int> firsts;
    for (const int number : classes) firsts.push_back(first_atoms[number]);
    const int class_table = formulas.add_table(classes);
    const int first_of_atom = formulas.add_table(firsts);
    const int first_of_class = formulas.add_table(first_atoms);
    const Place class_sizes = at(formulas.add_constants(sizes), Side::row, class_table);
    Stage& starts = formulas.add_stage({.rows = std::ssize(sizes)});
    Stage& rest = formulas.add_stage({.rows = std::ssize(classes)});
    std::vector<std::pair<std::string, Place>> means;
    for (const auto& [name, values] : scope_.parameters) {
      const Place& mean = means.emplace_back(name, formulas.add_values(std::ssize(sizes))).second;
      starts.add(at(mean, Side::row), starts.graph.load(at(values, Side::row, first_of_class)));
      const Expr difference =
          rest.graph.load(at(values, Side::row)) - rest.graph.load(at(values, Side::row, first_of_atom));
      rest.add(at(mean, Side::row, class_table), difference / rest.graph.load(class_sizes));
    }
    return means;
  }

  // Without interaction groups, OpenMM counts each atom's pair with itself too.
  [[nodiscard]] double pair_count(const std::set<int>& sets_of_a, const std::set<int>& sets_of_b, double a, double b,
                                  bool same) const {
    if (group_count_ == 0) return same ? a * (a + 1) / 2 : a * b;
    std::set<int> groups;
    for (const int set : sets_of_a) {
      if (sets_of_b.contains(set ^ 1)) groups.insert(set / 2);
    }
    return static_cast<double>(groups.size()) * (same ? a * (a - 1) / 2 : a * b);
  }

  // Gives the stage a column for each node of the rule, and returns its distance and its weight in an integral of r²
  // dr. Beyond the cutoff the variable t is √(cutoff / r), in which a power of r is a polynomial. A switch has a second
  // set of columns, whose r runs from its start to the cutoff.
  [[nodiscard]] std::array<Expr, 2> add_nodes(Formulas& formulas, Stage& stage, Index interval) const {
    const QuadratureRule rule = lobatto_rule();
    std::vector<double> nodes;
    std::vector<double> weights;
    std::vector<double> switched;
    for (int set = 0; set < (force_.switching_distance ? 2 : 1); ++set) {
      nodes.insert(nodes.end(), rule.nodes.begin(), rule.nodes.end());
      weights.insert(weights.end(), rule.weights.begin(), rule.weights.end());
      switched.resize(nodes.size(), set);
    }
    stage.domain.columns = std::ssize(nodes);
    Graph& graph = stage.graph;
    const auto of_column = [&](std::span<const double> numbers) {
      return graph.load(at(formulas.add_constants(numbers), Side::column));
    };
    const Expr width = graph.load(parameters_from(interval + 1));
    const Expr t = graph.load(parameters_from(interval)) + width * of_column(nodes);

    // The node at infinity has no weight. That at the cutoff lies just beyond it, where `step(cutoff - r)` is 0.
    const Expr inverse = 1 / select(t, t, graph.constant(1));
    Expr r = force_.cutoff * (1 + 1e-13) * power(inverse, 2);
    Expr dr = or_zero(t, 2 * force_.cutoff * power(inverse, 3));
    if (const auto start = force_.switching_distance) {
      const Expr is_switched = of_column(switched);
      const double length = force_.cutoff - *start;
      r = select(is_switched, length * t + *start, r);
      dr = select(is_switched, length * faded_share(force_, r), dr);
    }
    return {r, power(r, 2) * dr * (width * of_column(weights))};
  }

  CustomNonbonded force_;  // Without its lists.
  Scope scope_;
  int group_count_ = 0;
  std::vector<std::set<int>> sets_of_atom_;  // Group g has the sets 2 g and 2 g + 1.
  // Where the parameters start that the energy uses, and those in which it has a slope.
  std::set<int> used_;
  std::set<int> smooth_;
};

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
    add_long_range_step(setup, std::make_shared<Integral>(*this, scope, setup.system().atom_count()));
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
