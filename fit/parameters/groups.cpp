// Makes groups from the options, and completes those from a file.
#include <fmt/format.h>

#include <adjoin/fit/parameters/kinds.hpp>
#include <adjoin/fit/parameters/types.hpp>
#include <adjoin/io/input.hpp>
#include <adjoin/kernels/molecular/custom/table_entries.hpp>
#include <algorithm>
#include <cmath>
#include <map>

namespace adjoin::fit::detail {
namespace {

using Cause = SelectionError::Cause;

void require_known(std::span<const Parameters> parameters, const std::string& name) {
  if (std::ranges::any_of(parameters, [&](const Parameters& own) { return own.find(name) != nullptr; })) return;
  throw SelectionError(
      Cause::unknown_parameter,
      fmt::format("there is no parameter \"{}\"; {}", io::detail::printable(name), parameter_choices(parameters)));
}

bool has_column(const Group& group, std::string_view name) {
  return std::ranges::count(group.members, name, &Terms::column) > 0;
}

// Groups all the terms of a parameter, in the order of their values.
void add_all(std::vector<Group>& groups, const Context& context, std::span<const Parameters> parameters,
             const std::string& name) {
  const bool has_one_system = std::ranges::max(context.first_with_name) == 0;
  const Tying tying = context.options.tying.value_or(has_one_system ? Tying::by_value : Tying::by_type);
  std::map<TermType, Group> ties;
  std::string_view why_not;
  for (Index molecule = 0; molecule < context.molecule_count(); ++molecule) {
    const Parameters& own = parameters[molecule];
    if (own.find(name) == nullptr) continue;
    const std::vector<TermType> types = types_of(context.molecules[molecule].system, name);
    for (Index term = 0; term < std::ssize(types); ++term) {
      if (const auto why = own.why_not_adjustable(name, term)) {
        why_not = *why;
        continue;
      }
      TermType key = types[term];
      if (tying == Tying::by_value) key = {.values = {key.values[0]}};
      if (tying == Tying::none)
        key = {.values = {static_cast<double>(context.first_with_name[molecule]), static_cast<double>(term)}};
      Group& group = ties.try_emplace(std::move(key), Group{.name = types[term].elements}).first->second;
      if (group.members.empty() || group.members.back().molecule != molecule) group.members.push_back({molecule, name});
      group.members.back().numbers.push_back(term);
    }
  }
  if (ties.empty())
    throw SelectionError(Cause::no_adjustable_term, fmt::format("no {} can be fitted: each {}", name, why_not));
  for (auto& [type, group] : ties) groups.push_back(std::move(group));
}

// The mean is summed as differences from the first value, so that it is exact when all values are equal.
void find_start(Group& group, std::span<const Parameters> parameters) {
  std::vector<double> values;
  for (const auto& [molecule, column, numbers] : group.members) {
    const std::span<const double> all = parameters[molecule].values_of(column);
    for (const Index term : numbers) values.push_back(all[term]);
  }
  group.start = values[0];
  for (const double value : values) group.start += (value - values[0]) / static_cast<double>(values.size());
  group.initial_range = {.lower = std::ranges::min(values), .upper = std::ranges::max(values)};
}

void set_limits(Group& group, const Options& options, double largest) {
  const auto [lower, upper] = usual_bounds(group.column(), group.start);
  group.bounds = {.lower = std::min(lower, group.start), .upper = std::max(upper, group.start)};
  group.width = usual_width(group.column(), group.start, largest);
  for (const auto& [name, width] : options.prior_widths) group.width = has_column(group, name) ? width : group.width;
  for (const auto& [name, bounds] : options.bounds) {
    if (!has_column(group, name)) continue;
    const auto is_impossible = [usual = usual_bounds(name, 0)](double bound) {
      return bound > usual.upper * (1 + 1e-3);
    };
    if (is_impossible(bounds.lower) || (std::isfinite(bounds.upper) && is_impossible(bounds.upper)))
      throw SelectionError(Cause::no_adjustable_term,
                           fmt::format("the bounds of {} lie beyond π; they are in radians", name));
    if (std::isfinite(bounds.lower)) group.bounds.lower = bounds.lower;
    if (std::isfinite(bounds.upper)) group.bounds.upper = bounds.upper;
    if (!(group.bounds.lower <= group.bounds.upper))
      throw SelectionError(Cause::no_adjustable_term, fmt::format("the bounds of {} leave it no value", name));
  }
  group.value = std::clamp(group.start, group.bounds.lower, group.bounds.upper);
}

std::span<const molecular::TabulatedFunction> tables_of(const molecular::AnyForce& force) {
  if (const auto* terms = force.as<molecular::CustomTerms>()) return terms->tables;
  if (const auto* pairs = force.as<molecular::CustomNonbonded>()) return pairs->tables;
  if (const auto* solvent = force.as<molecular::CustomGeneralizedBorn>()) return solvent->tables;
  return {};
}

}  // namespace

Parameters::Parameters(const molecular::System& system)
    : columns(molecular::parameter_columns(system)), values(molecular::parameters_of(system)) {
  std::erase_if(columns, [](const molecular::Column& column) { return column.count == 0; });
  std::map<std::string, Index> entries_seen;
  for (const molecular::AnyForce& force : system.forces) {
    for (const molecular::TabulatedFunction& table : tables_of(force)) {
      const Index first = find(molecular::detail::table_column(force.name()))->first + entries_seen[force.name()];
      entries_seen[force.name()] += std::ssize(table.values);
      for (Index entry = 0; entry < std::ssize(table.values); ++entry) {
        if (const Index image = molecular::detail::first_image(table, entry); image != entry)
          repeats[first + entry] = first + image;
      }
    }
  }
}

const molecular::Column* Parameters::find(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &molecular::Column::name);
  return found == columns.end() ? nullptr : &*found;
}

