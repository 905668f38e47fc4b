// Prints the progress and the results of `adjoin fit`.
#include "summary.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace adjoin::app {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

Json json_of(const Summary::Set& set) {
  return {{"force_rmse_before", json_of(set.before.forces)},
          {"force_rmse_after", json_of(set.after.forces)},
          {"energy_rmse_before", json_of(set.before.energies)},
          {"energy_rmse_after", json_of(set.after.energies)}};
}

void print_errors(const char* name, const Summary::Set& set) {
  const auto row = [&](const char* what, const std::optional<double>& before, const std::optional<double>& after) {
    if (!before || !after) return;
    fmt::print("  {:<44} {:>12.6g} {:>12.6g}\n", fmt::format("{} of {} {} frames", what, set.frames, name), *before,
               *after);
  };
  row("Forces", set.before.forces, set.after.forces);
  row("Energies", set.before.energies, set.after.energies);
}

void print_changes(const Summary& summary) {
  struct Row {
    std::string_view column;
    std::size_t groups = 0;
    std::size_t terms = 0;
    double from = 0;
    double to = 0;
  };
  std::vector<Row> rows;
  for (std::size_t g = 0; g < summary.groups.size(); ++g) {
    const Group& group = summary.groups[g];
    const auto found = std::ranges::find(rows, group.column, &Row::column);
    Row& row = found == rows.end() ? rows.emplace_back(Row{group.column}) : *found;
    ++row.groups;
    row.terms += group.terms.size();
    const double value = summary.search.values[g];
    for (const double before : {group.found.lower, group.found.upper}) {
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

Progress::~Progress() {
  if (on_terminal_) say("");
}

void Progress::say(std::string_view text) const {
  if (!shown_) return;
  std::fputs((on_terminal_ ? fmt::format("\r{}\x1b[K", text) : fmt::format("{}\n", text)).c_str(), stderr);
}

void Progress::show(const Search& search) {
  if (search.evaluations > 1 && since_last_.seconds() < (on_terminal_ ? 0.1 : 1)) return;
  since_last_ = {};
  say(fmt::format("evaluation {}: loss {:.6e}", search.evaluations, search.loss));
}

void print_warnings(const Summary& summary) {
  std::map<std::string_view, bool> has_effect;
  for (std::size_t g = 0; g < summary.search.has_effect.size(); ++g)
    has_effect[summary.groups[g].column] |= summary.search.has_effect[g];
  for (const auto& [column, any] : has_effect) {
    if (!any)
      fmt::print(stderr,
                 "adjoin: warning: {} has no effect at its starting values, so it was not fitted; if they are 0, start "
                 "from others\n",
                 column);
  }

  const auto is_merged = [](const Group& group) { return group.found.lower < group.found.upper; };
  const double before = summary.training.before.forces.value_or(0);
  const double after = summary.training.after.forces.value_or(0);
  if (after > before && std::ranges::any_of(summary.groups, is_merged)) {
    fmt::print(
        stderr,
        "adjoin: warning: the error of the forces rose from {:.6g} to {:.6g}; the groups tie values that differed\n",
        before, after);
  }
}

void print_table(const Summary& summary, const std::string& output) {
  fmt::print("{:<46} {:>12} {:>12}\n", "RMS error (kJ/mol/nm, kJ/mol)", "before", "after");
  print_errors("held-out", summary.held_out);
  print_errors("training", summary.training);
  print_changes(summary);
  fmt::print("\nStatus     {}, after {} evaluations and {:.2f} s\n", summary.status, summary.search.evaluations,
             summary.seconds);
  fmt::print("Device     {}{}\n", summary.device, summary.ranks > 1 ? fmt::format(", {} ranks", summary.ranks) : "");
  fmt::print("Output     {}\n", output);
}

void print_json(const Summary& summary) {
  Json result = json_of(summary.held_out);
  result["training"] = json_of(summary.training);
  result["frames"] = {{"training", summary.training.frames}, {"held_out", summary.held_out.frames}};
  result["status"] = summary.status;
  result["evaluations"] = summary.search.evaluations;
  Json& parameters = result["parameters"];
  for (std::size_t g = 0; g < summary.groups.size(); ++g) {
    const Group& group = summary.groups[g];
    parameters[group.column].push_back(
        {{"before", group.start}, {"after", summary.search.values[g]}, {"terms", group.terms}});
  }
  result["backend"] = build_info().backend;
  result["device"] = summary.device;
  result["ranks"] = summary.ranks;
  result["seconds"] = summary.seconds;
  fmt::print("{}\n", result.dump());
}

}  // namespace adjoin::app
