// Bonded terms: energies of a distance, an angle or a dihedral.
#pragma once

#include <adjoin/kernels/molecular/energy/evaluate.hpp>
#include <adjoin/kernels/molecular/system/box.hpp>

namespace adjoin::molecular {
namespace detail {

template <class Real, int Arity>
using Points = Vec<Vec3<Real>, Arity>;

// Moves each point to the image that is nearest to the point before it.
template <class Plain, class Real, int Arity>
ADJOIN_INLINE void join(const Images<Plain>& images, Points<Real, Arity>& points) {
  adjoin::unrolled<Arity - 1>([&](int k) ADJOIN_LAMBDA {
    points[k + 1] -= images.excess(adjoin::stop_gradient(points[k + 1]) - adjoin::stop_gradient(points[k]));
  });
}

template <class Real, int Arity>
ADJOIN_INLINE Real coordinate_of(const Points<Real, Arity>& p) {
  if constexpr (Arity == 2)
    return adjoin::detail::norm_flat_at_zero(p[0] - p[1]);  // `curvature_at_kink` adds the Hessian at 0.
  else if constexpr (Arity == 3)
    return adjoin::angle(p[0], p[1], p[2]);
  else
    return adjoin::dihedral(p[0], p[1], p[2], p[3]);
}

// The Hessian that is missing at a kink. A distance has a kink at 0, and an angle at 0 and π, where their derivatives
// are 0 by policy. But the squared offset from the kink is smooth, and the term E'' offset² / 2 of the energy has a
// Hessian there. This returns that term with its value subtracted, so that only derivatives change. Away from a kink it
// is 0.
template <class Term, class Real, int Arity, class Plain>
ADJOIN_INLINE Real curvature_at_kink(const Term& term, const Points<Real, Arity>& p, Plain coordinate) {
  Real square;
  Plain weight = 0.5;
  bool at_kink = coordinate == 0;
  if constexpr (Arity == 2) {
    square = adjoin::norm2(p[0] - p[1]);
  } else {
    const Vec3<Real> u = p[0] - p[1];
    const Vec3<Real> v = p[2] - p[1];
    const Plain u2 = adjoin::norm2(adjoin::stop_gradient(u));
    const Plain v2 = adjoin::norm2(adjoin::stop_gradient(v));
    square = adjoin::norm2(adjoin::cross(u, v));
    weight /= u2 * v2;
    at_kink =
        adjoin::detail::is_collinear(adjoin::stop_gradient(square), adjoin::norm2(adjoin::stop_gradient(p[1])), u2, v2);
  }
  if (at_kink) {
    // `Dual::variable` would be warned of, as a dual that might meet the kernel's own.
    Dual<Dual<Plain>> twice = coordinate;
    twice.value.tangent[0] = 1;
    twice.tangent[0] = 1;
    weight *= Dual<Dual<Plain>>(adjoin::stop_gradient(term).energy(twice)).tangent[0].tangent[0];
  }
  return (at_kink && adjoin::isfinite(weight) ? weight : 0) * (square - adjoin::stop_gradient(square));
}

// The entries that `curvature_at_kink` adds to a tape: 12 for a bond and 30 for an angle, rounded up.
inline constexpr int kink_entries = 32;

template <class Real>
concept SecondOrder = adjoin::detail::Nesting<Real>::depth > 1;

template <class Term, class Real, int Arity>
ADJOIN_INLINE auto term_energy(const Term& term, const Points<Real, Arity>& points) {
  const Real coordinate = detail::coordinate_of(points);
  if constexpr (SecondOrder<Real> && Arity < 4)
    return term.energy(coordinate) + detail::curvature_at_kink(term, points, adjoin::stop_gradient(coordinate));
  else
    return term.energy(coordinate);
}

struct Whole {};

// `Space` is `Whole`, or the `Images` of a box.
template <int Capacity, class Space>
struct TermEnergy {
  static constexpr const char* label = "adjoin::molecular::terms";
  static constexpr int tape_capacity = Capacity;
  static constexpr int group_shape = 128;
  Space space;
  ADJOIN_FIELDS(space)

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energy, auto x, auto atoms, auto terms,
                                const Reporter& bad_atom) const {
    const auto at = atoms[item.index()];
    if (!detail::atoms_exist(bad_atom, item.index(), at, x.size())) return;
    constexpr int arity = decltype(at)::size();
    const auto term = terms[item.index()];
    using Real = real_t<decltype(x)>;
    Points<Real, arity> points;
    adjoin::unrolled<arity>([&](int k) ADJOIN_LAMBDA { points[k] = x[at[k]]; });
    if constexpr (!std::same_as<Space, Whole>) detail::join(space, points);
    if constexpr (HasVirial<typename decltype(energy)::Value>) {
      const auto of_points = [&](const auto& moved) ADJOIN_LAMBDA { return detail::term_energy(term, moved); };
      const auto gradient = std::get<1>(adjoin::value_and_gradient<Capacity>(of_points, points));
      adjoin::unrolled<arity - 1>([&](int k) ADJOIN_LAMBDA {
        energy.add(detail::only_virial(detail::virial_of(points[k + 1] - points[0], gradient[k + 1])));
      });
    } else {
      energy.add(detail::term_energy(term, points));
    }
  }
};

template <class Q, class Energy, class Positions, class Terms, class Atoms, class Space>
void add_terms_in(Q& queue, Energy&& energy, const Positions& positions, const Terms& terms, const Atoms& atoms,
                  const Space& space, double scale) {
  const auto indices = adjoin::read_only(atoms);
  const auto values = detail::values_of(terms);
  constexpr int arity = decltype(indices)::Value::size();
  static_assert(arity >= 2 && arity <= 4, "adjoin: a term's atoms are a Vec of two, three or four indices");
  constexpr bool may_meet_kink =
      arity < 4 && (Recording<Q> || Differentiable<real_t<decltype(detail::values_of(positions))>>);
  using Kernel =
      TermEnergy<detail::tape_capacity_for<typename decltype(values)::Value>() + (may_meet_kink ? kink_entries : 0),
                 Space>;
  adjoin::require_size(Kernel::label, "the array of terms", values.size(), indices.size());
  const Reporter bad_atom(adjoin::queue_of(queue), Kernel::label, atom_out_of_range);
  detail::evaluate(queue, Kernel{space}, indices.size(), energy, scale, detail::as_input(positions), indices,
                   detail::as_own_input(terms), bad_atom);
  if constexpr (HasVirial<adjoin::detail::ElementOf<Energy>>) {
    adjoin::launch(queue, Kernel{space}, indices.size(), adjoin::sum_into(energy), detail::values_of(positions),
                   indices, values, bad_atom);
  }
}

}  // namespace detail

