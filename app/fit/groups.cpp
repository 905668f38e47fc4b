// Makes groups from the options and from a file.
#include "groups.hpp"

#include <fmt/core.h>

#include <adjoin/io/lines.hpp>
#include <algorithm>
#include <array>
#include <map>
#include <numbers>

#include "../failure.hpp"

namespace adjoin::app {
namespace {

using molecular::Column;
using molecular::System;

// The values that OpenMM accepts, and at which the energy has a derivative.
Interval bounds_of(std::string_view column, double start) {
  if (column == "HarmonicAngleForce.Angle.a") return {0, std::numbers::pi};
  if (column == "NonbondedForce.Particle.eps") return {.lower = 1e-6 * start};
  if (column == "GBSAOBCForce.Particle.r" || column == "GBSAOBCForce.Particle.scale") return {.lower = 0.01};
  if (column.starts_with("Harmonic") || column.ends_with(".sig") || column.ends_with(".eps")) return {.lower = 0};
  return {};
}

// A map's spline gives every entry some effect, however far it lies from the angles in the frames.
double longest_step_of(std::string_view column, std::span<const double> values) {
  const double largest = std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
  return (column.starts_with("CMAP") ? 0.1 : 1e3) * largest;
}

class Chooser {
 public:
  explicit Chooser(const System& system)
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

  [[nodiscard]] std::string choices() const {
    std::string text = columns_.empty() ? "the System has no parameters" : "the choices for this System are:";
    for (const Column& column : columns_) text += "\n  " + column.name;
    return text;
  }

  [[nodiscard]] std::string unknown(std::string_view name) const {
    return fmt::format("there is no parameter \"{}\"; {}", io::detail::shown(name), choices());
  }

  // A line is a group: the column's name, and its terms as numbers or ranges.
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

  // Unless the column has groups already.
  void add_all(const Column& column, bool untied) {
    if (std::ranges::count(groups, column.name, &Group::column) > 0) return;
    std::map<double, std::vector<Index>> ties;
    for (Index term = 0; term < column.count; ++term) {
      if (!why_held(column, term))
        ties[untied ? static_cast<double>(term) : values_[column.first + term]].push_back(term);
    }
    if (ties.empty())
      throw UsageError(fmt::format("no {} can be fitted: each {}", column.name, why_held(column, 0).value_or("")));
    for (auto& [value, terms] : ties) add(column, std::move(terms));
  }

  std::vector<Group> groups;

 private:
  [[nodiscard]] std::optional<std::string_view> why_held(const Column& column, Index term) const {
    if (column.name == "NonbondedForce.Particle.eps" && values_[column.first + term] == 0)
      return "is 0, where the mixing rule has no derivative";
    if (system_->nonbonded && column.name.starts_with("NonbondedForce.Exception.")) {
      const auto& pair = system_->nonbonded->exceptions.terms[term];
      if (pair.charge_product == 0 && pair.epsilon == 0) return "belongs to an excluded pair";
    }
    return std::nullopt;
  }

  void read_terms(const io::detail::Lines& lines, const Column& column, std::string_view word,
                  std::vector<Index>& terms) {
    const std::size_t dash = word.find('-');
    const auto first = io::detail::parse_integer(word.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : io::detail::parse_integer(word.substr(dash + 1));
    if (!first || !last || *last < *first)
      lines.fail(fmt::format("\"{}\" is not a term's number, nor a range such as 3-7", io::detail::shown(word)));
    if (*last >= column.count)
      lines.fail(fmt::format("{} has terms 0 to {}, and no term {}", column.name, column.count - 1, *last));
    for (Index term = *first; term <= *last; ++term) {
      if (const auto why = why_held(column, term))
        lines.fail(fmt::format("{} of term {} cannot be fitted: it {}", column.name, term, *why));
      if (const std::size_t earlier = std::exchange(line_of_[column.first + term], lines.number()); earlier != 0)
        lines.fail(fmt::format("term {} of {} is in the group of line {} already", term, column.name, earlier));
      terms.push_back(term);
    }
  }

  void add(const Column& column, std::vector<Index> terms) {
    const auto values = std::span(values_).subspan(column.first, column.count);
    // The mean is taken so that equal values give just that value.
    double start = values[terms[0]];
    Interval found{start, start};
    for (const Index term : terms) {
      start += (values[term] - values[terms[0]]) / static_cast<double>(terms.size());
      found = {std::min(found.lower, values[term]), std::max(found.upper, values[term])};
    }
    const auto [longest, is_new] = longest_steps_.try_emplace(column.name);
    if (is_new) longest->second = longest_step_of(column.name, values);
    const auto [lower, upper] = bounds_of(column.name, start);
    groups.push_back({column.name,
                      std::move(terms),
                      start,
                      found,
                      {std::min(lower, start), std::max(upper, start)},
                      longest->second});
  }

  const System* system_;
  std::vector<Column> columns_;
  std::vector<double> values_;
  std::vector<std::size_t> line_of_;  // Where the file has named a parameter, or 0.
  std::map<std::string, double> longest_steps_;
};

}  // namespace

// A strength that falls to 0 takes away the effect of its length or angle, which is then stuck wherever it has strayed.
Interval Group::trusted_from(double value) const {
  if (bounds.lower < 0 || value <= 0) return bounds;
  if (column.ends_with(".k") || column.ends_with(".eps")) return {std::max(bounds.lower, value / 4), bounds.upper};
  constexpr double ratio = 1.2;
  return {std::max(bounds.lower, value / ratio), std::min(bounds.upper, value * ratio)};
}

std::vector<Group> choose_groups(const System& system, const FitOptions& options) {
  Chooser chooser(system);
  if (!options.groups.empty()) chooser.read(options.groups);
  for (const std::string& name : options.parameters) {
    const Column* const column = chooser.find(name);
    if (column == nullptr) throw UsageError("--fit: " + chooser.unknown(name));
    chooser.add_all(*column, options.untied);
  }
  if (chooser.groups.empty()) throw UsageError("name the parameters to fit with --fit; " + chooser.choices());
  return std::move(chooser.groups);
}

std::vector<Member> members_of(const System& system, std::span<const Group> groups) {
  const std::vector<Column> columns = molecular::parameter_columns(system);
  std::vector<Member> members;
  for (Index group = 0; group < std::ssize(groups); ++group) {
    const Index first = std::ranges::find(columns, groups[group].column, &Column::name)->first;
    for (const Index term : groups[group].terms) members.push_back({first + term, group});
  }
  return members;
}

Parts split(const System& system, std::span<const Group> groups) {
  Parts parts{system, system};
  const auto assign = [&](std::string_view owner, auto kind) {
    // The weights of virtual sites, which the System itself owns, may change any term.
    const bool varies = std::ranges::any_of(groups, [&](const Group& group) {
      return group.column.starts_with(owner) || group.column.starts_with("System.");
    });
    ((varies ? parts.fixed : parts.varying).*kind).reset();
  };
  assign("HarmonicBondForce.", &System::bonds);
  assign("HarmonicAngleForce.", &System::angles);
  assign("PeriodicTorsionForce.", &System::torsions);
  assign("RBTorsionForce.", &System::rb_torsions);
  assign("CMAPTorsionForce.", &System::cmap);
  assign("NonbondedForce.", &System::nonbonded);
  assign("GBSAOBCForce.", &System::implicit_solvent);
  return parts;
}

}  // namespace adjoin::app
