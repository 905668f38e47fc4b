// Forces as operations of a differentiated program.
#include <adjoin/molecular.hpp>

#include "systems.hpp"

namespace adjoin::molecular {
namespace {

using test::queue;

struct Move {
  static constexpr int tape_capacity = 24;

  ADJOIN_KERNEL void operator()(auto item, auto x, auto forces) const {
    x.store(item.index(), x[item.index()] + 1e-4 * forces[item.index()]);
  }
};

TEST_CASE("a descent along the forces has derivatives in its start and its parameters") {
  auto x = to_device<Vec3<double>>(queue(), {{0, 0, 0}, {0.4, 0.1, 0}, {0.1, 0.5, 0.1}, {1.7, 0.2, 0.3}});
  auto particles =
      to_device<Particle<double>>(queue(), {{0.2, 0.3, 1}, {-0.3, 0.25, 0.5}, {0.4, 0.3, 0.7}, {-0.1, 0.35, 0.2}});
  const auto bonded = to_device<Vec<int, 2>>(queue(), {{0, 1}});
  const auto bonds = to_device<HarmonicBond<double>>(queue(), {{0.3, 500}});
  auto energy = zeros<double>(queue(), 1);
  NeighborList list(queue(), 4, bonded, 0.9);
  const auto program = [&](auto& q) {
    checkpointed(q, 3, [&](auto& on, Index /*step*/) {
      auto forces = zeros<Vec3<double>>(on, 4);
      add_terms(on, energy, Duplicated{x, forces}, bonds, bonded, -1);
      add_pairs(on, LennardJonesCoulomb<double>::reaction_field(0.9, 78), energy, Duplicated{x, forces}, particles,
                list, rectangular_box(2, 2, 2), -1);
      launch(on, Move{}, 4, own(x), read_only(forces));
    });
  };
  const GradientCheckOptions tight{.step = 1e-6, .tolerance = 1e-7};
  for (const GradientCheck& check :
       {check_gradient(queue(), program, energy, x, tight), check_gradient(queue(), program, x, particles, tight)}) {
    INFO(check.message);
    CHECK(check.passed);
  }
}

TEST_CASE("a whole force field in a program has derivatives in its positions and its tied parameters") {
  const System system = sample_system(NonbondedMethod::pme, 3);
  ForceField<double> field(queue(), system);
  std::vector<int> groups(field.parameters().size(), -1);
  for (const Column& column : parameter_columns(system)) {
    if (column.name == "NonbondedForce.Particle.sig") std::fill_n(groups.begin() + column.first, column.count, 0);
    if (column.name == "HarmonicBondForce.Bond.k") std::fill_n(groups.begin() + column.first, column.count, 1);
  }
  const Ties ties(queue(), groups);
  auto values = to_device<double>(queue(), {0.15, 120});
  auto parameters = to_device(queue(), parameters_of(system));
  auto x = to_device(queue(), sample_positions(3));
  auto energy = zeros<double>(queue(), 1);
  auto forces = zeros<Vec3<double>>(queue(), x.size());
  const auto program = [&](auto& q) {
    ties.apply(q, parameters, values);
    add_forces(q, field, energy, forces, x, parameters, system.box);
  };
  const GradientCheckOptions tight{.step = 1e-6, .tolerance = 1e-6};
  for (const GradientCheck& check :
       {check_gradient(queue(), program, energy, values, tight), check_gradient(queue(), program, forces, x, tight)}) {
    INFO(check.message);
    CHECK(check.passed);
  }

  ties.collect(queue(), values, to_device(queue(), std::vector<double>(groups.size(), 0.5)));
  CHECK(to_host(queue(), values) == std::vector<double>{sample_atoms / 2.0, 1});
  Box growing = system.box;
  const auto by_reference = [&](auto& q) {
    checkpointed(q, 1, [&](auto& on, Index /*step*/) {
      growing.a[0] += 0.01;
      add_forces(on, field, energy, forces, x, parameters, growing);
    });
  };
  auto d_x = zeros<Vec3<double>>(queue(), x.size());
  test::check_throws<DerivativeError>([&] { gradient(queue(), by_reference, energy, Duplicated{x, d_x}); },
                                      {"by value"});
  test::check_throws<ArgumentError>([&] { const Ties bad(queue(), std::vector{0, -2}); }, {"parameter 1", "group -2"});
}

}  // namespace
}  // namespace adjoin::molecular
