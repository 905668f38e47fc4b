// The scalar that a probe computes with. Its `Calculus` leaves each rule's slopes in the code as a linear program.
#pragma once

#include <adjoin/ad/scalars/dual.hpp>
// The markers are declared only after the annotations.
#include <adjoin/ad/generated/markers.hpp>

namespace adjoin::detail {

// One token for each plain number in a Real, in their order. The adjoint of a dual number is a dual number.
//
// It is copied token by token. A copy by bytes would hide from the generator where a token goes.
template <class Real>
struct Tokens {
  static constexpr int count = detail::scalars_in<Real, void>();
  marker::Token all[count];

  Tokens() = default;
  ADJOIN_INLINE constexpr explicit Tokens(std::nullptr_t) : all{} {}
  ADJOIN_INLINE constexpr Tokens(const Tokens& other) { *this = other; }
  ADJOIN_INLINE constexpr Tokens& operator=(const Tokens& other) {  // NOLINT(bugprone-unhandled-self-assignment)

    adjoin::unrolled<count>([&](int k) ADJOIN_LAMBDA { all[k] = other.all[k]; });
    return *this;
  }
  ~Tokens() = default;
};

// Adds `slope` times the tokens at `from` to those at `to`. For duals this is the transpose of their product, so that
// the generator need not know them.
template <std::floating_point Real>
ADJOIN_INLINE void add_scaled(marker::Token* to, const marker::Token* from, const Real& slope) {
  *to = marker::join(*to, marker::times(*from, slope));
}

template <class T, int N>
ADJOIN_INLINE void add_scaled(marker::Token* to, const marker::Token* from, const Dual<T, N>& slope) {
  detail::add_scaled(to, from, slope.value);
  adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
    const int tangent = (k + 1) * Tokens<T>::count;
    detail::add_scaled(to, from + tangent, slope.tangent[k]);
    detail::add_scaled(to + tangent, from + tangent, slope.value);
  });
}

}  // namespace adjoin::detail

namespace adjoin {

// What a kernel computes with while the generator reads it. It is private, but must stand beside the math functions for
// argument-dependent lookup to find them.
template <class Real>
struct Marked {
  using Primal = Real;

  Real value;
  detail::Tokens<Real> tokens;

  Marked() = default;

  template <Scalar S>
    requires(detail::Nesting<S>::depth <= detail::Nesting<Real>::depth)
  ADJOIN_INLINE constexpr Marked(const S& constant) : value(static_cast<Real>(constant)), tokens(nullptr) {}

  ADJOIN_DETAIL_CONVERSIONS
  ADJOIN_DETAIL_ASSIGNS_ELEMENT(Marked)
};

}  // namespace adjoin

namespace adjoin::detail {

template <class Real>
inline constexpr bool is_real<Marked<Real>> = true;

template <class Real>
struct Calculus<Marked<Real>> {
  using R = Marked<Real>;
  using Sum = Tokens<Real>;

  // If any slope of a kernel is a double, the generator makes all its adjoints doubles.
  static constexpr bool widens_adjoints = std::same_as<Real, float>;

  ADJOIN_INLINE static bool vanishes(const R& x) {
    bool is_constant = true;
    adjoin::unrolled<Sum::count>(
        [&](int k) ADJOIN_LAMBDA { is_constant = is_constant && marker::is_constant(x.tokens.all[k]); });
    return is_constant && detail::vanishes(x.value);
  }

  ADJOIN_INLINE static void add(Sum& sum, const Sum& input, PlusOne /*slope*/) {
    adjoin::unrolled<Sum::count>([&](int k) ADJOIN_LAMBDA { sum.all[k] = marker::join(sum.all[k], input.all[k]); });
  }
  ADJOIN_INLINE static void add(Sum& sum, const Sum& input, MinusOne /*slope*/) { add(sum, input, -1); }

  template <Scalar S>
  ADJOIN_INLINE static void add(Sum& sum, const Sum& input, const S& slope) {
    constexpr bool is_wide = widens_adjoints && std::floating_point<S> && sizeof(S) > sizeof(float);
    detail::add_scaled(sum.all, input.all, static_cast<std::conditional_t<is_wide, double, Real>>(slope));
  }
  template <class S>
  ADJOIN_INLINE static void add(Sum& sum, const Sum& input, const Factor<S>& slope) {
    add(sum, input, slope.value);
  }
  template <class S>
  ADJOIN_INLINE static void add(Sum& sum, const Sum& input, const Gate<S>& gate) {
    Sum term(nullptr);
    add(term, input, gate.slope);
    adjoin::unrolled<Sum::count>(
        [&](int k) ADJOIN_LAMBDA { sum.all[k] = marker::join(sum.all[k], gate.open ? term.all[k] : nullptr); });
  }

  template <class... Partials>
  ADJOIN_INLINE static R combine(const Real& value, const Partials&... partials) {
    R result = value;
    const auto add_input = [&](const R& input, const auto& slope)
                               ADJOIN_LAMBDA { add(result.tokens, input.tokens, slope); };
    (detail::for_each_input<R>(add_input, partials), ...);
    return result;
  }
};

// A scalar, vector or struct whose reals are marked.
template <class Value, class Real>
using MarkedValue = Carried<Value, Marked<Real>>;

}  // namespace adjoin::detail
