// Checks a system's description.
#include <fmt/format.h>

#include <adjoin/core/error.hpp>
#include <adjoin/kernels/molecular/system/checks.hpp>
#include <adjoin/kernels/molecular/system/parameters.hpp>
#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace adjoin::molecular {
namespace {

using detail::check_atoms;

template <class Term>
void check_parameters(const char* kind, const std::vector<Term>& terms) {
  for (std::size_t i = 0; i < terms.size(); ++i) {
    bool finite = true;
    adjoin::for_each_scalar([&](double field) { finite = finite && std::isfinite(field); }, terms[i]);
    if (!finite) throw ArgumentError(fmt::format("{} {} has a parameter that is not finite", kind, i));
    if constexpr (requires { terms[i].sigma; }) {
      if (terms[i].sigma < 0 || terms[i].epsilon < 0) {
        throw ArgumentError(fmt::format("{} {} has sigma {} and epsilon {}, and neither may be negative", kind, i,
                                        terms[i].sigma, terms[i].epsilon));
      }
    }
  }
}

template <int Arity, class Term>
void check_terms(const char* kind, const TermList<Arity, Term>& list, Index atom_count) {
  detail::check_term_atoms(kind, list, atom_count);
  check_parameters(kind, list.terms);
}

// An atom may be excluded from itself, which changes nothing.
void check_distinct(const TermList<2, PairException<double>>& exceptions) {
  std::vector<std::pair<int, int>> pairs;
  pairs.reserve(exceptions.atoms.size());
  for (const auto& [i, j] : exceptions.atoms) {
    if (const auto& term = exceptions.terms[pairs.size()]; i == j && (term.charge_product != 0 || term.epsilon != 0))
      throw ArgumentError(fmt::format("exception {} pairs atom {} with itself, and has an energy", pairs.size(), i));
    pairs.emplace_back(std::minmax(i, j));
  }
  std::ranges::sort(pairs);
  if (const auto twice = std::ranges::adjacent_find(pairs); twice != pairs.end()) {
    throw ArgumentError(fmt::format("atoms {} and {} have more than one exception", twice->first, twice->second));
  }
}

void check_not_negative(const char* name, double value) {
  if (!(value >= 0) || !std::isfinite(value))
    throw ArgumentError(fmt::format("{} is {}, and must be finite and not negative", name, value));
}

template <class Force>
void check_pair_force(const char* name, const char* kind, const Force& force, Index atom_count) {
  if (std::ssize(force.particles) != atom_count)
    throw ShapeError(
        fmt::format("{} has {} particles, and there are {} atoms", name, force.particles.size(), atom_count));
  check_parameters(kind, force.particles);
}

// The offsets must leave no σ or ε negative, at the present values of the global parameters.
template <class Term>
void check_offsets(const char* kind, const std::vector<ParameterOffset>& offsets, const std::vector<Term>& terms,
                   const System& system) {
  if (offsets.empty()) return;
  std::vector<Term> moved = terms;
  for (const auto& [parameter, index, scales] : offsets) {
    if (index < 0 || index >= std::ssize(terms))
      throw IndexError(fmt::format("an offset names {} {}, and there are {}", kind, index, terms.size()));
    const double value = detail::global_named(system, parameter).value;
    adjoin::for_each_scalar([&](double& to, double scale) { to += value * scale; }, moved[index], scales);
  }
  check_parameters(fmt::format("with its offsets, {}", kind).c_str(), moved);
}

void check_nonbonded(const Nonbonded& nonbonded, const System& system) {
  check_pair_force("the nonbonded force", "particle", nonbonded, system.atom_count());
  check_terms("exception", nonbonded.exceptions, system.atom_count());
  check_distinct(nonbonded.exceptions);
  check_offsets("particle", nonbonded.particle_offsets, nonbonded.particles, system);
  check_offsets("exception", nonbonded.exception_offsets, nonbonded.exceptions.terms, system);
  const NonbondedMethod method = nonbonded.method;
  detail::check_cutoff("the nonbonded force", method, nonbonded.cutoff, nonbonded.switching_distance);
  if (detail::has_mesh(method)) resolved_pme(nonbonded, system.box);
  if (method == NonbondedMethod::ljpme) detail::resolved_dispersion_pme(nonbonded, system.box);
  if (method == NonbondedMethod::ewald) detail::resolved_ewald(nonbonded, system.box);
  if (method != NonbondedMethod::no_cutoff && !detail::is_ewald_sum(method))
    check_not_negative("the dielectric constant", nonbonded.dielectric);
}

void check_solvent(const ImplicitSolvent& solvent, Index atom_count) {
  check_pair_force("the implicit solvent", "solvated particle", solvent, atom_count);
  detail::check_cutoff("the implicit solvent", solvent.method, solvent.cutoff);
  if (detail::is_ewald_sum(solvent.method)) throw ArgumentError("the implicit solvent has no form with PME or Ewald");
  check_not_negative("the solute's dielectric constant", solvent.solute_dielectric);
  check_not_negative("the solvent's dielectric constant", solvent.solvent_dielectric);
  if (!std::isfinite(solvent.surface_energy)) throw ArgumentError("the solvent's surface energy is not finite");
  for (std::size_t i = 0; i < solvent.particles.size(); ++i) {
    const auto& [charge, radius, scale] = solvent.particles[i];
    if (radius > detail::dielectric_offset && scale >= 0) continue;
    throw ArgumentError(fmt::format(
        "solvated particle {} has radius {} and scale {}; the radius must be above {}, and the scale not negative", i,
        radius, scale, detail::dielectric_offset));
  }
}

void check_maps(const CorrectionMaps& cmap, Index atom_count) {
  for (std::size_t i = 0; i < cmap.maps.size(); ++i) {
    const auto& [size, energies] = cmap.maps[i];
    if (size < 2 || Index{size} * size != std::ssize(energies)) {
      throw ShapeError(fmt::format(
          "correction map {} has size {} and {} energies; it needs a size of at least 2, and the square of that", i,
          size, energies.size()));
    }
    if (!std::ranges::all_of(energies, [](double energy) { return std::isfinite(energy); }))
      throw ArgumentError(fmt::format("correction map {} has an energy that is not finite", i));
  }
  check_terms("CMAP torsion", cmap.torsions, atom_count);
  for (std::size_t i = 0; i < cmap.torsions.terms.size(); ++i) {
    if (const int map = cmap.torsions.terms[i]; map < 0 || map >= std::ssize(cmap.maps))
      throw IndexError(fmt::format("CMAP torsion {} names map {}, and there are {} maps", i, map, cmap.maps.size()));
  }
}

void check_sites(const System& system) {
  std::vector<bool> is_site(system.atom_count());
  for (std::size_t i = 0; i < system.virtual_sites.size(); ++i) {
    const auto& [kind, atom, parents, weights] = system.virtual_sites[i];
    check_atoms("virtual site", i, {&atom, 1}, system.atom_count());
    check_atoms("virtual site", i, parents, system.atom_count());
    if (is_site[atom]) throw ArgumentError(fmt::format("atom {} is more than one virtual site", atom));
    is_site[atom] = true;
    const std::size_t count = parents.size();
    const bool fits =
        kind == VirtualSite::Kind::local_coordinates
            ? count >= 2 && weights.size() == 3 + 3 * count
            : count == (kind == VirtualSite::Kind::two_particle_average ? 2 : 3) && weights.size() == count;
    if (!fits) {
      throw ShapeError(
          fmt::format("the virtual site at atom {} has {} parents and {} weights, which its kind does not take", atom,
                      count, weights.size()));
    }
    if (!std::ranges::all_of(weights, [](double weight) { return std::isfinite(weight); }))
      throw ArgumentError(fmt::format("the virtual site at atom {} has a weight that is not finite", atom));
  }
  detail::site_rounds(system);
}

void check_listed_forces(const System& system) {
  for (const GlobalParameter& global : system.globals) {
    if (!std::isfinite(global.value) || !std::isfinite(global.default_value.value_or(0)))
      throw ArgumentError(fmt::format("the global parameter {} is not finite", global.name));
  }
  for (const AnyForce& force : system.forces) force.check(system);
  if (system.forces.empty() && system.globals.empty()) return;
  const std::vector<Column> columns = parameter_columns(system);
  const std::vector<double> values = parameters_of(system);
  std::set<std::string_view> names;
  for (const auto& [name, first, count] : columns) {
    if (!names.insert(name).second) throw ArgumentError(fmt::format("two kinds of parameter are named {}", name));
    for (Index k = 0; k < count; ++k) {
      if (!std::isfinite(values[first + k])) throw ArgumentError(fmt::format("value {} of {} is not finite", k, name));
    }
  }
}

}  // namespace

