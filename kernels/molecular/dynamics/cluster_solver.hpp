// The solver of a cluster, whose values all stay in one item's registers. moves.hpp describes its interface.
#pragma once

#include <adjoin/kernels/molecular/dynamics/constraint_tables.hpp>
#include <adjoin/kernels/molecular/dynamics/moves.hpp>

namespace adjoin::molecular::detail {

template <class S>
struct ClusterSolver {
  using Real = PlainOf<S>;
  static constexpr int most_iterations = 50;

  Cluster<Real> cluster;
  Convergence<Real> convergence;
  Vec<Vec3<S>, 4> u{};
  Vec<Vec3<S>, 4> correction{};
  Vec<Vec3<S>, 3> p{};
  Vec<Vec3<S>, 3> q{};
  Vec3<S> error{};
  Vec3<S> multiplier{};
  Vec3<S> first_multiplier{};

  ADJOIN_INLINE void each_atom(const auto& body) const {
    adjoin::unrolled<4>([&](int a) ADJOIN_LAMBDA {
      if (cluster.atoms[a] >= 0) body(a, cluster.atoms[a], cluster.inverse_masses[a]);
    });
  }

  ADJOIN_INLINE void each_constraint(const auto& body) const {
    adjoin::unrolled<3>([&](int k) ADJOIN_LAMBDA {
      if (cluster.distances[k] > 0) body(k, cluster.distances[k]);
    });
  }

  ADJOIN_INLINE Vec3<S> difference(const Vec<Vec3<S>, 4>& of, int k) const {
    return closes_triangle(k) ? of[1] - of[2] : of[0] - of[k + 1];
  }

  ADJOIN_INLINE void spread(Vec<Vec3<S>, 4>& to, const auto& of_constraint) const {
    each_constraint([&](int k, Real /*distance*/) ADJOIN_LAMBDA {
      const Vec3<S> value = of_constraint(k);
      if (closes_triangle(k)) {
        to[1] += value;
        to[2] -= value;
      } else {
        to[0] += value;
        to[k + 1] -= value;
      }
    });
  }

  ADJOIN_INLINE void solve_linear(const Vec<Vec3<S>, 3>& along) {
    multiplier = {};
    correction = {};
    if (cluster.distances[0] > 0) newton_step(p, along, error);
  }

  // A dual number takes one more step once its value has converged, which makes its tangent exact.
  ADJOIN_INLINE void solve_quadratic([[maybe_unused]] bool needs_multipliers) {
    multiplier = {};
    correction = {};
    if (cluster.distances[0] == 0) return;
    if constexpr (!Differentiable<S>) {
      if (cluster.shape == water_shape && !needs_multipliers && settle()) return;
    }
    for (int iteration = 0;; ++iteration) {
      Vec<Vec3<S>, 3> slopes{};
      Vec3<S> residuals{};
      Vec<int, 2> unmet{-1, -1};
      each_constraint([&](int k, Real distance) ADJOIN_LAMBDA {
        const Vec3<S> change = difference(correction, k);
        slopes[k] = p[k] + change;
        residuals[k] = error[k] + adjoin::dot(p[k] + change / 2, change);
        if (convergence.is_met(residuals[k], distance) && adjoin::dot(slopes[k], q[k]) > 0) return;
        unmet =
            closes_triangle(k) ? Vec{cluster.atoms[1], cluster.atoms[2]} : Vec{cluster.atoms[0], cluster.atoms[k + 1]};
      });
      if (unmet[0] >= 0 && iteration == most_iterations) return convergence.report(unmet[0], unmet[1]);
      if (unmet[0] >= 0 || Differentiable<S>) newton_step(slopes, q, residuals);
      if (unmet[0] < 0) return;
    }
  }

 private:
  ADJOIN_INLINE bool closes_triangle(int k) const { return k == 2 && cluster.shape != star_shape; }

  // Entry (k, l) of D W Dᵀ.
  ADJOIN_INLINE Real coupling(int k, int l) const {
    const Vec<Real, 4>& w = cluster.inverse_masses;
    if (closes_triangle(k) || closes_triangle(l)) return k == l ? w[1] + w[2] : (k + l == 2 ? -w[1] : w[2]);
    return k == l ? w[0] + w[k + 1] : w[0];
  }

