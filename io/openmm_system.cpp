// Reads an OpenMM System: its box, its particles and their virtual sites, and through openmm_forces.hpp its forces.
#include <fmt/format.h>

#include <adjoin/io/openmm.hpp>
#include <adjoin/io/openmm_common.hpp>
#include <adjoin/io/openmm_forces.hpp>
#include <adjoin/kernels/molecular/formulas/expression_error.hpp>
#include <adjoin/kernels/molecular/system/parameters.hpp>
#include <deque>

namespace adjoin::io {
namespace {

using detail::Element;
using detail::force_depth;
using molecular::System;
using molecular::VirtualSite;

VirtualSite read_site(const Element& element, int atom) {
  using enum VirtualSite::Kind;
  for (const auto kind : {two_particle_average, three_particle_average, out_of_plane, local_coordinates}) {
    if (element.name() != molecular::detail::element_of(kind)) continue;
    VirtualSite site{.kind = kind, .atom = atom, .parents = {}, .weights = {}};
    std::vector<std::string> names;
    // A local-coordinates site may have any number of parents. It has a position, and three weights for each parent.
    const std::size_t min_parents = kind == three_particle_average || kind == out_of_plane ? 3 : 2;
    for (std::size_t k = 0; k < min_parents || (kind == local_coordinates && element.find(fmt::format("p{}", k + 1)));
         ++k)
      site.parents.push_back(element.integer(names.emplace_back(fmt::format("p{}", k + 1))));
    const std::size_t weights = kind == local_coordinates ? 3 + 3 * site.parents.size() : min_parents;
    for (std::size_t k = 0; k < weights; ++k)
      site.weights.push_back(element.real(names.emplace_back(molecular::detail::attribute_of(kind, k))));
    element.allow_only(std::vector<std::string_view>(names.begin(), names.end()));
    return site;
  }
  element.fail(fmt::format("the virtual site {} is not supported", detail::printable(element.name())));
}

void read_particle(const Element& element, System& system) {
  if (element.depth() == 3) {
    system.virtual_sites.push_back(read_site(element, static_cast<int>(system.atom_count()) - 1));
    return;
  }
  if (element.depth() > 3 || element.name() != "Particle") element.fail_unexpected();
  element.allow_only({"mass"});
  system.masses.push_back(element.real("mass"));
}

// `check_system` would check the force too, but it knows no lines, and lets a force use any global parameter.
void check_listed_force(const std::filesystem::path& path, System& system, detail::ForceSource& source) {
  const molecular::AnyForce& force = system.forces[source.listed];
  if (source.particle_count.value_or(system.atom_count()) != system.atom_count()) {
    detail::fail_at(path, source.line,
                    fmt::format("{} has {} particles, and there are {} atoms", force.name(),
                                source.particle_count.value_or(0), system.atom_count()));
  }
  std::swap(system.globals, source.globals);
  try {
    force.check(system);
  } catch (const molecular::ExpressionError& error) {
    const std::size_t line = source.lines_of_expressions.try_emplace(error.expression(), source.line).first->second;
    detail::fail_at(path, line, fmt::format("{}: {}", force.name(), error.what()));
  } catch (const ArgumentError& error) {
    detail::fail_at(path, source.line, error.what());
  }
  std::swap(system.globals, source.globals);
}

}  // namespace

System read_system(const std::filesystem::path& path) {
  System system;
  detail::BoxReader box;
  detail::ElementVisitor force;
  std::deque<detail::ForceSource> sources;
  detail::read_xml(path, [&](const Element& element) {
    if (element.depth() == 0) return detail::require_root(element, "System");
    const std::string& section = element.ancestor(1);
    if (section != "PeriodicBoxVectors" && section != "Particles" && section != "Constraints" && section != "Forces") {
      element.fail_unexpected();
    }
    if (element.depth() == 1) return;
    if (section == "Constraints") {
      system.constraints.push_back({{element.integer("p1"), element.integer("p2")}, element.real("d")});
      ++system.constraint_count;
      return;
    }
    if (section == "PeriodicBoxVectors") return box.read(element);
    if (section == "Particles") return read_particle(element, system);
    if (element.depth() > force_depth) return force(element);
    if (element.name() != "Force") element.fail_unexpected();
    force = detail::open_force(element, system, sources.emplace_back(detail::ForceSource{.line = element.line()}));
  });
  const molecular::Boundary default_box = box.finish(path);
  if (!default_box) detail::fail_in(path, "the System has no <PeriodicBoxVectors>");
  system.box = *default_box;
  for (detail::ForceSource& source : sources) {
    if (source.listed >= 0) check_listed_force(path, system, source);
  }
  try {
    molecular::check_system(system);
  } catch (const ArgumentError& error) {
    detail::fail_in(path, error.what());
  }
  return system;
}

}  // namespace adjoin::io
