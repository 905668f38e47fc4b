// Prints the progress and the results of `adjoin fit`.
#include "fit_report.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <adjoin/io/input.hpp>
#include <algorithm>
#include <cmath>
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

Json json_of(const fit::Accuracy& set) {
  return {{"force_rmse_before", json_of(set.before.forces)},
          {"force_rmse_after", json_of(set.after.forces)},
          {"energy_rmse_before", json_of(set.before.energies)},
          {"energy_rmse_after", json_of(set.after.energies)},
          {"force_rms", json_of(set.scale.forces)},
          {"energy_rms", json_of(set.scale.energies)}};
}

Json json_of(const fit::Accuracy& training, const fit::Accuracy& held_out) {
  Json json = json_of(held_out);
  json["training"] = json_of(training);
  json["frames"] = {{"training", training.frames}, {"held_out", held_out.frames}};
  return json;
}

// A group stands under each of its parameters. `terms` are those in the first molecule that has any.
void add_group(Json& parameters, const Group& group) {
  Json by_column;
  for (const auto& [molecule, column, numbers] : group.members) {
    Json& entry = by_column[column];
    if (entry.is_null()) {
      entry = {{"before", group.start},
               {"after", group.value},
               {"terms", Json::array()},
               {"name", group.name},
               {"width", group.width},
               {"on_bound", group.is_on_bound},
               {"hardly_determined", group.is_hardly_determined}};
    }
    entry["members"].push_back({{"molecule", molecule}, {"terms", numbers}});
    if (entry["members"][0]["molecule"] != molecule) continue;
    for (const Index term : numbers) entry["terms"].push_back(term);
  }
  for (const auto& [column, entry] : by_column.items()) parameters[column].push_back(entry);
}

void print_errors(const std::string& name, const fit::Accuracy& set) {
  const auto row = [&](const char* what, std::optional<double> fit::Errors::* kind) {
    const auto before = set.before.*kind;
    const auto after = set.after.*kind;
    if (!before || !after) return;
    fmt::print("  {:<44} {:>12.6g} {:>12.6g} {:>12.6g}\n", fmt::format("{} of {} {} frames", what, set.frames, name),
               *before, *after, (set.scale.*kind).value_or(0));
  };
  row("Forces", &fit::Errors::forces);
  row("Energies", &fit::Errors::energies);
}

constexpr std::size_t rows_shown = 10;

// The molecules with the highest errors, each by its held-out frames if it has any.
void print_molecules(const Result& result) {
  if (result.molecules.size() < 2) return;
  const auto set_of = [](const fit::MoleculeResult* molecule) -> const fit::Accuracy& {
    return molecule->held_out.frames > 0 ? molecule->held_out : molecule->training;
  };
  std::vector<const fit::MoleculeResult*> molecules;
  for (const fit::MoleculeResult& molecule : result.molecules) molecules.push_back(&molecule);
  if (molecules.size() > rows_shown) {
    std::ranges::sort(molecules, std::greater(),
                      [&](const auto* molecule) { return std::fmax(set_of(molecule).after.forces.value_or(0), 0); });
    molecules.resize(rows_shown);
    fmt::print("\nThe {} worst of {} molecules:", rows_shown, result.molecules.size());
  }
  for (const fit::MoleculeResult* molecule : molecules) {
    fmt::print("\n{} with {}\n", molecule->name, molecule->frames_path);
    print_errors(molecule->held_out.frames > 0 ? "held-out" : "training", set_of(molecule));
  }
}

