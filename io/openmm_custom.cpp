// Reads the custom forces. Start at `open_custom_force`, at the end.
#include <fmt/format.h>

#include <adjoin/io/limits.hpp>
#include <adjoin/io/openmm_common.hpp>
#include <adjoin/io/openmm_forces.hpp>
#include <adjoin/kernels/molecular/custom/custom_forces.hpp>
#include <algorithm>
#include <array>
#include <cmath>

namespace adjoin::io::detail {
namespace {

using molecular::CustomGeneralizedBorn;
using molecular::CustomNonbonded;
using molecular::CustomTerms;
using molecular::System;
using molecular::TabulatedFunction;

// Whether the element lies at this path inside its force.
bool is_at(const Element& element, std::initializer_list<std::string_view> path) {
  std::size_t depth = force_depth;
  return element.depth() == depth + path.size() &&
         std::ranges::all_of(path, [&](std::string_view name) { return element.ancestor(++depth) == name; });
}

template <class Force>
Force& add_force(System& system, ForceSource& source, Force force) {
  source.listed = static_cast<int>(system.forces.size());
  return *system.forces.emplace_back(std::move(force)).template as<Force>();
}

// OpenMM writes a table's sizes as reals, such as "1e4".
int size_of(const Element& function, const std::string& attribute) {
  const double size = function.real(attribute);
  if (size != std::trunc(size) || size < 1 || size > molecular::max_table_entries)
    function.fail(fmt::format("<Function> has {}={}, and needs a whole number from 1 to {}", attribute, size,
                              molecular::max_table_entries));
  return static_cast<int>(size);
}

// A table of one argument has no size of its own, and grows with its values.
TabulatedFunction open_table(const Element& function) {
  constexpr std::array types{"Discrete1DFunction",   "Discrete2DFunction",   "Discrete3DFunction",
                             "Continuous1DFunction", "Continuous2DFunction", "Continuous3DFunction"};
  const std::string_view type = function.find("type").value_or("Continuous1DFunction");
  const auto number = std::ranges::find(types, type) - types.begin();
  if (number == std::ssize(types)) function.fail(fmt::format("the table {} is not supported", printable(type)));
  const bool is_spline = number >= 3;
  const auto rank = static_cast<int>(number % 3 + 1);
  if (function.find("type")) require_version(function, type, is_spline ? 2 : 1);
  std::vector<std::string> attributes{"name", "type", "version"};
  TabulatedFunction table{.name = std::string(function.text("name")), .axes = {}, .values = {}};
  if (is_spline) {
    const bool periodic = function.integer(attributes.emplace_back("periodic"), 0) != 0;
    table.kind = periodic ? TabulatedFunction::Kind::periodic_spline : TabulatedFunction::Kind::spline;
  }
  for (int d = 0; d < rank; ++d) {
    const std::string axis = rank == 1 ? "" : std::string(1, "xyz"[d]);
    TabulatedFunction::Axis& added = table.axes.emplace_back();
    if (rank > 1) added.size = size_of(function, attributes.emplace_back(axis + "size"));
    if (is_spline) added.min = function.real(attributes.emplace_back(axis + "min"));
    if (is_spline) added.max = function.real(attributes.emplace_back(axis + "max"));
  }
  function.allow_only(std::vector<std::string_view>(attributes.begin(), attributes.end()));
  return table;
}

// Reads what all the custom forces have.
template <class Force>
class SharedParts {
 public:
  // `declarations` is the list that names the parameters. An item has those, and the attributes of its members.
  SharedParts(System& system, ForceSource& source, Force& force, std::string declarations,
              std::vector<std::string> members = {})
      : system_(&system),
        source_(&source),
        force_(&force),
        declarations_(std::move(declarations)),
        attributes_(std::move(members)) {}