/// Adds the energy of the terms to the one element of `energy`, a real or an `EnergyAndVirial`. Each term is a struct
/// with an `energy` function of the distance, angle or dihedral of its two, three or four `atoms`.
///
/// Pass `positions`, `terms` or both as `Duplicated` to add `scale` times the gradient to their shadows; a scale of -1
/// gives forces. An atom that does not exist is an `IndexError` at the next synchronisation.
template <AnyQueue Q, ArrayLike Energy, detail::Input Positions, detail::Input Terms, ArrayLike Atoms>
void add_terms(Q& queue, Energy&& energy, const Positions& positions, const Terms& terms, const Atoms& atoms,
               double scale = 1) {
  detail::add_terms_in(queue, energy, positions, terms, atoms, detail::Whole{}, scale);
}

/// The same, with each of a term's atoms at the image that is nearest to the atom before it.
template <AnyQueue Q, ArrayLike Energy, detail::Input Positions, detail::Input Terms, ArrayLike Atoms>
void add_terms(Q& queue, Energy&& energy, const Positions& positions, const Terms& terms, const Atoms& atoms,
               const Boundary& boundary, double scale = 1) {
  if (boundary) molecular::check_box(*boundary);
  using Plain = detail::PlainOf<real_t<decltype(detail::values_of(positions))>>;
  detail::add_terms_in(queue, energy, positions, terms, atoms, detail::Images<Plain>(boundary), scale);
}

}  // namespace adjoin::molecular