void detail::check_atoms(std::string_view kind, std::size_t number, std::span<const int> atoms, Index atom_count) {
  for (const int atom : atoms) {
    if (atom < 0 || atom >= atom_count)
      throw IndexError(fmt::format("{} {} names atom {}, and there are {} atoms", kind, number, atom, atom_count));
  }
}

void detail::check_counts(std::string_view kind, std::size_t atoms, std::size_t terms, std::size_t flags) {
  if (atoms != terms)
    throw ShapeError(fmt::format("there are atoms for {} {}s, and parameters for {}", atoms, kind, terms));
  if (flags != 0 && flags != terms)
    throw ShapeError(fmt::format("there are {} {}s, and periodic flags for {}", terms, kind, flags));
}

void detail::check_cutoff(std::string_view force, NonbondedMethod method, double cutoff,
                          std::optional<double> switching_distance) {
  if (method == NonbondedMethod::no_cutoff) return;
  if (!(cutoff > 0) || !std::isfinite(cutoff))
    throw ArgumentError(fmt::format("{}'s cutoff is {}, and must be positive and finite", force, cutoff));
  if (switching_distance && !(*switching_distance >= 0 && *switching_distance < cutoff)) {
    throw ArgumentError(fmt::format("the switching distance is {}, and must be at least 0 and below the cutoff {}",
                                    *switching_distance, cutoff));
  }
}

void check_system(const System& system) {
  const Index count = system.atom_count();
  if (system.bonds) check_terms("bond", *system.bonds, count);
  if (system.angles) check_terms("angle", *system.angles, count);
  if (system.torsions) check_terms("torsion", *system.torsions, count);
  if (system.rb_torsions) check_terms("Ryckaert-Bellemans torsion", *system.rb_torsions, count);
  if (system.cmap) check_maps(*system.cmap, count);
  for (const Nonbonded* nonbonded : detail::all_nonbonded(system)) check_nonbonded(*nonbonded, system);
  if (system.implicit_solvent) check_solvent(*system.implicit_solvent, count);
  for (std::size_t k = 0; k < system.constraints.size(); ++k)
    check_atoms("constraint", k, system.constraints[k].atoms.components, count);
  check_sites(system);
  check_listed_forces(system);
}

}  // namespace adjoin::molecular
