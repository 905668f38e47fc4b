// Potentials of a user's own, and the gradient of a trajectory.
#include <adjoin/dynamics.hpp>
#include <adjoin/molecular.hpp>

#include "expect.hpp"
#include "potentials.hpp"

using namespace adjoin;
using namespace adjoin::molecular;

// With positions that move, each gradient comes with its change: a Hessian product, or a mixed derivative.
using Real = Dual<double>;

Real first_of(const Morse<Real>& term) { return term.depth; }
Real first_of(const Buckingham::Atom<Real>& atom) { return atom.a; }

// The energy; its slopes in the distance and in the first parameter; the virial; and both slopes' slopes in the
// distance.
template <class Parameters, class Add>
std::vector<double> derivatives(Queue& queue, const std::vector<Parameters>& values, const Add& add) {
  const auto x = to_device<Vec3<Real>>(queue, {{0, 0, 0}, {Real(0.5, 1), 0, 0}});
  const auto parameters = to_device(queue, values);
  auto cell = zeros<EnergyAndVirial<Real>>(queue, 1);
  auto d_x = zeros<Vec3<Real>>(queue, 2);
  auto d_parameters = zeros<Parameters>(queue, values.size());
  add(cell, Duplicated{x, d_x}, Duplicated{parameters, d_parameters});

  const auto [energy, virial] = to_host(queue, cell)[0];
  const Real by_r = to_host(queue, d_x)[1][0];
  const Real by_first = first_of(to_host(queue, d_parameters)[0]);
  return {energy.value, by_r.value, by_first.value, virial.xx.value, by_r.tangent[0], by_first.tangent[0]};
}

template <class Term>
std::vector<double> of_bond(Queue& queue, const Term& term) {
  const auto atoms = to_device<Vec<int, 2>>(queue, {{0, 1}});
  return derivatives<Term>(
      queue, {term}, [&](auto& cell, const auto& x, const auto& terms) { add_terms(queue, cell, x, terms, atoms); });
}

template <class Potential, class Atom = typename Potential::template Atom<Real>>
std::vector<double> of_pair(Queue& queue, const Potential& potential, const std::vector<Atom>& atoms) {
  NeighborList neighbors(queue, 2, {}, potential.cutoff);
  return derivatives(queue, atoms, [&](auto& cell, const auto& x, const auto& particles) {
    add_pairs(queue, potential, cell, x, particles, neighbors, rectangular_box(3, 3, 3));
  });
}

// Every derivative of a user's own potentials, for two atoms. The expected values are from mpmath.
bool potentials(Queue& queue) {
  const bool morse = expect(
      "Morse", of_bond(queue, Morse<Real>{3, 2, 0.3}),
      {0.3260666161378, 2.651892983021, 0.1086888720459, -1.325946491511, 5.480109172771, 0.8839643276737}, 1e-9);
  const bool buckingham = expect(
      "Buckingham", of_pair(queue, Buckingham{1}, {{400, 8, 0.01}, {900, 12, 0.04}}),
      {2.762768199451, -25.06768199451, 0.005053460249314, 12.53384099726, 189.2368199451, -0.05053460249314}, 1e-9);
  return morse && buckingham;
}

struct Separation {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto /*item*/, auto loss, auto x) const { loss.add(x[1][0] - x[0][0]); }
};

// A stretched bond between two atoms at rest, of reduced mass 1. After n steps of h, velocity Verlet leaves the stretch
// times cos nφ, where cos φ = 1 - k h² / 2.
bool trajectory(Queue& queue) {
  constexpr double length = 0.25;
  constexpr double stretch = 0.125;
  constexpr double k = 64;
  constexpr double h = 0.01;
  constexpr int n = 16;
  System system;
  system.masses = {2, 2};
  system.bonds = {.atoms = {{0, 1}}, .terms = {{.length = length, .k = k}}};
  ForceField<double> field(queue, system);
  Integrator<double> integrator(queue, system, VelocityVerlet{.time_step = h});
  auto x = to_device<Vec3<double>>(queue, {{0, 0, 0}, {length + stretch, 0, 0}});
  auto v = zeros<Vec3<double>>(queue, 2);
  auto parameters = to_device(queue, parameters_of(system));
  auto d_parameters = zeros<double>(queue, 2);
  auto loss = zeros<double>(queue, 1);

  const auto forces = [&](auto& q, auto f) { add_forces(q, field, {}, f, x, parameters, system.box); };
  const auto program = [&](auto& q) {
    integrator.simulate(q, x, v, n, forces);
    launch(q, Separation{}, 1, sum_into(loss), read_only(x));
  };
  gradient(queue, program, loss, Duplicated{parameters, d_parameters});

  const double phi = std::acos(1 - k * h * h / 2);
  const double by_k = -stretch * n * std::sin(n * phi) * h * h / (2 * std::sin(phi));
  const bool moved = expect("the last distance", to_host(queue, loss), {length + stretch * std::cos(n * phi)}, 1e-12);
  return expect("its gradient in length and k", to_host(queue, d_parameters), {1 - std::cos(n * phi), by_k}, 1e-12) &&
         moved;
}

int main() try {
  Queue queue;
  bool right = potentials(queue);
  right &= trajectory(queue);
  return right ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
