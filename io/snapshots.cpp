// The state of a run in a file.
#include <fmt/format.h>

#include <adjoin/io/formats.hpp>
#include <adjoin/io/output.hpp>
#include <adjoin/io/snapshots.hpp>
#include <algorithm>
#include <cctype>

namespace adjoin::io {
namespace {

// A State keeps the barostat's settings among the global parameters.
std::vector<molecular::GlobalParameter> state_parameters(const molecular::System& system) {
  std::vector<molecular::GlobalParameter> all = system.globals;
  if (!system.barostat) return all;
  all.push_back({"MonteCarloPressure", system.barostat->pressure});
  all.push_back({"MonteCarloTemperature", system.barostat->temperature});
  return all;
}

// A parameter's name is that of an attribute, which XML cannot escape.
bool is_attribute_name(std::string_view name) {
  constexpr unsigned char beyond_ascii = 128;
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_' || c >= beyond_ascii; };
  return !name.empty() && is_letter(name[0]) && std::ranges::all_of(name, [&](unsigned char c) {
    return is_letter(c) || std::isdigit(c) != 0 || c == '-' || c == '.';
  });
}

}  // namespace

molecular::Snapshot read_snapshot(const std::filesystem::path& path, molecular::System& system) {
  std::vector<molecular::GlobalParameter> parameters = state_parameters(system);
  molecular::Snapshot snapshot;
  detail::read_first_frames(path, parameters, 1, true, [&](molecular::Snapshot first) { snapshot = std::move(first); });
  if (system.barostat) {
    system.barostat->pressure = parameters[system.globals.size()].value;
    system.barostat->temperature = parameters.back().value;
  }
  parameters.resize(system.globals.size());
  system.globals = std::move(parameters);
  return snapshot;
}

void write_snapshot(const std::filesystem::path& path, const molecular::Snapshot& snapshot,
                    const molecular::System& system) {
  std::string text =
      fmt::format("<?xml version=\"1.0\" ?>\n<State stepCount=\"{}\" time=\"{}\" type=\"State\" version=\"1\">\n",
                  snapshot.step, snapshot.time);
  const auto add_vector = [&](std::string_view name, const Vec3<double>& v) {
    text += fmt::format("\t\t<{} x=\"{}\" y=\"{}\" z=\"{}\"/>\n", name, v[0], v[1], v[2]);
  };
  const auto add_rows = [&](std::string_view section, std::string_view name, const std::vector<Vec3<double>>& rows) {
    text += fmt::format("\t<{}>\n", section);
    for (const Vec3<double>& row : rows) add_vector(name, row);
    text += fmt::format("\t</{}>\n", section);
  };

  const molecular::Box box = snapshot.box.value_or(system.box);
  text += "\t<PeriodicBoxVectors>\n";
  add_vector("A", box.a);
  add_vector("B", box.b);
  add_vector("C", box.c);
  text += "\t</PeriodicBoxVectors>\n\t<Parameters";
  std::vector<molecular::GlobalParameter> parameters = state_parameters(system);
  for (auto each = parameters.begin(); each != parameters.end(); ++each) {
    if (!is_attribute_name(each->name))
      detail::fail_in(path, fmt::format("a State cannot hold a parameter named \"{}\"", detail::printable(each->name)));
    if (std::ranges::find(parameters, each->name, &molecular::GlobalParameter::name) == each)
      text += fmt::format(" {}=\"{}\"", each->name, each->value);
  }
  text += "/>\n";
  add_rows("Positions", "Position", snapshot.positions);
  if (!snapshot.velocities.empty()) add_rows("Velocities", "Velocity", snapshot.velocities);
  detail::write_atomically(path, text + "</State>\n");
}

}  // namespace adjoin::io
