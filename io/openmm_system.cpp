// Reads an OpenMM System. Whatever is not known to leave the energy alone is refused by name.
#include <fmt/core.h>

#include <adjoin/io/openmm.hpp>
#include <adjoin/io/openmm_common.hpp>
#include <algorithm>
#include <array>

namespace adjoin::io {
namespace {

using detail::Element;
using detail::shown;
using molecular::System;

// Receives the elements inside one <Force>.
using ForceReader = std::function<void(const Element&)>;

constexpr std::size_t force_depth = 2;

constexpr std::array<std::string_view, 7> forces_without_energy{"CMMotionRemover",
                                                                "AndersenThermostat",
                                                                "MonteCarloBarostat",
                                                                "MonteCarloAnisotropicBarostat",
                                                                "MonteCarloMembraneBarostat",
                                                                "MonteCarloFlexibleBarostat",
                                                                "RPMDMonteCarloBarostat"};

// Whether the element is an `item` in the force's `list`.
bool is_item(const Element& element, std::string_view list, std::string_view item) {
  return element.depth() == force_depth + 2 && element.ancestor(force_depth + 1) == list && element.name() == item;
}

void require_list(const Element& element, std::initializer_list<std::string_view> lists) {
  if (element.depth() != force_depth + 1 || std::ranges::find(lists, element.name()) == lists.end())
    element.fail_unexpected();
}

void refuse_flag(const Element& force, std::string_view attribute, std::string_view feature, bool supported = false) {
  if ((force.integer(attribute, static_cast<int>(supported)) != 0) == supported) return;
  force.fail(fmt::format("{} with {}=\"{}\" ({}) is not supported", force.text("type"), attribute,
                         shown(force.text(attribute)), feature));
}

template <int Arity, class Term>
void add_term(const Element& element, molecular::TermList<Arity, Term>& list, const Term& term) {
  constexpr std::array names{"p1", "p2", "p3", "p4"};
  Vec<int, Arity> atoms{};
  for (int k = 0; k < Arity; ++k) atoms[k] = element.integer(names.at(k));
  list.atoms.push_back(atoms);
  list.terms.push_back(term);
}

// Several forces of one class are joined, in the file's order.
template <class List, class ReadTerm>
ForceReader bonded(const Element& force, std::optional<List>& terms, std::string_view list, std::string_view item,
                   ReadTerm read_term) {
  force.allow_only({"type", "version", "name", "forceGroup", "usesPeriodic"});
  detail::require_version(force, force.text("type"), 2);
  refuse_flag(force, "usesPeriodic", "periodic bonded terms");
  List& all = terms ? *terms : terms.emplace();
  return [&all, list, item, read_term](const Element& element) {
    if (!is_item(element, list, item)) return require_list(element, {list});
    add_term(element, all, read_term(element));
  };
}

molecular::NonbondedMethod method_of(const Element& force) {
  constexpr std::array names{"NoCutoff", "CutoffNonPeriodic", "CutoffPeriodic", "Ewald", "PME", "LJPME"};
  const int method = force.integer("method");
  if (method >= 0 && method <= 2) return static_cast<molecular::NonbondedMethod>(method);
  const char* const name = method > 0 && method < std::ssize(names) ? names.at(method) : "unknown";
  force.fail(fmt::format(
      "NonbondedForce with method=\"{}\" ({}) is not supported; NoCutoff, CutoffNonPeriodic and CutoffPeriodic are",
      method, name));
}

ForceReader nonbonded(const Element& force, System& system) {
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
  detail::require_version(force, "NonbondedForce", 4);
  if (system.nonbonded) force.fail("a second NonbondedForce is not supported");
  molecular::Nonbonded& result = system.nonbonded.emplace();
  result.method = method_of(force);
  result.cutoff = force.real("cutoff");
  result.dielectric = force.real("rfDielectric");
  result.dispersion_correction = force.integer("dispersionCorrection") != 0;
  refuse_flag(force, "includeDirectSpace", "leaving out the direct space", true);
  // OpenMM ignores these two where they cannot apply.
  if (result.method != molecular::NonbondedMethod::no_cutoff)
    refuse_flag(force, "useSwitchingFunction", "the switching function");
  if (result.method == molecular::NonbondedMethod::cutoff_periodic)
    refuse_flag(force, "exceptionsUsePeriodic", "periodic exceptions");

  return [&result](const Element& element) {
    if (is_item(element, "Particles", "Particle")) {
      element.allow_only({"q", "sig", "eps"});
      result.particles.push_back({element.real("q"), element.real("sig"), element.real("eps")});
    } else if (is_item(element, "Exceptions", "Exception")) {
      element.allow_only({"p1", "p2", "q", "sig", "eps"});
      add_term(element, result.exceptions, {element.real("q"), element.real("sig"), element.real("eps")});
    } else if (element.depth() > force_depth + 1 && element.ancestor(force_depth + 1).ends_with("Offsets")) {
      element.fail(fmt::format("NonbondedForce with parameter offsets (<{}>) is not supported",
                               element.ancestor(force_depth + 1)));
    } else if (!is_item(element, "GlobalParameters", "Parameter")) {
      require_list(element, {"Particles", "Exceptions", "GlobalParameters", "ParticleOffsets", "ExceptionOffsets"});
    }
  };
}

ForceReader open_force(const Element& force, System& system) {
  const std::string_view type = force.text("type");
  if (type == "HarmonicBondForce") {
    return bonded(force, system.bonds, "Bonds", "Bond", [](const Element& bond) {
      bond.allow_only({"p1", "p2", "d", "k"});
      return molecular::HarmonicBond<double>{bond.real("d"), bond.real("k")};
    });
  }
  if (type == "HarmonicAngleForce") {
    return bonded(force, system.angles, "Angles", "Angle", [](const Element& angle) {
      angle.allow_only({"p1", "p2", "p3", "a", "k"});
      return molecular::HarmonicAngle<double>{angle.real("a"), angle.real("k")};
    });
  }
  if (type == "PeriodicTorsionForce") {
    return bonded(force, system.torsions, "Torsions", "Torsion", [](const Element& torsion) {
      torsion.allow_only({"p1", "p2", "p3", "p4", "periodicity", "phase", "k"});
      return molecular::PeriodicTorsion<double>{torsion.integer("periodicity"), torsion.real("phase"),
                                                torsion.real("k")};
    });
  }
  if (type == "NonbondedForce") return nonbonded(force, system);
  if (std::ranges::find(forces_without_energy, type) != forces_without_energy.end())
    return [](const Element& /*inside*/) {};
  force.fail(fmt::format("{} is not supported", shown(type)));
}

void read_particle(const Element& element, System& system) {
  if (element.depth() > 2) element.fail(fmt::format("virtual sites ({}) are not supported", shown(element.name())));
  if (element.name() != "Particle") element.fail_unexpected();
  element.allow_only({"mass"});
  system.masses.push_back(element.real("mass"));
}

}  // namespace

System read_system(const std::filesystem::path& path) {
  System system;
  detail::BoxReader box;
  ForceReader force;
  detail::read_xml(path, [&](const Element& element) {
    if (element.depth() == 0) return detail::require_root(element, "System");
    const std::string& section = element.ancestor(1);
    if (section != "PeriodicBoxVectors" && section != "Particles" && section != "Constraints" && section != "Forces") {
      element.fail_unexpected();
    }
    if (element.depth() == 1 || section == "Constraints") return;
    if (section == "PeriodicBoxVectors") return box.read(element);
    if (section == "Particles") return read_particle(element, system);
    if (element.depth() > force_depth) return force(element);
    if (element.name() != "Force") element.fail_unexpected();
    force = open_force(element, system);
  });
  const molecular::Boundary default_box = box.finish(path);
  if (!default_box) throw FileError(fmt::format("{}: the System has no <PeriodicBoxVectors>", path.string()));
  system.box = *default_box;
  try {
    molecular::check_system(system);
  } catch (const ArgumentError& error) {
    throw FileError(fmt::format("{}: {}", path.string(), error.what()));
  }
  return system;
}

}  // namespace adjoin::io
