// The units that quantum-chemical programs write, with the values of CODATA 2018.
#include <adjoin/fit/common/options.hpp>
#include <adjoin/fit/common/units.hpp>
#include <adjoin/io/input.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace adjoin::fit {
namespace {

using Unit = std::pair<std::string_view, double>;

constexpr double bohrs_per_nm = 1 / 0.0529177210903;
constexpr double hartree = 27.211386245988 * io::kj_per_mol_per_ev;

constexpr std::array<Unit, 9> lengths{{{"angstrom", 10},
                                       {"ang", 10},
                                       {"a", 10},
                                       {"Å", 10},
                                       {"å", 10},
                                       {"nm", 1},
                                       {"bohr", bohrs_per_nm},
                                       {"au", bohrs_per_nm},
                                       {"pm", 1000}}};
constexpr std::array<Unit, 9> energies{{{"ev", io::kj_per_mol_per_ev},
                                        {"kj/mol", 1},
                                        {"kcal/mol", 4.184},
                                        {"hartree", hartree},
                                        {"ha", hartree},
                                        {"eh", hartree},
                                        {"au", hartree},
                                        {"rydberg", hartree / 2},
                                        {"ry", hartree / 2}}};

std::optional<double> find(std::span<const Unit> units, std::string_view name) {
  const auto found = std::ranges::find(units, io::detail::lower_case(io::detail::trimmed(name)), &Unit::first);
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<double> lengths_per_nm(std::string_view name) { return find(lengths, name); }
std::optional<double> energy_unit(std::string_view name) { return find(energies, name); }

std::optional<double> force_unit(std::string_view name) {
  if (io::detail::lower_case(name) == "au") return hartree * bohrs_per_nm;
  const std::size_t slash = name.rfind('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto energy = energy_unit(name.substr(0, slash));
  const auto per_nm = lengths_per_nm(name.substr(slash + 1));
  return energy && per_nm ? std::optional(*energy * *per_nm) : std::nullopt;
}

std::vector<std::string> detail::units_near(Quantity quantity, double size, double factor) {
  std::multimap<double, std::string> near;
  const auto consider = [&](const char* name, std::optional<double> unit) {
    if (const double apart = std::max(unit.value_or(0) / size, size / unit.value_or(0)); apart < factor)
      near.emplace(apart, name);
  };
  if (quantity == Quantity::length) {
    for (const char* name : {"angstrom", "nm", "bohr", "pm"}) consider(name, 1 / lengths_per_nm(name).value_or(0));
  } else if (quantity == Quantity::energy) {
    for (const char* name : {"eV", "kJ/mol", "kcal/mol", "hartree"}) consider(name, energy_unit(name));
  } else {
    for (const char* name : {"eV/angstrom", "eV/nm", "kcal/mol/angstrom", "kJ/mol/angstrom", "kJ/mol/nm",
                             "hartree/bohr", "hartree/angstrom"})
      consider(name, force_unit(name));
  }
  std::vector<std::string> names;
  for (const auto& [apart, name] : near) names.push_back(name);
  return names;
}

}  // namespace adjoin::fit
