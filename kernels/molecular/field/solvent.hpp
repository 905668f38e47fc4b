// The implicit solvent of Onufriev, Bashford and Case (Proteins 55, 383), as three traversals of the pairs.
//
// An atom's Born radius follows from an integral over all other atoms. That integral is the gradient, in the atom's
// weight, of a weighted sum over pairs. Once the weights are the energy's derivatives in the integrals, the gradient of
// the same sum completes the chain rule. Each precision instantiates this in a source file of its own.
#pragma once

#include <adjoin/kernels/molecular/energy/pairs.hpp>
#include <adjoin/kernels/molecular/field/pass.hpp>

namespace adjoin::molecular::detail {

struct UnmixedSites {
  double cutoff;

  template <class Site>
  ADJOIN_INLINE Site site(const Site& particle) const {
    return particle;
  }
};

struct Descreening : UnmixedSites {
  static constexpr int tape_capacity = 16;

  // Twice the integral of 1 / (4 π t⁴) over that part of a sphere of radius `other` which lies outside the atom. It
  // runs from t = 1 / l to t = 1 / u. A limit at the other sphere's surface adds nothing to the derivatives, since the
  // integrand vanishes there. Only a limit at the atom's own surface does.
  template <class Real>
  ADJOIN_INLINE static Real integral(const Real& distance, const Real& own_radius, const Real& other_radius) {
    const auto r = adjoin::primal(distance);
    const auto own = adjoin::primal(own_radius);
    const auto other = adjoin::primal(other_radius);
    const auto gap = adjoin::abs(r - other);
    const auto near = adjoin::select(own > gap, own, gap);
    const auto l = adjoin::fast_inverse(near);
    const auto u = adjoin::fast_inverse(r + other);
    const auto inverse = adjoin::fast_inverse(r);
    const auto inverse_own = adjoin::fast_inverse(own);
    const auto ratio = other * inverse;
    const auto squares = (l * l - u * u) / 4;
    const auto logarithm = adjoin::log(near * u) * inverse / 2;
    const auto inside = own + r < other;
    const auto value =
        l - u - (r - other * ratio) * squares + logarithm + adjoin::select(inside, 2 * (inverse_own - l), 0);
    const auto at_edge = l * l * (1 - ((r - other * ratio) * l + own * inverse) / 2);
    const auto by_own = adjoin::select(own > gap, -at_edge, adjoin::select(inside, -2 * inverse_own * inverse_own, 0));
    const auto counted = [&](const auto& part) ADJOIN_LAMBDA { return adjoin::select(own < r + other, part, 0); };
    return adjoin::chain(
        counted(value), adjoin::partial(distance, counted(-(1 + ratio * ratio) * squares - logarithm * inverse)),
        adjoin::partial(own_radius, counted(by_own)), adjoin::partial(other_radius, counted(2 * ratio * squares)));
  }

  ADJOIN_INLINE auto energy(const auto& r2, const auto& first, const auto& second) const {
    const auto r = adjoin::sqrt(r2);
    return first.weight * integral(r, first.radius, second.scaled_radius) +
           second.weight * integral(r, second.radius, first.scaled_radius);
  }
};

// Still's formula, shifted to 0 at the cutoff as OpenMM does.
template <class Plain>
struct Polarization : UnmixedSites {
  static constexpr int tape_capacity = 20;
  Plain factor;
  Plain shift;

  ADJOIN_INLINE auto energy(const auto& r2, const auto& first, const auto& second) const {
    const auto product = first.radius * second.radius;
    return factor * first.charge * second.charge *
           (adjoin::rsqrt(r2 + product * adjoin::exp(r2 * adjoin::fast_inverse(-4 * product))) - shift);
  }
};

template <class Real>
ADJOIN_INLINE Real born_radius(const Real& radius, const Real& integral) {
  using Plain = PlainOf<Real>;
  const Real own = radius - Plain(dielectric_offset);
  const Real psi = integral * own / 2;
  return 1 / (1 / own - adjoin::tanh(psi * (1 + psi * (Plain(-0.8) + psi * Plain(4.85)))) / radius);
}

// The work on single atoms before, between and after the traversals. Atoms are numbered through all frames.
template <class S>
struct SolventAtoms {
  using Plain = PlainOf<S>;

  TermsIn<SolvatedParticle<S>> particles;
  Plain factor;
  Plain surface_factor;
  Span<Sphere<S>> by_spheres;
  Span<BornIon<S>> by_ions;
  Span<S> integrals;

  ADJOIN_INLINE SolvatedParticle<S> particle_at(Index at) const {
    return particles[at < particles.size() ? at : at % particles.size()];
  }

  // The atom's own polarisation, and the cost of its surface.
  template <class Real>
  ADJOIN_INLINE Real own_energy(const Real& charge, const Real& radius, const Real& born) const {
    return factor / 2 * adjoin::power<2>(charge) / born +
           surface_factor * adjoin::power<2>(radius + Plain(0.14)) * adjoin::power<6>(radius / born);
  }

  // Each of the next three gives the atom's site for one traversal, and zeroes the sums that this will add to.
  ADJOIN_INLINE Sphere<S> sphere(Index at, const S& weight = 0) const {
    const SolvatedParticle<S> particle = particle_at(at);
    const S own = particle.radius - Plain(dielectric_offset);
    by_spheres.data()[at] = {};
    return {weight, own, own * particle.scale};
  }

