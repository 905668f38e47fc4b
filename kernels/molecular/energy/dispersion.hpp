// OpenMM's correction for the Lennard-Jones energy beyond the cutoff, in time linear in the number of atoms.
//
// It is 8 π N² / V times the mean, over all pairs i <= j, of ε (σ¹² / (9 rc⁹) - σ⁶ / (3 rc³)), and of what a switch
// takes away. With σ a sum of two halves and ε a product of two roots, the binomial theorem splits that mean into sums
// over single atoms.
#pragma once

#include <adjoin/kernels/molecular/energy/evaluate.hpp>
#include <adjoin/kernels/molecular/energy/tail.hpp>

namespace adjoin::molecular {
namespace detail {

template <class Real>
struct Moments {
  Vec<Real, 13> mixed;  // The sums of sqrt(ε) (σ/2)^k.
  Real own_twelfth;     // The sum of ε σ¹².
  Real own_sixth;
  ADJOIN_FIELDS(mixed, own_twelfth, own_sixth)
};

template <class Real>
ADJOIN_INLINE Moments<Real> moments_of(const Real& sigma, const Real& epsilon) {
  Moments<Real> moments{{adjoin::sqrt(epsilon)}, epsilon * adjoin::power<12>(sigma), epsilon * adjoin::power<6>(sigma)};
  adjoin::unrolled<12>([&](int k) ADJOIN_LAMBDA { moments.mixed[k + 1] = moments.mixed[k] * (sigma / 2); });
  return moments;
}

// The sum of ε σ^Power over the pairs of an atom of one set and an atom of the other.
template <int Power, class A, class B>
ADJOIN_INLINE A over_pairs(const Moments<A>& first, const Moments<B>& second) {
  A sum = 0;
  int binomial = 1;
  adjoin::unrolled<Power + 1>([&](int k) ADJOIN_LAMBDA {
    sum += binomial * first.mixed[k] * second.mixed[Power - k];
    binomial = binomial * (Power - k) / (k + 1);
  });
  return sum;
}

// With `count` 1 and the moments of all atoms as both sets, this is the energy. With `count` 2 and one atom as `some`,
// it has the energy's derivatives in that atom's parameters, since each pair counts from both its ends.
template <class A, class B>
ADJOIN_INLINE A tail_energy(const TailWeights& weights, int count, const Moments<A>& some, const Moments<B>& all) {
  return weights.twelfth * (count * detail::over_pairs<12>(some, all) + some.own_twelfth) -
         weights.sixth * (count * detail::over_pairs<6>(some, all) + some.own_sixth);
}

// The derivatives of the correction in one particle's σ and ε.
template <class Real, class Particle>
ADJOIN_INLINE Vec<Real, 2> tail_gradient(const TailWeights& weights, const Moments<Real>& all,
                                         const Particle& particle) {
  using Both = Dual<Real, 2>;
  const Both sigma = Both::variable(static_cast<Real>(particle.sigma), 0);
  const Both epsilon = Both::variable(static_cast<Real>(particle.epsilon), 1);
  const Both energy = detail::tail_energy(weights, 2, detail::moments_of(sigma, epsilon), all);
  return {energy.tangent[0], energy.tangent[1]};
}

// Sums the moments in two launches: each group sums a share of the atoms, and then one group sums those sums. The order
// is fixed, so the result has the same bits on every run.
struct SumMoments {
  static constexpr const char* label = "adjoin::molecular::dispersion::moments";
  static constexpr int group_shape = 32;
  static constexpr int subgroup_width = 32;
  static constexpr int most_groups = 256;

