// A pair potential over a list of pairs that the caller made.
#pragma once

#include <adjoin/kernels/molecular/energy/evaluate.hpp>
#include <adjoin/kernels/molecular/system/box.hpp>

namespace adjoin::molecular {
namespace detail {

template <class Potential, class Plain>
struct ListedPairEnergy {
  static constexpr const char* label = "adjoin::molecular::listed_pairs";
  // An allowance for the tape outside the potential's energy: two positions, their distance, and the two sites.
  static constexpr int geometry_entries = 32;
  static constexpr int tape_capacity = geometry_entries + detail::tape_capacity_for<Potential>();
  static constexpr int group_shape = 128;

  Potential potential;
  Plain cutoff2;
  Images<Plain> images;
  ADJOIN_FIELDS(potential, cutoff2, images)

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energy, auto x, auto pairs, auto particles,
                                const Reporter& bad_atom) const {
    const auto at = pairs[item.index()];
    if (!detail::atoms_exist(bad_atom, item.index(), at, x.size())) return;
    const auto direct = x[at[0]] - x[at[1]];
    const auto apart = direct - images.excess(adjoin::stop_gradient(direct));
    const auto r2 = adjoin::norm2(apart);
    if (r2 >= cutoff2) return;
    const auto of_distance = [&](const auto& squared) ADJOIN_LAMBDA {
      return potential.energy(squared, potential.site(particles[at[0]]), potential.site(particles[at[1]]));
    };
    if constexpr (HasVirial<typename decltype(energy)::Value>) {
      const auto slope = std::get<1>(adjoin::value_and_derivative(of_distance, r2));
      energy.add(detail::only_virial(detail::virial_of(apart, 2 * slope * apart)));
    } else {
      energy.add(of_distance(r2));
    }
  }
};

}  // namespace detail

/// Adds the energy of those `pairs` (each a Vec of two indices, listed once) that lie within the potential's cutoff.
/// Gradients are asked for as in `add_terms`.
template <AnyQueue Q, class Potential, ArrayLike Energy, detail::Input Positions, detail::Input Particles,
          ArrayLike Pairs>
void add_pairs(Q& queue, const Potential& potential, Energy&& energy, const Positions& positions,
               const Particles& particles, const Pairs& pairs, const Boundary& boundary, double scale = 1) {
  const auto x = detail::values_of(positions);
  using Plain = decltype(adjoin::stop_gradient(real_t<decltype(x)>{}));
  using Kernel = detail::ListedPairEnergy<Potential, Plain>;
  adjoin::require_size(Kernel::label, "the array of particles", detail::values_of(particles).size(), x.size());
  if (boundary) molecular::check_box(*boundary, potential.cutoff);
  const Kernel kernel{potential, static_cast<Plain>(potential.cutoff * potential.cutoff),
                      detail::Images<Plain>(boundary)};
  const auto indices = adjoin::read_only(pairs);
  const Reporter bad_atom(adjoin::queue_of(queue), Kernel::label, detail::atom_out_of_range);
  detail::evaluate(queue, kernel, indices.size(), energy, scale, detail::as_input(positions), indices,
                   detail::as_input(particles), bad_atom);
  if constexpr (detail::HasVirial<adjoin::detail::ElementOf<Energy>>)
    adjoin::launch(queue, kernel, indices.size(), adjoin::sum_into(energy), x, indices, detail::values_of(particles),
                   bad_atom);
}

}  // namespace adjoin::molecular
