// Finds the atoms and the other values that belong with each entry of a column.
#include <adjoin/fit/common/chemistry.hpp>
#include <adjoin/fit/parameters/types.hpp>
#include <adjoin/kernels/molecular/custom/custom_forces.hpp>
#include <algorithm>
#include <bit>

namespace adjoin::fit::detail {
namespace {

using molecular::Column;
using molecular::System;
using AtomLists = std::vector<std::vector<int>>;

std::string_view element_of(std::string_view column) { return column.substr(0, column.rfind('.')); }

template <class List>
void append_atoms(AtomLists& lists, const List& list) {
  for (const auto& atoms : list.atoms) lists.emplace_back(std::begin(atoms.components), std::end(atoms.components));
}

AtomLists built_in_atoms(const System& system, std::string_view element) {
  AtomLists lists;
  if (element == "HarmonicBondForce.Bond" && system.bonds) append_atoms(lists, *system.bonds);
  if (element == "HarmonicAngleForce.Angle" && system.angles) append_atoms(lists, *system.angles);
  if (element == "PeriodicTorsionForce.Torsion" && system.torsions) append_atoms(lists, *system.torsions);
  if (element == "RBTorsionForce.Torsion" && system.rb_torsions) append_atoms(lists, *system.rb_torsions);
  for (const molecular::Nonbonded* force : molecular::detail::all_nonbonded(system)) {
    if (element == "NonbondedForce.Exception") append_atoms(lists, force->exceptions);
  }
  return lists;
}

class Typer {
 public:
  Typer(const System& system, std::string_view name)
      : system_(&system), name_(name), elements_(system), layout_(system), values_(molecular::parameters_of(system)) {}

  std::vector<TermType> run() {
    for (std::size_t k = 0; k < system_->forces.size(); ++k) add_force(system_->forces[k], layout_.parts_of_force[k]);
    if (name_.starts_with("System.")) add_sites();
    if (types_.empty()) add_terms(layout_.columns, built_in_atoms(*system_, element_of(name_)), "");
    for (std::size_t k = 0; k < types_.size() && name_.starts_with("PeriodicTorsionForce.") && system_->torsions; ++k)
      types_[k].values.push_back(system_->torsions->terms[k].periodicity);
    return std::move(types_);
  }

 private:
  [[nodiscard]] std::string joined(std::vector<int> atoms, bool either_way) const {
    std::array<std::string, 2> texts;
    for (std::string& text : texts) {
      for (const int atom : atoms) text += (text.empty() ? "" : "-") + elements_.name_of(atom);
      std::ranges::reverse(atoms);
    }
    return either_way ? std::min(texts[0], texts[1]) : texts[0];
  }

  // Lennard-Jones is a term of its own, since most force fields give it by type while each molecule has its own
  // charges.
  [[nodiscard]] bool belongs(const Column& other) const {
    const bool is_lennard_jones = name_.starts_with("NonbondedForce.") && !name_.ends_with(".q");
    return element_of(other.name) == element_of(name_) && !(is_lennard_jones && other.name.ends_with(".q"));
  }

  void add_terms(std::span<const Column> columns, const AtomLists& atoms, const std::string& formula) {
    const auto own = std::ranges::find(columns, name_, &Column::name);
    if (own == columns.end()) return;
    // An entry of a table has no atoms. It is shared where the whole table is the same.
    std::uint64_t table = 0;
    const bool is_table = name_.ends_with(".Value.v") || name_.starts_with("CMAP");
    for (Index k = 0; k < own->count && is_table; ++k)
      table = mixed(table, std::bit_cast<std::uint64_t>(values_[own->first + k]));
    for (Index term = 0; term < own->count; ++term) {
      TermType& type = types_.emplace_back(TermType{.values = {values_[own->first + term]}, .formula = formula});
      if (is_table) {
        type.values.insert(type.values.end(), {static_cast<double>(table >> 12), static_cast<double>(term)});
      } else if (!name_.starts_with("Global.")) {
        for (const Column& other : columns) {
          if (belongs(other) && term < other.count) type.values.push_back(values_[other.first + term]);
        }
        if (term < std::ssize(atoms))
          type.elements = joined(atoms[term], true);
        else if (element_of(name_).ends_with(".Particle"))
          type.elements = elements_.name_of(term % system_->atom_count());
      }
    }
  }

  void add_force(const molecular::AnyForce& force, std::span<const Column> columns) {
    if (const auto* terms = force.as<molecular::CustomTerms>())
      add_terms(columns, terms->groups.empty() ? terms->members : AtomLists(), terms->energy);
    else if (const auto* pairs = force.as<molecular::CustomNonbonded>())
      add_terms(columns, {}, pairs->energy);
    else
      add_terms(columns, {}, "");
  }

  void add_sites() {
    const Index first = molecular::detail::first_of(layout_.columns, name_);
    const auto places = molecular::detail::weight_places(*system_);
    for (std::size_t k = 0; k < places.size(); ++k) {
      const molecular::VirtualSite& site = system_->virtual_sites[k];
      for (std::size_t w = 0; w < site.weights.size(); ++w) {
        if (places[k][w] != first + std::ssize(types_) ||
            !name_.ends_with('.' + molecular::detail::attribute_of(site.kind, w)))
          continue;
        TermType& type =
            types_.emplace_back(TermType{.values = {site.weights[w]}, .elements = joined(site.parents, false)});
        type.values.insert(type.values.end(), site.weights.begin(), site.weights.end());
      }
    }
  }

  const System* system_;
  std::string_view name_;
  Elements elements_;
  molecular::detail::ParameterLayout layout_;
  std::vector<double> values_;
  std::vector<TermType> types_;
};

}  // namespace

std::vector<TermType> types_of(const System& system, std::string_view column) { return Typer(system, column).run(); }

}  // namespace adjoin::fit::detail
