// A whole force field: second derivatives, batches, new parameters and bad input. tests/app compares it with OpenMM.
#include <adjoin/kernel.hpp>
#include <adjoin/kernels/molecular/dynamics/snapshot.hpp>
#include <algorithm>
#include <atomic>

#include "systems.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::check_throws;
using test::queue;

template <class T>
std::vector<T> moved(std::vector<T> values, const std::vector<T>& direction, double step) {
  for (std::size_t k = 0; k < values.size(); ++k) values[k] += step * direction[k];
  return values;
}

// The host has a formula of its own for these, up to some α.
TEST_CASE("PME's forces alone in single precision are those in double") {
  for (const double alpha : {0.5, 2.0, 2.6, 3.05, 4.0}) {
    CAPTURE(alpha);
    System system = sample_system(NonbondedMethod::pme, 1);
    system.implicit_solvent.reset();
    // NOLINTBEGIN(bugprone-unchecked-optional-access): the sample has one.
    system.nonbonded->switching_distance.reset();
    system.nonbonded->pme = {.alpha = alpha, .grid = {20, 20, 20}};
    // NOLINTEND(bugprone-unchecked-optional-access)
    const Positions x = sample_positions(1);
    ForceField<double> exact(queue(), system);
    ForceField<float> field(queue(), system);
    Array<Vec3<float>> forces(queue(), sample_atoms);
    field.evaluate(queue(), {.forces = forces}, to_device(queue(), detail::converted<float>(x)), system.box);
    const std::vector<double> expected = test::reals_of(evaluate_all(exact, x, system.box).forces);
    const std::vector<double> errors = moved(test::reals_of(forces), expected, -1);
    const auto length = [](const auto& v) { return std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0)); };
    CHECK(length(errors) < 1e-5 * length(expected));
  }
}

TEST_CASE("every result's change along a direction agrees with finite differences") {
  unsigned seed = 0;
  for (const auto method : {NonbondedMethod::no_cutoff, NonbondedMethod::cutoff_periodic, NonbondedMethod::pme}) {
    for (const bool deterministic : {false, true}) {
      CAPTURE(++seed);
      if (test::is_emulated() && seed != 2 && seed != 5) continue;
      const System system = sample_system(method, seed);
      ForceField<double> field(queue(), system, {.deterministic = deterministic});
      const Positions x = sample_positions(seed);
      const std::vector<double> p = parameters_of(system);
      const Positions v = as_points(test::random_reals(3 * x.size(), seed + 10));
      const std::vector<double> w = test::random_reals(p.size(), seed + 20, -0.1, 0.1);
      for (const double along_w : {1.0, 0.0}) {
        const auto at = [&](double step) {
          field.set_parameters(queue(), to_device(queue(), moved(p, w, along_w * step)));
          return evaluate_all(field, moved(x, v, step), system.box).of_frame();
        };
        constexpr double step = 1e-7;
        const std::vector<double> differences = moved(at(step), at(-step), -1);
        const std::vector<double> values = at(0);
        AllResults results(field);
        AllResults changes(field);
        field.differentiate(queue(), results, changes, to_device(queue(), x), system.box,
                            {to_device(queue(), v), to_device(queue(), along_w == 0 ? std::vector<double>() : w)});
        check_close(results.of_frame(), values, 1e-10);
        check_close(changes.of_frame(), moved(std::vector<double>(values.size()), differences, 0.5 / step), 1e-4);

        const std::vector<double> by_p = to_host(queue(), results.gradients);
        const std::vector<double> forces = test::reals_of(results.forces);
        const double expected = along_w * std::inner_product(w.begin(), w.end(), by_p.begin(), 0.0) -
                                std::inner_product(forces.begin(), forces.end(), test::reals_of(v).begin(), 0.0);
        check_close({to_host(queue(), changes.energies)[0].total()}, {expected}, 1e-10);
      }
    }
  }
}

TEST_CASE("a batch gives what its frames give one by one") {
  for (const auto method : {NonbondedMethod::no_cutoff, NonbondedMethod::cutoff_non_periodic}) {
    const System system = sample_system(method, 1);
    ForceField<double> single(queue(), system);
    ForceField<double> batch(queue(), system, {.frames = 3});
    Positions all;
    for (unsigned frame = 0; frame < 3; ++frame) std::ranges::copy(sample_positions(frame), std::back_inserter(all));
    const AllResults together = evaluate_all(batch, all, system.box);
    for (unsigned frame = 0; frame < 3; ++frame)
      check_close(together.of_frame(frame), evaluate_all(single, sample_positions(frame), system.box).of_frame(),
                  1e-10);
  }
}

TEST_CASE("new parameters and a new box give what a new force field gives, and nothing more is allocated") {
  System system = sample_system(NonbondedMethod::pme, 1);
  ForceField<double> field(queue(), system);
  const Positions x = sample_positions(1);
  evaluate_all(field, x, system.box);
  const Index bytes = allocated_bytes();
  const std::vector<double> values = parameters_of(sample_system(NonbondedMethod::pme, 2));
  const Box box = rectangular_box(2.3, 2.2, 2.4);
  field.set_parameters(queue(), to_device(queue(), values));
  const std::vector<double> results = evaluate_all(field, x, box).of_frame();
  CHECK(allocated_bytes() == bytes);
  set_parameters(system, values);
  ForceField<double> fresh(queue(), system);
  check_close(results, evaluate_all(fresh, x, box).of_frame(), 1e-10);
}

