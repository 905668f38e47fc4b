// The operations of an expression graph and of its bytecode, and what the arithmetic ones compute.
#pragma once

#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/ad/scalars/rules.hpp>
#include <cstdint>

namespace adjoin::molecular::detail {

// NOLINTNEXTLINE(performance-enum-size): a GPU would spend an instruction on widening it.
enum class Op {
  // Functions of the operands a, b and c, and of the constants k and l. `with_function` defines them.
  constant,
  affine,
  combine,
  multiply,
  gated_multiply,
  divide,
  reciprocal,
  integer_power,
  power,
  sqrt,
  norm,
  direction,
  exp,
  log,
  sin,
  cos,
  asin,
  acos,
  atan2,
  sinh,
  cosh,
  tanh,
  erf,
  erfc,
  floor,
  at_least,
  select,

  // Inputs.
  load,              // The number at a place.
  lookup,            // The number that lies a elements after a place.
  index,             // The index that a place would use.
  squared_distance,  // Of the pair.
  separation,        // Component k of the row's position minus the column's.

  // These occur only in bytecode, and are explained in bytecode.hpp.
  fetch,
  accumulate,
  publish,
  fold,
  accumulate_in_column,
  add_to,
  add_at,
  add_sum,
  add_gradient,
  begin_pairs,
  next_step,
  push_apart,
  repeat,
  end_pairs,
  series,
  stop,
  multiply_add,
  gated_multiply_add
};

// a b, or 0 if either is 0, whatever the other. The chain rule multiplies so, since otherwise an infinite slope on a
// path that has no effect would turn a finite derivative into NaN.
template <class T>
ADJOIN_INLINE T gated_product(const T& a, const T& b) {
  if constexpr (Differentiable<T>) {
    T product = detail::gated_product(a.value, b.value);
    product.tangent[0] = detail::gated_product(a.tangent[0], b.value) + detail::gated_product(a.value, b.tangent[0]);
    return product;
  } else {
    return adjoin::select(a == 0 || b == 0, T(0), a * b);
  }
}

// a / b. Where b has overflowed, as in 1 / (1 + exp(x)), the slope in it is 0 and wins over its infinite tangent.
template <class T>
ADJOIN_INLINE T gated_quotient(const T& a, const T& b) {
  if constexpr (Differentiable<T>) {
    T quotient = detail::gated_quotient(a.value, b.value);
    const auto inverse = detail::gated_quotient(decltype(b.value)(1), b.value);
    quotient.tangent[0] =
        detail::gated_product(inverse, a.tangent[0]) - detail::gated_product(quotient.value * inverse, b.tangent[0]);
    return quotient;
  } else {
    return a / b;
  }
}

// The exponent is at least 1.
template <class T>
ADJOIN_INLINE T integer_power(T base, int exponent) {
  for (; exponent % 2 == 0; exponent /= 2) base = base * base;
  T power = base;
  while ((exponent /= 2) > 0) {
    base = base * base;
    if (exponent % 2 == 1) power = power * base;
  }
  return power;
}

// The length of (x, y, z), and below it the length's slope in x. At the zero vector a dual number takes the side to
// which its tangent points. That gives a harmonic term its Hessian at a length of 0, or at a straight angle.
template <class T>
ADJOIN_INLINE T length_of(const T& x, const T& y, const T& z) {
  T length = adjoin::sqrt(x * x + y * y + z * z);
  if constexpr (Differentiable<T>) {
    length.tangent[0] =
        adjoin::detail::blend(adjoin::stop_gradient(length) == 0,
                              detail::length_of(x.tangent[0], y.tangent[0], z.tangent[0]), length.tangent[0]);
  }
  return length;
}

template <class T>
ADJOIN_INLINE T direction_of(const T& x, const T& y, const T& z) {
  const T square = x * x + y * y + z * z;
  T at_zero = 0;
  if constexpr (Differentiable<T>) at_zero = detail::direction_of(x.tangent[0], y.tangent[0], z.tangent[0]);
  return adjoin::detail::blend(adjoin::stop_gradient(square) == 0, at_zero, T(x * adjoin::rsqrt(square)));
}

// Calls `visit(function)` with the function of an arithmetic operation. The function takes an object whose members
// `a()`, `b()` and `c()` give the operands as T, and `k()` and `l()` the constants as plain numbers.
template <class T, class Visit>
ADJOIN_INLINE void with_function(Op op, const Visit& visit) {
  using adjoin::stop_gradient;
  using adjoin::detail::blend;
#define ADJOIN_DETAIL_CASE(name, ...) \
  case Op::name:                      \
    return visit([]([[maybe_unused]] const auto& in) ADJOIN_LAMBDA -> T { return __VA_ARGS__; })
  switch (op) {
    ADJOIN_DETAIL_CASE(constant, in.k());
    ADJOIN_DETAIL_CASE(affine, in.k() * in.a() + in.l());
    ADJOIN_DETAIL_CASE(combine, in.k() * in.a() + in.l() * in.b());
    ADJOIN_DETAIL_CASE(multiply, in.a() * in.b());
    ADJOIN_DETAIL_CASE(gated_multiply, detail::gated_product(in.a(), in.b()));
    ADJOIN_DETAIL_CASE(divide, detail::gated_quotient(in.a(), in.b()));
    ADJOIN_DETAIL_CASE(reciprocal, 1 / in.a());
    ADJOIN_DETAIL_CASE(integer_power, detail::integer_power(in.a(), static_cast<int>(in.k())));
    ADJOIN_DETAIL_CASE(power, adjoin::pow(in.a(), in.b()));
    ADJOIN_DETAIL_CASE(sqrt, adjoin::sqrt(in.a()));
    ADJOIN_DETAIL_CASE(norm, detail::length_of(in.a(), in.b(), in.c()));
    ADJOIN_DETAIL_CASE(direction, detail::direction_of(in.a(), in.b(), in.c()));
    ADJOIN_DETAIL_CASE(exp, adjoin::exp(in.a()));
    ADJOIN_DETAIL_CASE(log, adjoin::log(in.a()));
    ADJOIN_DETAIL_CASE(sin, adjoin::sin(in.a()));
    ADJOIN_DETAIL_CASE(cos, adjoin::cos(in.a()));
    ADJOIN_DETAIL_CASE(asin, adjoin::asin(in.a()));
    ADJOIN_DETAIL_CASE(acos, adjoin::acos(in.a()));
    ADJOIN_DETAIL_CASE(atan2, adjoin::atan2(in.a(), in.b()));
    ADJOIN_DETAIL_CASE(sinh, adjoin::sinh(in.a()));
    ADJOIN_DETAIL_CASE(cosh, adjoin::cosh(in.a()));
    ADJOIN_DETAIL_CASE(tanh, adjoin::tanh(in.a()));
    ADJOIN_DETAIL_CASE(erf, adjoin::erf(in.a()));
    ADJOIN_DETAIL_CASE(erfc, adjoin::erfc(in.a()));
    ADJOIN_DETAIL_CASE(floor, adjoin::floor(stop_gradient(in.a())));
    ADJOIN_DETAIL_CASE(at_least, blend(stop_gradient(in.a()) >= stop_gradient(in.b()), T(1), T(0)));
    ADJOIN_DETAIL_CASE(select, blend(stop_gradient(in.a()) != 0, in.b(), in.c()));
    default:
      return;
  }
#undef ADJOIN_DETAIL_CASE
}

// The arrays that a formula can read or add to.
enum class Space : std::uint8_t {
  parameters,  // The flat parameters. What is added goes to their gradient.
  positions,   // Likewise. Elements are three apart, and the offset is the axis.
  box,         // The nine components of its vectors.
  constants,
  derived,  // What follows from the parameters alone, and is kept until they change.
  values,   // What is computed anew in each evaluation, adjoints included.
  cells     // The running sums of energies and of the virial.
};

// A stage visits rows, or pairs of a row and a column.
enum class Side : std::uint8_t { none, row, column };

inline constexpr int no_table = -1;

// An element of a space: `offset` plus an index. The index is the number of the row or of the column, or 0, as `side`
// says. If there is a table, the index is what the table has for that number.
struct alignas(16) Place {
  Space space = Space::constants;
  Side side = Side::none;
  // Of the adjoint of a looked-up array. The lanes spread what they add over them, so fewer atomics meet.
  std::uint16_t copies = 1;
  int offset = 0;
  int table = no_table;  // Where it starts among all the tables of indices.
  int size = 0;          // Of a looked-up array.
};

}  // namespace adjoin::molecular::detail
