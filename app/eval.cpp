// `adjoin eval`: reads the files, runs the force field, and collects its results under OpenMM's names.
#include <fmt/core.h>

#include <adjoin/io.hpp>
#include <adjoin/kernels/molecular/force_field.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>

#include "commands.hpp"
#include "report.hpp"

namespace adjoin::app {
namespace {

using molecular::System;

struct Job {
  System system;
  io::Coordinates coordinates;
  std::optional<Report::Rows> direction;
};

Job read_job(const EvalOptions& options) {
  Job job{io::read_system(options.system), io::read_state(options.coordinates), std::nullopt};
  const auto require_rows = [&](const std::string& path, const Report::Rows& rows, const char* what) {
    if (std::ssize(rows) == job.system.atom_count()) return;
    throw io::FileError(fmt::format("{}: there are {} {}, and {} has {} atoms", path, rows.size(), what, options.system,
                                    job.system.atom_count()));
  };
  require_rows(options.coordinates, job.coordinates.positions, "positions");
  if (!options.direction.empty())
    require_rows(options.direction, job.direction.emplace(io::read_rows(options.direction)), "rows");
  return job;
}

template <class To, class From>
std::vector<Vec3<To>> converted(const std::vector<Vec3<From>>& rows) {
  std::vector<Vec3<To>> result(rows.size());
  std::ranges::transform(rows, result.begin(), [](const Vec3<From>& row) { return convert<Vec3<To>>(row); });
  return result;
}

template <class Real>
Report::Columns name_gradients(Queue& queue, const System& system, const molecular::Parameters<Real>& gradient) {
  Report::Columns columns;
  const auto add = [&]<class Term>(const std::string& element, const Array<Term>& array,
                                   std::initializer_list<std::pair<const char*, Real Term::*>> attributes) {
    const std::vector<Term> terms = to_host(queue, array);
    for (const auto& [attribute, field] : attributes) {
      std::vector<double>& column = columns.emplace_back(element + "." + attribute, terms.size()).second;
      std::ranges::transform(terms, column.begin(), field);
    }
  };
  using Bond = molecular::HarmonicBond<Real>;
  using Angle = molecular::HarmonicAngle<Real>;
  using Torsion = molecular::PeriodicTorsion<Real>;
  using Particle = molecular::Particle<Real>;
  using Exception = molecular::PairException<Real>;
  if (system.bonds) add("HarmonicBondForce.Bond", gradient.bonds, {{"d", &Bond::length}, {"k", &Bond::k}});
  if (system.angles) add("HarmonicAngleForce.Angle", gradient.angles, {{"a", &Angle::angle}, {"k", &Angle::k}});
  if (system.torsions)
    add("PeriodicTorsionForce.Torsion", gradient.torsions, {{"phase", &Torsion::phase}, {"k", &Torsion::k}});
  if (system.nonbonded) {
    add("NonbondedForce.Particle", gradient.particles,
        {{"q", &Particle::charge}, {"sig", &Particle::sigma}, {"eps", &Particle::epsilon}});
    add("NonbondedForce.Exception", gradient.exceptions,
        {{"q", &Exception::charge_product}, {"sig", &Exception::sigma}, {"eps", &Exception::epsilon}});
  }
  return columns;
}

void name_energies(const System& system, const molecular::Energies& energies, Report& report) {
  report.energy = energies.total();
  if (system.bonds) report.terms.emplace_back("HarmonicBondForce", energies.bonds);
  if (system.angles) report.terms.emplace_back("HarmonicAngleForce", energies.angles);
  if (system.torsions) report.terms.emplace_back("PeriodicTorsionForce", energies.torsions);
  if (system.nonbonded) report.terms.emplace_back("NonbondedForce", energies.nonbonded);
}

void require_finite(const Report& report) {
  const auto refuse = [&](const std::string& what) {
    throw ArgumentError(fmt::format(
        "{} is not finite in {} precision; look for atoms that lie on top of one another, and for huge numbers", what,
        report.precision));
  };
  const auto check_rows = [&](const char* what, const Report::Rows& rows) {
    const auto bad =
        std::ranges::find_if(rows, [](const Vec3<double>& row) { return !std::isfinite(row[0] + row[1] + row[2]); });
    if (bad != rows.end()) refuse(fmt::format("the {} atom {}", what, bad - rows.begin()));
  };
  check_rows("force on", report.forces);
  if (!std::isfinite(report.energy)) refuse("the energy");
  if (report.hessian_product) check_rows("Hessian product of", *report.hessian_product);
}

template <class Real>
Report evaluate(const EvalOptions& options, const Job& job) {
  Queue queue;
  molecular::ForceField<Real> field(queue, job.system);
  const molecular::Box box = job.coordinates.box.value_or(job.system.box);
  const auto positions = to_device(queue, converted<Real>(job.coordinates.positions));
  Array<molecular::Energies> energies(queue, 1);
  Array<Vec3<Real>> rows(queue, positions.size());
  molecular::Parameters<Real> gradient;

  const auto timed_evaluation = [&] {
    if (options.parameter_gradients) gradient = field.zero_gradient(queue);
    queue.synchronize();
    const auto start = std::chrono::steady_clock::now();
    if (options.parameter_gradients) {
      field.evaluate(queue, energies, rows, gradient, positions, box);
    } else {
      field.evaluate(queue, energies, rows, positions, box);
    }
    queue.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };

  Report report;
  report.precision = options.precision;
  report.device = queue.info();
  report.first_seconds = timed_evaluation();
  report.repeat_seconds = timed_evaluation();
  name_energies(job.system, to_host(queue, energies)[0], report);
  report.forces = converted<double>(to_host(queue, rows));
  if (options.parameter_gradients) report.parameter_gradients = name_gradients(queue, job.system, gradient);
  if (job.direction) {
    const auto direction = to_device(queue, converted<Real>(*job.direction));
    field.hessian_product(queue, rows, direction, positions, box);
    report.hessian_product = converted<double>(to_host(queue, rows));
  }
  require_finite(report);
  return report;
}

}  // namespace

void run_eval(const EvalOptions& options) {
  const Job job = read_job(options);
  const Report report = options.precision == "single" ? evaluate<float>(options, job) : evaluate<double>(options, job);
  options.json ? print_json(report) : print_table(report);
}

}  // namespace adjoin::app
