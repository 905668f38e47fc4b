// The potentials, each written once, as an energy. Meanings and units are OpenMM's: nm, kJ/mol, radians, e.
#pragma once

#include <adjoin/kernels/molecular/system/ewald.hpp>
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

/// c0 + c1 cos ψ + ... + c5 cos⁵ ψ, where ψ = θ - π
template <class Real>
struct RyckaertBellemansTorsion {
  Real c[6];
  ADJOIN_FIELDS(c)

  ADJOIN_INLINE auto energy(const auto& theta) const {
    const auto x = -adjoin::cos(theta);
    return c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * (c[4] + x * c[5]))));
  }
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

/// One atom in an implicit solvent.
template <class Real>
struct SolvatedParticle {
  Real charge;
  Real radius;
  Real scale;
  ADJOIN_FIELDS(charge, radius, scale)
};

/// 1 - 10 t³ + 15 t⁴ - 6 t⁵, where t runs from 0 to 1 between two distances. As it stands it is 1 everywhere.
template <std::floating_point Plain>
struct Switch {
  Plain start = 0;
  Plain inverse_width = 0;

  static Switch between(double start, double end) {
    return {static_cast<Plain>(start), static_cast<Plain>(1 / (end - start))};
  }

  /// Of the squared distance, up to the end.
  template <class Real>
  ADJOIN_INLINE Real operator()(const Real& r2) const {
    const auto fade = [this]<class T>(const T& at) ADJOIN_LAMBDA -> T {
      if (inverse_width == 0) return 1;
      const T beyond = (at * adjoin::fast_rsqrt(at) - start) * inverse_width;
      const T t = adjoin::select(beyond > 0, beyond, 0);
      return 1 - adjoin::power<3>(t) * (10 - t * (15 - 6 * t));
    };
    return adjoin::in_one_step(fade, r2);
  }
};

/// 4 ε ((σ/r)¹² - (σ/r)⁶) fade(r) + q1 q2 / (4 π ε0 r) within the cutoff, where σ is the mean of the two atoms' and ε
/// their geometric mean. As it stands it has no cutoff; see `reaction_field` and `ewald`.
template <std::floating_point Plain>
struct LennardJonesCoulomb {
  double cutoff = std::numeric_limits<double>::infinity();
  Plain field = 0;
  Plain shift = 0;
  Plain alpha = 0;
  Switch<Plain> fade{};

  /// Treats all beyond the cutoff as a continuum of the given dielectric constant: 1/r + field r² - shift.
  static LennardJonesCoulomb reaction_field(double cutoff, double dielectric) {
    return {cutoff, static_cast<Plain>((dielectric - 1) / (2 * dielectric + 1) / adjoin::power<3>(cutoff)),
            static_cast<Plain>(3 * dielectric / (2 * dielectric + 1) / cutoff)};
  }

  /// The direct part of an Ewald sum: erfc(α r) / r.
  static LennardJonesCoulomb ewald(double cutoff, double alpha) { return {cutoff, 0, 0, static_cast<Plain>(alpha)}; }

  /// An atom's share of the mixing rules. The root is taken here, so an ε of 0 spoils no other atom's gradient.
  template <class Real>
  ADJOIN_INLINE Particle<Real> site(const Particle<Real>& atom) const {
    return {atom.charge * adjoin::sqrt(Plain(coulomb_constant)), atom.sigma / 2, 2 * adjoin::sqrt(atom.epsilon)};
  }

  ADJOIN_INLINE auto energy(const auto& r2, const auto& first, const auto& second) const {
    const auto coulomb = [this](const auto& at) ADJOIN_LAMBDA { return alpha == 0 ? in_field(at) : screened(at); };
    return lennard_jones(r2, first, second) * fade(r2) +
           first.charge * second.charge * adjoin::in_one_step(coulomb, r2);
  }

  /// The parts of the energy, for potentials that are made of them.
  ADJOIN_INLINE static auto lennard_jones(const auto& r2, const auto& first, const auto& second) {
    const auto sixth = adjoin::power<6>((first.sigma + second.sigma) * adjoin::fast_rsqrt(r2));
    return first.epsilon * second.epsilon * (sixth * (sixth - 1));
  }
  template <class Real>
  ADJOIN_INLINE Real in_field(const Real& r2) const {
    return adjoin::fast_rsqrt(r2) + field * r2 - shift;
  }
  template <class Real>
  ADJOIN_INLINE Real screened(const Real& r2) const {
    return detail::erfc_over_distance(alpha, r2);
  }
};

}  // namespace adjoin::molecular
