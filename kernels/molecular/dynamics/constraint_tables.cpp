// Checks the constraints, and divides them into clusters and networks.
#include <fmt/format.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/dynamics/constraint_tables.hpp>
#include <adjoin/kernels/molecular/system/checks.hpp>
#include <adjoin/kernels/molecular/system/components.hpp>
#include <cmath>
#include <set>

namespace adjoin::molecular::detail {
namespace {

using Constraints = std::vector<Constraint>;

Constraints checked_constraints(const System& system, std::span<const double> inverse_masses) {
  if (system.constraint_count > std::ssize(system.constraints)) {
    throw ArgumentError(fmt::format("the system counts {} constraints, and its `constraints` lists {}",
                                    system.constraint_count, system.constraints.size()));
  }
  Constraints kept;
  std::set<std::pair<int, int>> pairs;
  for (std::size_t k = 0; k < system.constraints.size(); ++k) {
    const Constraint& constraint = system.constraints[k];
    check_atoms("constraint", k, constraint.atoms.components, system.atom_count());
    const int first = constraint.atoms[0];
    const int second = constraint.atoms[1];
    const auto refuse = [&](std::string_view why) {
      throw ArgumentError(fmt::format("constraint {}, between atoms {} and {}, {}", k, first, second, why));
    };
    if (first == second) refuse("joins an atom to itself");
    if (!(constraint.distance > 0) || !std::isfinite(constraint.distance))
      refuse(fmt::format("has the distance {}, which must be positive and finite", constraint.distance));
    if (!pairs.emplace(std::minmax(first, second)).second) refuse("repeats an earlier one");
    if ((inverse_masses[first] == 0) != (inverse_masses[second] == 0)) refuse("joins an atom with mass to one without");
    if (inverse_masses[first] > 0) kept.push_back(constraint);
  }
  return kept;
}

bool has_atom(const Constraint& constraint, int atom) {
  return constraint.atoms[0] == atom || constraint.atoms[1] == atom;
}

int partner_of(const Constraint& constraint, int atom) { return constraint.atoms[0] + constraint.atoms[1] - atom; }

class TableBuilder {
 public:
  explicit TableBuilder(std::span<const double> inverse_masses) : inverse_masses_(inverse_masses) {}

  // `atoms` are in ascending order.
  void add(const std::vector<int>& atoms, const Constraints& constraints) {
    if (atoms.size() == 3 && constraints.size() == 3) return add_triangle(atoms, constraints);
    const auto centre = std::ranges::find_if(atoms, [&](int atom) {
      return std::ranges::all_of(constraints, [=](const Constraint& each) { return has_atom(each, atom); });
    });
    if (constraints.size() > 3 || centre == atoms.end()) return add_network(atoms, constraints);
    tables.clusters.push_back(star_around(*centre, constraints));
  }

  ConstraintTables tables;

 private:
  // It leaves out the constraints that do not have the centre.
  [[nodiscard]] Cluster<double> star_around(int centre, const Constraints& constraints) const {
    Cluster<double> star{{centre, -1, -1, -1}, {inverse_masses_[centre], 0, 0, 0}, {}, star_shape};
    int count = 0;
    for (const Constraint& constraint : constraints) {
      if (!has_atom(constraint, centre)) continue;
      star.distances[count++] = constraint.distance;
      star.atoms[count] = partner_of(constraint, centre);
      star.inverse_masses[count] = inverse_masses_[star.atoms[count]];
    }
    return star;
  }

  void add_triangle(const std::vector<int>& atoms, const Constraints& constraints) {
    Cluster<double>& triangle = tables.clusters.emplace_back();
    Vec3<double>& sides = triangle.distances;
    for (const int centre : atoms) {
      triangle = star_around(centre, constraints);
      sides[2] = std::ranges::find_if(constraints, [=](const auto& each) { return !has_atom(each, centre); })->distance;
      const bool is_symmetric = sides[0] == sides[1] && triangle.inverse_masses[1] == triangle.inverse_masses[2];
      triangle.shape = is_symmetric ? water_shape : triangle_shape;
      if (is_symmetric) break;
    }
    if (2 * std::ranges::max(sides.components) >= sides[0] + sides[1] + sides[2]) {
      throw ArgumentError(fmt::format(
          "the constraints among atoms {}, {} and {} have the distances {}, {} and {}, which make no triangle",
          atoms[0], atoms[1], atoms[2], sides[0], sides[1], sides[2]));
    }
  }

  // Each colour takes all the links that are left and that share no atom with one that it already has.
  void add_network(const std::vector<int>& atoms, Constraints left) {
    Network& network =
        tables.networks.emplace_back(Network{.first_atom = static_cast<int>(tables.network_atoms.size()),
                                             .atom_count = static_cast<int>(atoms.size()),
                                             .first_colour = static_cast<int>(tables.colour_starts.size()) - 1,
                                             .colour_count = 0});
    tables.network_atoms.insert(tables.network_atoms.end(), atoms.begin(), atoms.end());
    const auto place_of = [&](int atom) {
      return static_cast<int>(std::ranges::lower_bound(atoms, atom) - atoms.begin());
    };
    for (; !left.empty(); ++network.colour_count) {
      std::vector<bool> taken(atoms.size());
      for (const Constraint& constraint : std::exchange(left, {})) {
        const int first = place_of(constraint.atoms[0]);
        const int second = place_of(constraint.atoms[1]);
        if (taken[first] || taken[second]) {
          left.push_back(constraint);
          continue;
        }
        taken[first] = taken[second] = true;
        tables.links.push_back({network.first_atom + first, network.first_atom + second, constraint.distance});
      }
      tables.colour_starts.push_back(static_cast<int>(tables.links.size()));
    }
  }

  std::span<const double> inverse_masses_;
};

}  // namespace

ConstraintTables constraint_tables(const System& system, std::span<const double> inverse_masses) {
  const Constraints constraints = checked_constraints(system, inverse_masses);
  Components components(system.atom_count());
  for (const Constraint& constraint : constraints) components.join(constraint.atoms[0], constraint.atoms[1]);
  const std::vector<int> leaders = components.leaders();

  std::vector<std::pair<std::vector<int>, Constraints>> sets(leaders.size());
  for (int atom = 0; atom < std::ssize(leaders); ++atom) sets[leaders[atom]].first.push_back(atom);
  for (const Constraint& constraint : constraints) sets[leaders[constraint.atoms[0]]].second.push_back(constraint);
  TableBuilder builder(inverse_masses);
  for (const auto& [atoms, own_constraints] : sets) {
    if (!atoms.empty()) builder.add(atoms, own_constraints);
  }
  builder.tables.constraint_count = std::ssize(constraints);
  return std::move(builder.tables);
}

}  // namespace adjoin::molecular::detail
