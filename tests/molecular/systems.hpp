// Small random systems with every kind of term, and their evaluation into plain lists.
#pragma once

#include <adjoin/kernels/molecular/field/force_field.hpp>

#include "../support.hpp"

namespace adjoin::molecular {

using Positions = std::vector<Vec3<double>>;

inline constexpr int sample_atoms = 40;

// The last three atoms are virtual sites.
inline System sample_system(NonbondedMethod method, unsigned seed) {
  std::mt19937 engine(seed);
  const auto real = [&](double low, double high) { return std::uniform_real_distribution(low, high)(engine); };
  System system;
  system.masses.assign(sample_atoms, 12);
  system.box = {{2.2, 0, 0}, {0.7, 2.1, 0}, {-0.5, 0.9, 2.3}};
  auto& nonbonded = system.nonbonded.emplace();
  nonbonded.method = method;
  nonbonded.switching_distance = 0.6;
  auto& solvent = system.implicit_solvent.emplace();
  solvent.method = detail::is_ewald_sum(method) ? NonbondedMethod::cutoff_periodic : method;
  for (int atom = 0; atom < sample_atoms; ++atom) {
    nonbonded.particles.push_back({real(-0.5, 0.6), real(0.1, 0.2), real(0.2, 1)});
    solvent.particles.push_back({real(-0.5, 0.5), real(0.1, 0.4), real(0.7, 0.9)});
  }
  nonbonded.exceptions = {{{0, 1}, {2, 7}}, {{0.1, 0.2, 0.3}, {-0.2, 0.3, 0.1}}, {}};
  system.bonds = {{{0, 1}, {1, 38}}, {{0.4, 100}, {0.5, 150}}, {}};
  system.angles = {{{0, 1, 5}}, {{2, 20}}, {}};
  system.torsions = {{{0, 1, 5, 20}}, {{3, 0.4, 2}}, {}};
  system.rb_torsions = {{{3, 6, 9, 30}}, {{{1, -2, 3, 0.5, -1, 2}}}, {}};
  system.cmap = {{{5, test::random_reals(25, seed, -9, 9)}}, {{{0, 1, 5, 20, 1, 5, 20, 34}}, {0}, {}}};
  using enum VirtualSite::Kind;
  system.virtual_sites = {
      {three_particle_average, 37, {0, 5, 17}, {0.3, 0.3, 0.4}},
      {out_of_plane, 38, {37, 9, 10}, {0.4, 0.2, 0.5}},
      {local_coordinates, 39, {20, 25, 21}, {0.05, -0.07, 0.04, 0.3, -1, 0, 0.3, 1, -1, 0.4, 0, 1}}};
  return system;
}

inline Positions as_points(const std::vector<double>& reals) {
  Positions points;
  for (std::size_t k = 0; k < reals.size(); k += 3) points.push_back({reals[k], reals[k + 1], reals[k + 2]});
  return points;
}

inline Positions sample_positions(unsigned seed) {
  Positions x = as_points(test::random_reals(3UL * sample_atoms, seed, -0.08, 0.08));
  for (int atom = 0; atom < sample_atoms; ++atom) x[atom] += 0.5 * Vec{atom / 16, atom / 4 % 4, atom % 4};
  return x;
}

// Room for all that a force field gives.
struct AllResults {
  Array<Energies> energies;
  Array<Vec3<double>> forces;
  Array<Virial<double>> virials;
  Array<double> gradients;

  explicit AllResults(const ForceField<double>& field)
      : energies(test::queue(), field.frame_count()),
        forces(test::queue(), field.frame_count() * field.atom_count()),
        virials(test::queue(), field.frame_count()),
        gradients(test::queue(), field.frame_count() * field.parameters().size()) {}

  operator Results<double>() { return {energies, forces, virials, gradients}; }

  [[nodiscard]] std::vector<double> of_frame(Index frame = 0) const {
    std::vector<double> all;
    const auto append = [&](const auto& array) {
      const Index count = array.size() / energies.size();
      for (const double real : test::reals_of(array.span().rows(frame * count, count))) all.push_back(real);
    };
    append(energies);
    append(forces);
    append(virials);
    append(gradients);
    return all;
  }
};

inline AllResults evaluate_all(ForceField<double>& field, const Positions& x, const Box& box) {
  AllResults results(field);
  field.evaluate(test::queue(), results, to_device(test::queue(), x), box);
  test::queue().synchronize();
  return results;
}

}  // namespace adjoin::molecular
