// Evaluations and steps of dynamics in single precision, on each system that run.py has linked into the folder.
#include <adjoin/io.hpp>
#include <adjoin/kernels/molecular/dynamics/simulation.hpp>
#include <chrono>

#include "harness.hpp"

namespace bench {
namespace {

using namespace adjoin;
using namespace adjoin::molecular;

struct Case {
  System system;
  std::vector<Vec3<double>> positions;
};

Case read_case(const std::filesystem::path& folder) {
  io::Coordinates coordinates = io::read_coordinates(folder / "state.xml.gz");
  Case read{io::read_system(folder / "system.xml.gz"), std::move(coordinates.positions)};
  read.system.box = coordinates.box.value_or(read.system.box);
  return read;
}

// A case on the device.
struct Run {
  Queue queue;
  Box box;
  ForceField<float> field;
  Array<Vec3<float>> x;
  Array<Energies> energies;
  Array<Vec3<float>> forces;

  Run(Queue& on, const Case& given)
      : queue(on), box(given.system.box), field(on, given.system), energies(on, 1), forces(on, given.positions.size()) {
    std::vector<Vec3<float>> positions;
    positions.reserve(given.positions.size());
    for (const auto& position : given.positions) positions.push_back(convert<Vec3<float>>(position));
    x = to_device(queue, positions);
  }

  void evaluate(Span<float> gradient = {}) {
    field.evaluate(queue, {.forces = forces, .parameter_gradients = gradient}, x, box);
  }
  void evaluate_with_energy() { field.evaluate(queue, {.energies = energies, .forces = forces}, x, box); }
};

void derivatives(Queue& queue, const std::filesystem::path& folder) {
  const std::string name = folder.stem();
  const Case given = read_case(folder);
  Run run(queue, given);
  Array<float> gradient(queue, run.field.parameters().size());
  const auto invalidated = [&] {
    run.field.invalidate_neighbors();
    run.evaluate();
  };
  const std::vector<double> ms = medians_ms(
      queue, {[&] { run.evaluate_with_energy(); }, [&] { run.evaluate(gradient); },
              [&] { run.field.hvp(queue, run.forces, run.x, run.box, run.x); }, invalidated, [&] { run.evaluate(); }});
  const double forces_ms = ms[4];
  report(name + " forces", "adjoin", forces_ms);
  save(folder.parent_path() / (name + ".forces"), reals_of(queue, run.forces));
  const auto against_forces = [&](const char* work, double own_ms) {
    report(name + work, "adjoin", own_ms);
    report(name + work, "our forces", forces_ms);
  };
  against_forces(" forces and energy", ms[0]);
  against_forces(" forces and parameter gradients", ms[1]);
  against_forces(" Hessian product", ms[2]);
  if (given.system.is_periodic()) against_forces(" rebuilding the list", ms[3] - forces_ms);
}

// Each side warms up for as many steps as it then times. measuring.py reads what is saved.
void steps(Queue& queue, const std::filesystem::path& folder) {
  constexpr Index count = on_gpu ? 10'000 : 1000;
  const std::string name = folder.stem();
  const auto [system, positions] = read_case(folder);
  Simulation<float> simulation(queue, system, {.time_step = 0.002, .temperature = 300, .friction = 1, .seed = 1},
                               {.positions = positions});
  const double first_energy = simulation.potential_energy().total();
  simulation.advance(count);
  const auto start = std::chrono::steady_clock::now();
  simulation.advance(count);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  report(name + " step", "adjoin", time.count() / count);

  const auto moving = std::ranges::count_if(system.masses, [](double mass) { return mass > 0; });
  const auto freedoms = static_cast<double>(3 * moving - std::ssize(system.constraints));
  const double temperature = 2 * simulation.kinetic_energy() / (freedoms * boltzmann_constant);
  const bool has_mesh = system.nonbonded && system.nonbonded->method == NonbondedMethod::pme;
  const PmeSettings pme = has_mesh ? resolved_pme(*system.nonbonded, system.box) : PmeSettings{};
  const auto grid = convert<Vec3<double>>(pme.grid);
  save(folder.parent_path() / (name + ".steps"),
       std::vector<double>{count, first_energy, temperature, pme.alpha, grid[0], grid[1], grid[2]});
}

template <int Arity, class Term>
void append(TermList<Arity, Term>& to, const TermList<Arity, Term>& list, int first_atom) {
  for (Vec<int, Arity> atoms : list.atoms) {
    for (int& atom : atoms.components) atom += first_atom;
    to.atoms.push_back(atoms);
  }
  to.terms.insert(to.terms.end(), list.terms.begin(), list.terms.end());
  to.periodic.insert(to.periodic.end(), list.periodic.begin(), list.periodic.end());
}

// Copies of a rectangular box of bonds, angles, torsions and PME, on copies of its grid.
Case tiled(const Case& one, const Vec3<int>& copies) {
  const System& system = one.system;
  if (!system.bonds || !system.angles || !system.torsions || !system.nonbonded)
    throw ArgumentError("the scaling benchmark takes a system of bonds, angles, torsions and PME");
  Case all = one;
  System& whole = all.system;
  for (int copy = 1; copy < copies[0] * copies[1] * copies[2]; ++copy) {
    const auto first = static_cast<int>(all.positions.size());
    const Vec3<double> shift = system.box.translation(adjoin::detail::unflatten(copy, copies));
    for (const auto& position : one.positions) all.positions.push_back(position + shift);
    whole.masses.insert(whole.masses.end(), system.masses.begin(), system.masses.end());
    // NOLINTBEGIN(bugprone-unchecked-optional-access): they are copies of those above.
    std::ranges::copy(system.nonbonded->particles, std::back_inserter(whole.nonbonded->particles));
    append(*whole.bonds, *system.bonds, first);
    append(*whole.angles, *system.angles, first);
    append(*whole.torsions, *system.torsions, first);
    append(whole.nonbonded->exceptions, system.nonbonded->exceptions, first);
  }
  whole.nonbonded->pme = resolved_pme(*system.nonbonded, system.box);
  for (int d = 0; d < 3; ++d) whole.nonbonded->pme.grid[d] *= copies[d];
  // NOLINTEND(bugprone-unchecked-optional-access)
  whole.box = {copies[0] * system.box.a, copies[1] * system.box.b, copies[2] * system.box.c};
  return all;
}

void scaling(Queue& queue, const std::filesystem::path& folder) {
  const std::string name = folder.stem().string() + " tiled 2 x 2 x 3";
  const Case one = read_case(folder);
  const auto measure = [&](const char* by, const Case& given) {
    const Index before = allocated_bytes();
    Run run(queue, given);
    const auto atoms = static_cast<double>(run.x.size());
    report(name + ", ms for a million atoms", by, median_ms(queue, [&] { run.evaluate(); }) * 1e6 / atoms);
    report(name + ", bytes for an atom", by, static_cast<double>(allocated_bytes() - before) / atoms);
    return reals_of(queue, run.forces.span().rows(run.x.size() - one.system.atom_count(), one.system.atom_count()));
  };
  const std::vector<double> forces = measure("one copy", one);
  require_close(name, measure("adjoin", tiled(one, {2, 2, 3})), forces, 1e-3);
}

template <auto Measure>
void on_each_system(Queue& queue, const std::string& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".system") Measure(queue, entry.path());
  }
}

const Suite molecular_suite("molecular", on_each_system<derivatives>);
const Suite steps_suite("steps", on_each_system<steps>);
const Suite scaling_suite("scaling", on_each_system<scaling>);

}  // namespace
}  // namespace bench
