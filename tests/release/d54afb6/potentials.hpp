// Two potentials of a user's own. Each is an energy and its parameters; the derivatives are Adjoin's.
#pragma once

#include <adjoin/molecular.hpp>

// A bond: depth (1 - exp(-width (r - length)))²
template <class Real>
struct Morse {
  Real depth, width, length;
  ADJOIN_FIELDS(depth, width, length)

  ADJOIN_INLINE auto energy(const auto& r) const {
    return depth * adjoin::power<2>(1 - adjoin::exp(-width * (r - length)));
  }
};

// A pair: a exp(-b r) - c / r⁶, where a and c are the geometric means of the two atoms', and b is their mean.
struct Buckingham {
  template <class Real>
  struct Atom {
    Real a, b, c;
    ADJOIN_FIELDS(a, b, c)
  };

  double cutoff;

  template <class Real>
  ADJOIN_INLINE Atom<Real> site(const Atom<Real>& atom) const {
    return {adjoin::sqrt(atom.a), atom.b / 2, adjoin::sqrt(atom.c)};
  }

  ADJOIN_INLINE auto energy(const auto& r2, const auto& i, const auto& j) const {
    return i.a * j.a * adjoin::exp(-(i.b + j.b) * adjoin::sqrt(r2)) - i.c * j.c / adjoin::power<3>(r2);
  }
};
