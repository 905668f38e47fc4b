// Every derivative of a user's own potentials, for two atoms. The expected values are from mpmath.
#include "potentials.hpp"

#include "../expect.hpp"

using namespace adjoin;
using namespace adjoin::molecular;

// With positions that move, each gradient comes with its change: a Hessian product, or a mixed derivative.
using Real = Dual<double>;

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
  const Real by_first =
      Parameters::adjoin_fields(to_host(queue, d_parameters)[0], [](Real first, auto...) { return first; });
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

int main() try {
  Queue queue;
  const bool morse = expect(
      "Morse", of_bond(queue, Morse<Real>{3, 2, 0.3}),
      {0.3260666161378, 2.651892983021, 0.1086888720459, -1.325946491511, 5.480109172771, 0.8839643276737}, 1e-9);
  const bool fene =
      expect("FENE", of_bond(queue, Fene<Real>{30, 0.8}),
             {4.755085797408, 24.61538461538, 0.1585028599136, -12.30769230769, 112.3471400394, 0.8205128205128}, 1e-9);
  const bool buckingham = expect(
      "Buckingham", of_pair(queue, Buckingham{1}, {{400, 8, 0.01}, {900, 12, 0.04}}),
      {2.762768199451, -25.06768199451, 0.005053460249314, 12.53384099726, 189.2368199451, -0.05053460249314}, 1e-9);
  const bool soft_core =
      expect("soft core", of_pair(queue, SoftCore{1}, {{0.6, 0.5, 2}, {0.9, 0.6, 0.5}}),
             {0.7033336033912, -35.17357732657, 3.508927840653, 17.58678866329, 745.5698617847, -131.5205239327}, 1e-9);
  return morse && fene && buckingham && soft_core ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