  template <class Sum, class Value>
  ADJOIN_INLINE static Sum share(const Value& value) {
    if constexpr (std::same_as<Value, Sum>)
      return value;
    else
      return detail::moments_of(static_cast<real_t<Sum>>(value.sigma), static_cast<real_t<Sum>>(value.epsilon));
  }

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto sums, auto source) const {
    using Sum = typename decltype(sums)::Value;
    auto own = group.private_value(Sum{});
    group.each([&](auto item) {
      for (Index k = item.index(); k < source.size(); k += item.range()[0])
        adjoin::accumulate(own[item], share<Sum>(source[k]));
    });
    const Sum total = group.reduce(own, SumFields{});
    group.once([&] { sums.store(group.group_index(), total); });
  }
};

// Returns the one element that has the moments of all the particles.
template <class Real, class Particles>
Span<const Moments<Real>> sum_moments(Queue& queue, Array<std::byte>& workspace, const Particles& particles) {
  constexpr int width = SumMoments::group_shape;
  const auto sums = adjoin::detail::workspace_span_as<Moments<Real>>(queue, workspace, 1 + SumMoments::most_groups);
  const Index groups = adjoin::min(adjoin::detail::ceil_div(particles.size(), width), SumMoments::most_groups);
  adjoin::launch(queue, SumMoments{}, groups * width, sums.rows(1, groups), particles);
  adjoin::launch(queue, SumMoments{}, width, sums.rows(0, 1), adjoin::read_only(sums.rows(1, groups)));
  return sums.rows(0, 1);
}

struct AddTail {
  static constexpr const char* label = "adjoin::molecular::dispersion";
  TailWeights weights;
  double scale;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energy, auto gradients, auto particles, auto moments) const {
    const auto all = moments[0];
    if (item.index() < gradients.size()) {
      const auto both = scale * detail::tail_gradient(weights, all, particles[item.index()]);
      typename decltype(gradients)::Value gradient{};
      gradient.sigma = static_cast<decltype(gradient.sigma)>(both[0]);
      gradient.epsilon = static_cast<decltype(gradient.epsilon)>(both[1]);
      gradients.add(item.index(), gradient);
    }
    if (item.index() > 0) return;
    const auto tail = detail::tail_energy(weights, 1, all, all);
    if constexpr (HasVirial<typename decltype(energy)::Value>)
      energy.add(0, EnergyAndVirial<real_t<decltype(all)>>{tail, {tail, tail, tail, 0, 0, 0}});
    else
      energy.add(0, tail);
  }
};

}  // namespace detail

/// The dispersion correction for particles with `sigma` and `epsilon`, mixed as `LennardJonesCoulomb` mixes them.
/// It holds the few numbers that pass between its launches.
class DispersionCorrection {
 public:
  /// With a switching distance it also makes up for what the switch takes away.
  explicit DispersionCorrection(double cutoff, std::optional<double> switching_distance = {})
      : integrals_(detail::tail_integrals(cutoff, switching_distance)) {}

  /// Adds the correction to the one element of `energy`. Gradients and the virial are asked for as in `add_terms`.
  template <ArrayLike Energy, detail::Input Particles>
  void add(Queue& queue, Energy&& energy, const Particles& particles, double volume, double scale = 1) {
    const auto values = detail::values_of(particles);
    const detail::AddTail kernel{detail::tail_weights(integrals_, values.size(), volume), scale};
    adjoin::require_size(detail::AddTail::label, "the energy", adjoin::span_of(energy).size(), 1);
    const auto moments = detail::sum_moments<detail::InDouble<real_t<decltype(values)>>>(queue, workspace_, values);
    if constexpr (detail::wants_gradient<Particles>) {
      adjoin::require_size(detail::AddTail::label, "the shadow of the particles", particles.shadow.size(),
                           values.size());
      adjoin::launch(queue, kernel, values.size(), energy, adjoin::own(particles.shadow), values, moments);
    } else {
      adjoin::launch(queue, kernel, 1, energy, Span<typename decltype(values)::Value>(), values, moments);
    }
  }

 private:
  detail::TailWeights integrals_;
  Array<std::byte> workspace_;
};

}  // namespace adjoin::molecular
