// OpenMM's correction for the Lennard-Jones energy beyond the cutoff, in time linear in the number of atoms.
//
// It is 8 π N² / V times the mean, over all pairs i <= j, of ε (σ¹² / (9 rc⁹) - σ⁶ / (3 rc³)). With σ a sum of two
// halves and ε a product of two roots, the binomial theorem splits that mean into sums over single atoms.
#pragma once

#include <adjoin/kernels/molecular/evaluate.hpp>
#include <numbers>

namespace adjoin::molecular {
namespace detail {

template <class Real>
struct Moments {
  Vec<Real, 13> mixed;  // The sums of sqrt(ε) (σ/2)^k.
  Real own_twelfth;     // The sum of ε σ¹².
  Real own_sixth;
  ADJOIN_FIELDS(mixed, own_twelfth, own_sixth)
};

struct SumMoments {
  static constexpr const char* label = "adjoin::molecular::dispersion::moments";
  static constexpr int tape_capacity = 48;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sum, auto particles) const {
    using Real = real_t<decltype(sum)>;
    const auto particle = particles[item.index()];
    const Real sigma = particle.sigma;
    const Real epsilon = particle.epsilon;
    const Real half = sigma / 2;
    Moments<Real> moments{
        {adjoin::sqrt(epsilon)}, epsilon * adjoin::power<12>(sigma), epsilon * adjoin::power<6>(sigma)};
    adjoin::unrolled<12>([&](int k) ADJOIN_LAMBDA { moments.mixed[k + 1] = moments.mixed[k] * half; });
    sum.add(moments);
  }
};

struct DispersionEnergy {
  static constexpr const char* label = "adjoin::molecular::dispersion::energy";
  static constexpr int tape_capacity = 120;
  double twelfth_weight;
  double sixth_weight;

  // The sum over all ordered pairs of ε σ^Power.
  template <int Power, class Real>
  ADJOIN_INLINE static Real over_pairs(const Vec<Real, 13>& mixed) {
    Real sum = 0;
    int binomial = 1;
    adjoin::unrolled<Power + 1>([&](int k) ADJOIN_LAMBDA {
      sum += binomial * mixed[k] * mixed[Power - k];
      binomial = binomial * (Power - k) / (k + 1);
    });
    return sum;
  }

  ADJOIN_KERNEL void operator()(WorkItem auto /*item*/, auto energy, auto moments) const {
    const auto sums = moments[0];
    energy.add(twelfth_weight * (over_pairs<12>(sums.mixed) + sums.own_twelfth) -
               sixth_weight * (over_pairs<6>(sums.mixed) + sums.own_sixth));
  }
};

}  // namespace detail

/// The dispersion correction for particles with `sigma` and `epsilon`, mixed as `LennardJonesCoulomb` mixes them.
/// It holds the few numbers that pass between its launches.
class DispersionCorrection {
 public:
  DispersionCorrection(Queue& queue, double cutoff) : cutoff_(cutoff), moments_(queue, 2) {
    if (!(cutoff > 0))
      throw ArgumentError("the dispersion correction needs a positive cutoff, not " + std::to_string(cutoff));
  }

  /// Adds the correction to the one element of `energy`. Gradients are asked for as in `add_terms`.
  template <ArrayLike Energy, detail::Input Particles>
  void add(Queue& queue, Energy&& energy, const Particles& particles, double volume, double scale = 1) {
    if (!(volume > 0))
      throw ArgumentError("the dispersion correction needs a positive volume, not " + std::to_string(volume));
    const auto values = detail::values_of(particles);
    const auto count = static_cast<double>(values.size());
    const double weight = 8 * std::numbers::pi * count / (count + 1) / volume;
    const detail::DispersionEnergy kernel{weight / (9 * adjoin::power<9>(cutoff_)),
                                          weight / (3 * adjoin::power<3>(cutoff_))};
    const auto moments = moments_.span().rows(0, 1);
    adjoin::clear(queue, moments_);
    adjoin::launch(queue, detail::SumMoments{}, values.size(), adjoin::sum_into(moments), values);
    if constexpr (detail::wants_gradient<Particles>) {
      const auto adjoints = moments_.span().rows(1, 1);
      detail::evaluate(queue, kernel, 1, energy, scale, Duplicated{adjoin::own(adjoin::read_only(moments)), adjoints});
      adjoin::reverse(queue, detail::SumMoments{}, values.size(),
                      Duplicated{adjoin::sum_into(moments), adjoin::read_only(adjoints)},
                      detail::as_own_input(particles));
    } else {
      detail::evaluate(queue, kernel, 1, energy, scale, adjoin::read_only(moments));
    }
  }

 private:
  double cutoff_;
  Array<detail::Moments<double>> moments_;
};

}  // namespace adjoin::molecular
