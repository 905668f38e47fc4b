// `adjoin eval`: reads the files, runs the force field, and collects its results under OpenMM's names.
#include <fmt/format.h>

#include <adjoin/force_field.hpp>
#include <adjoin/io.hpp>
#include <adjoin/io/formats.hpp>
#include <adjoin/io/rows.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>

#include "commands.hpp"
#include "failure.hpp"
#include "globals.hpp"
#include "report.hpp"
#include "start.hpp"

namespace adjoin::app {
namespace {

using molecular::System;
using molecular::detail::converted;

struct Job {
  System system;
  std::vector<molecular::Snapshot> frames;
  std::optional<Report::Rows> direction;
};

// The nonbonded forces that have a mesh, of a System that may be const.
template <class AnySystem>
auto with_meshes(AnySystem& system) {
  auto forces = molecular::detail::all_nonbonded(system);
  std::erase_if(forces, [](const molecular::Nonbonded* force) { return !molecular::detail::has_mesh(force->method); });
  return forces;
}

void choose_grid(System& system, const EvalOptions& options) {
  if (with_meshes(system).empty())
    throw UsageError(fmt::format("--pme-grid was given, and {} does not use PME", options.system));
  for (molecular::Nonbonded* force : with_meshes(system)) {
    force->pme.grid = {options.pme_grid[0], options.pme_grid[1], options.pme_grid[2]};
    try {
      molecular::resolved_pme(*force, system.box);
    } catch (const ArgumentError& error) {
      throw UsageError(fmt::format("--pme-grid: {}", error.what()));
    }
  }
}

Job read_job(const EvalOptions& options) {
  Job job{.system = io::read_system(options.system), .frames = {}, .direction = std::nullopt};
  const std::size_t most = options.all_frames ? std::numeric_limits<std::size_t>::max() : 1;
  if (io::detail::read_first_frames(options.coordinates, job.system.globals, most, false,
                                    [&](molecular::Snapshot frame) { job.frames.push_back(std::move(frame)); })) {
    fmt::print(stderr,
               "adjoin: warning: {} has more frames, and only the first is evaluated; --all-frames evaluates all\n",
               options.coordinates);
  }
  set_globals(job.system, options.system, options.globals);
  check_frames(job.system, options.system, job.frames, options.coordinates);
  if (!options.direction.empty()) {
    job.direction = io::detail::read_rows(options.direction);
    require_rows(job.system, options.system, *job.direction, "rows", options.direction);
  }
  if (!options.pme_grid.empty()) choose_grid(job.system, options);
  return job;
}

template <class Real>
Report::Columns name_gradients(const System& system, const std::vector<Real>& gradient) {
  Report::Columns columns;
  for (const auto& [name, first, count] : molecular::parameter_columns(system))
    columns.emplace_back(name, std::vector<double>(gradient.begin() + first, gradient.begin() + first + count));
  return columns;
}

void name_energies(const System& system, const molecular::Energies& energies, const std::vector<double>& of_forces,
                   Report& report) {
  report.energy = energies.total();
  if (system.bonds) report.terms.emplace_back("HarmonicBondForce", energies.bonds);
  if (system.angles) report.terms.emplace_back("HarmonicAngleForce", energies.angles);
  if (system.torsions) report.terms.emplace_back("PeriodicTorsionForce", energies.torsions);
  if (system.rb_torsions) report.terms.emplace_back("RBTorsionForce", energies.rb_torsions);
  if (system.cmap) report.terms.emplace_back("CMAPTorsionForce", energies.cmap);
  if (system.nonbonded) report.terms.emplace_back("NonbondedForce", energies.nonbonded);
  if (system.implicit_solvent) report.terms.emplace_back("GBSAOBCForce", energies.implicit_solvent);
  for (std::size_t k = 0; k < of_forces.size(); ++k) {
    const std::string name = system.forces[k].name();
    const auto term = std::ranges::find_if(report.terms, [&](const auto& earlier) { return earlier.first == name; });
    (term == report.terms.end() ? report.terms.emplace_back(name, 0) : *term).second += of_forces[k];
  }
}

void require_finite(const Report& report) {
  const auto refuse = [&](const std::string& what) {
    throw ArgumentError(
        fmt::format("{} is not finite in {} precision; look for atoms that lie on top of one another, for huge "
                    "numbers, and for an expression that has no value there",
                    what, report.precision));
  };
  const auto check_rows = [&](const char* what, const Report::Rows& rows) {
    const auto bad =
        std::ranges::find_if(rows, [](const Vec3<double>& row) { return !std::isfinite(row[0] + row[1] + row[2]); });
    if (bad != rows.end()) refuse(fmt::format("the {} atom {}", what, bad - rows.begin()));
  };
  check_rows("force on", report.forces);
  if (!std::isfinite(report.energy)) refuse("the energy");
  if (report.virial && !std::ranges::all_of(*report.virial, [](const Vec3<double>& row) {
        return std::isfinite(row[0] + row[1] + row[2]);
      }))
    refuse("the virial");
  if (report.hessian_product) check_rows("Hessian product of", *report.hessian_product);
}

template <class Real>
Report evaluate(Queue& queue, molecular::ForceField<Real>& field, const EvalOptions& options, const Job& job,
                const molecular::Snapshot& frame) {
  const molecular::Box box = frame.box.value_or(job.system.box);
  // Single precision loses digits far from the origin, so the atoms are first moved close to it.
  Report::Rows near_origin = frame.positions;
  if (std::same_as<Real, float>) molecular::move_near_origin(job.system, near_origin, box);
  const auto positions = to_device(queue, converted<Real>(near_origin));
  Array<molecular::Energies> energies(queue, 1);
  Array<double> force_energies(queue, std::ssize(job.system.forces));
  Array<Vec3<Real>> rows(queue, positions.size());
  Array<molecular::Virial<double>> virials(queue, options.virial ? 1 : 0);
  Array<Real> gradient(queue, options.parameter_gradients ? field.parameters().size() : 0);

  const auto timed_evaluation = [&] {
    queue.synchronize();
    const auto start = std::chrono::steady_clock::now();
    field.evaluate(queue,
                   {.energies = energies,
                    .forces = rows,
                    .virials = virials,
                    .parameter_gradients = gradient,
                    .force_energies = force_energies},
                   positions, box);
    queue.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };

  Report report;
  report.precision = options.precision;
  report.device = queue.info();
  if (job.system.is_periodic()) report.box = box;
  report.box_is_default = !frame.box;
  report.first_seconds = timed_evaluation();
  report.repeat_seconds = timed_evaluation();
  name_energies(job.system, to_host(queue, energies)[0], to_host(queue, force_energies), report);
  for (const auto& global : job.system.globals) report.globals.emplace_back(global.name, global.value);
  report.forces = converted<double>(to_host(queue, rows));
  if (options.parameter_gradients) {
    auto& columns = report.parameter_gradients.emplace(name_gradients(job.system, to_host(queue, gradient)));
    // The gradient in a virtual site's weights depends on the origin, so it is taken again at the unmoved positions.
    if (!job.system.virtual_sites.empty() && near_origin != frame.positions) {
      field.evaluate(queue, {.parameter_gradients = gradient}, to_device(queue, converted<Real>(frame.positions)), box);
      const Report::Columns unmoved = name_gradients(job.system, to_host(queue, gradient));
      for (std::size_t k = 0; k < columns.size(); ++k) {
        if (columns[k].first.starts_with("System.")) columns[k] = unmoved[k];
      }
    }
  }
  if (options.virial) {
    const auto [xx, yy, zz, xy, xz, yz] = to_host(queue, virials)[0];
    report.virial = {{xx, xy, xz}, {xy, yy, yz}, {xz, yz, zz}};
  }
  if (const auto forces = with_meshes(job.system); !forces.empty())
    report.pme = molecular::resolved_pme(*forces[0], job.system.box);
  if (job.direction) {
    const auto direction = to_device(queue, converted<Real>(*job.direction));
    field.hvp(queue, rows, positions, box, direction);
    report.hessian_product = converted<double>(to_host(queue, rows));
  }
  require_finite(report);
  return report;
}

template <class Real>
std::vector<Report> evaluate_frames(const EvalOptions& options, const Job& job) {
  Queue queue;
  molecular::ForceField<Real> field(queue, job.system, {.deterministic = options.deterministic});
  std::vector<Report> reports;
  try {
    for (const molecular::Snapshot& frame : job.frames) reports.push_back(evaluate(queue, field, options, job, frame));
  } catch (const ArgumentError& error) {
    if (job.frames.size() == 1) throw;
    throw ArgumentError(fmt::format("in frame {}, counted from 0: {}", reports.size(), error.what()));
  }
  return reports;
}

}  // namespace

void run_eval(const EvalOptions& options) {
  const Job job = read_job(options);
  const std::vector<Report> reports =
      options.precision == "single" ? evaluate_frames<float>(options, job) : evaluate_frames<double>(options, job);
  if (options.all_frames) return options.json ? print_json_of_frames(reports) : print_table_of_frames(reports);
  options.json ? print_json(reports[0]) : print_table(reports[0]);
}

}  // namespace adjoin::app