  // Returns whether the element is one of them.
  bool read(const Element& element) {
    auto& tables = force_->tables;
    if (is_at(element, {declarations_, "Parameter"})) {
      element.allow_only({"name"});
      if (has_items_) element.fail("the parameters must be named before their values are given");
      force_->parameters.push_back({std::string(element.text("name")), {}});
      attributes_.push_back(fmt::format("param{}", force_->parameters.size()));
    } else if (is_at(element, {"GlobalParameters", "Parameter"})) {
      declare_global(element, *system_, *source_);
    } else if (is_at(element, {"Functions", "Function"})) {
      tables.push_back(open_table(element));
    } else if (is_at(element, {"Functions", "Function", "Values", "Value"})) {
      element.allow_only({"v"});
      tables.back().values.push_back(element.real("v"));
      if (tables.back().axes.size() == 1) ++tables.back().axes[0].size;
    } else {
      // Every parameter has its gradient, so a request for one changes nothing.
      return is_at(element, {declarations_}) || is_at(element, {"GlobalParameters"}) || is_at(element, {"Functions"}) ||
             is_at(element, {"Functions", "Function", "Values"}) || is_at(element, {"EnergyParameterDerivatives"}) ||
             is_at(element, {"EnergyParameterDerivatives", "Parameter"});
    }
    return true;
  }

  // Reads the parameters of a term or an atom.
  void read_item(const Element& element) {
    element.allow_only(std::vector<std::string_view>(attributes_.begin(), attributes_.end()));
    auto attribute = attributes_.end() - std::ssize(force_->parameters);
    for (auto& parameter : force_->parameters) parameter.values.push_back(element.real(*attribute++));
    has_items_ = true;
  }

  // The same for the particles and the exclusions of a force over pairs.
  bool read_of_pairs(const Element& element) {
    if (is_at(element, {"Particles", "Particle"})) {
      read_item(element);
      source_->particle_count = source_->particle_count.value_or(0) + 1;
    } else if (is_at(element, {"Exclusions", "Exclusion"})) {
      element.allow_only({"p1", "p2"});
      force_->exclusions.push_back({atom_of(element, "p1", *system_), atom_of(element, "p2", *system_)});
    } else {
      return is_at(element, {"Particles"}) || is_at(element, {"Exclusions"}) || read(element);
    }
    return true;
  }

  [[nodiscard]] std::string expression_of(const Element& element) const {
    return source_->lines_of_expressions.try_emplace(std::string(element.text("expression")), element.line())
        .first->first;
  }

