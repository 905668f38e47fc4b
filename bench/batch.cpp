// A loss and its gradient over many small molecules, in one batch.
#include <adjoin/force_field.hpp>
#include <adjoin/kernel.hpp>
#include <algorithm>

#include "harness.hpp"

namespace bench {
namespace {

using namespace adjoin;
using namespace molecular;

constexpr Index frames = 50;

// Like an alkane: every third atom is on a zigzag backbone, and holds the two after it.
int parent_of(int atom) { return atom % 3 == 0 ? atom - 3 : atom / 3 * 3; }

Vec3<double> position_of(int atom) {
  const int carbon = atom / 3;
  const double side = carbon % 2 == 0 ? -1 : 1;
  const Vec3<double> backbone{0.126 * carbon, 0.044 * side, 0};
  return atom % 3 == 0 ? backbone : backbone + Vec3<double>{0, 0.063 * side, atom % 3 == 1 ? 0.089 : -0.089};
}

// It has every bond, angle and torsion of its graph, and the usual exceptions.
System molecule_of(int atoms, unsigned seed) {
  System system;
  system.masses.assign(atoms, 12);
  auto& bonds = system.bonds.emplace();
  auto& angles = system.angles.emplace();
  auto& torsions = system.torsions.emplace();
  auto& nonbonded = system.nonbonded.emplace();
  for (const double charge : random_reals(atoms, seed, -0.3, 0.3)) nonbonded.particles.push_back({charge, 0.25, 0.2});
  const auto extend = [&](const auto& self, std::vector<int> path) -> void {
    if (path.front() < path.back()) {
      const bool is_torsion = path.size() == 4;
      nonbonded.exceptions.atoms.push_back({path.front(), path.back()});
      const double charges = nonbonded.particles[path.front()].charge * nonbonded.particles[path.back()].charge;
      nonbonded.exceptions.terms.push_back({is_torsion ? charges / 1.2 : 0, 0.25, is_torsion ? 0.1 : 0});
      if (path.size() == 2) bonds.atoms.push_back({path[0], path[1]});
      if (path.size() == 3) angles.atoms.push_back({path[0], path[1], path[2]});
      if (is_torsion) torsions.atoms.push_back({path[0], path[1], path[2], path[3]});
    }
    for (int next = 0; next < atoms && path.size() < 4; ++next) {
      if ((parent_of(next) != path.back() && parent_of(path.back()) != next) ||
          std::count(path.begin(), path.end(), next) > 0)
        continue;
      path.push_back(next);
      self(self, path);
      path.pop_back();
    }
  };
  for (int atom = 0; atom < atoms; ++atom) extend(extend, {atom});
  bonds.terms.assign(bonds.atoms.size(), {0.13, 2.5e5});
  angles.terms.assign(angles.atoms.size(), {1.9, 400});
  torsions.terms.assign(torsions.atoms.size(), {3, 0, 0.7});
  return system;
}

// Sums the squared errors, and replaces each result by the slope of that sum.
struct SquaredErrors {
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto loss, auto results, auto targets) const {
    const auto error = results[item.index()] - targets[item.index()];
    for_each_scalar([&](double part) { loss.add(part * part); }, error);
    results.store(item.index(), 2 * error);
  }
};

// The gradient of the batch's last molecule, from a force field of its own.
void check_last(Queue& queue, const System& system, const BatchIndices& start, Span<const Vec3<double>> x,
                const LossSlopes<double>& slopes, Span<const double> gradient) {
  ForceField<double> field(queue, system, {.frames = frames});
  const Index count = field.parameters().size();
  const Index rows = frames * system.atom_count();
  Array<double> values(queue, frames * count);
  Array<double> changes(queue, frames * count);
  field.differentiate(queue, {.parameter_gradients = values}, {.parameter_gradients = changes},
                      x.rows(start.atom, rows), system.box, {.positions = slopes.by_forces.rows(start.atom, rows)});
  const auto by_energies = to_host(queue, slopes.by_energies.rows(start.frame, frames));
  const auto by_frame = to_host(queue, values);
  const auto change = to_host(queue, changes);
  std::vector<double> expected(count);
  for (Index k = 0; k < frames * count; ++k) expected[k % count] += by_energies[k / count] * by_frame[k] - change[k];
  require_close("a batch's gradient", to_host(queue, gradient.rows(start.parameter, count)), expected, 1e-9);
}

constexpr int distinct_molecules = 41 * 4;

struct Molecules {
  std::vector<System> systems;
  std::vector<Vec3<double>> positions;
};

Molecules molecules_of(int count) {
  std::vector<System> systems;
  std::vector<Vec3<double>> positions;
  for (int k = 0; k < count; ++k) {
    const int atoms = 10 + k % 41;
    systems.push_back(k < distinct_molecules ? molecule_of(atoms, k) : systems[k % distinct_molecules]);
    const std::vector<double> noise = random_reals(3 * frames * atoms, k, -0.01, 0.01);
    for (int row = 0; row < frames * atoms; ++row)
      positions.push_back(position_of(row % atoms) +
                          Vec3<double>{noise[3UL * row], noise[3UL * row + 1], noise[3UL * row + 2]});
  }
  return {std::move(systems), std::move(positions)};
}

struct Measured {
  double ms;
  double megabytes;  // Of the device's memory.
  std::vector<double> gradient;
};

Measured measure(Queue& queue, const Molecules& molecules) {
  const auto& [systems, positions] = molecules;
  std::vector<BatchEntry> entries;
  for (const System& system : systems) entries.push_back({system, frames});

  const auto bytes_before = allocated_bytes();
  Batch<double> batch(queue, entries);
  const auto x = to_device(queue, positions);
  Array<double> energies(queue, batch.sizes().frame);
  Array<Vec3<double>> forces(queue, x.size());
  const auto target_energies = zeros<double>(queue, energies.size());
  const auto target_forces = zeros<Vec3<double>>(queue, x.size());
  Array<double> loss(queue, 1);
  Array<double> gradient(queue, batch.sizes().parameter);
  const double ms = median_ms(queue, [&] {
    clear(queue, loss);
    batch.evaluate(queue, energies, forces, x);
    launch(queue, SquaredErrors{}, energies.size(), sum_into(loss), energies, target_energies);
    launch(queue, SquaredErrors{}, forces.size(), sum_into(loss), forces, target_forces);
    batch.parameter_gradient(queue, gradient, x, {energies, forces});
  });
  const double megabytes = static_cast<double>(allocated_bytes() - bytes_before) / 1e6;
  check_last(queue, systems.back(), batch.start_of(std::ssize(systems) - 1), x, {energies, forces}, gradient);
  return {ms, megabytes, to_host(queue, gradient)};
}

void run(Queue& queue, const std::string& /*folder*/) {
  const int count = on_gpu ? 2000 : 41;
  const auto [ms, megabytes, gradient] = measure(queue, molecules_of(count));
  const auto [more_ms, more_megabytes, more_gradient] = measure(queue, molecules_of(10 * count));
  report("a loss and its gradient, " + std::to_string(count) + " molecules of 50 frames", "adjoin", ms);
  const std::string work = "ten times the molecules";
  report(work, "a tenth of them", ms);
  report(work, "adjoin", more_ms);
  report(work + ", MB of memory", "a tenth of them", megabytes);
  report(work + ", MB of memory", "adjoin", more_megabytes);
}

template <class Row>
std::vector<double> flat(const std::vector<Row>& rows) {
  std::vector<double> all;
  for (const Row& row : rows) all.insert(all.end(), std::begin(row.components), std::end(row.components));
  return all;
}

// Does the work that from_python.py repeats, and saves its inputs and results.
void beside_python(Queue& queue, const std::string& folder) {
  const int count = on_gpu ? 2000 : 200;
  const Molecules molecules = molecules_of(count);
  const Measured step = measure(queue, molecules);
  report("a force-matching step through PyTorch, " + std::to_string(count) + " molecules of 50 frames",
         "the same in C++", step.ms);

  const System& small = molecules.systems[0];
  ForceField<double> field(queue, small);
  const auto x =
      to_device(queue, std::vector(molecules.positions.begin(), molecules.positions.begin() + small.atom_count()));
  Array<Energies> energies(queue, 1);
  Array<Vec3<double>> forces(queue, x.size());
  const double call_ms =
      median_ms(queue, [&] { field.evaluate(queue, {.energies = energies, .forces = forces}, x, small.box); });

  const std::string stem = folder + "/python.";
  save(stem + "call_ms", std::vector{call_ms});
  save(stem + "forces", reals_of(queue, forces));
  save(stem + "gradient", step.gradient);
  save(stem + "positions", flat(molecules.positions));
  std::vector<double> kinds;
  for (int k = 0; k < count; ++k) kinds.push_back(k % distinct_molecules);
  save(stem + "kinds", kinds);
  for (int kind = 0; kind < distinct_molecules; ++kind) {
    const System& system = molecules.systems[kind];
    const std::string own = stem + std::to_string(kind);
    save(own + ".parameters", parameters_of(system));
    // NOLINTBEGIN(bugprone-unchecked-optional-access): `molecule_of` has made them.
    save(own + ".bonds", flat(system.bonds->atoms));
    save(own + ".angles", flat(system.angles->atoms));
    save(own + ".torsions", flat(system.torsions->atoms));
    save(own + ".exceptions", flat(system.nonbonded->exceptions.atoms));
    // NOLINTEND(bugprone-unchecked-optional-access)
  }
}

const Suite suite("batch", run);
const Suite python_suite("python", beside_python);

}  // namespace
}  // namespace bench
