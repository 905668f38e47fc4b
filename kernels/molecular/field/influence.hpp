// The influence function of smooth particle mesh Ewald (Essmann and others, J. Chem. Phys. 103, 8577).
#pragma once

#include <adjoin/kernels/molecular/field/pass.hpp>

namespace adjoin::molecular::detail {

// The reciprocal box. A position's dot product with each of its vectors is one fractional coordinate.
inline Box reciprocal_of(const Box& box) {
  return {cross(box.b, box.c) / box.volume(), cross(box.c, box.a) / box.volume(), cross(box.a, box.b) / box.volume()};
}

// The energy is half the sum over all modes of the influence times the squared size of the charges' transform.
struct Influence {
  Box reciprocal;
  double volume;
  double alpha;
  Vec3<int> size;
  Span<const double> moduli;
  bool of_dispersion;  // Whether the potential is -1 / r⁶, and not Coulomb's.

  // What the mesh gives at a unit charge from that charge itself.
  [[nodiscard]] double own_potential() const {
    return of_dispersion ? -adjoin::power<6>(alpha) / 6 : 2 * std::numbers::inv_sqrtpi * alpha * coulomb_constant;
  }

  // The number of modes that a real transform stores, which is about half of them.
  [[nodiscard]] Index count() const { return Index{size[0]} * size[1] * (size[2] / 2 + 1); }

  ADJOIN_INLINE Vec3<int> mode_at(Index index) const {
    return adjoin::detail::unflatten(static_cast<int>(index), Vec{size[0], size[1], size[2] / 2 + 1});
  }

  // The influence of one mode, and its factor in the virial. Mode 0 holds the uniform background that neutralises a net
  // charge.
  ADJOIN_INLINE EnergyAndVirial<double> of_mode(const Vec3<int>& mode) const {
    constexpr double pi = std::numbers::pi;
    const auto signed_mode = [&](int d)
                                 ADJOIN_LAMBDA { return mode[d] < (size[d] + 1) / 2 ? mode[d] : mode[d] - size[d]; };
    const Vec3<double> m =
        signed_mode(0) * reciprocal.a + signed_mode(1) * reciprocal.b + signed_mode(2) * reciprocal.c;
    const double m2 = adjoin::norm2(m);
    const double damping = adjoin::power<2>(pi / alpha);
    const double splines = moduli[mode[0]] * moduli[size[0] + mode[1]] * moduli[size[0] + size[1] + mode[2]];
    // The value, and minus twice its slope in m².
    double value =
        coulomb_constant / (pi * volume) * (m2 == 0 ? -damping : adjoin::exp(-damping * m2) / (m2 * splines));
    double fall = m2 == 0 ? 0 : 2 * value * (1 / m2 + damping);
    if (of_dispersion) {
      const double b = adjoin::sqrt(damping * m2);
      const double scale = -pi / std::numbers::inv_sqrtpi * adjoin::power<3>(alpha) / (3 * volume * splines);
      const double rest = adjoin::exp(-b * b) - b * adjoin::erfc(b) / std::numbers::inv_sqrtpi;
      value = scale * (adjoin::exp(-b * b) - 2 * b * b * rest);
      fall = 6 * scale * damping * rest;
    }
    return {value, SumFields{}(detail::virial_of(m, fall * m), Virial<double>{value, value, value, 0, 0, 0})};
  }

  // A real transform stores one of each mode and its opposite, so both must have the same influence. In a triclinic box
  // they differ where an index is at the Nyquist frequency, and there their mean is used.
  ADJOIN_INLINE EnergyAndVirial<double> operator()(const Vec3<int>& mode) const {
    Vec3<int> opposite{};
    bool differ = false;
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
      opposite[d] = mode[d] == 0 ? 0 : size[d] - mode[d];
      differ = differ || 2 * mode[d] == size[d];
    });
    return differ ? adjoin::scaled(SumFields{}(of_mode(mode), of_mode(opposite)), 0.5) : of_mode(mode);
  }
};

}  // namespace adjoin::molecular::detail
