// The tuned pair traversal as an operation of a recorded program. Both its tangent and its adjoint come from one
// traversal in dual numbers, which gives the gradient and its change along a direction.
#pragma once

#include <adjoin/kernels/molecular/energy/pairs.hpp>
#include <adjoin/kernels/molecular/energy/second_order.hpp>

namespace adjoin::molecular {
namespace detail {

// Adds weight[0] times the duals' values, if there is a weight, and `scale` times their tangents.
struct AddDuals {
  static constexpr const char* label = "adjoin::molecular::pairs::results";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto duals, auto weight, double scale) const {
    const auto dual = duals[item.index()];
    to.add(item.index(), adjoin::scaled(adjoin::tangent(dual), scale));
    if (weight.size() > 0 && weight[0] != 0) to.add(item.index(), adjoin::scaled(adjoin::primal(dual), weight[0]));
  }
};

template <class Potential, class Positions, class Particles, class Energy>
struct RecordedPairs {
  Potential potential;
  Span<Energy> energy;
  Positions positions;
  Particles particles;
  NeighborList* neighbors;
  Boundary boundary;
  double scale;
  ADJOIN_FIELDS(potential, energy, positions, particles, neighbors, boundary, scale)

  // The input is an array, or is `Duplicated` with its direction.
  template <class Input>
  static auto duals_of(Queue& queue, const Input& input) {
    const auto values = detail::values_of(input);
    using Value = typename decltype(values)::Value;
    Array<rebind_t<Value, Dual<real_t<Value>>>> duals(queue, values.size());
    adjoin::launch(queue, adjoin::detail::CopyElements{}, values.size(), duals, input);
    return duals;
  }

  // `direction(input)` gives each input with its direction, and `use(input, gradient)` gets its dual gradient.
  template <class Direction, class Use>
  Array<Dual<Energy>> traverse(Queue& queue, const Direction& direction, const Use& use) const {
    const auto x = duals_of(queue, direction(positions));
    const auto p = duals_of(queue, direction(particles));
    auto by_x = adjoin::zeros<typename decltype(x)::Element>(queue, x.size());
    auto by_p = adjoin::zeros<typename decltype(p)::Element>(queue, p.size());
    auto total = adjoin::zeros<Dual<Energy>>(queue, 1);
    molecular::add_pairs(queue, potential, total, Duplicated{x, by_x}, Duplicated{p, by_p}, *neighbors, boundary);
    use(positions, by_x);
    use(particles, by_p);
    return total;
  }

  void run(Queue& queue) const {
    molecular::add_pairs(queue, potential, energy, positions, particles, *neighbors, boundary, scale);
  }

  void forward(Queue& queue, auto& tangents) const {
    const auto total = traverse(
        queue,
        [&](const auto& input) { return Duplicated{detail::values_of(input), tangents.of(detail::values_of(input))}; },
        [&]<class Input>([[maybe_unused]] const Input& input, [[maybe_unused]] const auto& gradient) {
          if constexpr (wants_gradient<Input>)
            adjoin::launch(queue, AddDuals{}, gradient.size(), tangents.of(input.shadow), gradient,
                           Span<const Energy>(), scale);
        });
    adjoin::launch(queue, AddDuals{}, 1, tangents.of(energy), total, Span<const Energy>(), 1.0);
  }

  void reverse(Queue& queue, auto& adjoints) const {
    traverse(
        queue,
        [&]<class Input>(const Input& input) {
          if constexpr (wants_gradient<Input>)
            return Duplicated{input.primal, adjoints.of(input.shadow)};
          else
            return input;
        },
        [&](const auto& input, const auto& gradient) {
          const auto to = adjoints.of(detail::values_of(input));
          adjoin::launch(queue, AddDuals{}, gradient.size(), to, gradient, adjoints.of(energy), scale);
        });
  }

  template <class Shadows>
  void forward_over_reverse(Queue& queue, Shadows& tangents, Shadows& adjoints, Shadows& adjoint_tangents) const {
    const SecondOrderShadows<Shadows> shadows{&queue, &tangents, &adjoints, &adjoint_tangents};
    const auto nested = [&]<class Input>(const Input& input) {
      const auto values = detail::values_of(input);
      using Value = typename decltype(values)::Value;
      Array<rebind_t<Value, Dual<Dual<real_t<Value>>>>> duals(queue, values.size());
      if constexpr (wants_gradient<Input>)
        shadows.nest(duals, values, input.shadow);
      else
        shadows.nest(duals, values);
      return duals;
    };
    const auto x = nested(positions);
    const auto p = nested(particles);
    auto by_x = adjoin::zeros<typename decltype(x)::Element>(queue, x.size());
    auto by_p = adjoin::zeros<typename decltype(p)::Element>(queue, p.size());
    auto total = adjoin::zeros<Dual<Dual<Energy>>>(queue, 1);
    molecular::add_pairs(queue, potential, total, Duplicated{x, by_x}, Duplicated{p, by_p}, *neighbors, boundary);
    shadows.add_adjoints({.sign = 1, .scale = scale}, detail::values_of(positions), by_x, energy);
    shadows.add_adjoints({.sign = 1, .scale = scale}, detail::values_of(particles), by_p, energy);
  }
};

}  // namespace detail

/// `add_pairs` in a recorded program. The list must outlive the program's derivative.
template <Recording Q, class Potential, ArrayLike Energy, detail::Input Positions, detail::Input Particles>
void add_pairs(Q& recorder, const Potential& potential, Energy&& energy, const Positions& positions,
               const Particles& particles, NeighborList& neighbors, const Boundary& boundary, double scale = 1) {
  const auto cell = adjoin::span_of(energy);
  detail::require_no_virial<Q, Energy>();
  const detail::RecordedPairs<Potential, decltype(detail::as_input(positions)), decltype(detail::as_input(particles)),
                              typename decltype(cell)::Element>
      operation{potential, cell, detail::as_input(positions), detail::as_input(particles), &neighbors, boundary, scale};
  const auto written = []<class Input>([[maybe_unused]] const Input& input) {
    if constexpr (detail::wants_gradient<Input>)
      return input.shadow;
    else
      return Span<float>();
  };
  adjoin::run_operation(recorder, operation, cell, written(positions), written(particles), detail::values_of(positions),
                        detail::values_of(particles));
}

}  // namespace adjoin::molecular
