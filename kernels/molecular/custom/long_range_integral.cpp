// Writes the long-range correction of a custom nonbonded force as formulas.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/custom/long_range.hpp>
#include <adjoin/kernels/molecular/custom/pair_energy.hpp>
#include <adjoin/kernels/molecular/custom/quadrature.hpp>
#include <set>

namespace adjoin::molecular::detail {
namespace {

// The pairs of classes are listed, so their number is bounded.
constexpr int max_classes = 4096;

// Whether r enters the energy only through sums, products and powers. It says no wherever it cannot
// tell, as for 1 / (r + 1).
bool has_only_powers_of(Expr r, Expr energy) {
  enum Form : std::uint8_t { constant, one_power, sum_of_powers, other };
  const Graph& graph = *r.graph;
  std::vector<Form> forms(graph.size());
  for (int id = 0; id < graph.size(); ++id) {
    const auto form_of = [&](int k) {
      return graph[id].operands.at(k) < 0 ? constant : forms[graph[id].operands.at(k)];
    };
    Form& form = forms[id] = id == r.id ? one_power : std::max({form_of(0), form_of(1), form_of(2)});
    if (form == constant || id == r.id) continue;
    switch (graph[id].op) {
      case Op::affine:
      case Op::combine:
        if (graph[id].l != 0) form = std::max(form, sum_of_powers);
        break;
      case Op::multiply:
      case Op::integer_power:
        break;
      case Op::divide:
        if (form_of(1) > one_power) form = other;
        break;
      case Op::reciprocal:
      case Op::sqrt:
      case Op::power:
        if (form > one_power || form_of(1) != constant) form = other;
        break;
      default:
        form = other;
    }
  }
  return forms[energy.id] != other;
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
    is_sum_of_powers_ = has_only_powers_of(r, energy);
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

  [[nodiscard]] bool is_sum_of_powers() const override { return is_sum_of_powers_; }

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

    // The node at infinity has no weight. The other ends move inward by a hair, since an energy may jump or be singular
    // there.
    constexpr double hair = 1e-13;
    const Expr inverse = 1 / select(t, t, graph.constant(1));
    Expr r = force_.cutoff * (1 + hair) * power(inverse, 2);
    Expr dr = or_zero(t, 2 * force_.cutoff * power(inverse, 3));
    if (const auto start = force_.switching_distance) {
      const Expr is_switched = of_column(switched);
      const double length = force_.cutoff - *start;
      r = select(is_switched, length * (1 - 2 * hair) * t + (*start + length * hair), r);
      dr = select(is_switched, length * faded_share(force_, r), dr);
    }
    return {r, power(r, 2) * dr * (width * of_column(weights))};
  }

  CustomNonbonded force_;  // Without its lists.
  Scope scope_;
  bool is_sum_of_powers_;
  int group_count_ = 0;
  std::vector<std::set<int>> sets_of_atom_;  // Group g has the sets 2 g and 2 g + 1.
  // Where the parameters start that the energy uses, and those in which it has a slope.
  std::set<int> used_;
  std::set<int> smooth_;
};

}  // namespace

std::shared_ptr<const LongRangeIntegral> long_range_integral(const CustomNonbonded& force, const Scope& scope,
                                                             Index atom_count) {
  return std::make_shared<Integral>(force, scope, atom_count);
}

}  // namespace adjoin::molecular::detail
