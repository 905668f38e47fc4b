// Guesses elements from masses, and finds molecules from terms.
#include <fmt/format.h>

#include <adjoin/fit/common/chemistry.hpp>
#include <adjoin/io/input.hpp>
#include <algorithm>
#include <array>
#include <cmath>

namespace adjoin::fit::detail {
namespace {

using molecular::System;

struct Element {
  std::string_view symbol;
  int number;
  double mass;
};

constexpr std::array<Element, 21> elements{
    {{"H", 1, 1.008},    {"C", 6, 12.011},   {"N", 7, 14.007},   {"O", 8, 15.999},  {"S", 16, 32.06},
     {"P", 15, 30.974},  {"He", 2, 4.0026},  {"Li", 3, 6.94},    {"B", 5, 10.81},   {"F", 9, 18.998},
     {"Na", 11, 22.99},  {"Mg", 12, 24.305}, {"Si", 14, 28.085}, {"Cl", 17, 35.45}, {"K", 19, 39.098},
     {"Ca", 20, 40.078}, {"Fe", 26, 55.845}, {"Zn", 30, 65.38},  {"Se", 34, 78.97}, {"Br", 35, 79.904},
     {"I", 53, 126.904}}};

// Those from carbon to phosphorus may hold hydrogens.
constexpr std::size_t end_of_holders = 6;
constexpr double hydrogen_mass = elements[0].mass;

bool is_near(double mass, double standard) { return std::abs(mass - standard) < 1e-3 * standard; }

}  // namespace

Elements::Elements(const System& system) : masses_(system.masses) {
  // The commonest mass that is too heavy for hydrogen and too light for anything but helium.
  std::vector<double> light;
  std::ranges::copy_if(masses_, std::back_inserter(light), [](double mass) { return mass > 1.1 && mass < 4.6; });
  std::ranges::sort(light);
  if (!light.empty()) moved_mass_ = light[light.size() / 2] - hydrogen_mass;
  for (const double mass : masses_) {
    names_.push_back(fmt::format("{:.4g}", mass));
    is_known_.push_back(false);
    for (int leniency = 0; leniency < 3 && !is_known_.back(); ++leniency) {
      for (std::size_t element = 0; element < elements.size() && !is_known_.back(); ++element) {
        if (!may_be(mass, element, leniency)) continue;
        names_.back() = elements.at(element).symbol;
        is_known_.back() = true;
      }
    }
  }
  for (const molecular::VirtualSite& site : system.virtual_sites) {
    names_[site.atom] = std::string("M");
    is_known_[site.atom] = false;
  }
}

// Leniency 1 allows for repartitioned masses, and 2 for united atoms too.
bool Elements::may_be(double mass, std::size_t element, int leniency) const {
  const double standard = elements.at(element).mass;
  if (is_near(mass, standard) || mass == std::round(standard)) return true;
  if (element == 0) return is_near(mass, standard + moved_mass_);
  for (int hydrogens = 1; hydrogens <= 4 && element < end_of_holders; ++hydrogens) {
    if (leniency >= 1 && moved_mass_ > 0 && is_near(mass + hydrogens * moved_mass_, standard)) return true;
    if (leniency >= 2 && is_near(mass - hydrogens * hydrogen_mass, standard)) return true;
  }
  return false;
}

// A species may be an atom's name, as in CA or HB2, so its first letter counts too unless it is spelt as a symbol is.
bool Elements::contradicts(Index atom, std::string_view species) const {
  if (!is_known_[atom] || species == names_[atom]) return false;
  const std::string label = io::detail::lower_case(species);
  const bool is_symbol = species.size() == 2 && label[0] != species[0] && label[1] == species[1] && label[1] > '9';
  const std::string letters = label.substr(0, label.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  bool names_one = false;
  for (std::size_t element = 0; element < elements.size(); ++element) {
    const std::string symbol = io::detail::lower_case(elements.at(element).symbol);
    if (letters != symbol && (is_symbol || letters.substr(0, 1) != symbol) &&
        io::detail::parse_integer(label) != elements.at(element).number)
      continue;
    if (may_be(masses_[atom], element, 2)) return false;
    names_one = true;
  }
  return names_one;
}

std::vector<std::pair<int, int>> links_of(const System& system) {
  using Neighbors = std::vector<std::vector<int>>;
  const auto neighbors_in = [&](const std::vector<Vec<int, 2>>& pairs) {
    Neighbors neighbors(system.atom_count());
    for (const Vec<int, 2>& pair : pairs) {
      neighbors[pair[0]].push_back(pair[1]);
      neighbors[pair[1]].push_back(pair[0]);
    }
    return neighbors;
  };
  const std::vector<Vec<int, 2>> none;
  const Neighbors bonded = neighbors_in(system.bonds ? system.bonds->atoms : none);
  std::vector<Vec<int, 2>> others = system.nonbonded ? system.nonbonded->exceptions.atoms : none;
  for (const molecular::AnyForce& force : system.forces) {
    for (const Vec<int, 2>& pair : force.reach().joined) others.push_back(pair);
  }
  const Neighbors excepted = neighbors_in(others);
  std::vector<std::pair<int, int>> links;
  std::vector<bool> placed(system.atom_count());
  // The positions of virtual sites are computed from their parents, so those in the file are left alone.
  for (const molecular::VirtualSite& site : system.virtual_sites) placed[site.atom] = true;
  // Links the unplaced neighbours of an atom to it. Unless `all` is set, it returns true after the first.
  const auto link = [&](int to, const Neighbors& neighbors, bool all) {
    for (const int atom : neighbors[to]) {
      if (placed[atom]) continue;
      placed[atom] = true;
      links.emplace_back(atom, to);
      if (!all) return true;
    }
    return false;
  };
  // This is a breadth-first search with `links` as its queue, and one cursor for each kind of edge. An exception is
  // followed only when no bond is left, and a new tree is started only when neither is.
  for (std::size_t by_bonds = 0, by_exceptions = 0, root = 0; root < placed.size() || by_exceptions < links.size();) {
    if (by_bonds < links.size()) {
      link(links[by_bonds++].first, bonded, true);
    } else if (by_exceptions < links.size()) {
      if (!link(links[by_exceptions].first, excepted, false)) ++by_exceptions;
    } else if (!placed[root++]) {
      placed[root - 1] = true;
      links.emplace_back(root - 1, root - 1);
    }
  }
  return links;
}

std::vector<int> molecules_of_atoms(const System& system) {
  std::vector<int> roots(system.atom_count());
  for (const auto& [atom, parent] : links_of(system)) roots[atom] = atom == parent ? atom : roots[parent];
  for (const std::vector<int>& round : molecular::detail::site_rounds(system)) {
    for (const int number : round)
      roots[system.virtual_sites[number].atom] = roots[system.virtual_sites[number].parents[0]];
  }
  return roots;
}

}  // namespace adjoin::fit::detail
