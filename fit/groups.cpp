// Makes groups from the options and from a file.
#include <fmt/core.h>

#include <adjoin/fit/groups.hpp>
#include <adjoin/io/lines.hpp>
#include <algorithm>
#include <array>
#include <map>
#include <numbers>

namespace adjoin::fit {
namespace {

using molecular::Column;
using molecular::System;

// A parameter is kept to values that OpenMM accepts and at which the energy has a derivative.
Interval bounds_of(std::string_view column, double start) {
  if (column.starts_with("Global.") || column.starts_with("NonbondedForce.Offset.")) return {};
  if (column == "HarmonicAngleForce.Angle.a") return {.lower = 0, .upper = std::numbers::pi};
  if (column == "NonbondedForce.Particle.eps") return {.lower = 1e-6 * start};
  if (column == "GBSAOBCForce.Particle.r" || column == "GBSAOBCForce.Particle.scale") return {.lower = 0.01};
  if (column.starts_with("Harmonic") || column.ends_with(".sig") || column.ends_with(".eps")) return {.lower = 0};
  return {};
}

// The limit is a multiple of the parameter's largest value. It is much tighter for a CMAP, whose spline gives every
// entry a tiny effect, even one that lies far from the angles in the frames.
double max_step_of(std::string_view column, std::span<const double> values) {
  const double largest = std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
  constexpr double cmap_multiple = 0.1;
  constexpr double other_multiple = 1e3;
  return (column.starts_with("CMAP") ? cmap_multiple : other_multiple) * largest;
}

// Collects the groups, first from the file and then from the names in the options.
class GroupBuilder {
 public:
  explicit GroupBuilder(const System& system)
      : system_(&system),
        columns_(molecular::parameter_columns(system)),
        values_(molecular::parameters_of(system)),
        line_of_(values_.size()) {
    std::erase_if(columns_, [](const Column& column) { return column.count == 0; });
  }

  [[nodiscard]] const Column* find(std::string_view name) const {
    const auto found = std::ranges::find(columns_, name, &Column::name);
    return found == columns_.end() ? nullptr : &*found;
  }

  [[nodiscard]] std::string unknown(std::string_view name) const {
    return fmt::format("there is no parameter \"{}\"; {}", io::detail::printable(name), parameter_choices(*system_));
  }

  // Each line of the file is a group: the name of a parameter, and then its terms as numbers or ranges.
  void read(const std::string& path) {
    io::detail::Input input(path);
    io::detail::Lines lines(input);
    std::vector<std::string_view> words;
    while (const auto line = lines.next()) {
      std::string text(line->substr(0, line->find('#')));
      std::ranges::replace(text, ',', ' ');
      io::detail::split_words(text, words);
      if (words.empty()) continue;
      const Column* const column = find(words[0]);
      if (column == nullptr) lines.fail(unknown(words[0]));
      if (words.size() == 1) lines.fail("the group has no terms; list their numbers after the name");
      std::vector<Index> terms;
      for (const std::string_view word : std::span(words).subspan(1)) read_terms(lines, *column, word, terms);
      add(*column, std::move(terms));
    }
    if (groups.empty()) io::detail::fail_in(path, "the file has no groups");
  }

  // Groups the terms of a parameter by their values, or each by itself if `untied`. A parameter that already has groups
  // is left alone.
  void add_all(const Column& column, bool untied) {
    if (std::ranges::count(groups, column.name, &Group::column) > 0) return;
    std::map<double, std::vector<Index>> ties;
    for (Index term = 0; term < column.count; ++term) {
      if (!why_not_adjustable(column, term))
        ties[untied ? static_cast<double>(term) : values_[column.first + term]].push_back(term);
    }
    if (ties.empty())
      throw SelectionError(
          SelectionError::Cause::no_adjustable_term,
          fmt::format("no {} can be fitted: each {}", column.name, why_not_adjustable(column, 0).value_or("")));
    for (auto& [value, terms] : ties) add(column, std::move(terms));
  }

  std::vector<Group> groups;

 private:
  // If the term cannot be fitted, returns the reason as the end of a sentence.
  [[nodiscard]] std::optional<std::string_view> why_not_adjustable(const Column& column, Index term) const {
    if (column.name == "NonbondedForce.Particle.eps" && values_[column.first + term] == 0)
      return "is 0, where the mixing rule has no derivative";
    if (column.name.starts_with("NonbondedForce.Exception.")) {
      const auto is_zero = [&](std::string_view other) {
        return values_[molecular::detail::first_of(columns_, other) + term] == 0;
      };
      if (is_zero("NonbondedForce.Exception.q") && is_zero("NonbondedForce.Exception.eps"))
        return "belongs to an excluded pair";
    }
    return std::nullopt;
  }

