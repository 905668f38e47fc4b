// Derivatives of a function of a few values, inside a kernel or on the host.
#pragma once

#include <adjoin/ad/dual.hpp>
#include <adjoin/ad/tape.hpp>
#include <limits>
#include <tuple>

namespace adjoin {
namespace detail {

struct LocalTag {};

template <class Value>
ADJOIN_INLINE Value not_a_number() {
  Value value{};
  detail::for_each_scalar(
      []<class S>([[maybe_unused]] S& scalar) ADJOIN_LAMBDA {
        if constexpr (RealNumber<S>) scalar = std::numeric_limits<Plain<S>>::quiet_NaN();
      },
      value);
  return value;
}

template <class Function, class... Arguments>
ADJOIN_DETAIL_SIMPLIFY_FIRST auto call_apart(const Function& function, const Arguments&... arguments) {
  return function(arguments...);
}

template <class Real, int Capacity, class Function, int... I, class... Values>
ADJOIN_DETAIL_SIMPLIFY_FIRST std::tuple<Real, Rebind<Values, Real>...> sweep_function(
    const Function& function, std::integer_sequence<int, I...> /*indices*/, const Values&... values) {
  using Tape = Tape<Real, LocalTag>;
  using Result = std::tuple<Real, Rebind<Values, Real>...>;
  return detail::with_local_tape<Real, Capacity, LocalTag>([&](Tape& tape) ADJOIN_LAMBDA {
    const int first[] = {tape.template add_nodes<taped_scalars<Values, Tape>>()...};
    const Active<Tape> result = detail::call_apart(function, detail::as_inputs(tape, values, first[I])...);
    if (tape.overflowed()) return Result{result.value, detail::not_a_number<Rebind<Values, Real>>()...};
    tape.seed(result.node, 1);
    tape.template sweep<Capacity>();
    return Result{result.value, detail::adjoints_of<Rebind<Values, Real>, Tape>(tape.adjoints_from(first[I]))...};
  });
}

}  // namespace detail

/// `function(x)` and its derivative, by forward mode: `auto [y, slope] = value_and_derivative(f, x)`.
template <class Function, RealNumber Real>
ADJOIN_INLINE std::tuple<Real, Real> value_and_derivative(const Function& function, const Real& x) {
  const Dual<Real> result = function(Dual<Real>::variable(x));
  return {result.value, result.tangent[0]};
}

/// `function(values...)` and its gradient in each scalar, vector or struct, by reverse mode:
/// `auto [y, by_a, by_b] = value_and_gradient(f, a, b)`. A tape of more than `Capacity` entries gives gradients of NaN.
template <int Capacity = 64, class Function, class... Values>
  requires RealNumber<real_t<Values...>>
ADJOIN_INLINE auto value_and_gradient(const Function& function, const Values&... values) {
  return detail::sweep_function<real_t<Values...>, Capacity>(function, detail::Upto<sizeof...(Values)>{}, values...);
}

}  // namespace adjoin
