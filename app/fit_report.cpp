// Prints the progress and the results of `adjoin fit`.
#include "fit_report.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace adjoin::app {
namespace {

using fit::Group;
using fit::Result;
using Json = nlohmann::ordered_json;

const char* name_of(fit::Status status) {
  if (status == fit::Status::interrupted) return "interrupted";
  return status == fit::Status::converged ? "converged" : "unconverged";
}

Json json_of(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

Json json_of(const Result::Accuracy& set) {
  return {{"force_rmse_before", json_of(set.before.forces)},
          {"force_rmse_after", json_of(set.after.forces)},
          {"energy_rmse_before", json_of(set.before.energies)},
          {"energy_rmse_after", json_of(set.after.energies)}};
}

void print_errors(const char* name, const Result::Accuracy& set) {
  const auto row = [&](const char* what, const std::optional<double>& before, const std::optional<double>& after) {
    if (!before || !after) return;
    fmt::print("  {:<44} {:>12.6g} {:>12.6g}\n", fmt::format("{} of {} {} frames", what, set.frames, name), *before,
               *after);
  };
  row("Forces", set.before.forces, set.after.forces);
  row("Energies", set.before.energies, set.after.energies);
}

// Prints a row for each parameter, with the largest change to any of its terms.
void print_changes(const Result& result) {
  struct Row {
    std::string_view column;
    std::size_t groups = 0;
    std::size_t terms = 0;
    double from = 0;
    double to = 0;
  };
  std::vector<Row> rows;
  for (std::size_t g = 0; g < result.groups.size(); ++g) {
    const Group& group = result.groups[g];
    const auto found = std::ranges::find(rows, group.column, &Row::column);
    Row& row = found == rows.end() ? rows.emplace_back(Row{.column = group.column}) : *found;
    ++row.groups;
    row.terms += group.terms.size();
    const double value = result.search.values[g];
    for (const double before : {group.initial_range.lower, group.initial_range.upper}) {
      if (std::abs(value - before) < std::abs(row.to - row.from)) continue;
      row.from = before;
      row.to = value;
    }
  }
  fmt::print("\n{:<38} {:>8} {:>8}   {}\n", "Parameter", "terms", "groups", "largest change");
  for (const Row& row : rows)
    fmt::print("  {:<36} {:>8} {:>8}   {:.6g} to {:.6g}\n", row.column, row.terms, row.groups, row.from, row.to);
}

}  // namespace

Progress::Progress(bool is_first_rank, bool always)
    : on_terminal_(is_first_rank && isatty(STDERR_FILENO) != 0), shown_(on_terminal_ || (is_first_rank && always)) {}

void Progress::clear() {
  if (on_terminal_) say("");
  shown_ = false;
}

void Progress::say(std::string_view text) const {
  if (!shown_) return;
  std::fputs((on_terminal_ ? fmt::format("\r{}\x1b[K", text) : fmt::format("{}\n", text)).c_str(), stderr);
}

void Progress::show(const fit::Search& search) {
  const double interval_seconds = on_terminal_ ? 0.1 : 1;
  if (search.evaluations > 1 && since_last_.seconds() < interval_seconds) return;
  since_last_ = {};
  say(fmt::format("evaluation {}: loss {:.6e}", search.evaluations, search.loss));
}

void print_warnings(const Result& result) {
  std::map<std::string_view, bool> has_effect;
  for (std::size_t g = 0; g < result.search.has_effect.size(); ++g)
    has_effect[result.groups[g].column] |= result.search.has_effect[g];
  for (const auto& [column, any] : has_effect) {
    if (!any)
      fmt::print(stderr,
                 "adjoin: warning: {} has no effect at its starting values, so it was not fitted; if they are 0, start "
                 "from others\n",
                 column);
  }

  const auto is_merged = [](const Group& group) { return group.initial_range.lower < group.initial_range.upper; };
  const double before = result.training.before.forces.value_or(0);
  const double after = result.training.after.forces.value_or(0);
  if (after > before && std::ranges::any_of(result.groups, is_merged)) {
    fmt::print(
        stderr,
        "adjoin: warning: the error of the forces rose from {:.6g} to {:.6g}; the groups tie values that differed\n",
        before, after);
  }
}

void print_table(const Result& result, const RunInfo& run) {
  fmt::print("{:<46} {:>12} {:>12}\n", "RMS error (kJ/mol/nm, kJ/mol)", "before", "after");
  print_errors("held-out", result.held_out);
  print_errors("training", result.training);
  print_changes(result);
  fmt::print("\nStatus     {}, after {} evaluations and {:.2f} s\n", name_of(result.status), result.search.evaluations,
             run.seconds);
  fmt::print("Device     {}{}\n", result.device, run.ranks > 1 ? fmt::format(", {} ranks", run.ranks) : "");
  fmt::print("Output     {}\n", run.output);
}

void print_json(const Result& result, const RunInfo& run) {
  Json json = json_of(result.held_out);
  json["training"] = json_of(result.training);
  json["frames"] = {{"training", result.training.frames}, {"held_out", result.held_out.frames}};
  json["status"] = name_of(result.status);
  json["evaluations"] = result.search.evaluations;
  Json& parameters = json["parameters"];
  for (std::size_t g = 0; g < result.groups.size(); ++g) {
    const Group& group = result.groups[g];
    parameters[group.column].push_back(
        {{"before", group.start}, {"after", result.search.values[g]}, {"terms", group.terms}});
  }
  json["backend"] = build_info().backend;
  json["device"] = result.device;
  json["ranks"] = run.ranks;
  json["seconds"] = run.seconds;
  fmt::print("{}\n", json.dump());
}

}  // namespace adjoin::app
