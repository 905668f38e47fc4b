// The kernels of a time step: one before the forces are evaluated, and one after.
#pragma once

#include <adjoin/kernels/molecular/dynamics/schemes.hpp>
#include <adjoin/kernels/random/distributions.hpp>

namespace adjoin::molecular::detail {

// Each atom takes four positions of the draw and uses three, so that its values come from as few blocks of the
// generator as possible.
template <class Real>
ADJOIN_INLINE Vec3<Real> normal_vector(const random::Draw& draw, Index atom) {
  const random::Normal<Real> normal;
  return {draw(normal, 4 * atom), draw(normal, 4 * atom + 1), draw(normal, 4 * atom + 2)};
}

// Half a kick, and a drift with the thermostat in its middle. It clears the forces for their next evaluation.
struct KickAndDrift {
  static constexpr const char* label = "adjoin::molecular::simulate::drift";
  static constexpr int tape_capacity = 96;

  template <class Real>
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto x, auto v, auto forces, auto inverse_masses,
                                StepConstants<Real> step, random::Draw draw) const {
    const Index atom = item.index();
    const Real inverse_mass = inverse_masses[atom];
    const Vec3<Real> noise = step.noise > 0
                                 ? step.noise * adjoin::sqrt(inverse_mass) * detail::normal_vector<Real>(draw, atom)
                                 : Vec3<Real>{};
    const Real moves = inverse_mass > 0 ? 1 : 0;
    const auto kicked = moves * v[atom] + step.half_step * inverse_mass * forces[atom];
    const auto thermal = step.kept * kicked + noise;
    x.add(atom, step.half_step * (kicked + thermal));
    v.store(atom, thermal);
    forces.store(atom, Vec3<Real>{});
  }
};

struct Kick {
  static constexpr const char* label = "adjoin::molecular::simulate::kick";
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto v, auto forces, auto inverse_masses, auto half_step) const {
    v.add(item.index(), half_step * inverse_masses[item.index()] * forces[item.index()]);
  }
};

struct DrawVelocities {
  static constexpr const char* label = "adjoin::molecular::Integrator::draw_velocities";

  template <class Real>
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto v, auto inverse_masses, Real speed, random::Draw draw) const {
    const Index atom = item.index();
    v.store(atom, speed * adjoin::sqrt(inverse_masses[atom]) * detail::normal_vector<Real>(draw, atom));
  }
};

}  // namespace adjoin::molecular::detail
