// Derivatives of a function of a few values, inside a kernel or on the host.
#pragma once

#include <adjoin/ad/scalars/perturbed.hpp>
#include <adjoin/ad/scalars/tape.hpp>
#include <limits>
#include <tuple>

namespace adjoin {
namespace detail {

// The scalar that a local gradient computes in: `Real`, or for `void` the common real type of the values.
template <class Real, class... Values>
struct GradientScalar {
  using Type = Real;
};
template <class... Values>
struct GradientScalar<void, Values...> {
  using Type = real_t<Values...>;
};

// A value whose reals are all `real`, and whose other fields are zero.
template <class Value>
ADJOIN_INLINE Value filled_with(double real) {
  Value value{};
  detail::for_each_scalar(
      [&]<class S>(S& scalar) ADJOIN_LAMBDA {
        if constexpr (RealNumber<S>)
          scalar = static_cast<Plain<S>>(real);
        else
          scalar = {};
      },
      value);
  return value;
}

// A value whose reals are all NaN. Multiplying by NaN makes the tangents of dual numbers NaN too.
template <class Value>
ADJOIN_INLINE Value not_a_number() {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  return adjoin::scaled(detail::filled_with<Value>(nan), static_cast<float>(nan));
}

// The call is a function of its own so that nvcc simplifies it before inlining it; see `ADJOIN_DETAIL_SIMPLIFY_FIRST`.
template <class Function, class... Arguments>
ADJOIN_DETAIL_SIMPLIFY_FIRST auto call_apart(const Function& function, const Arguments&... arguments) {
  return function(arguments...);
}

// Runs the function on a tape among the locals, sweeps the tape, and returns the value and a gradient for each
// argument. `fits` is set to whether the tape was long enough. `Tag` makes the taped scalar a type of its own, so that
// a function which captures a scalar of another tape does not compile.
template <class Real, int Capacity, class Tag, class Function, int... I, class... Values>
ADJOIN_DETAIL_SIMPLIFY_FIRST std::tuple<Real, Rebind<Values, Real>...> sweep_function(
    bool& fits, const Function& function, std::integer_sequence<int, I...> /*indices*/, const Values&... values) {
  using Tape = Tape<Real, Tag>;
  using Result = std::tuple<Real, Rebind<Values, Real>...>;
  return detail::with_local_tape<Real, Capacity, Tag>([&](Tape& tape) ADJOIN_LAMBDA {
    const int first[] = {tape.template add_nodes<taped_scalars<Values, Tape>>()...};
    const Active<Tape> result = detail::call_apart(
        function, detail::as_inputs(tape, adjoin::convert<Rebind<Values, Real>>(values), first[I])...);
    fits = !tape.overflowed();
    if (!fits) return Result{result.value, detail::not_a_number<Rebind<Values, Real>>()...};
    tape.seed(result, 1);
    tape.template sweep<Capacity>();
    return Result{result.value, detail::adjoints_of<Rebind<Values, Real>, Tape>(tape.adjoints_from(first[I]))...};
  });
}

}  // namespace detail

/// `function(x)` and its derivative, by forward mode: `auto [y, slope] = value_and_derivative(f, x)`.
template <class Function, RealNumber Real>
ADJOIN_INLINE std::tuple<Real, Real> value_and_derivative(const Function& function, const Real& x) {
  const Perturbed<Real, Function> result = function(Perturbed<Real, Function>(x, 1));
  return {result.value, result.tangent[0]};
}

/// `function(x)` as one step of a tape. Its derivative comes from forward mode, so the function may branch and loop at
/// no cost. It must get every value that has derivatives through `x`.
template <class Function, RealNumber Real>
ADJOIN_INLINE Real in_one_step(const Function& function, const Real& x) {
  if constexpr (requires(detail::Carrier<Real> carrier) { carrier.tape; }) {
    const auto [value, slope] = adjoin::value_and_derivative(function, x.value);
    return adjoin::chain(value, adjoin::partial(x, slope));
  } else {
    return function(x);
  }
}

/// `function(values...)` and its gradient in each scalar, vector or struct, by reverse mode:
/// `auto [y, by_a, by_b] = value_and_gradient(f, a, b)`. A tape of more than `Capacity` entries gives gradients of NaN.
template <int Capacity = 64, class Function, class... Values>
  requires RealNumber<real_t<Values...>>
ADJOIN_INLINE auto value_and_gradient(const Function& function, const Values&... values) {
  bool fits = true;
  return detail::sweep_function<real_t<Values...>, Capacity, Function>(fits, function,
                                                                       detail::Upto<sizeof...(Values)>{}, values...);
}

/// `value_and_gradient`, which also sets `fits` to whether `Capacity` entries were enough. If they were not, the value
/// is still right and the gradients are NaN, so the caller can report an error or try a larger capacity. It computes
/// in `Real`, which is by default the common real type of the values.
template <int Capacity = 64, class Real = void, class Function, class... Values>
  requires(sizeof...(Values) > 0) && RealNumber<typename detail::GradientScalar<Real, Values...>::Type>
ADJOIN_INLINE auto try_value_and_gradient(const Function& function, bool& fits, const Values&... values) {
  return detail::sweep_function<typename detail::GradientScalar<Real, Values...>::Type, Capacity, Function>(
      fits, function, detail::Upto<sizeof...(Values)>{}, values...);
}

}  // namespace adjoin
