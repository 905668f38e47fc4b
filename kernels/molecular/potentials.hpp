// The potentials, each written once, as an energy. Meanings and units are OpenMM's: nm, kJ/mol, radians, e.
#pragma once

#include <adjoin/ad/rules.hpp>
#include <limits>
#include <numbers>

namespace adjoin::molecular {

/// 1 / (4 π ε0) in kJ nm / (mol e²), from the 2018 CODATA values.
inline constexpr double coulomb_constant =
    1.602176634e-19 * 1.602176634e-19 * 6.02214076e23 / (4 * std::numbers::pi * 8.8541878128e-18);

/// k/2 (r - length)²
template <class Real>
struct alignas(Vec<Real, 2>) HarmonicBond {
  Real length;
  Real k;
  ADJOIN_FIELDS(length, k)

  ADJOIN_INLINE auto energy(const auto& r) const { return k / 2 * adjoin::power<2>(r - length); }
};

/// k/2 (θ - angle)²
template <class Real>
struct alignas(Vec<Real, 2>) HarmonicAngle {
  Real angle;
  Real k;
  ADJOIN_FIELDS(angle, k)

  ADJOIN_INLINE auto energy(const auto& theta) const { return k / 2 * adjoin::power<2>(theta - angle); }
};

/// k (1 + cos(periodicity θ - phase))
template <class Real>
struct PeriodicTorsion {
  int periodicity;
  Real phase;
  Real k;
  ADJOIN_FIELDS(periodicity, phase, k)

  ADJOIN_INLINE auto energy(const auto& theta) const { return k * (1 + adjoin::cos(periodicity * theta - phase)); }
};

/// A pair with parameters of its own and no cutoff: 4 ε ((σ/r)¹² - (σ/r)⁶) + charge_product / (4 π ε0 r).
/// A pair that is simply excluded has no energy, even at r = 0.
template <class Real>
struct PairException {
  Real charge_product;
  Real sigma;
  Real epsilon;
  ADJOIN_FIELDS(charge_product, sigma, epsilon)

  ADJOIN_INLINE auto energy(const auto& r) const {
    using Plain = decltype(adjoin::stop_gradient(r));
    const auto inverse = 1 / r;
    const auto sixth = adjoin::power<6>(adjoin::weighted(sigma, inverse));
    return adjoin::weighted(epsilon, 4 * sixth * (sixth - 1)) +
           adjoin::weighted(charge_product, Plain(coulomb_constant) * inverse);
  }
};

/// The nonbonded parameters of one atom.
template <class Real>
struct Particle {
  Real charge;
  Real sigma;
  Real epsilon;
  ADJOIN_FIELDS(charge, sigma, epsilon)
};

/// 4 ε ((σ/r)¹² - (σ/r)⁶) + q1 q2 / (4 π ε0) (1/r + field r² - shift) within the cutoff, where σ is the mean of the two
/// atoms' and ε their geometric mean. As it stands it is plain Coulomb with no cutoff; see `reaction_field`.
template <std::floating_point Plain>
struct LennardJonesCoulomb {
  double cutoff = std::numeric_limits<double>::infinity();
  Plain field = 0;
  Plain shift = 0;

  /// Treats all beyond the cutoff as a continuum of the given dielectric constant.
  static LennardJonesCoulomb reaction_field(double cutoff, double dielectric) {
    return {cutoff, static_cast<Plain>((dielectric - 1) / (2 * dielectric + 1) / adjoin::power<3>(cutoff)),
            static_cast<Plain>(3 * dielectric / (2 * dielectric + 1) / cutoff)};
  }

  /// An atom's share of the mixing rules. The root is taken here, so an ε of 0 spoils no other atom's gradient.
  template <class Real>
  ADJOIN_INLINE Particle<Real> site(const Particle<Real>& atom) const {
    return {atom.charge * adjoin::sqrt(Plain(coulomb_constant)), atom.sigma / 2, 2 * adjoin::sqrt(atom.epsilon)};
  }

  ADJOIN_INLINE auto energy(const auto& r2, const auto& first, const auto& second) const {
    const auto inverse = adjoin::rsqrt(r2);
    const auto sixth = adjoin::power<6>((first.sigma + second.sigma) * inverse);
    return first.epsilon * second.epsilon * (sixth * (sixth - 1)) +
           first.charge * second.charge * (inverse + field * r2 - shift);
  }
};

}  // namespace adjoin::molecular
