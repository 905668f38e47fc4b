// Custom forces and forces of one's own. Each restates a built-in force, whose kernels and closed forms are independent
// of theirs, and must give all that it gives.
#include <adjoin/molecular.hpp>

#include "systems.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::check_throws;
using test::queue;

// All results and their changes along a direction, with the energy as its total.
std::vector<double> everything(const System& system, const Positions& x, const ForceFieldOptions& options = {}) {
  ForceField<double> field(queue(), system, options);
  AllResults results(field);
  AllResults changes(field);
  field.differentiate(queue(), results, changes, to_device(queue(), x), system.box,
                      {to_device(queue(), as_points(test::random_reals(3 * x.size(), 5))),
                       to_device(queue(), test::random_reals(field.parameters().size(), 6, -0.1, 0.1))});
  std::vector<double> all;
  for (const AllResults* part : {&results, &changes}) {
    for (const Energies& energies : to_host(queue(), part->energies)) all.push_back(energies.total());
    for (const auto& reals :
         {test::reals_of(part->forces), test::reals_of(part->virials), test::reals_of(part->gradients)})
      all.insert(all.end(), reals.begin(), reals.end());
  }
  return all;
}

System bare_system(Index atoms) {
  System system;
  system.masses.assign(atoms, 12);
  system.box = {{3.2, 0, 0}, {0.7, 3.1, 0}, {-0.5, 0.9, 3.3}};
  return system;
}

Positions lattice(int side) {
  Positions x = as_points(test::random_reals(3UL * side * side * side, side, -0.05, 0.05));
  for (int atom = 0; atom < std::ssize(x); ++atom)
    x[atom] += 3.0 / side * Vec{atom / side / side, atom / side % side, atom % side};
  return x;
}

// Lennard-Jones and a charge of three kinds, built in and as text.
std::array<System, 2> lennard_jones(Index atoms, NonbondedMethod method, std::optional<double> switching_distance) {
  std::array systems{bare_system(atoms), bare_system(atoms)};
  Nonbonded& built_in = systems[0].nonbonded.emplace();
  built_in.method = method;
  built_in.switching_distance = switching_distance;
  // The charges are 0, and are listed only so that the parameters lie alike.
  CustomNonbonded custom{.energy = "4*sqrt(e1)*sqrt(e2)*(x^12-x^6); x=(s1+s2)/2/r",
                         .parameters = {{"q", {}}, {"s", {}}, {"e", {}}},
                         .method = method,
                         .switching_distance = switching_distance,
                         .long_range_correction = true};
  for (int atom = 0; atom < atoms; ++atom) {
    const Particle<double> particle{0, 0.25 + 0.03 * (atom % 3), 1 + 0.5 * (atom % 2)};
    built_in.particles.push_back(particle);
    custom.parameters[0].values.push_back(0);
    custom.parameters[1].values.push_back(particle.sigma);
    custom.parameters[2].values.push_back(particle.epsilon);
  }
  systems[1].forces = {custom};
  return systems;
}

// Along a direction in the charges, the gradient in the charges changes even where they are 0, which only one side has.
std::vector<double> without_charges(std::vector<double> all, Index atoms, Index frames = 1) {
  for (Index frame = 0; frame < frames; ++frame) std::fill_n(all.end() - 3 * atoms * (frame + 1), atoms, 0);
  return all;
}

TEST_CASE("custom pairs and their long-range correction give what Lennard-Jones gives") {
  for (const auto& [side, switching_distance] :
       {std::pair{7, std::optional<double>()}, std::pair{4, std::optional(0.7)}}) {
    if (side > 4 && test::is_emulated()) continue;
    const Positions x = lattice(side);
    const auto [built_in, custom] = lennard_jones(std::ssize(x), NonbondedMethod::cutoff_periodic, switching_distance);
    const std::vector<double> expected = without_charges(everything(built_in, x), std::ssize(x));
    for (const bool deterministic : {false, true})
      check_close(everything(custom, x, {.deterministic = deterministic}), expected, 1e-8);
  }
}

TEST_CASE("a batch of custom pairs gives what Lennard-Jones gives") {
  Positions x = lattice(4);
  for (const Vec3<double>& position : lattice(4)) x.push_back(0.8 * position);
  for (const auto method : {NonbondedMethod::no_cutoff, NonbondedMethod::cutoff_non_periodic}) {
    const auto [built_in, custom] = lennard_jones(64, method, {});
    check_close(everything(custom, x, {.frames = 2}), without_charges(everything(built_in, x, {.frames = 2}), 64, 2),
                1e-9);
  }
}