TEST_CASE("after invalidate_neighbors a force field gives the very bits that a new one gives") {
  const System system = sample_system(NonbondedMethod::cutoff_periodic, 1);
  const Positions before = sample_positions(1);
  // No atom moves by half the skin, so the old lists would be kept. They order the atoms differently, and so round
  // differently.
  const Positions after = moved(before, as_points(test::random_reals(3 * before.size(), 2)), 0.1);
  const ForceFieldOptions options{.skin = 0.4, .deterministic = true};
  ForceField<double> used(queue(), system, options);
  evaluate_all(used, before, system.box);
  const std::vector<double> with_old_lists = evaluate_all(used, after, system.box).of_frame();
  used.invalidate_neighbors();
  const std::vector<double> with_new_lists = evaluate_all(used, after, system.box).of_frame();
  ForceField<double> fresh(queue(), system, options);
  CHECK(with_new_lists == evaluate_all(fresh, after, system.box).of_frame());
  check_close(with_new_lists, with_old_lists, 1e-10);
}

// Keeps the queue busy until the host opens it, or for some seconds.
struct Gate {
  int* open;
  int looks = test::sized(5'000'000, 200'000);

  ADJOIN_KERNEL void operator()(WorkItem auto /*item*/) const {
    for (int look = 0; look < looks && AtomicRef(open, SystemScope{}).load() == 0;) ++look;
  }
};

TEST_CASE("the host waits for no evaluation, even where the list must be rebuilt") {
  if (!on_gpu) SKIP("the host's queue has always finished");
  const System system = sample_system(NonbondedMethod::pme, 1);
  ForceField<double> field(queue(), system);
  Positions x = sample_positions(1);
  const auto before = to_device(queue(), x);
  const std::vector<double> expected = evaluate_all(field, x, system.box).of_frame();
  for (auto& point : x) point = point * 0.9 + Vec{0.3, 0.2, 0.1};
  const auto moved_far = to_device(queue(), x);
  AllResults results(field);
  PinnedArray<int> open(queue(), 1);
  open[0] = 0;

  launch(queue(), Gate{open.data()}, 1);
  const Event passed = queue().record();
  field.evaluate(queue(), results, moved_far, system.box);
  field.evaluate(queue(), results, before, system.box);
  CHECK(!passed.done());
  std::atomic_ref(open[0]).store(1);
  check_close(results.of_frame(), expected, 1e-10);
}

TEST_CASE("a straight angle and a bond of no length have their curvature") {
  System system;
  system.masses.assign(5, 1);
  system.angles = {{{0, 1, 2}}, {{std::numbers::pi, 1}}, {}};
  system.bonds = {{{3, 4}}, {{0, 7}}, {}};
  ForceField<double> field(queue(), system);
  Array<Vec3<double>> product(queue(), 5);
  field.hvp(queue(), product, to_device(queue(), Positions{{1, 0, 0}, {}, {-1, 0, 0}, {}, {}}), system.box,
            to_device(queue(), Positions{{0, 1, 0}, {}, {}, {0, 0, 1}, {}}));
  check_close(test::reals_of(product), {0, 1, 0, 0, -2, 0, 0, 1, 0, 0, 0, 7, 0, 0, -7}, 1e-14);
}

TEST_CASE("two charges have their gradient, and that of their force") {
  System system;
  system.masses.assign(2, 1);
  system.nonbonded.emplace().particles = {{2, 1, 0}, {-3, 1, 0}};
  ForceField<double> field(queue(), system);
  AllResults results(field);
  AllResults changes(field);
  field.differentiate(queue(), results, changes, to_device(queue(), Positions{{}, {2, 0, 0}}), system.box,
                      {.positions = to_device(queue(), Positions{{}, {1, 0, 0}})});
  constexpr double k = 138.935457644382;
  check_close(test::reals_of(results.gradients.span().rows(0, 2)), {-1.5 * k, k}, 1e-13);
  check_close(test::reals_of(changes.gradients.span().rows(0, 2)), {0.75 * k, -0.5 * k}, 1e-13);
}

TEST_CASE("bad input to a force field is named, and spoils no later evaluation") {
  const System system = sample_system(NonbondedMethod::pme, 1);
  ForceField<double> field(queue(), system);
  const Positions x = sample_positions(1);
  const std::vector<double> expected = evaluate_all(field, x, system.box).of_frame();
  Positions broken = x;
  broken[3][1] = NAN;
  check_throws<ArgumentError>([&] { evaluate_all(field, broken, system.box); }, {"atom 3", "not finite"});
  check_throws<ArgumentError>([&] { evaluate_all(field, x, rectangular_box(3, 0, 3)); }, {"flat"});
  check_throws<ArgumentError>([&] { evaluate_all(field, x, rectangular_box(3, 1, 3)); }, {"cutoff 1", "limit is 0.5"});
  check_throws<ShapeError>([&] { evaluate_all(field, Positions(7), system.box); }, {"positions", "(7)", "(40)"});
  check_throws<ShapeError>([&] { field.set_parameters(queue(), {}); }, {"parameters", "(0)"});
  check_close(evaluate_all(field, x, system.box).of_frame(), expected, 1e-10);
  check_throws<ArgumentError>([&] { const ForceField<float> batch(queue(), system, {.frames = 2}); }, {"periodic"});

  System bare;
  bare.masses = system.masses;
  ForceField<double> no_terms(queue(), bare);
  check_throws<ArgumentError>([&] { evaluate_all(no_terms, broken, bare.box); }, {"atom 3", "not finite"});
  System empty;
  empty.nonbonded.emplace().method = NonbondedMethod::pme;
  ForceField<double> no_atoms(queue(), empty);
  CHECK(evaluate_all(no_atoms, {}, empty.box).of_frame() == std::vector<double>(14));
}

}  // namespace
}  // namespace adjoin::molecular
