// The warnings that follow a fit.
#include <fmt/format.h>

#include <adjoin/fit/verdict.hpp>
#include <adjoin/io/input.hpp>
#include <algorithm>
#include <cmath>
#include <map>

namespace adjoin::fit::detail {
namespace {

// Frames that are matched this well came from such a force field, whose values are then right wherever they lie.
constexpr double exact_loss = 1e-6;

// A round lowers a force constant by at most a fixed factor, so one that is bound for 0 ends only near it.
bool is_on(const Group& group, double bound) {
  return std::isfinite(bound) &&
         std::abs(group.value - bound) <= 1e-3 * std::min(std::abs(group.start - bound), group.width);
}

double widths_moved(const Group& group) { return std::abs(group.value - group.start) / group.width; }

std::string describe(const Context& context, const Group& group) {
  const Terms& first = group.members[0];
  return fmt::format("{} of term {}{}{} went from {:.6g} to {:.6g}", first.column, first.numbers[0],
                     context.molecule_count() > 1 ? " of " + context.molecules[first.molecule].name : "",
                     group.name.empty() ? "" : " (" + io::detail::printable(group.name) + ")", group.start,
                     group.value);
}

// One warning for all the groups that `applies` accepts, with the one that has moved furthest as its example.
void warn_of(Context& context, const Result& result, const char* what,
             const std::function<bool(const Group&)>& applies) {
  std::vector<const Group*> found;
  for (const Group& group : result.groups) {
    if (applies(group)) found.push_back(&group);
  }
  if (found.empty()) return;
  const Group& worst = *std::ranges::max(found, {}, [](const Group* group) { return widths_moved(*group); });
  context.warn(fmt::format("{} {} {}: {}{}", found.size(), found.size() > 1 ? "values" : "value", what,
                           describe(context, worst),
                           context.options.prior_weight > 0 ? "" : "; priors would hold values near their starts"));
}

void warn_of_no_effect(Context& context, const Result& result, const std::vector<bool>& has_effect) {
  std::map<std::string_view, bool> by_column;
  for (std::size_t g = 0; g < has_effect.size(); ++g) by_column[result.groups[g].column()] |= has_effect[g];
  for (const auto& [column, any] : by_column) {
    if (!any)
      context.warn(fmt::format(
          "{} has no effect at its starting values, so it was not fitted; if they are 0, start from others", column));
  }
}

void warn_if_pinned(Context& context, const Result& result, const std::vector<bool>& has_effect) {
  bool is_pinned = false;
  for (std::size_t g = 0; g < has_effect.size(); ++g) {
    const Group& group = result.groups[g];
    if (!has_effect[g] || group.column() != "NonbondedForce.Particle.q") continue;
    if (std::abs(group.value - group.start) > 1e-9) return;
    is_pinned = true;
  }
  if (!is_pinned || context.options.free_charges || result.status != Status::converged ||
      result.training.after.loss < exact_loss)
    return;
  context.warn(fmt::format(
      "no charge has moved, since the molecules' net charges leave these groups no freedom; use other groups, or {}",
      context.option("free_charges")));
}

// CHARMM, GROMACS and SMIRNOFF files may keep their 1-4 pairs there.
void warn_of_custom_pairs(Context& context, const Result& result) {
  const auto fits = [&](std::string_view part) {
    return std::ranges::any_of(result.groups,
                               [&](const Group& group) { return group.column().find(part) != std::string::npos; });
  };
  if (!fits("NonbondedForce.Particle.") || fits("CustomBondForce.") || context.options.fixed_exceptions) return;
  for (const Molecule& molecule : context.molecules) {
    if (std::ranges::count(molecule.system.forces, "CustomBondForce", &molecular::AnyForce::name) == 0) continue;
    return context.warn(molecule.name +
                        " has a CustomBondForce; if that holds its 1-4 pairs, they have not followed their particles");
  }
}

void warn_if_worse(Context& context, const Result& result) {
  if (!result.is_worse()) return;
  const bool in_training = !(result.training.after.loss <= result.training.before.loss);
  const Accuracy& set = in_training ? result.training : result.held_out;
  const bool in_forces = set.before.forces && !(set.after.forces <= set.before.forces);
  const auto error = [&](const Errors& errors) { return (in_forces ? errors.forces : errors.energies).value_or(0); };
  const bool are_merged = std::ranges::any_of(
      result.groups, [](const Group& group) { return group.initial_range.lower < group.initial_range.upper; });
  context.warn(fmt::format(
      "the result is worse than the start: in the {} frames, the error of the {} rose from {:.6g} to {:.6g}{}",
      in_training ? "training" : "held-out", in_forces ? "forces" : "energies", error(set.before), error(set.after),
      in_training && are_merged ? "; the groups tie values that differed" : ""));
}

}  // namespace

void judge(Context& context, const Objective& objective, Result& result) {
  const std::vector<bool> uncertain = objective.hardly_determined(result.training.after.loss);
  for (std::size_t g = 0; g < result.groups.size(); ++g) {
    Group& group = result.groups[g];
    group.is_on_bound = is_on(group, group.bounds.lower) || is_on(group, group.bounds.upper);
    group.is_hardly_determined = g < uncertain.size() && uncertain[g];
  }
  warn_of_no_effect(context, result, objective.has_effect());
  warn_if_pinned(context, result, objective.has_effect());
  warn_of_custom_pairs(context, result);
  warn_of(context, result, "ended on a bound",
          [](const Group& group) { return group.is_on_bound && group.value != group.start; });
  constexpr double far = 5;
  warn_of(context, result, "moved implausibly far", [&](const Group& group) {
    return result.training.after.loss > exact_loss && !group.is_on_bound && widths_moved(group) > far;
  });
  warn_if_worse(context, result);
}

}  // namespace adjoin::fit::detail
