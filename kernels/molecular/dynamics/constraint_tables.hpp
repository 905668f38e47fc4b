// A system's atoms, divided into the sets that constraints join. Each set is integrated by itself.
// - A `Cluster` has up to three constraints, and one item keeps it in registers. A free atom is a cluster too.
// - A `Network` is any larger set, which one workgroup relaxes.
#pragma once

#include <adjoin/kernels/molecular/system/system.hpp>

namespace adjoin::molecular::detail {

enum ClusterShape : int {
  star_shape,      // Constraint k joins atom 0 to atom k + 1.
  triangle_shape,  // The same, but constraint 2 joins atoms 1 and 2.
  water_shape      // A triangle in which atoms 1 and 2 have the same mass, and the same distance from atom 0.
};

template <class Real>
struct Cluster {
  Vec<int, 4> atoms;  // Padded with -1.
  Vec<Real, 4> inverse_masses;
  Vec3<Real> distances;  // Padded with 0.
  int shape;
  ADJOIN_FIELDS(atoms, inverse_masses, distances, shape)
};

// A constraint of a network, between two entries of `ConstraintTables::network_atoms`.
template <class Real>
struct Link {
  int first;
  int second;
  Real distance;
  ADJOIN_FIELDS(first, second, distance)
};

// Its links are sorted by colour, and no two of one colour share an atom. So those can be relaxed at the same time.
struct Network {
  int first_atom;
  int atom_count;
  int first_colour;
  int colour_count;
};

struct ConstraintTables {
  std::vector<Cluster<double>> clusters;
  std::vector<Network> networks;
  std::vector<int> network_atoms;
  std::vector<Link<double>> links;
  std::vector<int> colour_starts{0};  // Colour c has the links from entry c up to entry c + 1.
  Index constraint_count = 0;         // Without those between two massless atoms, which never move.
};

// Throws ArgumentError for constraints that cannot be kept.
ConstraintTables constraint_tables(const System& system, std::span<const double> inverse_masses);

}  // namespace adjoin::molecular::detail
