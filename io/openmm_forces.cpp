// Reads the elements and attributes of each class of force. Start at `open_force`, at the end.
#include <fmt/format.h>

#include <adjoin/io/openmm_common.hpp>
#include <adjoin/io/openmm_forces.hpp>
#include <algorithm>
#include <array>
#include <numeric>

namespace adjoin::io::detail {
namespace {

using molecular::NonbondedMethod;
using molecular::System;

// Reads a thermostat, a barostat or the like, which adds no energy. Returns false if the force is none of those.
bool read_control(const Element& force, System& system) {
  constexpr std::array<std::string_view, 7> controls{"CMMotionRemover",
                                                     "AndersenThermostat",
                                                     "MonteCarloBarostat",
                                                     "MonteCarloAnisotropicBarostat",
                                                     "MonteCarloMembraneBarostat",
                                                     "MonteCarloFlexibleBarostat",
                                                     "RPMDMonteCarloBarostat"};
  const std::string_view type = force.text("type");
  if (std::ranges::find(controls, type) == controls.end()) return false;
  if (type == "CMMotionRemover") {
    system.motion_removal_interval =
        std::gcd(system.motion_removal_interval, std::max(force.integer("frequency", 1), 0));
  } else if (type != "AndersenThermostat" && force.integer("frequency", 1) == 0) {
    return true;
  } else if (type == "MonteCarloBarostat" && !system.barostat && force.find("pressure") && force.find("temperature")) {
    system.barostat = {force.real("pressure"), force.real("temperature"), force.integer("frequency", 25)};
  } else {
    system.other_controls.push_back(
        std::string(type == "MonteCarloBarostat" ? "second or incomplete " : "").append(type));
  }
  return true;
}

double non_negative(const Element& element, const char* attribute) {
  const double value = element.real(attribute);
  if (value < 0) element.fail(fmt::format("<{}> has {}={}, which is negative", element.name(), attribute, value));
  return value;
}

template <int Arity, class Term>
void add_term(const Element& element, const System& system, molecular::TermList<Arity, Term>& list, const Term& term,
              bool periodic) {
  constexpr std::array plain{"p1", "p2", "p3", "p4"};
  constexpr std::array two_dihedrals{"a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4"};
  Vec<int, Arity> atoms{};
  for (int k = 0; k < Arity; ++k) atoms[k] = atom_of(element, Arity == 8 ? two_dihedrals.at(k) : plain.at(k), system);
  list.atoms.push_back(atoms);
  list.terms.push_back(term);
  list.periodic.push_back(periodic);
}

// Checks the attributes of a bonded force, and returns whether its terms use periodic boundaries.
bool open_bonded(const Element& force) {
  force.allow_only({"type", "version", "name", "forceGroup", "usesPeriodic"});
  require_version(force, force.text("type"), 2);
  return force.integer("usesPeriodic", 0) != 0;
}

// Several forces of one class are joined, in the file's order.
template <class List, class ReadTerm>
ElementVisitor bonded(const Element& force, const System& system, std::optional<List>& terms, std::string_view list,
                      std::string_view item, ReadTerm read_term) {
  const bool periodic = open_bonded(force);
  List& all = terms ? *terms : terms.emplace();
  return [&system, &all, list, item, read_term, periodic](const Element& element) {
    if (!is_item(element, list, item)) return require_list(element, {list});
    add_term(element, system, all, read_term(element), periodic);
  };
}

ElementVisitor correction_maps(const Element& force, System& system) {
  const bool periodic = open_bonded(force);
  molecular::CorrectionMaps& all = system.cmap ? *system.cmap : system.cmap.emplace();
  return [&system, &all, periodic, earlier = static_cast<int>(all.maps.size())](const Element& element) {
    if (is_item(element, "Maps", "Map")) {
      element.allow_only({"size"});
      all.maps.push_back({element.integer("size"), {}});
    } else if (element.depth() == force_depth + 3 && element.ancestor(force_depth + 2) == "Map" &&
               element.name() == "Energy") {
      element.allow_only({"e"});
      all.maps.back().energies.push_back(element.real("e"));
    } else if (is_item(element, "Torsions", "Torsion")) {
      element.allow_only({"map", "a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4"});
      const int map = element.integer("map");
      if (const int own = static_cast<int>(all.maps.size()) - earlier; map < 0 || map >= own)
        element.fail(fmt::format("the torsion names map {}, and {} maps come before it in its force", map, own));
      add_term(element, system, all.torsions, earlier + map, periodic);
    } else {
      require_list(element, {"Maps", "Torsions"});
    }
  };
}

ElementVisitor implicit_solvent(const Element& force, System& system) {
  force.allow_only({"type", "version", "name", "forceGroup", "method", "cutoff", "soluteDielectric",
                    "solventDielectric", "surfaceAreaEnergy"});
  require_version(force, "GBSAOBCForce", 2);
  if (system.implicit_solvent) force.fail("a second GBSAOBCForce is not supported");
  molecular::ImplicitSolvent& result = system.implicit_solvent.emplace();
  result.method = method_of(force, false);
  result.cutoff = force.real("cutoff");
  result.solute_dielectric = force.real("soluteDielectric");
  result.solvent_dielectric = force.real("solventDielectric");
  if (force.integer("version") > 1) result.surface_energy = force.real("surfaceAreaEnergy");
  return [&result](const Element& element) {
    if (!is_item(element, "Particles", "Particle")) return require_list(element, {"Particles"});
    element.allow_only({"q", "r", "scale"});
    result.particles.push_back({element.real("q"), element.real("r"), element.real("scale")});
  };
}

// As in OpenMM, the file's grid is used only if the file also sets alpha.
molecular::PmeSettings pme_of(const Element& force, const char* alpha, const std::string& grid) {
  molecular::PmeSettings pme{.tolerance = force.real("ewaldTolerance"),
                             .alpha = force.find(alpha) ? force.real(alpha) : 0};
  if (pme.alpha != 0) pme.grid = {force.integer(grid + 'x'), force.integer(grid + 'y'), force.integer(grid + 'z')};
  return pme;
}

molecular::ParameterOffset offset_of(const Element& element, std::string_view target, const ForceSource& source) {
  element.allow_only({"parameter", target, "q", "sig", "eps"});
  const std::string parameter(element.text("parameter"));
  if (std::ranges::count(source.globals, parameter, &molecular::GlobalParameter::name) == 0)
    element.fail(fmt::format("the offset names the global parameter \"{}\", which its force has not declared",
                             printable(parameter)));
  return {parameter, element.integer(target), {element.real("q"), element.real("sig"), element.real("eps")}};
}

ElementVisitor nonbonded(const Element& force, System& system, ForceSource& source) {
  force.allow_only({"type",
                    "version",
                    "name",
                    "forceGroup",
                    "recipForceGroup",
                    "method",
                    "cutoff",
                    "rfDielectric",
                    "dispersionCorrection",
                    "useSwitchingFunction",
                    "switchingDistance",
                    "exceptionsUsePeriodic",
                    "includeDirectSpace",
                    "ewaldTolerance",
                    "alpha",
                    "nx",
                    "ny",
                    "nz",
                    "ljAlpha",
                    "ljnx",
                    "ljny",
                    "ljnz"});
  require_version(force, "NonbondedForce", 4);
  molecular::Nonbonded& result = system.nonbonded ? system.more_nonbonded.emplace_back() : system.nonbonded.emplace();
  result.method = method_of(force, true);
  result.cutoff = force.real("cutoff");
  result.dielectric = force.real("rfDielectric");
  result.dispersion_correction = force.integer("dispersionCorrection") != 0;
  if (force.integer("includeDirectSpace", 1) == 0)
    force.fail("NonbondedForce with includeDirectSpace=\"0\" (leaving out the direct space) is not supported");
  // As in OpenMM, each of the next settings is ignored if the method has no use for it.
  if (result.method != NonbondedMethod::no_cutoff && force.integer("useSwitchingFunction", 0) != 0)
    result.switching_distance = force.real("switchingDistance");
  if (molecular::detail::is_ewald_sum(result.method)) result.pme = pme_of(force, "alpha", "n");
  if (result.method == NonbondedMethod::ljpme) result.dispersion_pme = pme_of(force, "ljAlpha", "ljn");
  const bool periodic = molecular::detail::is_periodic(result.method) && force.integer("exceptionsUsePeriodic", 0) != 0;

  return [&system, &source, &result, periodic](const Element& element) {
    if (is_item(element, "Particles", "Particle")) {
      element.allow_only({"q", "sig", "eps"});
      result.particles.push_back({element.real("q"), non_negative(element, "sig"), non_negative(element, "eps")});
    } else if (is_item(element, "Exceptions", "Exception")) {
      element.allow_only({"p1", "p2", "q", "sig", "eps"});
      add_term(element, system, result.exceptions,
               {element.real("q"), non_negative(element, "sig"), non_negative(element, "eps")}, periodic);
    } else if (is_item(element, "GlobalParameters", "Parameter")) {
      declare_global(element, system, source);
    } else if (is_item(element, "ParticleOffsets", "Offset")) {
      result.particle_offsets.push_back(offset_of(element, "particle", source));
    } else if (is_item(element, "ExceptionOffsets", "Offset")) {
      result.exception_offsets.push_back(offset_of(element, "exception", source));
    } else {
      require_list(element, {"Particles", "Exceptions", "GlobalParameters", "ParticleOffsets", "ExceptionOffsets"});
    }
  };
}

}  // namespace

bool is_item(const Element& element, std::string_view list, std::string_view item) {
  return element.depth() == force_depth + 2 && element.ancestor(force_depth + 1) == list && element.name() == item;
}

void require_list(const Element& element, std::initializer_list<std::string_view> lists) {
  if (element.depth() != force_depth + 1 || std::ranges::find(lists, element.name()) == lists.end())
    element.fail_unexpected();
}

int atom_of(const Element& element, std::string_view attribute, const System& system) {
  const int atom = element.integer(attribute);
  if (system.atom_count() > 0 && (atom < 0 || atom >= system.atom_count()))
    element.fail(fmt::format("<{}> names atom {}, and there are {} atoms", element.name(), atom, system.atom_count()));
  return atom;
}

NonbondedMethod method_of(const Element& force, bool has_ewald_sums) {
  using enum NonbondedMethod;
  constexpr std::array methods{no_cutoff, cutoff_non_periodic, cutoff_periodic, ewald, pme, ljpme};
  constexpr std::array names{"NoCutoff", "CutoffNonPeriodic", "CutoffPeriodic", "Ewald", "PME", "LJPME"};
  const int method = force.integer("method");
  const bool is_known = method >= 0 && method < std::ssize(methods);
  if (is_known && (has_ewald_sums || !molecular::detail::is_ewald_sum(methods.at(method)))) return methods.at(method);
  force.fail(fmt::format("{} with method=\"{}\" ({}) is not supported; NoCutoff, CutoffNonPeriodic{} are",
                         force.text("type"), method, is_known ? names.at(method) : "unknown",
                         has_ewald_sums ? ", CutoffPeriodic, Ewald, PME and LJPME" : " and CutoffPeriodic"));
}

void declare_global(const Element& element, System& system, ForceSource& source) {
  element.allow_only({"name", "default"});
  const double value = element.real("default");
  const molecular::GlobalParameter& global =
      source.globals.emplace_back(molecular::GlobalParameter{std::string(element.text("name")), value, value});
  const auto earlier = std::ranges::find(system.globals, global.name, &molecular::GlobalParameter::name);
  if (earlier == system.globals.end()) {
    system.globals.push_back(global);
  } else if (earlier->value != value) {
    element.fail(fmt::format("the global parameter \"{}\" has the default {} here, and {} in an earlier force",
                             printable(global.name), value, earlier->value));
  }
}

ElementVisitor open_force(const Element& force, System& system, ForceSource& source) {
  const std::string_view type = force.text("type");
  if (type == "HarmonicBondForce") {
    return bonded(force, system, system.bonds, "Bonds", "Bond", [](const Element& bond) {
      bond.allow_only({"p1", "p2", "d", "k"});
      return molecular::HarmonicBond<double>{bond.real("d"), bond.real("k")};
    });
  }
  if (type == "HarmonicAngleForce") {
    return bonded(force, system, system.angles, "Angles", "Angle", [](const Element& angle) {
      angle.allow_only({"p1", "p2", "p3", "a", "k"});
      return molecular::HarmonicAngle<double>{angle.real("a"), angle.real("k")};
    });
  }
  if (type == "PeriodicTorsionForce") {
    return bonded(force, system, system.torsions, "Torsions", "Torsion", [](const Element& torsion) {
      torsion.allow_only({"p1", "p2", "p3", "p4", "periodicity", "phase", "k"});
      return molecular::PeriodicTorsion<double>{torsion.integer("periodicity"), torsion.real("phase"),
                                                torsion.real("k")};
    });
  }
  if (type == "RBTorsionForce") {
    return bonded(force, system, system.rb_torsions, "Torsions", "Torsion", [](const Element& torsion) {
      torsion.allow_only({"p1", "p2", "p3", "p4", "c0", "c1", "c2", "c3", "c4", "c5"});
      molecular::RyckaertBellemansTorsion<double> term{};
      for (int k = 0; k < 6; ++k) term.c[k] = torsion.real(fmt::format("c{}", k));
      return term;
    });
  }
  if (type == "CMAPTorsionForce") return correction_maps(force, system);
  if (type == "GBSAOBCForce") return implicit_solvent(force, system);
  if (type == "NonbondedForce") return nonbonded(force, system, source);
  if (ElementVisitor custom = open_custom_force(force, system, source)) return custom;
  if (read_control(force, system)) return [](const Element& /*inside*/) {};
  force.fail(fmt::format("{} is not supported", printable(type)));
}

}  // namespace adjoin::io::detail
