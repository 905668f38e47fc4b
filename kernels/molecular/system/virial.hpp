// The virial tensor, and a cell that sums it beside an energy.
#pragma once

#include <adjoin/core/components.hpp>

namespace adjoin::molecular {

/// Minus the energy's derivative in a strain of the atoms and the box together, in kJ/mol. For pairs it is the sum of
/// r ⊗ f, and the pressure is (2 K + xx + yy + zz) / (3 V). It is symmetric.
template <class Real>
struct Virial {
  Real xx, yy, zz, xy, xz, yz;
  ADJOIN_FIELDS(xx, yy, zz, xy, xz, yz)
};

/// As the element of the `energy` of `add_terms` or `add_pairs`, it has them add the virial as well.
template <class Real>
struct EnergyAndVirial {
  Real energy;
  Virial<Real> virial;
  ADJOIN_FIELDS(energy, virial)
};

namespace detail {

// The contribution to the virial of one point, given the energy's gradient at that point.
template <class Real>
ADJOIN_INLINE Virial<Real> virial_of(const Vec3<Real>& point, const Vec3<Real>& gradient) {
  const Vec3<Real> f = -gradient;
  return {point[0] * f[0], point[1] * f[1], point[2] * f[2], point[0] * f[1], point[0] * f[2], point[1] * f[2]};
}

template <class Real>
ADJOIN_INLINE EnergyAndVirial<Real> only_virial(const Virial<Real>& virial) {
  return {Real{}, virial};
}

}  // namespace detail
}  // namespace adjoin::molecular
