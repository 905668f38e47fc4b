// Parses the values of the options that have parts, and reads the Systems.
#include "fit_input.hpp"

#include <fmt/format.h>

#include <adjoin/io.hpp>
#include <adjoin/io/input.hpp>
#include <algorithm>
#include <map>

#include "failure.hpp"
#include "globals.hpp"

namespace adjoin::app {
namespace {

namespace fs = std::filesystem;
using io::detail::parse_integer;
using io::detail::parse_real;
using io::detail::printable;

[[noreturn]] void refuse(const char* option, std::string_view value, const char* form) {
  throw UsageError(fmt::format("{}: \"{}\" is not {}", option, printable(value), form));
}

// What lies before the last separator, which is empty if there is none, and what lies after it.
std::pair<std::string, std::string> split_at(const std::string& text, char separator) {
  const std::size_t at = text.rfind(separator);
  return at == std::string::npos ? std::pair{std::string(), text} : std::pair{text.substr(0, at), text.substr(at + 1)};
}

std::string flag_of(std::string_view name) {
  if (name == "parameters") return "--fit";
  if (name == "skipped_frames") return "--skip-frames";
  std::string flag = "--" + std::string(name);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

fit::Interval interval_in(const std::string& setting) {
  const auto [name, range] = split_at(setting, '=');
  const auto [lower, upper] = split_at(range, ':');
  const fit::Interval bounds{parse_real(lower).value_or(fit::Interval().lower),
                             parse_real(upper).value_or(fit::Interval().upper)};
  const auto is_bound = [](const std::string& text) { return text.empty() || parse_real(text); };
  if (name.empty() || range.find(':') == std::string::npos || !is_bound(lower) || !is_bound(upper) ||
      !(bounds.lower < bounds.upper))
    refuse("--bounds", setting, "PARAMETER=LOW:HIGH, with LOW below HIGH; either may be left out");
  return bounds;
}

void skip_frames(std::vector<fit::Molecule>& molecules, const std::string& setting) {
  constexpr const char* form = "a list such as 3,7-9, with the frames' file and a colon before it if there are several";
  const auto [file, list] = split_at(setting, ':');
  const auto is_meant = [&, &name = file](const fit::Molecule& molecule) {
    std::error_code absent;
    return name.empty() ? molecules.size() == 1 : fs::equivalent(name, molecule.frames_path, absent);
  };
  if (std::ranges::none_of(molecules, is_meant)) refuse("--skip-frames", setting, form);
  for (std::string rest = list; !rest.empty(); rest = split_at(rest, ',').first) {
    const auto [from, to] = split_at(split_at(rest, ',').second, '-');
    const auto last = parse_integer(to);
    const auto first = split_at(rest, ',').second == to ? last : parse_integer(from);
    constexpr int most_frames = 100'000'000;
    if (!first || !last || *first < 0 || *last < *first || *last > most_frames) refuse("--skip-frames", setting, form);
    for (fit::Molecule& molecule : molecules) {
      if (!is_meant(molecule)) continue;
      for (Index frame = *first; frame <= *last; ++frame) molecule.skipped_frames.push_back(frame);
    }
  }
}

// With several Systems it is enough that one has the parameter.
void set_global(std::vector<fit::Molecule>& molecules, const std::string& setting) {
  std::size_t failures = 0;
  for (fit::Molecule& molecule : molecules) {
    try {
      set_globals(molecule.system, molecule.name, {setting});
    } catch (const UsageError&) {
      if (++failures == molecules.size()) throw;
    }
  }
}

}  // namespace

fit::Options settings_of(const FitOptions& options) {
  fit::Options settings = options.fit;
  settings.spell_option = flag_of;
  const auto set_unit = [](double& unit, const std::string& name, const auto& find, const char* option,
                           const char* form) {
    if (name.empty()) return;
    const std::optional<double> found = find(name);
    if (!found) refuse(option, name, form);
    unit = *found;
  };
  set_unit(settings.format.lengths_per_nm, options.length_unit, fit::lengths_per_nm, "--length-unit",
           "angstrom, nm, bohr or pm");
  set_unit(settings.format.energy_unit, options.energy_unit, fit::energy_unit, "--energy-unit",
           "eV, kJ/mol, kcal/mol, hartree or rydberg");
  set_unit(settings.format.force_unit, options.force_unit, fit::force_unit, "--force-unit",
           "an energy over a length, such as hartree/bohr or kcal/mol/angstrom");
  if (options.gradients) settings.format.force_unit *= -1;

  if (!options.priors) settings.prior_weight = 0;
  for (const std::string& setting : options.prior_widths) {
    const auto [name, width] = split_at(setting, '=');
    if (name.empty() || !(parse_real(width) > 0))
      refuse("--prior-width", setting, "PARAMETER=WIDTH, with a width above 0");
    settings.prior_widths.emplace_back(name, parse_real(width).value_or(0));
  }
  for (const std::string& setting : options.bounds)
    settings.bounds.emplace_back(split_at(setting, '=').first, interval_in(setting));
  return settings;
}

std::vector<fit::Molecule> molecules_of(const FitOptions& options) {
  if (options.files.size() % 2 != 0 || (options.files.empty() && options.list.empty()))
    throw UsageError("give each SYSTEM and then its FRAMES, or a --list of them\nSee adjoin fit --help.");
  std::vector<fit::Molecule> molecules;
  for (std::size_t k = 0; k < options.files.size(); k += 2) {
    const std::string& system = options.files[k];
    const std::string& frames = options.files[k + 1];
    with_hint_if_swapped(system, frames, [&] {
      molecules.push_back({.name = system, .system = io::read_system(system), .frames_path = frames});
    });
  }
  if (!options.list.empty()) std::ranges::move(fit::read_molecules(options.list), std::back_inserter(molecules));

  // One file has one name, however it is spelt.
  std::map<fs::path, std::string> names;
  for (fit::Molecule& molecule : molecules) {
    std::error_code failed;
    const fs::path whole = fs::canonical(molecule.name, failed);
    if (!failed) molecule.name = names.try_emplace(whole, molecule.name).first->second;
  }
  if (!options.weights.empty() && options.weights.size() != molecules.size())
    throw UsageError(
        fmt::format("--weights: there are {} weights, and {} molecules", options.weights.size(), molecules.size()));
  for (std::size_t k = 0; k < options.weights.size(); ++k) molecules[k].weight = options.weights[k];
  for (const std::string& setting : options.globals) set_global(molecules, setting);
  for (const std::string& setting : options.skipped_frames) skip_frames(molecules, setting);
  return molecules;
}

}  // namespace adjoin::app
