// The kernels of a time step. stepper.cpp launches them.
#pragma once

#include <adjoin/kernels/molecular/dynamics/cluster_solver.hpp>
#include <adjoin/kernels/molecular/dynamics/network_solver.hpp>

namespace adjoin::molecular::detail {

// A kick and a drift in one launch, or either alone. With three more arrays it is the adjoint of one of them.
template <class Real>
struct Step {
  Moves<Real> moves;
  Convergence<Real> convergence;  // Its step is the kick's.
  bool kicks;
  bool drifts;
  bool takes_time;

  ADJOIN_INLINE void apply(auto& set, const auto& x, const auto& v, const auto& f, const auto&... adjoints) const {
    if constexpr (sizeof...(adjoints) == 0) {
      if (kicks) moves.kick(set, x, v, f);
      set.convergence.step += takes_time ? 1 : 0;
      if (drifts) moves.drift(set, x, v, f);
    } else {
      if (kicks) moves.kick_adjoint(set, x, v, f, adjoints...);
      set.convergence.step += takes_time ? 1 : 0;
      if (drifts) moves.drift_adjoint(set, x, v, f, adjoints...);
    }
  }
};

template <class S>
struct StepClusters {
  static constexpr const char* label = "adjoin::molecular::simulate::clusters";
  static constexpr int group_shape = 64;
  Step<PlainOf<S>> step;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto clusters, auto... arrays) const {
    ClusterSolver<S> solver{clusters[item.index()], step.convergence};
    step.apply(solver, arrays...);
  }
};

template <class S>
struct StepNetworks {
  static constexpr const char* label = "adjoin::molecular::simulate::networks";
  static constexpr int group_shape = on_gpu ? 256 : 1;
  static constexpr int subgroup_width = on_gpu ? 32 : 1;
  Step<PlainOf<S>> step;
  Networks<S> networks;

  template <Workgroup Group>
  ADJOIN_KERNEL void operator()(Group group, auto... arrays) const {
    NetworkSolver<S, Group> solver{&group, &networks, step.convergence};
    step.apply(solver, arrays...);
  }
};

// The centre of mass's velocity is removed in two launches over the same few groups. The first leaves one sum for each
// group, so that they are added in the same order on every run.
struct InStripes {
  static constexpr int group_shape = on_gpu ? 256 : 1;
  static constexpr int subgroup_width = on_gpu ? 32 : 1;
  static constexpr Index most_groups = on_gpu ? 256 : 16;

  ADJOIN_INLINE static void each_atom(const auto& group, Index atoms, const auto& body) {
    const Index length = adjoin::detail::ceil_div(atoms, group.group_count());
    const Index end = adjoin::min((group.group_index() + 1) * length, atoms);
    group.each([&](auto item) ADJOIN_LAMBDA {
      for (Index atom = group.group_index() * length + item.local_index(); atom < end; atom += group_shape)
        body(item, atom);
    });
  }
};

// The removal takes the sum of mass times velocity, and subtracts from each atom that has a mass. Its adjoint sums over
// those atoms, and subtracts in proportion to the masses.
struct SumMotion : InStripes {
  static constexpr const char* label = "adjoin::molecular::simulate::sum_motion";
  bool by_mass;

  template <class Sums>
  ADJOIN_KERNEL void operator()(Workgroup auto group, Sums sums, auto v, auto masses) const {
    using Sum = typename Sums::Value;
    auto own = group.private_value(Sum{});
    each_atom(group, v.size(), [&](auto item, Index atom) ADJOIN_LAMBDA {
      if (masses[atom] > 0) own[item] += convert<Sum>((by_mass ? masses[atom] : 1) * v[atom]);
    });
    const Sum total = group.reduce(own, SumFields{});
    group.once([&]() ADJOIN_LAMBDA { sums.store(group.group_index(), total); });
  }
};

struct SubtractMotion : InStripes {
  static constexpr const char* label = "adjoin::molecular::simulate::subtract_motion";
  bool by_mass;
  double inverse_total_mass;

  template <class Velocities, class Sums>
  ADJOIN_KERNEL void operator()(Workgroup auto group, Velocities v, Sums sums, auto masses) const {
    auto own = group.private_value(typename Sums::Value{});
    group.each([&](auto item) ADJOIN_LAMBDA {
      for (Index k = item.local_index(); k < sums.size(); k += group_shape) own[item] += sums[k];
    });
    const auto mean = convert<typename Velocities::Value>(inverse_total_mass * group.reduce(own, SumFields{}));
    each_atom(group, v.size(), [&](auto /*item*/, Index atom) ADJOIN_LAMBDA {
      if (masses[atom] > 0) v.store(atom, v[atom] - (by_mass ? masses[atom] : 1) * mean);
    });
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

struct AddKineticEnergy {
  static constexpr const char* label = "adjoin::molecular::simulate::kinetic_energy";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sum, auto v, auto masses) const {
    sum.add(0.5 * masses[item.index()] * adjoin::norm2(v[item.index()]));
  }
};

struct ShiftMolecules {
  static constexpr const char* label = "adjoin::molecular::simulate::shift_molecules";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto shifted, auto x, auto anchors, auto strain) const {
    shifted.store(item.index(), x[item.index()] + strain * x[anchors[item.index()]]);
  }
};

}  // namespace adjoin::molecular::detail
