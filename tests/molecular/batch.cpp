// A batch of different systems, against a force field for each frame. tests/app compares those with OpenMM.
#include <adjoin/force_field.hpp>

#include "systems.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::check_throws;
using test::queue;

// The first atoms of the sample, with only the terms that the pool takes.
System plain_system(NonbondedMethod method, unsigned seed, int atoms) {
  System system = sample_system(method, seed);
  system.masses.resize(atoms);
  system.implicit_solvent.reset();
  system.cmap.reset();
  system.virtual_sites.clear();
  system.bonds = {{{0, 1}, {1, 30}}, {{0.4, 100}, {0.5, 150}}, {false, detail::is_periodic(method)}};
  Nonbonded& nonbonded = *detail::all_nonbonded(system).at(0);
  nonbonded.particles.resize(atoms);
  nonbonded.exceptions.atoms.push_back({4, 5});
  nonbonded.exceptions.terms.push_back({0, 0.3, 0});
  nonbonded.pme = {.alpha = 3, .grid = {12, 10, 15}};
  if (seed % 2 == 0) nonbonded.switching_distance.reset();
  return system;
}

struct Mixture {
  std::vector<System> systems;
  std::vector<std::vector<Box>> boxes;
  Positions x;

  Mixture() {
    using enum NonbondedMethod;
    for (const auto method : {no_cutoff, cutoff_non_periodic, cutoff_periodic, pme}) {
      const auto seed = static_cast<unsigned>(systems.size());
      add(plain_system(method, seed, 31 + static_cast<int>(seed)), method == no_cutoff ? 11 : 3);
    }
    add(sample_system(no_cutoff, 5), 3);
    add(sample_system(pme, 6), 2);
    add(plain_system(pme, 8, 33), 0);
    add(plain_system(pme, 8, 33), 2);
    System bonded = plain_system(no_cutoff, 9, 40);
    bonded.nonbonded.reset();
    add(bonded, 1);
  }

  void add(const System& system, int frames) {
    systems.push_back(system);
    boxes.emplace_back();
    for (int frame = 0; frame < (test::is_emulated() ? std::min(frames, systems.size() == 1 ? 2 : 1) : frames);
         ++frame) {
      boxes.back().push_back(scaled(system.box, 1 + 0.03 * frame));
      const Positions all = sample_positions(static_cast<unsigned>(x.size()));
      x.insert(x.end(), all.begin(), all.begin() + system.atom_count());
    }
  }

  [[nodiscard]] std::vector<BatchEntry> entries() const {
    std::vector<BatchEntry> all;
    for (std::size_t k = 0; k < systems.size(); ++k) all.push_back({systems[k], std::ssize(boxes[k]), boxes[k]});
    return all;
  }
};

TEST_CASE("each frame of a batch has the results of its own force field") {
  const Mixture mixture;
  Batch<double> batch(queue(), mixture.entries());
  const BatchIndices sizes = batch.sizes();
  const Positions v = as_points(test::random_reals(3 * sizes.atom, 1));
  const std::vector<double> a = test::random_reals(sizes.frame, 2);
  const auto x = to_device(queue(), mixture.x);
  const auto by_forces = to_device(queue(), v);
  const auto by_energies = to_device(queue(), a);
  Array<double> energies(queue(), sizes.frame);
  Array<Vec3<double>> forces(queue(), sizes.atom);
  Array<double> by_frame(queue(), sizes.frame_parameter);
  Array<double> of_energies(queue(), sizes.frame_parameter);
  Array<double> summed(queue(), sizes.parameter);
  batch.evaluate(queue(), energies, forces, x);
  batch.frame_gradients(queue(), by_frame, x, {by_energies, by_forces});
  batch.frame_gradients(queue(), of_energies, x, {.by_energies = by_energies});
  batch.parameter_gradient(queue(), summed, x, {by_energies, by_forces});

  for (Index entry = 0; entry < std::ssize(mixture.systems); ++entry) {
    const System& system = mixture.systems[entry];
    CHECK(batch.is_pooled(entry) == system.virtual_sites.empty());
    ForceField<double> field(queue(), system);
    const Index count = field.parameters().size();
    const Index atoms = system.atom_count();
    const BatchIndices start = batch.start_of(entry);
    std::vector<double> sum(count);
    for (Index frame = 0; frame < std::ssize(mixture.boxes[entry]); ++frame) {
      CAPTURE(entry, frame);
      const Index first = start.atom + frame * atoms;
      AllResults results(field);
      AllResults changes(field);
      field.differentiate(queue(), results, changes, x.span().rows(first, atoms), mixture.boxes[entry][frame],
                          {.positions = by_forces.span().rows(first, atoms)});
      check_close({to_host(queue(), energies)[start.frame + frame]}, {to_host(queue(), results.energies)[0].total()},
                  1e-10);
      check_close(test::reals_of(forces.span().rows(first, atoms)), test::reals_of(results.forces), 1e-10);
      std::vector<double> expected = to_host(queue(), results.gradients);
      for (double& slope : expected) slope *= a[start.frame + frame];
      const Index row = start.frame_parameter + frame * count;
      check_close(test::reals_of(of_energies.span().rows(row, count)), expected, 1e-10);
      const std::vector<double> change = to_host(queue(), changes.gradients);
      for (Index k = 0; k < count; ++k) sum[k] += expected[k] -= change[k];
      check_close(test::reals_of(by_frame.span().rows(row, count)), expected, 1e-10);
    }
    check_close(test::reals_of(summed.span().rows(start.parameter, count)), sum, 1e-10);
  }
}

