// The running sums of an evaluation, and the scalars in which one may run.
#pragma once

#include <adjoin/ad/scalars/dual.hpp>

namespace adjoin::molecular::detail {

// The Hessian of a program that uses forces takes third derivatives of the energy. A force field computes those in this
// one scalar, whatever its own precision.
using TwiceDual = Dual<Dual<double>>;

#define ADJOIN_DETAIL_FOR_EACH_SCALAR(DO) DO(float) DO(double) DO(Dual<float>) DO(Dual<double>) DO(TwiceDual)

// The energies are in the order of `Energies`, the virial takes six cells, and each of `System::forces` has one.
enum Cell : int {
  bond_cell,
  angle_cell,
  torsion_cell,
  rb_torsion_cell,
  cmap_cell,
  nonbonded_cell,
  solvent_cell,
  unused_cell,
  virial_cell,
  first_force_cell = 16
};

// The copies of the cells over which a GPU spreads its atomic adds. It must be a power of two.
inline constexpr int max_stripes = 16;

}  // namespace adjoin::molecular::detail