  // It solves the 3 × 3 system by Cramer's rule. A missing constraint has a row of the identity.
  ADJOIN_INLINE void newton_step(const Vec<Vec3<S>, 3>& slopes, const Vec<Vec3<S>, 3>& along,
                                 const Vec3<S>& residuals) {
    Vec<Vec3<S>, 3> rows{};
    adjoin::unrolled<3>([&](int k) ADJOIN_LAMBDA {
      adjoin::unrolled<3>([&](int l) ADJOIN_LAMBDA { rows[k][l] = coupling(k, l) * adjoin::dot(slopes[k], along[l]); });
      if (cluster.distances[k] == 0) rows[k][k] = 1;
    });
    const Vec3<S> first = adjoin::cross(rows[1], rows[2]);
    multiplier -= (residuals[0] * first + residuals[1] * adjoin::cross(rows[2], rows[0]) +
                   residuals[2] * adjoin::cross(rows[0], rows[1])) *
                  (1 / adjoin::dot(rows[0], first));
    correction = {};
    spread(correction, [&](int k) ADJOIN_LAMBDA { return multiplier[k] * along[k]; });
    adjoin::unrolled<4>([&](int a) ADJOIN_LAMBDA { correction[a] *= cluster.inverse_masses[a]; });
  }

  // The solution in closed form, by SETTLE (Miyamoto and Kollman, J. Comput. Chem. 13, 952). It returns false if there
  // is none. The atoms are A, B and C. The frame's origin is their centre of mass, and z is normal to their old plane,
  // in which the constraints act. So z stays as it is, which fixes two angles, φ and ψ, of the rigid triangle. The
  // third, θ, follows since the constraints exert no torque about z.
  ADJOIN_INLINE bool settle() {
    const Vec<Real, 4>& w = cluster.inverse_masses;
    const Real share = w[0] / (w[1] + 2 * w[0]);  // Of the mass, that B has.
    const Real half_base = cluster.distances[2] / 2;
    const Real height = adjoin::sqrt((cluster.distances[0] - half_base) * (cluster.distances[0] + half_base));
    const Real above = 2 * share * height;

    const Vec3<Real> moved_a = share * (p[0] + p[1]);
    const Vec3<Real> z = adjoin::normalize(adjoin::cross(q[0], q[1]));
    const Vec3<Real> x = adjoin::normalize(adjoin::cross(moved_a, z));
    const Vec3<Real> y = adjoin::cross(z, x);
    const auto in_frame = [&](const Vec3<Real>& v)
                              ADJOIN_LAMBDA { return Vec{adjoin::dot(v, x), adjoin::dot(v, y), adjoin::dot(v, z)}; };
    const Vec3<Real> old_b = in_frame(-q[0]);
    const Vec3<Real> old_c = in_frame(-q[1]);
    const Vec3<Real> b = in_frame(moved_a - p[0]);
    const Vec3<Real> c = in_frame(moved_a - p[1]);

    const Real sin_phi = adjoin::dot(moved_a, z) / above;
    const Real cos_phi = adjoin::sqrt(1 - sin_phi * sin_phi);
    const Real sin_psi = (b[2] - c[2]) / (2 * half_base * cos_phi);
    const Real b_x = -half_base * adjoin::sqrt(1 - sin_psi * sin_psi);
    const Real b_y = (above - height) * cos_phi - half_base * sin_psi * sin_phi;
    const Real c_y = (above - height) * cos_phi + half_base * sin_psi * sin_phi;

    const Real alpha = b_x * (old_b[0] - old_c[0]) + old_b[1] * b_y + old_c[1] * c_y;
    const Real beta = b_x * (old_c[1] - old_b[1]) + old_b[0] * b_y + old_c[0] * c_y;
    const Real gamma = old_b[0] * b[1] - b[0] * old_b[1] + old_c[0] * c[1] - c[0] * old_c[1];
    const Real squares = alpha * alpha + beta * beta;
    const Real sin_theta = (alpha * gamma - beta * adjoin::sqrt(squares - gamma * gamma)) / squares;
    const Real cos_theta = adjoin::sqrt(1 - sin_theta * sin_theta);
    if (!(cos_theta > 0)) return false;

    const auto correction_of = [&](const Vec3<Real>& moved, Real at_x, Real at_y) ADJOIN_LAMBDA {
      return (at_x * cos_theta - at_y * sin_theta - moved[0]) * x +
             (at_x * sin_theta + at_y * cos_theta - moved[1]) * y;
    };
    correction[1] = correction_of(b, b_x, b_y);
    correction[2] = correction_of(c, -b_x, c_y);
    // This keeps the momentum, whatever the rounding errors above.
    correction[0] = -w[0] / w[1] * (correction[1] + correction[2]);
    return true;
  }
};

}  // namespace adjoin::molecular::detail