  ADJOIN_INLINE BornIon<S> ion(Index at) const {
    const SolvatedParticle<S> particle = particle_at(at);
    integrals.data()[at] = by_spheres.data()[at].weight;
    by_ions.data()[at] = {};
    return {particle.charge, detail::born_radius(particle.radius, integrals.data()[at])};
  }

  // It also turns the ion's gradient into that in the particle's charge and radius, at a fixed integral.
  ADJOIN_INLINE Sphere<S> weighted_sphere(Index at) const {
    const SolvatedParticle<S> particle = particle_at(at);
    BornIon<S>& by_ion = by_ions.data()[at];
    using Both = Dual<S, 2>;
    const Both radius = Both::variable(particle.radius, 0);
    const Both born = detail::born_radius(radius, Both::variable(integrals.data()[at], 1));
    const Both all_that_depends = own_energy(Both(particle.charge), radius, born) + by_ion.radius * born;
    by_ion = {by_ion.charge + factor * particle.charge / born.value, all_that_depends.tangent[0]};
    return sphere(at, all_that_depends.tangent[1]);
  }
};

// A traversal reads each atom's site once, as it sorts them. Computing the sites there saves three launches, which are
// much of the time of a small system on a GPU.
template <class S>
struct Spheres {
  SolventAtoms<S> atoms;
  bool weighted;

  ADJOIN_INLINE Index size() const { return atoms.integrals.size(); }
  ADJOIN_INLINE Sphere<S> operator[](Index at) const { return weighted ? atoms.weighted_sphere(at) : atoms.sphere(at); }
};

template <class S>
struct Ions {
  SolventAtoms<S> atoms;

  ADJOIN_INLINE Index size() const { return atoms.integrals.size(); }
  ADJOIN_INLINE BornIon<S> operator[](Index at) const { return atoms.ion(at); }
};

template <class S>
struct FinishSolvent : InSubgroups {
  static constexpr const char* label = "adjoin::molecular::force_field::solvent";
  SolventAtoms<S> atoms;
  ParameterGradients<S> parameter_gradients;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto accumulator) const {
    const EachFrame range{atoms.particles.size()};
    const int frame = range.frame_of(group.group_index());
    auto energies = group.private_value(S{});
    range.each(group, [&](auto item, Index atom) ADJOIN_LAMBDA {
      const Index at = frame * range.count + atom;
      const auto [charge, radius, scale] = atoms.particles[atom];
      energies[item] = atoms.own_energy(charge, radius, detail::born_radius(radius, atoms.integrals.data()[at]));
      const Sphere<S> by = atoms.by_spheres.data()[at];
      const BornIon<S> by_ion = atoms.by_ions.data()[at];
      parameter_gradients.store(frame, atoms.particles.columns, atom,
                                SolvatedParticle<S>{by_ion.charge, by_ion.radius + by.radius + by.scaled_radius * scale,
                                                    by.scaled_radius * (radius - PlainOf<S>(dielectric_offset))});
    });
    detail::add_from_lanes(group, accumulator, frame, energies);
  }
};

template <class S>
void add_solvent(const Pass<S>& pass) {
  using Plain = PlainOf<S>;
  if (!pass.model->solvent) return;
  Queue& queue = *pass.queue;
  Model::Solvent& model = *pass.model->solvent;
  const ImplicitSolvent& settings = model.settings;
  const Index count = pass.positions.size();
  if (const bool exact = pass.model->deterministic; !pass.work->solvent)
    pass.work->solvent = {{queue, count, exact}, {queue, count, exact}, {queue, count}};
  auto& work = *pass.work->solvent;

  const double cutoff =
      settings.method == NonbondedMethod::no_cutoff ? std::numeric_limits<double>::infinity() : settings.cutoff;
  const bool polar = settings.solute_dielectric != 0 && settings.solvent_dielectric != 0;
  const auto factor = static_cast<Plain>(
      polar ? coulomb_constant * (1 / settings.solvent_dielectric - 1 / settings.solute_dielectric) : 0);
  const SolventAtoms<S> atoms{{pass.parameters, model.particles, pass.model->atom_count},
                              factor,
                              static_cast<Plain>(4 * std::numbers::pi * settings.surface_energy),
                              work.by_spheres.values(),
                              work.by_ions.values(),
                              work.integrals};
  ListState& list = pass.list(model.list);
  const Boundary boundary = pass.boundary(settings.method);
  const auto on_pairs = [&](const auto& potential, Cell cell, const auto& sites, auto& by_sites) {
    detail::traverse(queue, potential, pass.accumulator(cell), pass.positions, sites, pass.work->gradient.adder(),
                     by_sites.adder(), list, boundary, 1);
    by_sites.flush(queue);
  };

  on_pairs(Descreening{{cutoff}}, unused_cell, Spheres<S>{atoms, false}, work.by_spheres);
  on_pairs(Polarization<Plain>{{cutoff}, factor, static_cast<Plain>(1 / cutoff)}, solvent_cell, Ions<S>{atoms},
           work.by_ions);
  on_pairs(Descreening{{cutoff}}, unused_cell, Spheres<S>{atoms, true}, work.by_spheres);
  if (!pass.energy && !pass.parameter_gradients.wanted()) return;
  adjoin::launch(queue, FinishSolvent<S>{{}, atoms, pass.parameter_gradients},
                 EachFrame{pass.model->atom_count}.range(pass.model->frames), pass.accumulator(solvent_cell));
}

}  // namespace adjoin::molecular::detail