void print_marked(const Result& result, const char* title, bool Group::* mark) {
  const auto count = static_cast<std::size_t>(std::ranges::count_if(result.groups, mark));
  if (count > 0) fmt::print("\n{}: {} of {} values\n", title, count, result.groups.size());
  for (std::size_t shown = 0; const Group& group : result.groups) {
    if (!(group.*mark) || shown++ >= rows_shown) continue;
    const fit::Terms& first = group.members[0];
    fmt::print("  {:<36} {:<10} {:.6g} to {:.6g}, as in term {}{}\n", first.column, io::detail::printable(group.name),
               group.start, group.value, first.numbers[0],
               result.molecules.size() > 1 ? " of " + result.molecules[first.molecule].name : "");
  }
  if (count > rows_shown) fmt::print("  and {} more; --json and --report have them all\n", count - rows_shown);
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
  for (const Group& group : result.groups) {
    const auto found = std::ranges::find(rows, group.column(), &Row::column);
    Row& row = found == rows.end() ? rows.emplace_back(Row{.column = group.column()}) : *found;
    ++row.groups;
    for (const fit::Terms& member : group.members) row.terms += member.numbers.size();
    const double value = group.value;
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
    : is_first_rank_(is_first_rank),
      on_terminal_(is_first_rank && isatty(STDERR_FILENO) != 0),
      shown_(on_terminal_ || (is_first_rank && always)) {}

void Progress::clear() {
  if (on_terminal_) say("");
  shown_ = false;
}

void Progress::say(std::string_view text) const {
  if (!shown_) return;
  std::fputs((on_terminal_ ? fmt::format("\r{}\x1b[K", text) : fmt::format("{}\n", text)).c_str(), stderr);
}

void Progress::show(std::span<const double> losses) {
  const double interval_seconds = on_terminal_ ? 0.1 : 1;
  if (losses.size() > 1 && since_last_.seconds() < interval_seconds) return;
  since_last_ = {};
  say(fmt::format("evaluation {}: loss {:.6e}", losses.size(), std::ranges::min(losses)));
}

void Progress::tell(const fit::Message& message, bool is_about_result) {
  constexpr int most_messages = 20;
  if (!is_first_rank_) return;
  if (on_terminal_) say("");
  if (is_about_result || ++messages_ <= most_messages)
    fmt::print(stderr, "adjoin: {}: {}\n", message.is_warning ? "warning" : "note", message.text);
  else if (messages_ == most_messages + 1)
    fmt::print(stderr, "adjoin: there are more messages about the data; --json and --report have them all\n");
}

void print_table(const Result& result, const RunInfo& run) {
  fmt::print("{:<46} {:>12} {:>12} {:>12}\n", "RMS error (kJ/mol/nm, kJ/mol)", "before", "after", "reference");
  print_errors("held-out", result.held_out);
  print_errors("training", result.training);
  print_molecules(result);
  print_changes(result);
  print_marked(result, "On a bound", &Group::is_on_bound);
  print_marked(result, "Hardly determined by the frames", &Group::is_hardly_determined);
  fmt::print("\nStatus     {}, after {} evaluations and {:.2f} s\n", name_of(result.status), result.losses.size(),
             run.seconds);
  fmt::print("Device     {}{}\n", result.device, run.ranks > 1 ? fmt::format(", {} ranks", run.ranks) : "");
  fmt::print("Output     {}{}\n", run.output, run.files[0] ? "" : ", not written");
}

void print_json(const Result& result, const RunInfo& run) {
  Json json = json_of(result.training, result.held_out);
  json["status"] = name_of(result.status);
  json["worse"] = result.is_worse();
  json["evaluations"] = result.losses.size();
  json["warnings"] = Json::array();
  json["notes"] = Json::array();
  for (const fit::Message& message : result.messages)
    json[message.is_warning ? "warnings" : "notes"].push_back(message.text);
  for (std::size_t k = 0; k < result.molecules.size(); ++k) {
    const fit::MoleculeResult& molecule = result.molecules[k];
    Json& entry = json["molecules"].emplace_back(json_of(molecule.training, molecule.held_out));
    entry["system"] = molecule.name;
    entry["frames_file"] = molecule.frames_path;
    entry["energy_offset"] = json_of(molecule.energy_offset);
    const std::optional<std::string>& file = run.files[k];
    entry["output"] = file ? Json(*file) : Json();
    entry["held_out_frames"] = Json::array();
    entry["left_out_frames"] = Json::array();
  }
  for (const fit::FrameResult& frame : result.frames) {
    if (frame.role != fit::Role::training)
      json["molecules"][frame.molecule][frame.role == fit::Role::held_out ? "held_out_frames" : "left_out_frames"]
          .push_back(frame.number);
  }
  for (const Group& group : result.groups) add_group(json["parameters"], group);
  json["backend"] = build_info().backend;
  json["device"] = result.device;
  json["ranks"] = run.ranks;
  json["seconds"] = run.seconds;
  fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace adjoin::app
