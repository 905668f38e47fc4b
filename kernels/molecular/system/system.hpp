// The description of a molecular system on the host.
//
// `System` is plain data, and the struct to read first. It has a `TermList` for each kind of bonded term, the settings
// of the other built-in forces, and an open list of further ones (force.hpp). The terms' formulas are in
// potentials.hpp, the periodic `Box` in box.hpp, and the flat vector of all parameters in parameters.hpp. Nothing in
// this folder launches a kernel.
#pragma once

#include <adjoin/kernels/molecular/system/box.hpp>
#include <adjoin/kernels/molecular/system/force.hpp>
#include <adjoin/kernels/molecular/system/potentials.hpp>
#include <optional>
#include <span>
#include <vector>

namespace adjoin::molecular {

/// Terms of one kind, and the atoms of each.
template <int Arity, class Term>
struct TermList {
  std::vector<Vec<int, Arity>> atoms;
  std::vector<Term> terms;
  std::vector<bool> periodic{};  ///< Whether each term takes the nearest images of its atoms. Empty if none does.
};

/// Corrections that depend on two dihedrals, and are periodic bicubic splines through a table.
struct CorrectionMaps {
  /// Entry i + size j is the energy at the angles 2π (i, j) / size.
  struct Map {
    int size;
    std::vector<double> energies;
  };

  std::vector<Map> maps;
  TermList<8, int> torsions;  ///< The atoms of both dihedrals, and the number of the map.
};

enum class NonbondedMethod {
  no_cutoff,
  cutoff_non_periodic,  ///< With a reaction field.
  cutoff_periodic,      ///< With a reaction field.
  pme,                  ///< Smooth particle mesh Ewald, with splines of order 5.
  ewald,                ///< A plain sum over wave vectors, whose number follows from the tolerance.
  ljpme                 ///< PME, and a second mesh for dispersion. It has no switch and no dispersion correction.
};

/// The most points that a PME grid may have.
inline constexpr Index max_pme_points = Index{1} << 28;

/// What is 0 here follows from the tolerance, the cutoff and the system's own box.
struct PmeSettings {
  double tolerance = 5e-4;
  double alpha = 0;
  Vec3<int> grid{};
};

/// A number that any force of a system may use, by its name.
struct GlobalParameter {
  std::string name;
  double value = 0;
  /// As in OpenMM, the dispersion correction of a `Nonbonded` applies its offsets with this value, whatever the present
  /// one is. It is the first `value` unless it is given.
  std::optional<double> default_value{};
  /// Whether that correction takes the present value instead, and so has a slope in it. A fit needs this, since it
  /// writes the value as the default.
  bool default_follows_value = false;
};

/// Adds a global parameter times `scales` to the parameters of one particle or exception.
struct ParameterOffset {
  std::string parameter;
  int index = 0;
  Particle<double> scales{};
};

/// Lennard-Jones and Coulomb between all atoms, except that an exception replaces its pair's interaction.
struct Nonbonded {
  NonbondedMethod method = NonbondedMethod::no_cutoff;
  double cutoff = 1;
  double dielectric = 78.3;
  bool dispersion_correction = true;         ///< Counts only in a periodic system.
  std::optional<double> switching_distance;  ///< Where Lennard-Jones begins to fade. Counts only with a cutoff.
  PmeSettings pme;
  std::vector<Particle<double>> particles;
  TermList<2, PairException<double>> exceptions;
  PmeSettings dispersion_pme{};  ///< For LJPME.
  std::vector<ParameterOffset> particle_offsets{};
  std::vector<ParameterOffset> exception_offsets{};
};

/// The generalised Born model of Onufriev, Bashford and Case (their second), with the ACE surface term.
struct ImplicitSolvent {
  NonbondedMethod method = NonbondedMethod::no_cutoff;
  double cutoff = 1;
  double solute_dielectric = 1;
  double solvent_dielectric = 78.3;
  double surface_energy = 2.25936;  ///< In kJ/mol/nm².
  std::vector<SolvatedParticle<double>> particles;
};

/// An atom whose position follows from those of others, which take the force on it.
struct VirtualSite {
  enum class Kind {
    two_particle_average,    ///< The weights are w1, w2.
    three_particle_average,  ///< w1, w2, w3.
    out_of_plane,            ///< w12, w13, wc.
    local_coordinates        ///< pos1, pos2, pos3, and then wo, wx, wy for each parent.
  };

  Kind kind;
  int atom;
  std::vector<int> parents;
  std::vector<double> weights;
};

/// Dynamics keeps two atoms at this distance. It adds no energy.
struct Constraint {
  Vec<int, 2> atoms;
  double distance;
};

/// Constant pressure, by trial changes of the volume that scale the box and move each molecule whole.
struct MonteCarloBarostat {
  double pressure;  ///< In bar.
  double temperature;
  int interval = 25;  ///< The steps between two trials. 0 turns it off.
};

/// A force field applied to a set of atoms. A kind of term is absent if it has no list.
struct System {
  std::vector<double> masses;
  Box box = rectangular_box(2, 2, 2);  ///< For coordinates that bring none.
  Index constraint_count = 0;          ///< It may be left at 0. Dynamics refuses more than `constraints` lists.
  std::vector<VirtualSite> virtual_sites;
  std::optional<TermList<2, HarmonicBond<double>>> bonds;
  std::optional<TermList<3, HarmonicAngle<double>>> angles;
  std::optional<TermList<4, PeriodicTorsion<double>>> torsions;
  std::optional<TermList<4, RyckaertBellemansTorsion<double>>> rb_torsions;
  std::optional<CorrectionMaps> cmap;
  std::optional<Nonbonded> nonbonded;
  std::optional<ImplicitSolvent> implicit_solvent;
  std::vector<Nonbonded> more_nonbonded{};  ///< Any after the first. Their energies and columns are joined to its own.
  std::vector<AnyForce> forces{};           ///< Custom forces, and those of your own.
  std::vector<GlobalParameter> globals{};

