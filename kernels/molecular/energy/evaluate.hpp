// What the molecular entry points share: an argument is an array, or `Duplicated` if its gradient is wanted.
#pragma once

#include <adjoin/ad.hpp>
#include <adjoin/kernels/molecular/system/atom_indices.hpp>
#include <adjoin/kernels/molecular/system/virial.hpp>
#include <functional>

namespace adjoin::molecular::detail {

template <class Argument>
inline constexpr bool wants_gradient = false;
template <class Primal, class Shadow>
inline constexpr bool wants_gradient<Duplicated<Primal, Shadow>> = true;

template <class Real>
using InDouble = typename adjoin::detail::WithPlain<Real, double>::Type;

template <class Real>
using PlainOf = adjoin::detail::Plain<Real>;

template <class Cell>
concept HasVirial = adjoin::detail::is_a<Cell, EnergyAndVirial>;

template <class Q, class Energy>
void require_no_virial() {
  static_assert(!Recording<Q> || !HasVirial<adjoin::detail::ElementOf<Energy>>,
                "adjoin: a recorded program has no derivative of a virial; use ForceField::differentiate");
}

// The energy in a cell that may hold a virial too.
template <ArrayLike Energy>
auto energy_in(Energy&& energy) {
  const auto cell = adjoin::span_of(energy);
  using Cell = typename decltype(cell)::Element;
  if constexpr (HasVirial<Cell>) {
    adjoin::require_size("adjoin::molecular", "the energy", cell.size(), 1);
    return Span<decltype(Cell::energy)>(&cell.data()->energy, 1);
  } else {
    return cell;
  }
}

// The sum of structs, for collectives.
struct SumFields {
  template <class T>
  ADJOIN_INLINE T operator()(T a, const T& b) const {
    adjoin::accumulate(a, b);
    return a;
  }
  template <class T>
  ADJOIN_INLINE T identity() const {
    return T{};
  }
};

template <class Argument>
concept Input = ArrayLike<Argument> || wants_gradient<std::remove_cvref_t<Argument>>;

template <Input Argument>
auto values_of(const Argument& argument) {
  if constexpr (wants_gradient<Argument>)
    return adjoin::read_only(argument.primal);
  else
    return adjoin::read_only(argument);
}

// The input, read-only, with `style` applied to it.
template <Input Argument, class Style = std::identity>
auto as_input(const Argument& argument, Style style = {}) {
  if constexpr (wants_gradient<Argument>)
    return Duplicated{style(detail::values_of(argument)), argument.shadow};
  else
    return detail::values_of(argument);
}

template <Input Argument>
auto as_own_input(const Argument& argument) {
  return detail::as_input(argument, [](const auto& values) { return adjoin::own(values); });
}

// Adds the kernel's sum to `energy`, and `scale` times its gradient to the shadows, if there are any.
template <class Q, class Kernel, class Energy, class... Arguments>
void evaluate(Q& queue, const Kernel& kernel, Index count, Energy&& energy, [[maybe_unused]] double scale,
              const Arguments&... arguments) {
  detail::require_no_virial<Q, Energy>();
  if constexpr ((wants_gradient<Arguments> || ...)) {
    adjoin::reverse_and_sum(queue, kernel, count, Duplicated{adjoin::sum_into(detail::energy_in(energy)), scale},
                            arguments...);
  } else {
    adjoin::launch(queue, kernel, count, adjoin::sum_into(detail::energy_in(energy)), arguments...);
  }
}

// The capacity of the tape of one term. A potential that needs more declares `tape_capacity` itself.
template <class Potential>
constexpr int tape_capacity_for() {
  if constexpr (requires { Potential::tape_capacity; })
    return Potential::tape_capacity;
  else
    return 64;
}

}  // namespace adjoin::molecular::detail
