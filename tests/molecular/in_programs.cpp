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
  GradientCheckOptions tight{.step = 1e-6, .tolerance = 1e-6};
  if (!test::takes_large_sizes()) tight.most_inputs = 2;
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

struct AddSquares {
  ADJOIN_KERNEL void operator()(auto item, auto loss, auto forces) const {
    loss.add(1e-3 * norm2(forces[item.index()]));
  }
};

// Compares the Hessian's product with central differences of the gradient.
template <class T>
void check_hessian(const auto& program, Array<double>& loss, Array<T>& input) {
  const std::vector<T> start = to_host(queue(), input);
  std::vector<T> direction = start;
  std::mt19937 engine(1);
  for (T& element : direction)
    for_each_scalar([&](double& real) { real = std::uniform_real_distribution(-0.1, 0.1)(engine); }, element);
  const auto gradient_at = [&](double step) {
    std::vector<T> moved = start;
    for (std::size_t k = 0; k < moved.size(); ++k) accumulate(moved[k], scaled(direction[k], step));
    copy(queue(), input, moved);
    auto shadow = zeros<T>(queue(), input.size());
    gradient(queue(), program, loss, Duplicated{input, shadow});
    return test::reals_of(shadow);
  };
  constexpr double step = 1e-6;
  std::vector<double> expected = gradient_at(step);
  std::ranges::transform(expected, gradient_at(-step), expected.begin(),
                         [](double a, double b) { return (a - b) / (2 * step); });
  copy(queue(), input, start);
  Array<T> product(queue(), input.size());
  hvp(queue(), program, product, loss, input, to_device(queue(), direction));
  test::check_close(test::reals_of(product), expected, 1e-5);
}

struct Square {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto loss, auto energy) const { loss.add(1e-2 * energy[0] * energy[0]); }
};

TEST_CASE("a loss on the energy and the forces of a force field has a Hessian") {
  System system = sample_system(NonbondedMethod::ljpme, 3);
  system.globals = {{"scale", 0.7}};
  system.forces = {CustomNonbonded{.energy = "scale^2*well(r)/r^4",
                                   .method = NonbondedMethod::cutoff_periodic,
                                   .long_range_correction = true,
                                   .tables = {{"well", TabulatedFunction::Kind::spline, {{4, 0, 1}}, {1, 3, 2, 0}}}}};
  ForceField<double> field(queue(), system);
  auto parameters = to_device(queue(), parameters_of(system));
  auto x = to_device(queue(), sample_positions(3));
  auto loss = zeros<double>(queue(), 1);
  const auto program = [&](auto& q) {
    auto energy = zeros<double>(q, 1);
    auto forces = zeros<Vec3<double>>(q, x.size());
    add_forces(q, field, energy, forces, x, parameters, system.box);
    launch(q, AddSquares{}, x.size(), sum_into(loss), read_only(forces));
    launch(q, Square{}, 1, sum_into(loss), read_only(energy));
  };
  check_hessian(program, loss, x);
  check_hessian(program, loss, parameters);
}

TEST_CASE("a loss on the energy and the forces of pairs from a neighbour list has a Hessian") {
  auto x = to_device<Vec3<double>>(queue(), {{0, 0, 0}, {0.4, 0.1, 0}, {0.1, 0.5, 0.1}, {1.7, 0.2, 0.3}});
  auto particles =
      to_device<Particle<double>>(queue(), {{0.2, 0.3, 1}, {-0.3, 0.25, 0.5}, {0.4, 0.3, 0.7}, {-0.1, 0.35, 0.2}});
  NeighborList list(queue(), 4, {}, 0.9);
  auto loss = zeros<double>(queue(), 1);
  const auto program = [&](auto& q) {
    auto energy = zeros<double>(q, 1);
    auto forces = zeros<Vec3<double>>(q, 4);
    add_pairs(q, LennardJonesCoulomb<double>::reaction_field(0.9, 78), energy, Duplicated{x, forces}, particles, list,
              rectangular_box(2, 2, 2), -1);
    launch(q, AddSquares{}, 4, sum_into(loss), read_only(forces));
    launch(q, Square{}, 1, sum_into(loss), read_only(energy));
  };
  check_hessian(program, loss, x);
  check_hessian(program, loss, particles);
}

}  // namespace
}  // namespace adjoin::molecular
