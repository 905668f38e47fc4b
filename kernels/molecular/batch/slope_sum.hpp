// The gradient of a loss in the parameters of one term or one atom, summed over samples: frames, or partners in a pair.
//
// With the slope a in a frame's energy, and a coordinate whose tangent comes from the slopes in the forces, a sample
// adds the parameter gradient of a E minus the tangent of E. A GPU's lane takes each sample as it comes. The host
// collects them, and takes as many at a time as fill a vector register.
#pragma once

#include <adjoin/ad/scalars/local_gradient.hpp>
#include <adjoin/backends/machine/packs/pack.hpp>
#include <adjoin/kernels/molecular/system/potentials.hpp>

namespace adjoin::molecular::detail {

// The local tapes. A torsion of Ryckaert and Bellemans in its points needs the most, and has a margin of four entries.
inline constexpr int pool_tape_capacity = 32;

// `energy(term, coordinate, partner)` must be generic in its reals. Only a pair's has use for the partner.
template <class Term, class Energy, int Width = adjoin::detail::pack_width<real_t<Term>>>
class SlopeSum {
  using Real = real_t<Term>;

 public:
  ADJOIN_INLINE SlopeSum(const Term& term, const Energy& energy) : term_(term), energy_(energy) {}

  ADJOIN_INLINE void add(Real by_energy, const Dual<Real>& coordinate, const Particle<Real>& partner = {}) {
    const Sample<Real> sample{by_energy,      coordinate.tangent[0], coordinate.value,
                              partner.charge, partner.sigma,         partner.epsilon};
    if constexpr (Width == 1) {
      take(sample);
    } else {
      unrolled<sample_size>([&](int k) ADJOIN_LAMBDA { collected_[k][count_] = sample[k]; });
      if (++count_ == capacity) take_collected();
    }
  }

  ADJOIN_INLINE Term total() {
    if constexpr (Width > 1) take_collected();
    return sum_;
  }

 private:
  // The first two numbers are those in which a sample's share is linear.
  static constexpr int sample_size = 6;
  template <class T>
  using Sample = std::array<T, sample_size>;
  static constexpr int capacity = Width == 1 ? 1 : 64;

  template <class T>
  ADJOIN_INLINE void take(const Sample<T>& sample) {
    const Dual<T> coordinate{sample[2], sample[1]};
    const Particle<T> partner{sample[3], sample[4], sample[5]};
    const auto of_term = [&](const auto& term) ADJOIN_LAMBDA { return energy_(term, coordinate, partner); };
    const auto gradient =
        std::get<1>(value_and_gradient<pool_tape_capacity>(of_term, convert<rebind_t<Term, Dual<T>>>(term_)));
    for_each_scalar(
        [&]<class Field>([[maybe_unused]] Field& to, [[maybe_unused]] const auto& slope) ADJOIN_LAMBDA {
          if constexpr (RealNumber<Field> && Width == 1)
            to += sample[0] * slope.value - slope.tangent[0];
          else if constexpr (RealNumber<Field>)
            to += (sample[0] * slope.value - slope.tangent[0]).sum();
        },
        sum_, gradient);
  }

  // Spare lanes repeat the first sample with no weight, so they are finite wherever the sum is.
  void take_collected() {
    using Pack = adjoin::detail::Pack<Real, Width>;
    for (; count_ % Width != 0; ++count_)
      unrolled<sample_size>([&](int k) ADJOIN_LAMBDA { collected_[k][count_] = k < 2 ? 0 : collected_[k][0]; });
    for (int first = 0; first < count_; first += Width) {
      Sample<Pack> samples;
      unrolled<sample_size>([&](int k) ADJOIN_LAMBDA { samples[k] = Pack::load(&collected_[k][first]); });
      take(samples);
    }
    count_ = 0;
  }

  Term term_;
  Energy energy_;
  Term sum_{};
  Real collected_[sample_size][capacity];
  int count_ = 0;
};

}  // namespace adjoin::molecular::detail
