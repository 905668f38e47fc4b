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
    const auto l = 1 / near;
    const auto u = 1 / (r + other);
    const auto inverse = 1 / r;
    const auto ratio = other * inverse;
    const auto squares = (l * l - u * u) / 4;
    const auto logarithm = adjoin::log(near * u) * inverse / 2;
    const auto inside = own + r < other;
    const auto value = l - u - (r - other * ratio) * squares + logarithm + adjoin::select(inside, 2 * (1 / own - l), 0);
    const auto at_edge = l * l * (1 - ((r - other * ratio) * l + own * inverse) / 2);
    const auto by_own = adjoin::select(own > gap, -at_edge, adjoin::select(inside, -2 / (own * own), 0));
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
           (adjoin::rsqrt(r2 + product * adjoin::exp(r2 / (-4 * product))) - shift);
  }
};

template <class Real>
ADJOIN_INLINE Real born_radius(const Real& radius, const Real& integral) {
  using Plain = PlainOf<Real>;
  const Real own = radius - Plain(dielectric_offset);
  const Real psi = integral * own / 2;
  return 1 / (1 / own - adjoin::tanh(psi * (1 + psi * (Plain(-0.8) + psi * Plain(4.85)))) / radius);
}

// The work on single atoms before, between and after the traversals.
template <class S>
struct SolventAtoms : InSubgroups {
  static constexpr const char* label = "adjoin::molecular::force_field::solvent";
  enum class Step { spheres, radii, weights, gradients };
  using Plain = PlainOf<S>;

  Step step;
  TermsIn<SolvatedParticle<S>> particles;
  ParameterGradients<S> parameter_gradients;
  Plain factor;
  Plain surface_factor;

  // The atom's own polarisation, and the cost of its surface.
  template <class Real>
  ADJOIN_INLINE Real own_energy(const Real& charge, const Real& radius, const Real& born) const {
    return factor / 2 * adjoin::power<2>(charge) / born +
           surface_factor * adjoin::power<2>(radius + Plain(0.14)) * adjoin::power<6>(radius / born);
  }

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto accumulator, auto spheres, auto by_spheres, auto ions,
                                auto by_ions, auto integrals) const {
    const EachFrame atoms{particles.size()};
    const int frame = atoms.frame_of(group.group_index());
    auto energies = group.private_value(S{});
    atoms.each(group, [&](auto item, Index atom) ADJOIN_LAMBDA {
      const Index at = frame * atoms.count + atom;
      const SolvatedParticle<S> particle = particles[atom];
      const S own = particle.radius - Plain(dielectric_offset);
      if (step == Step::spheres) {
        spheres.store(at, {0, own, own * particle.scale});
        by_spheres.store(at, {});
      } else if (step == Step::radii) {
        integrals.store(at, by_spheres[at].weight);
        ions.store(at, {particle.charge, detail::born_radius(particle.radius, by_spheres[at].weight)});
        by_spheres.store(at, {});
        by_ions.store(at, {});
      } else if (step == Step::weights) {
        const BornIon<S> by_ion = by_ions[at];
        using Both = Dual<S, 2>;
        const Both radius = Both::variable(particle.radius, 0);
        const Both born = detail::born_radius(radius, Both::variable(integrals[at], 1));
        const Both all_that_depends = own_energy(Both(particle.charge), radius, born) + by_ion.radius * born;
        energies[item] = own_energy(particle.charge, particle.radius, ions[at].radius);
        spheres.store(at, {all_that_depends.tangent[1], own, own * particle.scale});
        by_ions.store(at, {by_ion.charge + factor * particle.charge / born.value, all_that_depends.tangent[0]});
      } else {
        const Sphere<S> by = by_spheres[at];
        parameter_gradients.store(
            frame, particles.columns, atom,
            SolvatedParticle<S>{by_ions[at].charge, by_ions[at].radius + by.radius + by.scaled_radius * particle.scale,
                                by.scaled_radius * own});
      }
    });
    if (step == Step::weights) detail::add_from_lanes(group, accumulator, frame, energies);
  }
};

template <class S>
void add_solvent(const Pass<S>& pass) {
  using Plain = PlainOf<S>;
  using Step = typename SolventAtoms<S>::Step;
  if (!pass.model->solvent) return;
  Queue& queue = *pass.queue;
  Model::Solvent& model = *pass.model->solvent;
  const ImplicitSolvent& settings = model.settings;
  const Index count = pass.positions.size();
  if (const bool exact = pass.model->deterministic; !pass.work->solvent)
    pass.work->solvent = {{queue, count}, {queue, count, exact}, {queue, count}, {queue, count, exact}, {queue, count}};
  auto& work = *pass.work->solvent;

  const double cutoff =
      settings.method == NonbondedMethod::no_cutoff ? std::numeric_limits<double>::infinity() : settings.cutoff;
  const bool polar = settings.solute_dielectric != 0 && settings.solvent_dielectric != 0;
  const auto factor = static_cast<Plain>(
      polar ? coulomb_constant * (1 / settings.solvent_dielectric - 1 / settings.solute_dielectric) : 0);
  const auto on_atoms = [&](Step step) {
    const SolventAtoms<S> kernel{{},
                                 step,
                                 {pass.parameters, model.particles, pass.model->atom_count},
                                 pass.parameter_gradients,
                                 factor,
                                 static_cast<Plain>(4 * std::numbers::pi * settings.surface_energy)};
    adjoin::launch(queue, kernel, EachFrame{pass.model->atom_count}.range(pass.model->frames),
                   pass.accumulator(solvent_cell), work.spheres, work.by_spheres.values(), work.ions,
                   work.by_ions.values(), work.integrals);
  };
  ListState& list = pass.list(model.list);
  const Boundary boundary = pass.boundary(settings.method);
  const auto on_pairs = [&](const auto& potential, Cell cell, const auto& sites, auto& by_sites) {
    detail::traverse(queue, potential, pass.accumulator(cell), pass.positions, adjoin::read_only(sites),
                     pass.work->gradient.adder(), by_sites.adder(), list, boundary, 1);
    by_sites.flush(queue);
  };

  on_atoms(Step::spheres);
  on_pairs(Descreening{{cutoff}}, unused_cell, work.spheres, work.by_spheres);
  on_atoms(Step::radii);
  on_pairs(Polarization<Plain>{{cutoff}, factor, static_cast<Plain>(1 / cutoff)}, solvent_cell, work.ions,
           work.by_ions);
  on_atoms(Step::weights);
  on_pairs(Descreening{{cutoff}}, unused_cell, work.spheres, work.by_spheres);
  if (pass.parameter_gradients.wanted()) on_atoms(Step::gradients);
}

}  // namespace adjoin::molecular::detail