TEST_CASE("the long-range correction follows parameters that leave their class") {
  const Positions x = lattice(4);
  const auto [built_in, custom] = lennard_jones(64, NonbondedMethod::cutoff_periodic, {});
  ForceField<double> expected(queue(), built_in);
  ForceField<double> field(queue(), custom);
  std::vector<double> values = parameters_of(custom);
  for (const Index changed : {64, 70, 130}) {
    CHECK(std::abs(to_host(queue(), evaluate_all(field, x, custom.box).energies)[0].others -
                   to_host(queue(), evaluate_all(expected, x, custom.box).energies)[0].nonbonded) < 1e-9);
    values[changed] *= 1.2;
    for (auto* each : {&expected, &field}) each->set_parameters(queue(), to_device(queue(), values));
  }
  check_close(test::reals_of(evaluate_all(field, x, custom.box).gradients),
              test::reals_of(evaluate_all(expected, x, custom.box).gradients), 1e-9);
}

TEST_CASE("a global parameter whose default follows its value has a slope in the dispersion correction") {
  const Positions x = lattice(4);
  const System plain = lennard_jones(64, NonbondedMethod::cutoff_periodic, {})[0];
  System offset = plain;
  offset.globals = {{.name = "depth", .value = 0.25, .default_value = 3, .default_follows_value = true}};
  if (auto& force = offset.nonbonded) {
    force->particles[7].epsilon -= 0.5;
    force->particle_offsets = {{"depth", 7, {0, 0, 2}}};
  }
  ForceField<double> expected(queue(), plain);
  ForceField<double> field(queue(), offset);
  const AllResults wanted = evaluate_all(expected, x, plain.box);
  const AllResults got = evaluate_all(field, x, plain.box);
  check_close(test::reals_of(got.energies), test::reals_of(wanted.energies), 1e-12);
  // The last two parameters are the offset's scale of ε, and the global one.
  const double slope = test::reals_of(wanted.gradients)[2 * 64 + 7];
  const std::vector<double> gradients = test::reals_of(got.gradients);
  check_close({gradients.end() - 2, gradients.end()}, {0.25 * slope, 2 * slope}, 1e-12);
}

TEST_CASE("a list of one's own terms gives what the built-in one gives") {
  System built_in = bare_system(64);
  built_in.torsions.emplace();
  for (int k = 0; k < 40; ++k) {
    built_in.torsions->atoms.push_back({k, k + 1, k + 5, k + 22});
    built_in.torsions->terms.push_back({1 + k % 3, 0.1 * k, 2});
    built_in.torsions->periodic.push_back(k % 2 == 0);
  }
  System own = bare_system(64);
  own.forces = {TermForce<PeriodicTorsion, 4>{"Own", {"phase", "k"}, *built_in.torsions}};
  CHECK(parameter_columns(own)[1].name == "Own.Term.k");
  CHECK(own.is_periodic());
  check_close(everything(own, lattice(4)), everything(built_in, lattice(4)), 1e-10);

  own.forces[0].as<TermForce<PeriodicTorsion, 4>>()->attributes.pop_back();
  check_throws<ShapeError>([&] { check_system(own); }, {"attributes"});
}

TEST_CASE("each listed force has its own energy, and the built-in kinds are still seven") {
  System system = bare_system(2);
  system.globals = {{"scale", 3}};
  system.forces = {CustomTerms{.energy = "scale*r", .members = {{0, 1}}},
                   CustomTerms{.energy = "r^2", .members = {{0, 1}}}};
  system.bonds = {{{0, 1}}, {{1, 10}}};
  ForceField<float> field(queue(), system);
  Array<Energies> energies(queue(), 1);
  Array<double> each(queue(), 2);
  field.evaluate(queue(), {.energies = energies, .force_energies = each},
                 to_device<Vec3<float>>(queue(), {{}, {0, 2, 0}}), system.box);
  CHECK(to_host(queue(), each) == std::vector<double>{6, 4});
  const Energies found = to_host(queue(), energies)[0];
  const auto& [bonds, angles, torsions, rb_torsions, cmap, nonbonded, solvent] = found;
  check_close({bonds, found.others, found.total()}, {5, 10, 15}, 1e-6);

  system.globals.push_back({"scale", 4});
  check_throws<ArgumentError>([&] { check_system(system); }, {"Global.scale"});
}

}  // namespace
}  // namespace adjoin::molecular
