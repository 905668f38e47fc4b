// Prints the results of `adjoin eval`.
#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

namespace adjoin::app {
namespace {

constexpr std::size_t rows_shown = 5;

void print_largest(const char* title, const Report::Rows& rows) {
  const auto length = [&](std::size_t atom) { return std::hypot(rows[atom][0], rows[atom][1], rows[atom][2]); };
  std::vector<std::size_t> atoms(rows.size());
  std::iota(atoms.begin(), atoms.end(), 0);
  std::ranges::sort(atoms, {}, [&](std::size_t atom) { return std::pair{-length(atom), atom}; });
  atoms.resize(std::min(rows_shown, atoms.size()));
  fmt::print("\n{}\n  {:>8} {:>14} {:>14} {:>14} {:>14}\n", title, "atom", "length", "x", "y", "z");
  for (const std::size_t atom : atoms) {
    fmt::print("  {:>8} {:>14.3f} {:>14.3f} {:>14.3f} {:>14.3f}\n", atom, length(atom), rows[atom][0], rows[atom][1],
               rows[atom][2]);
  }
}

void print_gradients(const Report::Columns& columns) {
  constexpr double huge = 1e5;
  bool has_undefined = false;
  bool has_huge = false;
  fmt::print("\nLargest parameter gradients (kJ/mol per unit of the parameter)\n  {:<40} {:>8} {:>8} {:>14}\n",
             "parameter", "count", "index", "dE/dparameter");
  for (const auto& [name, values] : columns) {
    if (values.empty()) continue;
    const auto largest =
        std::ranges::max_element(values, {}, [](double value) { return std::isfinite(value) ? std::abs(value) : -1; });
    const auto undefined = std::ranges::count_if(values, [](double value) { return !std::isfinite(value); });
    fmt::print("  {:<40} {:>8} {:>8} {:>14.6g}{}\n", name, values.size(), largest - values.begin(), *largest,
               undefined > 0 ? fmt::format("   ({} have no finite derivative)", undefined) : "");
    has_undefined = has_undefined || (undefined > 0 && name == "NonbondedForce.Particle.eps");
    has_huge = has_huge || (name.starts_with("NonbondedForce.Exception.") && std::abs(*largest) > huge);
  }
  if (has_undefined)
    fmt::print(
        "  A particle's eps of 0, as on water's hydrogens, has no derivative, since the mixing rule takes its square "
        "root.\n");
  if (has_huge) {
    fmt::print(
        "  An exception's gradient is huge where it excludes two bonded atoms: at their distance, any eps would cost "
        "that much.\n");
  }
}

nlohmann::ordered_json to_json(const Report::Rows& rows) {
  auto list = nlohmann::ordered_json::array();
  for (const auto& row : rows) list.push_back(row.components);
  return list;
}

// nlohmann-json writes a number that is not finite as null.
nlohmann::ordered_json to_json(const Report& report) {
  const BuildInfo build = build_info();
  nlohmann::ordered_json result{{"energy", report.energy}, {"terms", nlohmann::ordered_json::object()}};
  for (const auto& [name, energy] : report.terms) result["terms"][name] = energy;
  result["forces"] = to_json(report.forces);
  if (report.hessian_product) result["hvp"] = to_json(*report.hessian_product);
  if (report.parameter_gradients) {
    auto& gradients = result["parameter_gradients"] = nlohmann::ordered_json::object();
    for (const auto& [name, values] : *report.parameter_gradients) gradients[name] = values;
  }
  if (report.virial) result["virial"] = to_json(*report.virial);
  if (const auto& box = report.box) result["box"] = to_json({box->a, box->b, box->c});
  for (const auto& [name, value] : report.globals) result["globals"][name] = value;
  if (report.pme) result["pme"] = {{"alpha", report.pme->alpha}, {"grid", report.pme->grid.components}};
  result["backend"] = build.backend;
  result["runtime"] = build.runtime;
  result["device"] = report.device.name;
  result["precision"] = report.precision;
  result["seconds"] = {{"first", report.first_seconds}, {"repeat", report.repeat_seconds}};
  return result;
}

}  // namespace

std::string runtime_name(const BuildInfo& build) {
  return build.kokkos_version.empty() ? build.runtime : "Kokkos " + build.kokkos_version;
}

void print_table(const Report& report) {
  fmt::print("Energy of {} atoms (kJ/mol)\n", report.forces.size());
  for (const auto& [name, energy] : report.terms) fmt::print("  {:<24} {:>18.6f}\n", name, energy);
  fmt::print("  {:<24} {:>18.6f}\n", "total", report.energy);
  print_largest("Largest forces (kJ/mol/nm)", report.forces);
  if (report.hessian_product) print_largest("Largest rows of the Hessian-vector product", *report.hessian_product);
  if (report.virial) {
    fmt::print("\nVirial (kJ/mol)\n");
    for (const auto& row : *report.virial) fmt::print("  {:>18.6f} {:>18.6f} {:>18.6f}\n", row[0], row[1], row[2]);
  }
  if (report.parameter_gradients) print_gradients(*report.parameter_gradients);
  const BuildInfo build = build_info();
  fmt::print("\nBackend    {} on {} ({} {})\n", build.backend, report.device.name, report.device.compute_units,
             on_gpu ? "multiprocessors" : "threads");
  fmt::print("Runtime    {}\nPrecision  {}\n", runtime_name(build), report.precision);
  if (const auto& box = report.box) {
    fmt::print("Box        {:.6g} x {:.6g} x {:.6g} nm, from the {}\n", box->a[0], box->b[1], box->c[2],
               report.box_is_default ? "System, since the coordinates have none" : "coordinates");
  }
  for (const auto& [name, value] : report.globals) fmt::print("Global     {} = {}\n", name, value);
  if (const auto& pme = report.pme)
    fmt::print("PME        alpha {:.6f}/nm, grid {} x {} x {}\n", pme->alpha, pme->grid[0], pme->grid[1], pme->grid[2]);
  fmt::print("Time       {:.3f} ms for the first evaluation, {:.3f} ms for a repeat\n", 1e3 * report.first_seconds,
             1e3 * report.repeat_seconds);
}

void print_json(const Report& report) { fmt::print("{}\n", to_json(report).dump()); }

void print_table_of_frames(const std::vector<Report>& reports) {
  if (reports[0].hessian_product || reports[0].virial || reports[0].parameter_gradients) {
    for (std::size_t k = 0; k < reports.size(); ++k) {
      fmt::print("{}Frame {}\n", k > 0 ? "\n" : "", k);
      print_table(reports[k]);
    }
    return;
  }
  fmt::print("{:>8} {:>18} {:>26}\n", "frame", "energy (kJ/mol)", "largest force (kJ/mol/nm)");
  for (std::size_t k = 0; k < reports.size(); ++k) {
    double largest = 0;
    for (const Vec3<double>& force : reports[k].forces)
      largest = std::max(largest, std::hypot(force[0], force[1], force[2]));
    fmt::print("{:>8} {:>18.6f} {:>26.3f}\n", k, reports[k].energy, largest);
  }
}

void print_json_of_frames(const std::vector<Report>& reports) {
  nlohmann::ordered_json result;
  for (const Report& report : reports) result["frames"].push_back(to_json(report));
  fmt::print("{}\n", result.dump());
}

}  // namespace adjoin::app
