// Ordinary kernels that each lean on one more part of the generator.
#pragma once

#include <adjoin/ad.hpp>

namespace bench::ordinary {

// The Thomas algorithm for one system of run-time length in each item, in local arrays. The diagonal and the right-hand
// side are the two halves of `system`.
struct Tridiagonal {
  static constexpr int longest = 64;
  int length;

  ADJOIN_KERNEL void operator()(auto item, auto solution, auto system) const {
    using Real = adjoin::real_t<decltype(system)>;
    const adjoin::Index count = item.range()[0];
    const auto at = [&](int row) { return row * count + item.index(); };
    Real upper[longest];
    Real right[longest];
    upper[0] = -1 / system[at(0)];
    right[0] = system[at(length)] / system[at(0)];
    for (int k = 1; k < length; ++k) {
      const Real pivot = system[at(k)] + upper[k - 1];
      upper[k] = -1 / pivot;
      right[k] = (system[at(length + k)] + right[k - 1]) / pivot;
    }
    for (int k = length - 2; k >= 0; --k) right[k] -= upper[k] * right[k + 1];
    for (int k = 0; k < length; ++k) solution.store(at(k), right[k]);
  }
};

// The van der Pol oscillator by Heun's method, with a step that follows the estimate of its error.
struct AdaptiveStep {
  float end;

  ADJOIN_KERNEL void operator()(auto item, auto state, auto start) const {
    using Real = adjoin::real_t<decltype(start)>;
    using State = adjoin::Vec<Real, 2>;
    const adjoin::Index i = item.index();
    const Real damping = start[3 * i + 2];
    const auto slope = [&](const State& y) { return State{y[1], damping * (1 - y[0] * y[0]) * y[1] - y[0]}; };
    State y{start[3 * i], start[3 * i + 1]};
    Real step = 0.01F;
    for (Real time = 0; time < end;) {
      const Real h = adjoin::min(step, end - time);
      const State first = slope(y);
      const State second = slope(y + h * first);
      const Real error = h * adjoin::norm(second - first) / 2;
      if (error < 1e-3F) {
        y += h / 2 * (first + second);
        time = h < step ? Real(end) : time + h;
      }
      step = h * adjoin::clamp(0.9F * adjoin::sqrt(1e-3F / (error + 1e-9F)), 0.2F, 2.0F);
    }
    state.store(2 * i, y[0]);
    state.store(2 * i + 1, y[1]);
  }
};

// The softened potential of each body among the first `sources`, all of which every item reads.
struct AllPairs {
  int sources;

  ADJOIN_KERNEL void operator()(auto item, auto potential, auto bodies) const {
    const adjoin::Index i = item.index();
    adjoin::real_t<decltype(bodies)> sum = 0;
    for (adjoin::Index j = 0; j < sources; ++j) {
      adjoin::real_t<decltype(bodies)> squared = 0.25F;
      for (int d = 0; d < 3; ++d) squared += adjoin::power<2>(bodies[4 * j + d] - bodies[4 * i + d]);
      sum += bodies[4 * j + 3] * adjoin::rsqrt(squared);
    }
    potential.store(i, sum);
  }
};

// Linear interpolation in a small table, at points that differ from item to item.
struct Interpolate {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto table, auto x) const {
    const float place = x[item.index()] * static_cast<float>(table.size() - 1);
    const auto cell = static_cast<int>(place);
    y.store(item.index(), table[cell] + (place - static_cast<float>(cell)) * (table[cell + 1] - table[cell]));
  }
};

}  // namespace bench::ordinary
