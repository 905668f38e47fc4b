// Lays a system's parameters out in columns.
#include <fmt/core.h>

#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/kernels/molecular/system/parameters.hpp>
#include <algorithm>
#include <array>
#include <numeric>

namespace adjoin::molecular {
namespace {

// Where the values of a column lie in the system.
struct Places {
  std::string name;
  std::vector<const double*> values;
};

// The attributes are the term's real fields, in their order.
template <class Term>
void add_columns(std::vector<Places>& columns, const std::vector<Term>& terms, std::string_view element,
                 std::initializer_list<std::string_view> attributes) {
  const std::size_t first = columns.size();
  for (const std::string_view attribute : attributes) columns.push_back({fmt::format("{}.{}", element, attribute), {}});
  for (const Term& term : terms) {
    std::size_t column = first;
    adjoin::for_each_scalar(
        [&]<class Field>([[maybe_unused]] const Field& field) {
          if constexpr (std::same_as<Field, double>) columns[column++].values.push_back(&field);
        },
        term);
  }
}

std::string column_of(const VirtualSite& site, std::size_t k) {
  return fmt::format("System.{}.{}", detail::element_of(site.kind), detail::attribute_of(site.kind, k));
}

std::vector<Places> places_in(const System& system) {
  std::vector<Places> columns;
  if (system.bonds) add_columns(columns, system.bonds->terms, "HarmonicBondForce.Bond", {"d", "k"});
  if (system.angles) add_columns(columns, system.angles->terms, "HarmonicAngleForce.Angle", {"a", "k"});
  if (system.torsions) add_columns(columns, system.torsions->terms, "PeriodicTorsionForce.Torsion", {"phase", "k"});
  if (system.rb_torsions)
    add_columns(columns, system.rb_torsions->terms, "RBTorsionForce.Torsion", {"c0", "c1", "c2", "c3", "c4", "c5"});
  if (system.cmap) {
    columns.push_back({"CMAPTorsionForce.Energy.e", {}});
    for (const auto& map : system.cmap->maps) {
      for (const double& energy : map.energies) columns.back().values.push_back(&energy);
    }
  }
  if (system.nonbonded) {
    add_columns(columns, system.nonbonded->particles, "NonbondedForce.Particle", {"q", "sig", "eps"});
    add_columns(columns, system.nonbonded->exceptions.terms, "NonbondedForce.Exception", {"q", "sig", "eps"});
  }
  if (system.implicit_solvent)
    add_columns(columns, system.implicit_solvent->particles, "GBSAOBCForce.Particle", {"q", "r", "scale"});
  for (const VirtualSite& site : system.virtual_sites) {
    for (std::size_t k = 0; k < site.weights.size(); ++k) {
      const std::string name = column_of(site, k);
      const auto found = std::ranges::find(columns, name, &Places::name);
      (found == columns.end() ? columns.emplace_back(Places{name, {}}) : *found).values.push_back(&site.weights[k]);
    }
  }
  return columns;
}

std::vector<const double*> all_places_in(const System& system) {
  std::vector<const double*> all;
  for (const Places& column : places_in(system)) all.insert(all.end(), column.values.begin(), column.values.end());
  return all;
}

}  // namespace

std::vector<Column> parameter_columns(const System& system) {
  std::vector<Column> columns;
  Index first = 0;
  for (const auto& [name, values] : places_in(system)) {
    columns.push_back({name, first, std::ssize(values)});
    first += std::ssize(values);
  }
  return columns;
}

std::vector<double> parameters_of(const System& system) {
  std::vector<double> values;
  for (const double* place : all_places_in(system)) values.push_back(*place);
  return values;
}

void set_parameters(System& system, std::span<const double> values) {
  const std::vector<const double*> places = all_places_in(system);
  require_size("adjoin::molecular::set_parameters", "the vector of parameters", std::ssize(values), std::ssize(places));
  for (std::size_t k = 0; k < places.size(); ++k) *const_cast<double*>(places[k]) = values[k];
}

namespace detail {

Index first_of(std::span<const Column> columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? 0 : found->first;
}

std::string_view element_of(VirtualSite::Kind kind) {
  constexpr std::array names{"TwoParticleAverageSite", "ThreeParticleAverageSite", "OutOfPlaneSite",
                             "LocalCoordinatesSite"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string attribute_of(VirtualSite::Kind kind, std::size_t k) {
  if (kind == VirtualSite::Kind::out_of_plane) return std::array{"w12", "w13", "wc"}.at(k);
  if (kind != VirtualSite::Kind::local_coordinates) return fmt::format("w{}", k + 1);
  return k < 3 ? fmt::format("pos{}", k + 1) : fmt::format("w{}{}", "oxy"[k % 3], k / 3);
}

std::vector<std::vector<int>> weight_places(const System& system) {
  std::vector<Column> columns = parameter_columns(system);
  std::vector<std::vector<int>> places;
  for (const VirtualSite& site : system.virtual_sites) {
    places.emplace_back();
    for (std::size_t k = 0; k < site.weights.size(); ++k)
      places.back().push_back(static_cast<int>(std::ranges::find(columns, column_of(site, k), &Column::name)->first++));
  }
  return places;
}

TieTables tie_tables(Queue& queue, std::span<const int> groups) {
  std::vector<int> starts{0};
  for (std::size_t k = 0; k < groups.size(); ++k) {
    if (groups[k] < -1 || groups[k] >= std::ssize(groups)) {
      throw ArgumentError(fmt::format("parameter {} is tied to group {}, and groups are numbered from 0 to at most {}",
                                      k, groups[k], groups.size() - 1));
    }
    if (groups[k] < 0) continue;
    starts.resize(std::max<std::size_t>(starts.size(), groups[k] + 2));
    ++starts[groups[k] + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> members(starts.back());
  std::vector<int> next = starts;
  for (int k = 0; k < std::ssize(groups); ++k) {
    if (groups[k] >= 0) members[next[groups[k]]++] = k;
  }
  return {to_device(queue, std::vector<int>(groups.begin(), groups.end())), to_device(queue, starts),
          to_device(queue, members)};
}

}  // namespace detail
}  // namespace adjoin::molecular
