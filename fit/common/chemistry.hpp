// What a System implies about its atoms without saying so: their elements, and the molecules that they form.
#pragma once

#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::fit::detail {

// A System has masses and no elements. Those are guessed for the common ones, allowing for hydrogens that have been
// made heavier at their neighbours' cost, or merged into them.
class Elements {
 public:
  explicit Elements(const molecular::System& system);

  // The element's symbol, "M" for a virtual site, or else the mass.
  [[nodiscard]] const std::string& name_of(Index atom) const { return names_[atom]; }

  // Whether the species is a symbol or an atomic number of which the atom's mass is surely not one.
  [[nodiscard]] bool contradicts(Index atom, std::string_view species) const;

 private:
  [[nodiscard]] bool may_be(double mass, std::size_t element, int leniency) const;

  std::vector<double> masses_;
  double moved_mass_ = 0;  // To each hydrogen.
  std::vector<std::string> names_;
  std::vector<bool> is_known_;
};

// A spanning forest of the molecules, as pairs (atom, parent) with parents first. A root is its own parent, and virtual
// sites are left out. It follows bonds where it can, and otherwise nonbonded exceptions, which join the atoms of rigid
// water, and the terms of custom forces.
std::vector<std::pair<int, int>> links_of(const molecular::System& system);

// For each atom, virtual sites included, the first atom of its molecule.
std::vector<int> molecules_of_atoms(const molecular::System& system);

}  // namespace adjoin::fit::detail