  // Only dynamics reads the rest.
  std::vector<Constraint> constraints{};
  std::optional<MonteCarloBarostat> barostat{};
  int motion_removal_interval = 0;  ///< The steps between removals of the centre of mass's velocity, or 0 for none.
  std::vector<std::string> other_controls{};  ///< The names of thermostats and barostats that dynamics cannot apply.

  [[nodiscard]] Index atom_count() const { return static_cast<Index>(masses.size()); }

  /// Whether any term depends on the box.
  [[nodiscard]] bool is_periodic() const;
};

/// Throws an `ArgumentError` that names the first item that makes no sense, such as an atom that does not exist, counts
/// that differ, a parameter that is not finite, a negative σ or ε, or a pair with two exceptions.
void check_system(const System& system);

/// The settings with nothing left at 0. A grid from the tolerance is rounded up to sizes that an FFT is quick at.
PmeSettings resolved_pme(const Nonbonded& nonbonded, const Box& box);

/// Moves the atoms near the origin in a way that changes no result: each molecule by whole box vectors, or in open
/// space all together. Do it before rounding coordinates to float. Only the gradient in a virtual site's weights
/// changes, since it depends on the origin.
void move_near_origin(const System& system, std::span<Vec3<double>> positions, const Box& box);

namespace detail {

// What the implicit solvent takes off each radius.
inline constexpr double dielectric_offset = 0.009;

constexpr bool is_periodic(NonbondedMethod method) {
  return method != NonbondedMethod::no_cutoff && method != NonbondedMethod::cutoff_non_periodic;
}

constexpr bool has_mesh(NonbondedMethod method) {
  return method == NonbondedMethod::pme || method == NonbondedMethod::ljpme;
}

// Whether the Coulomb energy is split into a direct and a reciprocal sum.
constexpr bool is_ewald_sum(NonbondedMethod method) { return has_mesh(method) || method == NonbondedMethod::ewald; }

// For PME the settings must be resolved.
template <class Plain>
LennardJonesCoulomb<Plain> potential_of(const Nonbonded& settings) {
  using Potential = LennardJonesCoulomb<Plain>;
  if (settings.method == NonbondedMethod::no_cutoff) return {};
  Potential potential = detail::is_ewald_sum(settings.method)
                            ? Potential::ewald(settings.cutoff, settings.pme.alpha)
                            : Potential::reaction_field(settings.cutoff, settings.dielectric);
  if (settings.switching_distance)
    potential.fade = Switch<Plain>::between(*settings.switching_distance, settings.cutoff);
  return potential;
}

// `nonbonded` and then `more_nonbonded`, of a System that may be const.
template <class AnySystem>
auto all_nonbonded(AnySystem& system) {
  std::vector<decltype(&*system.nonbonded)> all;
  if (system.nonbonded) all.push_back(&*system.nonbonded);
  for (auto& force : system.more_nonbonded) all.push_back(&force);
  return all;
}

// Throws `ArgumentError` if the system has none of that name.
const GlobalParameter& global_named(const System& system, std::string_view name);

// As `resolved_pme`, for the second mesh of LJPME. Its grid is not rounded up, since nothing could override that.
PmeSettings resolved_dispersion_pme(const Nonbonded& nonbonded, const Box& box);

// The squared moduli of the Fourier coefficients of PME's spline, along x, then y, then z.
std::vector<double> spline_moduli(const Vec3<int>& grid);

// The α of a plain Ewald sum, and in `grid` the first index along each axis that the sum leaves out.
PmeSettings resolved_ewald(const Nonbonded& nonbonded, const Box& box);

// That of a force over all pairs within a cutoff.
Reach reach_of_pairs(NonbondedMethod method, double cutoff);

template <int Arity, class Term>
Reach reach_of(const TermList<Arity, Term>& list) {
  Reach reach{.moves = Reach::Moves::by_box_vectors};
  for (std::size_t i = 0; i < list.atoms.size(); ++i) {
    const bool periodic = i < list.periodic.size() && list.periodic[i];
    reach.periodic = reach.periodic || periodic;
    for (int k = 1; k < Arity && !periodic; ++k) reach.joined.push_back({list.atoms[i][0], list.atoms[i][k]});
  }
  return reach;
}

// Those of all the system's forces, built in or not.
std::vector<Reach> reaches_of(const System& system);

// For each atom, the first atom of its molecule: of all that terms, constraints and virtual sites join it to, apart
// from terms that take periodic images.
std::vector<int> molecules_of(const System& system);

// The cutoffs that a box must suit, for `check_box`. There are none unless the system is periodic.
std::vector<double> box_cutoffs(const System& system);

// The numbers of the virtual sites, in rounds that depend only on earlier ones. Throws ArgumentError for a cycle.
std::vector<std::vector<int>> site_rounds(const System& system);

}  // namespace detail
}  // namespace adjoin::molecular