 private:
  System* system_;
  ForceSource* source_;
  Force* force_;
  std::string declarations_;
  std::vector<std::string> attributes_;
  bool has_items_ = false;
};

void read_group_member(const Element& element, const System& system, CustomTerms::Group& group) {
  element.allow_only({"p", "weight"});
  if (!group.atoms.empty() && group.weights.empty() == element.find("weight").has_value())
    element.fail("only some particles of the group have a weight");
  group.atoms.push_back(atom_of(element, "p", system));
  if (element.find("weight")) group.weights.push_back(element.real("weight"));
}

ElementVisitor custom_terms(const Element& opening, System& system, ForceSource& source, CustomTerms::Kind kind,
                            const std::string& item) {
  using enum CustomTerms::Kind;
  const char* const count = kind == compound_bond ? "particles" : (kind == centroid_bond ? "groups" : "type");
  opening.allow_only(
      {"type", "version", "name", "forceGroup", "energy", kind == external ? "type" : "usesPeriodic", count});
  require_version(opening, opening.text("type"), kind == external ? 1 : 3);
  CustomTerms& force = add_force(system, source,
                                 CustomTerms{.kind = kind,
                                             .energy = std::string(opening.text("energy")),
                                             .members = {},
                                             .periodic = opening.integer("usesPeriodic", 0) != 0,
                                             .member_count = kind >= compound_bond ? opening.integer(count) : 0});
  std::vector<std::string> members;
  for (int k = 1; k <= std::min(force.arity(), max_attributes); ++k)
    members.push_back(kind == external ? "index" : fmt::format("{}{}", kind == centroid_bond ? 'g' : 'p', k));

  return [&system, &force, item, list = item + 's', members,
          shared = SharedParts(system, source, force, "Per" + item + "Parameters", members)](
             const Element& element) mutable {
    const bool has_groups = force.kind == centroid_bond;
    if (is_at(element, {list, item})) {
      std::vector<int>& term = force.members.emplace_back();
      for (const std::string& member : members)
        term.push_back(has_groups ? element.integer(member) : atom_of(element, member, system));
      shared.read_item(element);
    } else if (has_groups && is_at(element, {"Groups", "Group"})) {
      element.allow_only({});
      force.groups.emplace_back();
    } else if (has_groups && is_at(element, {"Groups", "Group", "Particle"})) {
      read_group_member(element, system, force.groups.back());
    } else if (!shared.read(element)) {
      require_list(element, {list, has_groups ? "Groups" : ""});
    }
  };
}

ElementVisitor custom_nonbonded(const Element& opening, System& system, ForceSource& source) {
  opening.allow_only({"type", "version", "name", "forceGroup", "energy", "method", "cutoff", "useSwitchingFunction",
                      "switchingDistance", "useLongRangeCorrection"});
  require_version(opening, "CustomNonbondedForce", 3);
  CustomNonbonded& force =
      add_force(system, source,
                CustomNonbonded{.energy = std::string(opening.text("energy")),
                                .method = method_of(opening, false),
                                .cutoff = opening.real("cutoff"),
                                .long_range_correction = opening.integer("useLongRangeCorrection", 0) != 0});
  if (opening.integer("useSwitchingFunction", 0) != 0) force.switching_distance = opening.real("switchingDistance");
  source.particle_count = 0;

  return [&system, &force,
          shared = SharedParts(system, source, force, "PerParticleParameters")](const Element& element) mutable {
    const auto in_group = [&](auto... rest) {
      return is_at(element, {"InteractionGroups", "InteractionGroup", rest...});
    };
    if (shared.read_of_pairs(element) || in_group("Set1") || in_group("Set2")) return;
    if (is_at(element, {"ComputedValues", "Value"})) {
      element.allow_only({"name", "expression"});
      force.computed_values.push_back({std::string(element.text("name")), shared.expression_of(element)});
    } else if (in_group()) {
      force.interaction_groups.emplace_back();
    } else if (in_group("Set1", "Particle") || in_group("Set2", "Particle")) {
      element.allow_only({"index"});
      auto& [first, second] = force.interaction_groups.back();
      (in_group("Set1", "Particle") ? first : second).push_back(atom_of(element, "index", system));
    } else {
      require_list(element, {"ComputedValues", "InteractionGroups"});
    }
  };
}

CustomGeneralizedBorn::Over domain_of(const Element& element) {
  const int type = element.integer("type");
  if (type < 0 || type > 2)
    element.fail(fmt::format("<{}> has type=\"{}\", and the types are 0, 1 and 2", element.name(), type));
  return static_cast<CustomGeneralizedBorn::Over>(type);
}

ElementVisitor custom_generalized_born(const Element& opening, System& system, ForceSource& source) {
  opening.allow_only({"type", "version", "name", "forceGroup", "method", "cutoff"});
  require_version(opening, "CustomGBForce", 2);
  CustomGeneralizedBorn& force =
      add_force(system, source,
                CustomGeneralizedBorn{
                    .values = {}, .terms = {}, .method = method_of(opening, false), .cutoff = opening.real("cutoff")});
  source.particle_count = 0;

  return [&force,
          shared = SharedParts(system, source, force, "PerParticleParameters")](const Element& element) mutable {
    if (is_at(element, {"ComputedValues", "Value"})) {
      element.allow_only({"name", "expression", "type"});
      force.values.push_back({std::string(element.text("name")), shared.expression_of(element), domain_of(element)});
    } else if (is_at(element, {"EnergyTerms", "Term"})) {
      element.allow_only({"expression", "type"});
      force.terms.push_back({shared.expression_of(element), domain_of(element)});
    } else if (!shared.read_of_pairs(element)) {
      require_list(element, {"ComputedValues", "EnergyTerms"});
    }
  };
}

}  // namespace

ElementVisitor open_custom_force(const Element& force, System& system, ForceSource& source) {
  using enum CustomTerms::Kind;
  const std::string_view type = force.text("type");
  if (type == "CustomBondForce") return custom_terms(force, system, source, bond, "Bond");
  if (type == "CustomAngleForce") return custom_terms(force, system, source, angle, "Angle");
  if (type == "CustomTorsionForce") return custom_terms(force, system, source, torsion, "Torsion");
  if (type == "CustomExternalForce") return custom_terms(force, system, source, external, "Particle");
  if (type == "CustomCompoundBondForce") return custom_terms(force, system, source, compound_bond, "Bond");
  if (type == "CustomCentroidBondForce") return custom_terms(force, system, source, centroid_bond, "Bond");
  if (type == "CustomNonbondedForce") return custom_nonbonded(force, system, source);
  if (type == "CustomGBForce") return custom_generalized_born(force, system, source);
  return {};
}

}  // namespace adjoin::io::detail