TEST_CASE("a batch's gradient of a loss agrees with finite differences, and single precision with double") {
  const Mixture mixture;
  Batch<double> batch(queue(), mixture.entries());
  const auto x = to_device(queue(), mixture.x);
  Array<double> energies(queue(), batch.sizes().frame);
  Array<Vec3<double>> forces(queue(), batch.sizes().atom);
  const std::vector<double> start = to_host(queue(), batch.parameters());
  const std::vector<double> direction = test::random_reals(start.size(), 3, -0.1, 0.1);
  // Half the sum of all squares, whose slopes are the results themselves.
  const auto loss_at = [&](double step) {
    std::vector<double> values = start;
    for (std::size_t k = 0; k < values.size(); ++k) values[k] += step * direction[k];
    batch.set_parameters(queue(), to_device(queue(), values));
    batch.evaluate(queue(), energies, forces, x);
    double sum = 0;
    for (const auto& reals : {test::reals_of(energies), test::reals_of(forces)}) {
      for (const double real : reals) sum += real * real / 2;
    }
    return sum;
  };
  const double slope = (loss_at(1e-6) - loss_at(-1e-6)) / 2e-6;
  loss_at(0);
  Array<double> gradient(queue(), batch.sizes().parameter);
  batch.parameter_gradient(queue(), gradient, x, {energies, forces});
  check_close({std::inner_product(direction.begin(), direction.end(), test::reals_of(gradient).begin(), 0.0)}, {slope},
              1e-6);

  Batch<float> single(queue(), mixture.entries());
  std::vector<Vec3<float>> rounded;
  for (const Vec3<double>& position : mixture.x) rounded.push_back(convert<Vec3<float>>(position));
  Array<Vec3<float>> single_forces(queue(), forces.size());
  Array<float> single_gradient(queue(), gradient.size());
  const auto single_x = to_device(queue(), rounded);
  single.evaluate(queue(), energies, single_forces, single_x);
  single.parameter_gradient(queue(), single_gradient, single_x, {energies, single_forces});
  const auto distance = [](const std::vector<double>& ours, const std::vector<double>& wanted) {
    Vec<double, 2> sums{};
    for (std::size_t k = 0; k < ours.size(); ++k) sums += Vec{power<2>(ours[k] - wanted[k]), power<2>(wanted[k])};
    return std::sqrt(sums[0] / sums[1]);
  };
  CHECK(distance(test::reals_of(single_forces), test::reals_of(forces)) < 1e-4);
  CHECK(distance(test::reals_of(single_gradient), test::reals_of(gradient)) < 1e-4);
}

TEST_CASE("a batch refuses what does not fit it") {
  const System system = plain_system(NonbondedMethod::pme, 1, 31);
  const std::vector<Box> boxes{system.box, rectangular_box(1, 3, 3)};
  const auto make = [&](Index frames) {
    return Batch<double>(queue(), std::vector<BatchEntry>{{system}, {system, frames, boxes}});
  };
  check_throws<ArgumentError>([&] { make(3); }, {"entry 1", "3 frames, and 2 boxes"});
  check_throws<ArgumentError>([&] { make(2); }, {"entry 1", "cutoff"});
  Batch<double> batch(queue(), std::vector<BatchEntry>{{system, 2}});
  check_throws<ShapeError>([&] { batch.evaluate(queue(), {}, {}, {}); }, {"energies", "(2)"});
  check_throws<ShapeError>([&] { batch.parameter_gradient(queue(), {}, {}, {}); }, {"gradient"});
  Batch<double> empty(queue(), {});
  empty.evaluate(queue(), {}, {}, {});
  CHECK(empty.sizes().frame == 0);
}

}  // namespace
}  // namespace adjoin::molecular
