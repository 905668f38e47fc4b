// The solver of a network. One workgroup corrects each constraint in turn, as SHAKE does, until all are met. moves.hpp
// describes its interface.
#pragma once

#include <adjoin/kernels/molecular/dynamics/constraint_tables.hpp>
#include <adjoin/kernels/molecular/dynamics/moves.hpp>

namespace adjoin::molecular::detail {

// The tables of all networks on the device, and memory for their solvers' values.
template <class S>
struct Networks {
  static constexpr int vectors_per_atom = 2;
  static constexpr int vectors_per_link = 3;  // The third holds three numbers.

  Span<const Network> rows;
  Span<const int> atoms;
  Span<const Link<PlainOf<S>>> links;
  Span<const int> colour_starts;
  Span<const PlainOf<S>> inverse_masses;  // By the atoms' numbers in the system.
  Vec3<S>* scratch;
};

template <class S, class Group>
struct NetworkSolver {
  using Real = PlainOf<S>;
  static constexpr int most_sweeps = 5000;

  const Group* group;
  const Networks<S>* all;
  Convergence<Real> convergence;
  Network network = all->rows[group->group_index()];
  Vec3<S>* u = all->scratch;
  Vec3<S>* correction = u + all->atoms.size();
  Vec3<S>* p = correction + all->atoms.size();
  Vec3<S>* q = p + all->links.size();
  S* error = reinterpret_cast<S*>(q + all->links.size());
  S* multiplier = error + all->links.size();
  S* first_multiplier = multiplier + all->links.size();

  ADJOIN_INLINE void each_atom(const auto& body) const {
    group->each_of(network.atom_count, [&](int offset) ADJOIN_LAMBDA {
      const int a = network.first_atom + offset;
      body(a, all->atoms[a], inverse_mass(a));
    });
  }

  ADJOIN_INLINE void each_constraint(const auto& body) const {
    const int first = colour_start(0);
    group->each_of(colour_start(network.colour_count) - first,
                   [&](int offset) ADJOIN_LAMBDA { body(first + offset, all->links[first + offset].distance); });
  }

  ADJOIN_INLINE Vec3<S> difference(const Vec3<S>* of, int k) const {
    return of[all->links[k].first] - of[all->links[k].second];
  }

  ADJOIN_INLINE void spread(Vec3<S>* to, const auto& of_constraint) const {
    by_colours([&](auto /*item*/, int k) ADJOIN_LAMBDA {
      const Vec3<S> value = of_constraint(k);
      to[all->links[k].first] += value;
      to[all->links[k].second] -= value;
    });
  }

  ADJOIN_INLINE void solve_linear(const Vec3<S>* along) const { relax(along, false); }
  ADJOIN_INLINE void solve_quadratic(bool /*needs_multipliers*/) const { relax(q, true); }

 private:
  // The sizes of a residual's value and tangent.
  using Sizes = Vec<Real, adjoin::detail::parts_in<S, Real>>;

  struct Larger {
    ADJOIN_INLINE Sizes operator()(Sizes a, const Sizes& b) const {
      adjoin::unrolled<Sizes::size()>([&](int part) ADJOIN_LAMBDA { a[part] = adjoin::max(a[part], b[part]); });
      return a;
    }
    template <class T>
    ADJOIN_INLINE T identity() const {
      return {};
    }
  };

  ADJOIN_INLINE Real inverse_mass(int a) const { return all->inverse_masses[all->atoms[a]]; }
  ADJOIN_INLINE int colour_start(int colour) const { return all->colour_starts[network.first_colour + colour]; }

  ADJOIN_INLINE void by_colours(const auto& body) const {
    for (int colour = 0; colour < network.colour_count; ++colour) {
      group->each([&](auto item) ADJOIN_LAMBDA {
        const int end = colour_start(colour + 1);
        for (int k = colour_start(colour) + item.local_index(); k < end; k += group->group_size()) body(item, k);
      });
    }
  }

  // Meets constraint k to first order, and returns how far it was from being met, relative to its distance squared. One
  // that has turned by a right angle is infinitely far, for it could only reach the wrong root.
  ADJOIN_INLINE Sizes correct(int k, const Vec3<S>* along, bool is_quadratic) const {
    const Link<Real> link = all->links[k];
    const Vec3<S> change = difference(correction, k);
    const Vec3<S> bend = Real(is_quadratic ? 0.5 : 0) * change;
    const S residual = error[k] + adjoin::dot(p[k] + bend, change);
    const S slope = adjoin::dot(p[k] + 2 * bend, along[k]);
    const S step = -residual / (slope * (inverse_mass(link.first) + inverse_mass(link.second)));
    multiplier[k] += step;
    correction[link.first] += inverse_mass(link.first) * step * along[k];
    correction[link.second] -= inverse_mass(link.second) * step * along[k];
    Sizes sizes{};
    int part = 0;
    adjoin::for_each_plain([&](Real each)
                               ADJOIN_LAMBDA { sizes[part++] = adjoin::abs(each) / adjoin::power<2>(link.distance); },
                           residual);
    if (slope <= 0) sizes[0] = std::numeric_limits<Real>::infinity();
    return sizes;
  }

  // A distance has an absolute tolerance. Other residuals, and all tangents, must fall to a fraction of their largest.
  ADJOIN_INLINE void relax(const Vec3<S>* along, bool is_quadratic) const {
    each_atom([&](int a, int /*atom*/, Real /*inverse_mass*/) ADJOIN_LAMBDA { correction[a] = {}; });
    each_constraint([&](int k, Real /*distance*/) ADJOIN_LAMBDA { multiplier[k] = 0; });
    Sizes largest{};
    for (int sweep = 0;; ++sweep) {
      auto worst = group->private_value(Sizes{});
      auto worst_link = group->private_value(colour_start(0));
      by_colours([&](auto item, int k) ADJOIN_LAMBDA {
        const Sizes sizes = correct(k, along, is_quadratic);
        if (!(sizes[0] <= worst[item][0])) worst_link[item] = k;
        worst[item] = Larger{}(worst[item], sizes);
      });
      const Sizes left = group->reduce(worst, Larger{});
      largest = Larger{}(largest, left);
      bool is_met = true;
      adjoin::unrolled<Sizes::size()>([&](int part) ADJOIN_LAMBDA {
        const Real limit = is_quadratic && part == 0 ? convergence.tolerance : convergence.reduction() * largest[part];
        // A velocity or a derivative that is not finite is passed on as it is.
        is_met = is_met && (left[part] <= limit || ((!is_quadratic || part > 0) && !adjoin::isfinite(left[part])));
      });
      if (is_met) return;
      if (sweep < most_sweeps && adjoin::isfinite(left[0])) continue;
      group->each([&](auto item) ADJOIN_LAMBDA {
        const Link<Real> link = all->links[worst_link[item]];
        if (!(worst[item][0] < left[0]) && adjoin::isnan(worst[item][0]) == adjoin::isnan(left[0]))
          convergence.report(all->atoms[link.first], all->atoms[link.second]);
      });
      return;
    }
  }
};

}  // namespace adjoin::molecular::detail