  void read_terms(const io::detail::Lines& lines, const Column& column, std::string_view word,
                  std::vector<Index>& terms) {
    const std::size_t dash = word.find('-');
    const auto first = io::detail::parse_integer(word.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : io::detail::parse_integer(word.substr(dash + 1));
    if (!first || !last || *last < *first)
      lines.fail(fmt::format("\"{}\" is not a term's number, nor a range such as 3-7", io::detail::printable(word)));
    if (*last >= column.count)
      lines.fail(fmt::format("{} has terms 0 to {}, and no term {}", column.name, column.count - 1, *last));
    for (Index term = *first; term <= *last; ++term) {
      if (const auto why = why_not_adjustable(column, term))
        lines.fail(fmt::format("{} of term {} cannot be fitted: it {}", column.name, term, *why));
      if (const std::size_t earlier = std::exchange(line_of_[column.first + term], lines.number()); earlier != 0)
        lines.fail(fmt::format("term {} of {} is in the group of line {} already", term, column.name, earlier));
      terms.push_back(term);
    }
  }

  void add(const Column& column, std::vector<Index> terms) {
    const auto values = std::span(values_).subspan(column.first, column.count);
    // The mean is summed as differences from the first value, so that it is exact when all values are equal.
    double start = values[terms[0]];
    Interval range{.lower = start, .upper = start};
    for (const Index term : terms) {
      start += (values[term] - values[terms[0]]) / static_cast<double>(terms.size());
      range = {.lower = std::min(range.lower, values[term]), .upper = std::max(range.upper, values[term])};
    }
    const auto [max_step, is_new] = max_steps_.try_emplace(column.name);
    if (is_new) max_step->second = max_step_of(column.name, values);
    const auto [lower, upper] = bounds_of(column.name, start);
    groups.push_back({.column = column.name,
                      .terms = std::move(terms),
                      .start = start,
                      .initial_range = range,
                      .bounds = {.lower = std::min(lower, start), .upper = std::max(upper, start)},
                      .max_step = max_step->second});
  }

  const System* system_;
  std::vector<Column> columns_;
  std::vector<double> values_;
  std::vector<std::size_t> line_of_;  // For each flat parameter, the line of the file that names it, or 0.
  std::map<std::string, double> max_steps_;
};

}  // namespace

// If a force constant or an ε fell to 0, the length or angle beside it would lose its effect and stay wherever it had
// strayed. So in one round the former may fall only so far, and the latter may change only a little.
Interval Group::trust_region(double value) const {
  constexpr double max_strength_ratio = 4;
  constexpr double max_geometry_ratio = 1.2;
  if (bounds.lower < 0 || value <= 0) return bounds;
  if (column.ends_with(".k") || column.ends_with(".eps"))
    return {.lower = std::max(bounds.lower, value / max_strength_ratio), .upper = bounds.upper};
  return {.lower = std::max(bounds.lower, value / max_geometry_ratio),
          .upper = std::min(bounds.upper, value * max_geometry_ratio)};
}

std::string parameter_choices(const System& system) {
  std::string names;
  for (const Column& column : molecular::parameter_columns(system)) {
    if (column.count > 0) names += "\n  " + column.name;
  }
  return names.empty() ? "the System has no parameters" : "the choices for this System are:" + names;
}

std::vector<Group> choose_groups(const System& system, const Options& options) {
  GroupBuilder builder(system);
  if (!options.groups_path.empty()) builder.read(options.groups_path);
  for (const std::string& name : options.parameters) {
    const Column* const column = builder.find(name);
    if (column == nullptr) throw SelectionError(SelectionError::Cause::unknown_parameter, builder.unknown(name));
    builder.add_all(*column, options.untied);
  }
  if (builder.groups.empty())
    throw SelectionError(SelectionError::Cause::nothing_selected,
                         "no parameter is selected; " + parameter_choices(system));
  return std::move(builder.groups);
}

std::vector<Member> members_of(const System& system, std::span<const Group> groups) {
  const std::vector<Column> columns = molecular::parameter_columns(system);
  std::vector<Member> members;
  for (Index group = 0; group < std::ssize(groups); ++group) {
    const Index first = std::ranges::find(columns, groups[group].column, &Column::name)->first;
    for (const Index term : groups[group].terms) members.push_back({.parameter = first + term, .group = group});
  }
  return members;
}

SplitSystem split(const System& system, std::span<const Group> groups) {
  SplitSystem parts{.varying = system, .fixed = system};
  // The weights of virtual sites, which the System itself owns, may change any term, and so may a global parameter.
  const auto varies = [&](std::string_view owner) {
    return std::ranges::any_of(groups, [&](const Group& group) {
      return group.column.starts_with(owner) || group.column.starts_with("System.") ||
             group.column.starts_with("Global.");
    });
  };
  const auto assign = [&](std::string_view owner, auto kind) {
    (varies(owner) ? parts.fixed : parts.varying).*kind = {};
  };
  assign("HarmonicBondForce.", &System::bonds);
  assign("HarmonicAngleForce.", &System::angles);
  assign("PeriodicTorsionForce.", &System::torsions);
  assign("RBTorsionForce.", &System::rb_torsions);
  assign("CMAPTorsionForce.", &System::cmap);
  assign("NonbondedForce.", &System::nonbonded);
  assign("GBSAOBCForce.", &System::implicit_solvent);
  assign("NonbondedForce.", &System::more_nonbonded);
  std::erase_if(parts.fixed.forces, [&](const molecular::AnyForce& force) { return varies(force.name() + '.'); });
  std::erase_if(parts.varying.forces, [&](const molecular::AnyForce& force) { return !varies(force.name() + '.'); });
  return parts;
}

}  // namespace adjoin::fit