std::span<const double> Parameters::values_of(std::string_view name) const {
  const molecular::Column* const column = find(name);
  return column == nullptr ? std::span<const double>() : std::span(values).subspan(column->first, column->count);
}

std::optional<std::string_view> Parameters::why_not_adjustable(std::string_view name, Index term) const {
  if (name == "NonbondedForce.Particle.eps" && values_of(name)[term] == 0)
    return "is 0, where the mixing rule has no derivative";
  if (name.starts_with("NonbondedForce.Exception.") && values_of("NonbondedForce.Exception.q")[term] == 0 &&
      values_of("NonbondedForce.Exception.eps")[term] == 0)
    return "belongs to an excluded pair";
  if (repeats.contains(find(name)->first + term))
    return "repeats an earlier entry of its periodic table, and follows that";
  return std::nullopt;
}

std::string parameter_choices(std::span<const Parameters> parameters) {
  std::vector<std::string_view> seen;
  std::string names;
  for (const Parameters& own : parameters) {
    for (const molecular::Column& column : own.columns) {
      if (std::ranges::count(seen, column.name) == 0) names.append("\n  ").append(seen.emplace_back(column.name));
    }
  }
  return names.empty() ? "the System has no parameters" : "the choices are:" + names;
}

std::vector<Group> choose_groups(const Context& context, std::span<const Parameters> parameters) {
  const Options& options = context.options;
  std::vector<Group> groups;
  if (!options.groups_path.empty()) groups = read_groups(context, parameters);
  for (const std::string& name : options.parameters) {
    require_known(parameters, name);
    if (std::ranges::none_of(groups, [&](const Group& group) { return has_column(group, name); }))
      add_all(groups, context, parameters, name);
  }
  if (groups.empty())
    throw SelectionError(Cause::nothing_selected,
                         fmt::format("name the parameters to fit with {}; {}", context.option("parameters"),
                                     parameter_choices(parameters)));
  const auto require_fitted = [&](const std::string& name, const char* what) {
    require_known(parameters, name);
    if (std::ranges::none_of(groups, [&](const Group& group) { return has_column(group, name); }))
      throw SelectionError(Cause::no_adjustable_term, fmt::format("{} is given {}, and is not fitted", name, what));
  };
  for (const auto& [name, width] : options.prior_widths) require_fitted(name, "a width");
  for (const auto& [name, bounds] : options.bounds) require_fitted(name, "bounds");

  for (Group& group : groups) find_start(group, parameters);
  const std::vector<double> largest = largest_starts(groups);
  for (std::size_t g = 0; g < groups.size(); ++g) set_limits(groups[g], options, largest[g]);
  return groups;
}

}  // namespace adjoin::fit::detail
