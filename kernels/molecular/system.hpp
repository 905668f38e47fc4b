// The description of a molecular system on the host.
#pragma once

#include <adjoin/kernels/molecular/box.hpp>
#include <adjoin/kernels/molecular/potentials.hpp>
#include <optional>
#include <vector>

namespace adjoin::molecular {

/// Terms of one kind, and the atoms of each.
template <int Arity, class Term>
struct TermList {
  std::vector<Vec<int, Arity>> atoms;
  std::vector<Term> terms;
};

enum class NonbondedMethod {
  no_cutoff,
  cutoff_non_periodic,  ///< With a reaction field.
  cutoff_periodic       ///< With a reaction field.
};

/// Lennard-Jones and Coulomb between all atoms, except that an exception replaces its pair's interaction.
struct Nonbonded {
  NonbondedMethod method = NonbondedMethod::no_cutoff;
  double cutoff = 1;
  double dielectric = 78.3;
  bool dispersion_correction = true;  ///< Counts only with a periodic cutoff.
  std::vector<Particle<double>> particles;
  TermList<2, PairException<double>> exceptions;
};

/// A force field applied to a set of atoms. A kind of term is absent if it has no list.
struct System {
  std::vector<double> masses;
  Box box = rectangular_box(2, 2, 2);  ///< For coordinates that bring none.
  std::optional<TermList<2, HarmonicBond<double>>> bonds;
  std::optional<TermList<3, HarmonicAngle<double>>> angles;
  std::optional<TermList<4, PeriodicTorsion<double>>> torsions;
  std::optional<Nonbonded> nonbonded;

  [[nodiscard]] Index atom_count() const { return static_cast<Index>(masses.size()); }
};

/// Throws an `ArgumentError` that names the first item that makes no sense: an atom that does not exist, counts that
/// differ, a parameter that is not finite, a negative σ or ε, or a pair with two exceptions.
void check_system(const System& system);

}  // namespace adjoin::molecular
