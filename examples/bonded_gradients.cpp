// Reverse mode of a user's own angle and torsion kernels, in the positions and in arrays of parameter structs.
#include <adjoin/ad.hpp>
#include <numbers>

#include "expect.hpp"

using namespace adjoin;

template <class Real>
struct Angle {
  Real k;
  Real rest;
  ADJOIN_FIELDS(k, rest)
};

template <class Real>
struct Torsion {
  int periodicities[2];
  Real phases[2];
  Real ks[2];
  ADJOIN_FIELDS(periodicities, phases, ks)
};

struct Angles {
  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto terms) const {
    const Index i = item.index();
    const auto [k, rest] = terms[i];
    const auto middle = x[i + 1];
    const auto u = x[i] - middle;
    const auto v = x[i + 2] - middle;
    const auto bend = acos(dot(u, v) / (norm(u) * norm(v))) - rest;
    energy.add(k / 2 * bend * bend);
  }
};

struct Torsions {
  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto terms) const {
    const Index i = item.index();
    const auto term = terms[i];
    const auto axis = x[i + 2] - x[i + 1];
    const auto m = cross(x[i + 1] - x[i], axis);
    const auto n = cross(axis, x[i + 3] - x[i + 2]);
    const auto theta = atan2(dot(cross(m, n), normalize(axis)), dot(m, n));
    ADJOIN_UNROLL
    for (int t = 0; t < 2; ++t) energy.add(term.ks[t] * (1 + cos(term.periodicities[t] * theta - term.phases[t])));
  }
};

void append(std::vector<double>& to, const Angle<double>& by) { to.insert(to.end(), {by.k, by.rest}); }
void append(std::vector<double>& to, const Torsion<double>& by) {
  to.insert(to.end(), {by.phases[0], by.phases[1], by.ks[0], by.ks[1]});
}

// The energy of two like terms along a chain, then its gradient in the positions, then in the terms.
template <class Kernel, class Term>
std::vector<double> evaluate(Queue& queue, const std::vector<Vec3<double>>& positions, const Term& term) {
  const auto x = to_device(queue, positions);
  const auto terms = to_device<Term>(queue, {term, term});
  auto energy = zeros<double>(queue, 1);
  auto d_x = zeros<Vec3<double>>(queue, x.size());
  auto d_terms = zeros<Term>(queue, 2);
  const auto d_energy = to_device<double>(queue, {1});
  launch(queue, Kernel{}, 2, sum_into(energy), x, terms);
  reverse(queue, Kernel{}, 2, Duplicated{sum_into(energy), d_energy}, Duplicated{x, d_x}, Duplicated{terms, d_terms});

  std::vector<double> results = to_host(queue, energy);
  for (const auto& [by_x, by_y, by_z] : to_host(queue, d_x)) results.insert(results.end(), {by_x, by_y, by_z});
  for (const Term& by : to_host(queue, d_terms)) append(results, by);
  return results;
}

int main() try {
  Queue queue;
  const Angle<double> right_angle{100, std::numbers::pi / 2};
  const Torsion<double> torsion{{1, 2}, {0, 0}, {100, 100}};
  const bool angles =
      expect("angles", evaluate<Angles>(queue, {{1, 1, 1}, {2, 2.1, 2}, {3, 3.2, 3.3}, {4, 4.1, 4.5}}, right_angle),
             {216.08175033, 30.268455, 33.295301, -66.893286, -112.487081, -12.683003, 112.697208, 133.473757,
              -85.535465, -39.824156, -51.255132, 64.923167, -5.979765, 1.043165, -144.441313, 1.117653, -149.509388},
             1e-6);
  const bool torsions = expect(
      "torsions", evaluate<Torsions>(queue, {{1, 1, 1}, {2, 2.5, 2}, {3, 2, 3.5}, {4, 4.5, 3}, {5, 4, 5.5}}, torsion),
      {381.67439453, -33.621904, 6.113074,   24.452294, 80.644257, -26.433268, -62.573927, -27.664438,
       8.978068,     20.126830,  -38.990184, 21.158261, 27.810938, 19.632270,  -9.816135,  -9.816135,
       27.081482,    -52.138973, 0.037369,   1.853319,  22.249708, -43.383965, 0.025067,   1.900990},
      1e-6);
  // On a line the dihedral is undefined. By policy it is 0, with no gradient.
  const bool collinear = expect(
      "collinear torsions", evaluate<Torsions>(queue, {{1, 1, 1}, {2, 2, 2}, {3, 3, 3}, {4, 4, 4}, {5, 5, 5}}, torsion),
      {800, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 2, 0, 0, 2, 2});
  return angles && torsions && collinear ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
