// A force field's Lennard-Jones and Coulomb pairs. Each precision instantiates them in a source file of its own.
#pragma once

#include <adjoin/kernels/molecular/energy/pairs.hpp>
#include <adjoin/kernels/molecular/field/pass.hpp>

namespace adjoin::molecular::detail {

// Specialised for reaction field and PME in single precision with no switch, the two common cases. The general
// potential tests for these at run time, for every pair.
template <bool Ewald>
struct Unswitched : LennardJonesCoulomb<float> {
  ADJOIN_INLINE auto energy(const auto& r2, const auto& first, const auto& second) const {
    return lennard_jones(r2, first, second) + first.charge * second.charge * (Ewald ? screened(r2) : in_field(r2));
  }
};

// The same for PME when only forces are wanted, on the host, where an exponential is dear. It gives the slope in r².
struct EwaldSlope : LennardJonesCoulomb<float>, SlopeOnly {
  LongRangeSlope long_range;

  template <class Real>
  ADJOIN_INLINE Real slope(const Real& r2, const auto& first, const auto& second) const {
    const Real inverse = adjoin::fast_rsqrt(r2);
    const Real inverse2 = inverse * inverse;
    const Real sixth = adjoin::power<3>(adjoin::power<2>(first.sigma + second.sigma) * inverse2);
    const Real charges = first.charge * second.charge;
    return (first.epsilon * second.epsilon * sixth * (3 - 6 * sixth) - 0.5F * inverse * charges) * inverse2 -
           charges * long_range(r2);
  }
};

template <class S>
void add_pairs_of(const Pass<S>& pass, int force) {
  using Plain = PlainOf<S>;
  const Model::Pairs& pairs = pass.model->pairs[force];
  const auto general = detail::potential_of<Plain>(pairs.settings);
  const auto traverse = [&](const auto& particles, const auto& site_gradients) {
    const auto with = [&](const auto& potential) {
      detail::traverse(*pass.queue, potential, pass.accumulator(nonbonded_cell), pass.positions, particles,
                       pass.work->gradient.adder(), site_gradients, pass.list(pairs.list),
                       pass.boundary(pairs.settings.method), 1);
    };
    if constexpr (std::same_as<S, float> && !on_gpu && !Wanted<std::remove_cvref_t<decltype(site_gradients)>>) {
      if (pairs.long_range && !pass.energy)
        return with(EwaldSlope{detail::potential_of<float>(pairs.settings), {}, *pairs.long_range});
    }
    if constexpr (std::same_as<S, float>) {
      if (general.fade.inverse_width == 0)
        return general.alpha == 0 ? with(Unswitched<false>{general}) : with(Unswitched<true>{general});
    }
    with(general);
  };
  const Index atoms = pass.model->atom_count;
  // Third derivatives always come with the gradient in the parameters, so they need no kernel without it.
  if constexpr (!std::same_as<S, TwiceDual>) {
    if (!pass.parameter_gradients.wanted() && !pass.parameters_vary)
      return traverse(TermsIn<Particle<Plain>, S>{pass.parameters, pairs.particles, atoms}, Unwanted{});
  }
  const Index count = pass.positions.size();
  traverse(TermsIn<Particle<S>>{pass.parameters, pairs.particles, atoms},
           pass.work->site_gradients.adder_of_rows(force * count, count));
}

template <class S>
void add_nonbonded(const Pass<S>& pass) {
  for (int force = 0; force < std::ssize(pass.model->pairs); ++force) detail::add_pairs_of(pass, force);
}

}  // namespace adjoin::molecular::detail
