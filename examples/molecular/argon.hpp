// Liquid argon, with a switched Lennard-Jones potential.
#pragma once

#include <adjoin/dynamics.hpp>
#include <adjoin/molecular.hpp>

template <class Real>
struct Argon {
  static constexpr double spacing = 0.36;

  // side³ atoms on a cubic lattice, with velocities for 100 K. The side must be 5 or more.
  Argon(adjoin::Queue& queue, int side)
      : system(system_of(side)),
        field(queue, system),
        integrator(queue, system,
                   adjoin::molecular::Langevin{.time_step = 0.005, .temperature = 100, .friction = 2, .seed = 1}),
        ties(queue, sigmas_of(system)),
        sigma(adjoin::to_device<Real>(queue, {Real(0.34)})),
        parameters(queue, field.parameters().size()),
        v(queue, system.atom_count()) {
    std::vector<adjoin::Vec3<Real>> sites;
    for (int k = 0; k < side * side * side; ++k) {
      const adjoin::Vec3<int> cell{k % side, k / side % side, k / side / side};
      sites.push_back(Real(spacing) * adjoin::convert<adjoin::Vec3<Real>>(cell));
    }
    x = adjoin::to_device(queue, sites);
    integrator.draw_velocities(queue, v, 100, 2);
    adjoin::copy(queue, parameters, field.parameters());
  }

  // Gives every atom the one σ, and goes on with the simulation. `q` is a queue or a program's recorder.
  void run(auto& q, adjoin::Index steps, const auto& observe) {
    ties.apply(q, parameters, sigma);
    const auto forces = [this](auto& on, auto f) { add_forces(on, field, {}, f, x, parameters, system.box); };
    integrator.simulate(q, x, v, steps, forces, observe);
  }

  static adjoin::molecular::System system_of(int side) {
    adjoin::molecular::System system;
    system.masses.assign(side * side * side, 39.948);
    system.box = adjoin::molecular::rectangular_box(side * spacing, side * spacing, side * spacing);
    auto& pairs = system.nonbonded.emplace();
    pairs.method = adjoin::molecular::NonbondedMethod::cutoff_periodic;
    pairs.cutoff = 0.85;
    pairs.switching_distance = 0.7;
    pairs.particles.assign(system.masses.size(), {.charge = 0, .sigma = 0.34, .epsilon = 0.996});
    return system;
  }

  // Puts each σ in group 0, and the other parameters in none.
  static std::vector<int> sigmas_of(const adjoin::molecular::System& system) {
    std::vector<int> groups;
    for (const auto& column : parameter_columns(system))
      groups.resize(groups.size() + column.count, column.name == "NonbondedForce.Particle.sig" ? 0 : -1);
    return groups;
  }

  adjoin::molecular::System system;
  adjoin::molecular::ForceField<Real> field;
  adjoin::molecular::Integrator<Real> integrator;
  adjoin::molecular::Ties ties;
  adjoin::Array<Real> sigma;
  adjoin::Array<Real> parameters;
  adjoin::Array<adjoin::Vec3<Real>> x;
  adjoin::Array<adjoin::Vec3<Real>> v;
};

// Adds the squares of an array's vectors to a sum.
struct Squares {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto a) const { sum.add(dot(a[item.index()], a[item.index()])); }
};
