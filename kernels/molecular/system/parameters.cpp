// Lays a system's parameters out in columns.
#include <fmt/format.h>

#include <adjoin/backends/runtime/memory.hpp>
#include <adjoin/kernels/molecular/system/parameters.hpp>
#include <algorithm>
#include <array>
#include <numeric>

namespace adjoin::molecular {
namespace {

std::string column_of(const VirtualSite& site, std::size_t k) {
  return fmt::format("System.{}.{}", detail::element_of(site.kind), detail::attribute_of(site.kind, k));
}

// The parameters whose gradients the built-in kernels store.
ParameterList built_in_parameters(System& system) {
  ParameterList list;
  if (system.bonds) list.add("HarmonicBondForce.Bond", {"d", "k"}, system.bonds->terms);
  if (system.angles) list.add("HarmonicAngleForce.Angle", {"a", "k"}, system.angles->terms);
  if (system.torsions) list.add("PeriodicTorsionForce.Torsion", {"phase", "k"}, system.torsions->terms);
  if (system.rb_torsions)
    list.add("RBTorsionForce.Torsion", {"c0", "c1", "c2", "c3", "c4", "c5"}, system.rb_torsions->terms);
  if (system.cmap) {
    list.add("CMAPTorsionForce.Energy.e", {});
    for (auto& map : system.cmap->maps) list.add("CMAPTorsionForce.Energy.e", map.energies);
  }
  for (Nonbonded* nonbonded : detail::all_nonbonded(system)) {
    list.add("NonbondedForce.Particle", {"q", "sig", "eps"}, nonbonded->particles);
    list.add("NonbondedForce.Exception", {"q", "sig", "eps"}, nonbonded->exceptions.terms);
  }
  if (system.implicit_solvent)
    list.add("GBSAOBCForce.Particle", {"q", "r", "scale"}, system.implicit_solvent->particles);
  for (VirtualSite& site : system.virtual_sites) {
    for (std::size_t k = 0; k < site.weights.size(); ++k) list.add(column_of(site, k), {&site.weights[k], 1});
  }
  return list;
}

ParameterList offset_parameters(System& system) {
  ParameterList list;
  for (Nonbonded* nonbonded : detail::all_nonbonded(system)) {
    for (auto* offsets : {&nonbonded->particle_offsets, &nonbonded->exception_offsets}) {
      for (ParameterOffset& offset : *offsets) {
        list.add("NonbondedForce.Offset.q", {&offset.scales.charge, 1});
        list.add("NonbondedForce.Offset.sig", {&offset.scales.sigma, 1});
        list.add("NonbondedForce.Offset.eps", {&offset.scales.epsilon, 1});
      }
    }
  }
  return list;
}

// Where each column's values lie in the system, which only `set_parameters` writes through them.
struct Addresses {
  std::vector<ParameterList::Entries> columns;
  std::size_t built_in_columns = 0;

  explicit Addresses(const System& given) {
    auto& system = const_cast<System&>(given);
    const auto append = [&](const ParameterList& list) {
      columns.insert(columns.end(), list.columns().begin(), list.columns().end());
    };
    append(built_in_parameters(system));
    built_in_columns = columns.size();
    append(offset_parameters(system));
    ParameterList listed;
    for (AnyForce& force : system.forces) force.list_parameters(listed);
    append(listed);
    for (GlobalParameter& global : system.globals) columns.push_back({"Global." + global.name, {&global.value}});
  }

  [[nodiscard]] std::vector<double*> all() const {
    std::vector<double*> flat;
    for (const auto& column : columns) flat.insert(flat.end(), column.values.begin(), column.values.end());
    return flat;
  }
};

}  // namespace

std::vector<double*>& ParameterList::entries_of(std::string_view column) {
  const auto found = std::ranges::find(columns_, column, &Entries::column);
  return (found == columns_.end() ? columns_.emplace_back(Entries{std::string(column), {}}) : *found).values;
}

std::vector<Column> parameter_columns(const System& system) { return detail::ParameterLayout(system).columns; }

std::vector<double> parameters_of(const System& system) {
  std::vector<double> values;
  for (const double* place : Addresses(system).all()) values.push_back(*place);
  return values;
}

void set_parameters(System& system, std::span<const double> values) {
  const std::vector<double*> places = Addresses(system).all();
  require_size("adjoin::molecular::set_parameters", "the vector of parameters", std::ssize(values), std::ssize(places));
  for (std::size_t k = 0; k < places.size(); ++k) *places[k] = values[k];
}

namespace detail {

ParameterLayout::ParameterLayout(const System& system) {
  const Addresses addresses(system);
  for (const auto& [name, values] : addresses.columns) {
    columns.push_back({name, count, std::ssize(values)});
    count += std::ssize(values);
    if (columns.size() <= addresses.built_in_columns) built_in_count = count;
  }
  std::vector<Column> unclaimed = columns;
  for (const AnyForce& force : system.forces) {
    ParameterList list;
    const_cast<AnyForce&>(force).list_parameters(list);
    std::vector<Column>& parts = parts_of_force.emplace_back();
    for (const auto& [name, values] : list.columns()) {
      Index& next = std::ranges::find(unclaimed, name, &Column::name)->first;
      parts.push_back({name, next, std::ssize(values)});
      next += std::ssize(values);
    }
  }
}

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
