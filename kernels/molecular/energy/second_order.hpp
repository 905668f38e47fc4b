// The Hessian of a program through an operation that gives an energy E and adds `scale` times its gradient to a shadow.
//
// The operation's adjoint adds ē ∇E + scale H s̄, where ē and s̄ are the adjoints of the energy and of the shadow. The
// tangent of that has third derivatives of E. One gradient in nested dual numbers gives it all, if the inner direction
// is the inputs' tangent, and the outer one is s̄ with its own tangent.
#pragma once

#include <adjoin/kernels/molecular/energy/evaluate.hpp>

namespace adjoin::molecular::detail {

// The last two arrays are empty for an input that has no shadow.
struct NestDuals {
  static constexpr const char* label = "adjoin::molecular::second_order::inputs";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto nested, auto values, auto tangents, auto shadow_adjoints,
                                auto shadow_adjoint_tangents) const {
    using Value = typename decltype(values)::Value;
    const Index i = item.index();
    const bool has_shadow = shadow_adjoints.size() > 0;
    typename decltype(nested)::Value result{};
    adjoin::for_each_scalar(
        []<class To>(To& to, const auto& value, [[maybe_unused]] const auto& tangent,
                     [[maybe_unused]] const auto& outer, [[maybe_unused]] const auto& outer_tangent) ADJOIN_LAMBDA {
          to = value;
          if constexpr (Differentiable<To>) {
            to.value.tangent[0] = tangent;
            to.tangent[0].value = outer;
            to.tangent[0].tangent[0] = outer_tangent;
          }
        },
        result, values[i], tangents[i], has_shadow ? Value(shadow_adjoints[i]) : Value{},
        has_shadow ? Value(shadow_adjoint_tangents[i]) : Value{});
    nested.store(i, result);
  }
};

// `nested` holds `sign` times the gradient. The arrays of the energy are empty if the operation gave none.
struct AddNestedAdjoints {
  static constexpr const char* label = "adjoin::molecular::second_order::adjoints";
  double sign;
  double scale;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto adjoints, auto adjoint_tangents, auto nested,
                                auto energy_adjoint, auto energy_adjoint_tangent) const {
    const double weight = energy_adjoint.size() > 0 ? static_cast<double>(energy_adjoint[0]) : 0;
    const double weight_tangent = energy_adjoint.size() > 0 ? static_cast<double>(energy_adjoint_tangent[0]) : 0;
    typename decltype(adjoints)::Value adjoint{};
    auto adjoint_tangent = adjoint;
    adjoin::for_each_scalar(
        [&]<class To>([[maybe_unused]] To& to, [[maybe_unused]] To& to_tangent, [[maybe_unused]] const auto& gradient)
            ADJOIN_LAMBDA {
              if constexpr (RealNumber<To>) {
                const auto& [value, change] = std::pair{gradient.value, gradient.tangent[0]};
                to = static_cast<To>(sign * (adjoin::weighted(weight, value.value) + scale * change.value));
                to_tangent =
                    static_cast<To>(sign * (adjoin::weighted(weight_tangent, value.value) +
                                            adjoin::weighted(weight, value.tangent[0]) + scale * change.tangent[0]));
              }
            },
        adjoint, adjoint_tangent, nested[item.index()]);
    adjoints.add(item.index(), adjoint);
    adjoint_tangents.add(item.index(), adjoint_tangent);
  }
};

// The shadows of a program that `forward_over_reverse` is given.
template <class Shadows>
struct SecondOrderShadows {
  Queue* queue;
  Shadows* tangents;
  Shadows* adjoints;
  Shadows* adjoint_tangents;

  template <class Nested, class Input>
  void nest(Nested& nested, const Input& input) const {
    const Span<const typename Input::Value> none;
    adjoin::launch(*queue, NestDuals{}, input.size(), nested, input, adjoin::read_only(tangents->of(input)), none,
                   none);
  }

  template <class Nested, class Input, class Shadow>
  void nest(Nested& nested, const Input& input, const Shadow& shadow) const {
    adjoin::launch(*queue, NestDuals{}, input.size(), nested, input, adjoin::read_only(tangents->of(input)),
                   adjoin::read_only(adjoints->of(shadow)), adjoin::read_only(adjoint_tangents->of(shadow)));
  }

  template <class Input, class Nested, class Energy>
  void add_adjoints(const AddNestedAdjoints& kernel, const Input& input, const Nested& nested,
                    const Energy& energy) const {
    adjoin::launch(*queue, kernel, input.size(), adjoin::own(adjoints->of(input)),
                   adjoin::own(adjoint_tangents->of(input)), adjoin::read_only(nested),
                   adjoin::read_only(adjoints->of(energy)), adjoin::read_only(adjoint_tangents->of(energy)));
  }
};

}  // namespace adjoin::molecular::detail
