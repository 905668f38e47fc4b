// Custom bonds, angles, torsions, external forces, compound bonds and bonds between centroids.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/custom/scope.hpp>
#include <adjoin/kernels/molecular/system/checks.hpp>
#include <numeric>

namespace adjoin::molecular {
namespace {

using namespace detail;
using Kind = CustomTerms::Kind;

// Members of one compound bond. OpenMM's files have an attribute for each.
constexpr int max_members = 1000;

std::string element_of(const CustomTerms& force) {
  constexpr std::array elements{"Bond", "Angle", "Torsion", "Particle", "Bond", "Bond"};
  return force.name() + '.' + elements.at(static_cast<std::size_t>(force.kind));
}

std::vector<double> weights_of(const CustomTerms::Group& group, const System& system) {
  if (!group.weights.empty()) return group.weights;
  std::vector<double> masses;
  for (const int atom : group.atoms) masses.push_back(system.masses[atom]);
  return masses;
}

void check_groups(const CustomTerms& force, const System& system) {
  for (std::size_t k = 0; k < force.groups.size(); ++k) {
    const CustomTerms::Group& group = force.groups[k];
    check_atoms("group", k, group.atoms, system.atom_count());
    const std::vector<double> weights = weights_of(group, system);
    if (weights.size() != group.atoms.size())
      throw ShapeError(fmt::format("group {} has {} atoms, and {} weights", k, group.atoms.size(), weights.size()));
    if (const double total = std::accumulate(weights.begin(), weights.end(), 0.0); total == 0 || !std::isfinite(total))
      throw ArgumentError(fmt::format("the weights of group {} add up to {}, so it has no centre", k, total));
  }
  for (std::size_t k = 0; k < force.members.size(); ++k) {
    for (const int group : force.members[k]) {
      if (group < 0 || group >= std::ssize(force.groups))
        throw IndexError(fmt::format("bond {} names group {}, and there are {} groups", k, group, force.groups.size()));
    }
  }
}

// Returns the values that hold all the centres' x, then their y and then their z.
Place add_centres(Formulas& formulas, const CustomTerms& force, const System& system) {
  std::vector<int> atoms;
  std::vector<int> groups;
  std::vector<double> shares;
  for (int number = 0; const CustomTerms::Group& group : force.groups) {
    const std::vector<double> weights = weights_of(group, system);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    atoms.insert(atoms.end(), group.atoms.begin(), group.atoms.end());
    groups.resize(atoms.size(), number++);
    for (const double weight : weights) shares.push_back(weight / total);
  }
  const Place centres = formulas.add_values(3 * std::ssize(force.groups));
  Stage& stage = formulas.add_stage({.rows = std::ssize(atoms)});
  const Expr share = stage.graph.load(at(formulas.add_constants(shares), Side::row));
  Place component = at(centres, Side::row, formulas.add_table(groups));
  for (const Expr& coordinate : position_of(stage.graph, Side::row, formulas.add_table(atoms))) {
    stage.add(component, share * coordinate);
    component.offset += static_cast<int>(force.groups.size());
  }
  return centres;
}

Symbols::Function geometry_function(std::size_t points, bool takes_points, bool periodic) {
  const auto call = [periodic](std::span<const Expr> numbers) {
    std::vector<Point> given;
    for (std::size_t k = 0; k < numbers.size(); k += 3) given.push_back({numbers[k], numbers[k + 1], numbers[k + 2]});
    return internal_coordinate(given, periodic);
  };
  return {takes_points ? points : 3 * points, call, takes_points};
}

void add_geometry(Symbols& symbols, const CustomTerms& force, std::span<const Point> points) {
  const auto name_coordinates = [&](const Point& point, const std::string& suffix) {
    for (int d = 0; d < 3; ++d) symbols.variables["xyz"[d] + suffix] = point.at(d);
  };
  if (force.kind == Kind::external) {
    name_coordinates(points[0], "");
    symbols.functions["periodicdistance"] = geometry_function(2, false, true);
  } else if (force.kind == Kind::compound_bond || force.kind == Kind::centroid_bond) {
    for (std::size_t k = 0; k < points.size(); ++k) {
      name_coordinates(points[k], std::to_string(k + 1));
      symbols.points[fmt::format("{}{}", force.kind == Kind::compound_bond ? 'p' : 'g', k + 1)] = points[k];
    }
    for (std::size_t count = 2; const std::string name : {"distance", "angle", "dihedral"}) {
      symbols.functions[name] = geometry_function(count, true, force.periodic);
      symbols.functions["point" + name] = geometry_function(count++, false, force.periodic);
    }
  } else {
    symbols.variables[force.kind == Kind::bond ? "r" : "theta"] = internal_coordinate(points, force.periodic);
  }
}

void add_stages(Formulas& formulas, const CustomTerms& force, const System& system, const ForceSetup* setup) {
  Scope scope(system, setup, element_of(force), force.parameters, force.tables);
  if (setup != nullptr) scope.add_tables(formulas);
  const Place centres = force.kind == Kind::centroid_bond ? add_centres(formulas, force, system) : Place{};
  Stage& stage = formulas.add_stage({.rows = std::ssize(force.members)});
  Graph& graph = stage.graph;
  std::vector<Point> points;
  for (int k = 0; k < force.arity(); ++k) {
    std::vector<int> members;
    for (const std::vector<int>& term : force.members) members.push_back(term[k]);
    const int table = formulas.add_table(members);
    points.push_back(force.kind == Kind::centroid_bond
                         ? load_point(graph, at(centres, Side::row, table), static_cast<int>(force.groups.size()))
                         : position_of(graph, Side::row, table));
  }
  Symbols symbols = scope.symbols(graph);
  add_variables(symbols, graph, scope.parameters, "", Side::row);
  add_geometry(symbols, force, points);
  stage.add_energy(setup == nullptr ? 0 : setup->cell(), parse(graph, force.energy, symbols));
}

}  // namespace

int CustomTerms::arity() const {
  constexpr std::array fixed{2, 3, 4, 1};
  return kind == Kind::compound_bond || kind == Kind::centroid_bond ? member_count
                                                                    : fixed.at(static_cast<std::size_t>(kind));
}

std::string CustomTerms::name() const {
  constexpr std::array names{"Bond", "Angle", "Torsion", "External", "CompoundBond", "CentroidBond"};
  return fmt::format("Custom{}Force", names.at(static_cast<std::size_t>(kind)));
}

Reach CustomTerms::reach() const {
  Reach reach{.moves = Reach::Moves::by_box_vectors};
  if (members.empty()) return reach;
  reach.periodic = kind == Kind::external ? energy.find("periodicdistance") != std::string::npos : periodic;
  if (kind >= Kind::external && mentions_coordinates(energy)) reach.moves = Reach::Moves::none;
  const auto join = [&](const std::vector<int>& atoms) {
    for (const int atom : atoms) reach.joined.push_back({atoms[0], atom});
  };
  for (const Group& group : groups) join(group.atoms);
  if (periodic) return reach;
  for (std::vector<int> term : members) {
    // A force that has not been checked may name a group that it lacks.
    const auto has_atoms = [&](int group) {
      return group >= 0 && group < std::ssize(groups) && !groups[group].atoms.empty();
    };
    for (int& member : term)
      member = kind == Kind::centroid_bond && has_atoms(member) ? groups[member].atoms[0] : member;
    join(term);
  }
  return reach;
}

void CustomTerms::list_parameters(ParameterList& list) {
  list_custom_parameters(list, element_of(*this), parameters, tables);
}

void CustomTerms::check(const System& system) const {
  if (arity() < 1 || arity() > max_members)
    throw ArgumentError(fmt::format("{} has {} members in a bond, and may have 1 to {}", name(), arity(), max_members));
  for (std::size_t k = 0; k < members.size(); ++k) {
    if (std::ssize(members[k]) != arity())
      throw ShapeError(
          fmt::format("term {} of {} has {} members, and needs {}", k, name(), members[k].size(), arity()));
    if (kind != Kind::centroid_bond) check_atoms("term", k, members[k], system.atom_count());
  }
  if (kind != Kind::centroid_bond && !groups.empty()) throw ArgumentError(name() + " has no use for groups");
  if (kind == Kind::centroid_bond) check_groups(*this, system);
  check_custom_parameters(name(), parameters, tables, std::ssize(members));
  Formulas trial;
  add_stages(trial, *this, system, nullptr);
}

void CustomTerms::prepare(ForceSetup& setup) const {
  if (!members.empty()) add_stages(setup.formulas(), *this, setup.system(), &setup);
}

}  // namespace adjoin::molecular
