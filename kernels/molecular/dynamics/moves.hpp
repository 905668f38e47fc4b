// The two moves of a time step and their adjoints, for one set of atoms that constraints join. A step is a drift, an
// evaluation of the forces, and a kick. Without friction that is RATTLE, and without constraints velocity Verlet.
//
// Let D take the difference of the two atoms' vectors for each constraint, and W multiply each atom's by its inverse
// mass. Both moves need a correction c = W Dᵀ (λ q), with one multiplier λ for each constraint, such that
//
//     error + p · Dc = 0                 (linear, for velocities), or
//     error + p · Dc + |Dc|² / 2 = 0     (quadratic, for positions).
//
// The adjoint of either is one more linear problem, with p and q exchanged. So no iteration is ever differentiated.
//
// A solver (cluster_solver.hpp or network_solver.hpp) holds `u` and `correction` for each atom, and `p`, `q`, `error`,
// `multiplier` and `first_multiplier` for each constraint. `each_atom` and `each_constraint` visit those, `difference`
// is D, and `spread` adds Dᵀ of something. `solve_linear(q)` and `solve_quadratic` find the correction and multipliers.
//
// All is generic in the scalar. In dual numbers the moves give their tangents, and their adjoints give a Hessian's.
#pragma once

#include <adjoin/kernels/molecular/energy/evaluate.hpp>
#include <adjoin/kernels/random/distributions.hpp>

namespace adjoin::molecular::detail {

// Each atom takes four positions of the draw and uses three, so that its values come from as few blocks of the
// generator as possible.
template <class Real>
ADJOIN_INLINE Vec3<Real> normal_vector(const random::Draw& draw, Index atom) {
  const random::Normal<Real> normal;
  if constexpr (std::same_as<Real, float>) {
    const Vec<float, 4> all = normal.block(draw, atom);
    return {all[0], all[1], all[2]};
  } else {
    const Vec<double, 2> first = normal.block(draw, 2 * atom);
    return {first[0], first[1], normal.block(draw, 2 * atom + 1)[0]};
  }
}

// When a solver has converged, and how it says that it has not.
template <class Real>
struct Convergence {
  Real tolerance;
  Reporter failure;
  Index step;

  ADJOIN_INLINE bool is_met(const auto& residual, Real distance) const {
    return adjoin::abs(adjoin::stop_gradient(residual)) <= tolerance * distance * distance;
  }

  // By how much an iteration must reduce a linear residual.
  ADJOIN_INLINE Real reduction() const {
    return adjoin::max(10 * tolerance, 100 * std::numeric_limits<Real>::epsilon());
  }

  ADJOIN_INLINE void report(int atom, int partner) const { failure.report(step, atom, partner); }
};

template <class Real>
struct Moves {
  Real half_step;
  Real inverse_step;  // 0 for a step of 0.
  Real kept;
  Real noise;
  Real longest_move2;
  random::Draw draw;
  Reporter blown_up;

  // Half a kick by the new forces, and the removal of the velocities along the constraints.
  ADJOIN_INLINE void kick(auto& set, const auto& x, const auto& v, const auto& f) const {
    solve_kick(set, x, v, f);
    set.each_atom([&](int a, int atom, Real /*w*/) ADJOIN_LAMBDA { v.store(atom, set.u[a] + set.correction[a]); });
  }

  // Half a kick by the old forces, which it then clears, and a whole step with the thermostat in its middle.
  template <class Forces>
  ADJOIN_INLINE void drift(auto& set, const auto& x, const auto& v, const Forces& f) const {
    start_drift(set, x, v, f, [&](int atom, const auto& thermal) ADJOIN_LAMBDA { v.store(atom, thermal); });
    set.solve_quadratic(false);
    set.each_atom([&](int a, int atom, Real /*w*/) ADJOIN_LAMBDA {
      x.store(atom, x[atom] + (set.u[a] + set.correction[a]));
      v.store(atom, v[atom] + inverse_step * set.correction[a]);
      f.store(atom, typename Forces::Value{});
    });
  }

  // x, v and f are those from before the move. The adjoints are changed from those after it to those before.
  ADJOIN_INLINE void kick_adjoint(auto& set, const auto& x, const auto& v, const auto& f, const auto& dx,
                                  const auto& dv, const auto& df) const {
    solve_kick(set, x, v, f);
    set.each_constraint([&](int k, Real /*distance*/)
                            ADJOIN_LAMBDA { set.q[k] = set.difference(set.u, k) + set.difference(set.correction, k); });
    solve_adjoint(set, set.p, [&](int atom) ADJOIN_LAMBDA { return dv[atom]; });
    set.each_atom([&](int a, int atom, Real w) ADJOIN_LAMBDA {
      const auto kicked = dv[atom] + mass_of(w) * set.correction[a];
      dv.store(atom, kicked);
      df.store(atom, df[atom] + half_step * w * kicked);
    });
    add_turning(set, dx);
  }

