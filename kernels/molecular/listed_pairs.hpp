// A pair potential over a list of pairs that the caller made.
#pragma once

#include <adjoin/kernels/molecular/box.hpp>
#include <adjoin/kernels/molecular/evaluate.hpp>

namespace adjoin::molecular {
namespace detail {

template <class Potential, class Plain>
struct ListedPairEnergy {
  static constexpr const char* label = "adjoin::molecular::listed_pairs";
  static constexpr int tape_capacity = 32 + detail::tape_capacity_for<Potential>();
  static constexpr int group_shape = 128;

  Potential potential;
  Plain cutoff2;
  Lattice<Plain> box;
  Vec3<Plain> inverse_diagonal;  // Zero in open space, which leaves every displacement as it is.

  // In a reduced box this finds the nearest image whenever one lies within half the smallest diagonal entry.
  ADJOIN_INLINE Vec3<Plain> nearest_image(const Vec3<Plain>& apart) const {
    const Plain k = adjoin::rint(apart[2] * inverse_diagonal[2]);
    const Plain j = adjoin::rint((apart[1] - k * box.c[1]) * inverse_diagonal[1]);
    const Plain i = adjoin::rint((apart[0] - k * box.c[0] - j * box.b[0]) * inverse_diagonal[0]);
    return box.translation(Vec3<Plain>{i, j, k});
  }

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energy, auto x, auto pairs, auto particles,
                                const Reporter& bad_atom) const {
    const auto at = pairs[item.index()];
    if (!detail::atoms_exist(bad_atom, item.index(), at, x.size())) return;
    const auto apart = x[at[0]] - x[at[1]];
    const auto r2 = adjoin::norm2(apart - nearest_image(adjoin::stop_gradient(apart)));
    if (r2 >= cutoff2) return;
    energy.add(potential.energy(r2, potential.site(particles[at[0]]), potential.site(particles[at[1]])));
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
  Kernel kernel{potential, static_cast<Plain>(potential.cutoff * potential.cutoff), {}, {}};
  if (boundary) {
    molecular::check_box(*boundary, potential.cutoff);
    kernel.box = adjoin::convert<Lattice<Plain>>(*boundary);
    kernel.inverse_diagonal = {1 / kernel.box.a[0], 1 / kernel.box.b[1], 1 / kernel.box.c[2]};
  }
  const auto indices = adjoin::read_only(pairs);
  detail::evaluate(queue, kernel, indices.size(), energy, scale, detail::as_input(positions), indices,
                   detail::as_input(particles),
                   Reporter(adjoin::queue_of(queue), Kernel::label, detail::atom_out_of_range));
}

}  // namespace adjoin::molecular