  ADJOIN_INLINE void drift_adjoint(auto& set, const auto& x, const auto& v, const auto& f, const auto& dx,
                                   const auto& dv, const auto& df) const {
    start_drift(set, x, v, f, [](int /*atom*/, const auto& /*thermal*/) ADJOIN_LAMBDA {});
    set.solve_quadratic(true);
    set.each_constraint([&](int k, Real /*distance*/) ADJOIN_LAMBDA {
      const auto moved = set.p[k] + set.difference(set.correction, k);
      set.p[k] = set.q[k];
      set.q[k] = moved;
    });
    solve_adjoint(set, set.q, [&](int atom) ADJOIN_LAMBDA { return dx[atom] + inverse_step * dv[atom]; });
    set.each_atom([&](int a, int atom, Real w) ADJOIN_LAMBDA {
      const auto travelled = half_step * (dx[atom] + mass_of(w) * set.correction[a]);
      const auto kicked = travelled + kept * (dv[atom] + travelled);
      dv.store(atom, Real(w > 0 ? 1 : 0) * kicked);
      df.store(atom, half_step * w * kicked);
    });
    add_turning(set, dx);
  }

 private:
  ADJOIN_INLINE static Real mass_of(Real inverse) { return inverse > 0 ? 1 / inverse : 0; }

  // The test is negated so that NaN fails it too.
  ADJOIN_INLINE void check(const auto& set, int atom, const auto& move) const {
    if (!(adjoin::norm2(adjoin::stop_gradient(move)) <= longest_move2)) blown_up.report(set.convergence.step, atom);
  }

  // Leaves the kicked velocities in u, and their correction.
  ADJOIN_INLINE void solve_kick(auto& set, const auto& x, const auto& v, const auto& f) const {
    set.each_atom([&](int a, int atom, Real w) ADJOIN_LAMBDA {
      set.correction[a] = x[atom];
      set.u[a] = v[atom] + half_step * w * f[atom];
      check(set, atom, 2 * half_step * set.u[a]);
    });
    set.each_constraint([&](int k, Real /*distance*/) ADJOIN_LAMBDA {
      set.p[k] = set.difference(set.correction, k);
      set.error[k] = adjoin::dot(set.p[k], set.difference(set.u, k));
    });
    set.solve_linear(set.p);
  }

  // Leaves the free displacements in u, the old differences in q, and those after the displacement in p. Working with
  // displacements keeps the digits that positions far from the origin would lose.
  ADJOIN_INLINE void start_drift(auto& set, const auto& x, const auto& v, const auto& f,
                                 const auto& take_velocity) const {
    set.each_atom([&](int a, int atom, Real w) ADJOIN_LAMBDA {
      const auto kicked = Real(w > 0 ? 1 : 0) * v[atom] + half_step * w * f[atom];
      const auto thermal =
          kept * kicked +
          (noise > 0 ? noise * adjoin::sqrt(w) * detail::normal_vector<Real>(draw, atom) : Vec3<Real>{});
      take_velocity(atom, thermal);
      set.correction[a] = x[atom];
      set.u[a] = half_step * (kicked + thermal);
      check(set, atom, set.u[a]);
    });
    set.each_constraint([&](int k, Real distance) ADJOIN_LAMBDA {
      set.q[k] = set.difference(set.correction, k);
      set.p[k] = set.q[k] + set.difference(set.u, k);
      set.error[k] = (adjoin::norm2(set.p[k]) - distance * distance) / 2;
    });
  }

  // Solves the linear problem for W times the adjoint of the move's correction, and keeps the move's own multipliers.
  ADJOIN_INLINE static void solve_adjoint(auto& set, const auto& along, const auto& adjoint_of) {
    set.each_atom([&](int a, int atom, Real w) ADJOIN_LAMBDA { set.u[a] = w * adjoint_of(atom); });
    set.each_constraint([&](int k, Real /*distance*/) ADJOIN_LAMBDA {
      set.first_multiplier[k] = set.multiplier[k];
      set.error[k] = adjoin::dot(set.p[k], set.difference(set.u, k));
    });
    set.solve_linear(along);
  }

  // Adds the adjoint that comes from the constraints' directions, which turn with the positions.
  ADJOIN_INLINE static void add_turning(auto& set, const auto& dx) {
    set.each_constraint([&](int k, Real /*distance*/) ADJOIN_LAMBDA {
      set.p[k] = set.first_multiplier[k] * (set.difference(set.u, k) + set.difference(set.correction, k)) +
                 set.multiplier[k] * set.q[k];
    });
    set.each_atom([&](int a, int atom, Real /*w*/) ADJOIN_LAMBDA { set.u[a] = dx[atom]; });
    set.spread(set.u, [&](int k) ADJOIN_LAMBDA { return set.p[k]; });
    set.each_atom([&](int a, int atom, Real /*w*/) ADJOIN_LAMBDA { dx.store(atom, set.u[a]); });
  }
};

}  // namespace adjoin::molecular::detail
