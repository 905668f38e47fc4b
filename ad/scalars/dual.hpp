// Dual numbers, for forward mode.
#pragma once

#include <adjoin/ad/scalars/arithmetic.hpp>

namespace adjoin {

template <class T, int N>
inline constexpr bool detail::is_real<Dual<T, N>> = true;

namespace detail {

// Whether this host thread has made such a dual with tangents; see ad/launch/own_duals.hpp.
template <class Real>
inline thread_local bool was_given_tangents = false;

template <class Real>
ADJOIN_INLINE constexpr void note_tangents_given() {
  // The generator would decline a kernel that writes to the flag.
  if constexpr (!on_gpu && ADJOIN_DETAIL_DERIVING == 0) {
    if (!std::is_constant_evaluated()) was_given_tangents<Real> = true;
  }
}

}  // namespace detail

/// A value with its derivatives in N directions. T may be a dual itself, which gives higher derivatives.
template <RealNumber T, int N = 1>
struct alignas(detail::natural_alignment(sizeof(T) * (N + 1), alignof(T))) Dual {
  using Primal = T;

  T value;
  T tangent[N];
  ADJOIN_FIELDS(value, tangent)

  Dual() = default;

  /// A constant.
  template <Scalar S>
    requires(detail::Nesting<S>::depth <= detail::Nesting<T>::depth)
  ADJOIN_INLINE constexpr Dual(const S& constant) : value(static_cast<T>(constant)), tangent{} {}

  /// A value and its N tangents.
  template <class... Tangents>
    requires(sizeof...(Tangents) == N && (std::convertible_to<Tangents, T> && ...))
  ADJOIN_INLINE constexpr Dual(const T& at, const Tangents&... tangents)
      : value(at), tangent{static_cast<T>(tangents)...} {
    detail::note_tangents_given<Dual>();
  }

  /// Changes the precision.
  template <class U>
    requires(detail::Nesting<U>::depth == detail::Nesting<T>::depth)
  ADJOIN_INLINE explicit constexpr Dual(const Dual<U, N>& other) : value(static_cast<T>(other.value)), tangent{} {
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { tangent[k] = static_cast<T>(other.tangent[k]); });
  }

  template <class U, class P, bool Declared>
    requires(detail::Nesting<U>::depth == detail::Nesting<T>::depth && !std::same_as<U, T>)
  ADJOIN_INLINE explicit constexpr Dual(const Mixed<Dual<U, N>, P, Declared>& other)
      : Dual(static_cast<Dual<U, N>>(other)) {
    value = static_cast<T>(other.value);
    if constexpr (detail::HasScale<Mixed<Dual<U, N>, P, Declared>>) {
      adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
        const U& unit = other.derivatives.unit.tangent[k];
        if (!detail::vanishes(unit)) tangent[k] = static_cast<T>(other.derivatives.scale * unit);
      });
    }
  }

  /// The input whose derivative is tangent `direction`.
  ADJOIN_INLINE static constexpr Dual variable(const T& at, int direction = 0) {
    Dual result = at;
    result.tangent[direction] = 1;
    detail::note_tangents_given<Dual>();
    return result;
  }

  ADJOIN_DETAIL_CONVERSIONS
};

namespace detail {

// The chain rule of forward mode, for any scalar R that has a `value` and N `tangent`s of type T.
template <class R, class T, int N>
struct ForwardCalculus {
  ADJOIN_INLINE static constexpr auto vanishes(const R& x) {
    auto zero = detail::vanishes(x.value);
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { zero = zero && detail::vanishes(x.tangent[k]); });
    return zero;
  }

  ADJOIN_INLINE static constexpr T times(PlusOne /*slope*/, const T& t) { return t; }
  ADJOIN_INLINE static constexpr T times(MinusOne /*slope*/, const T& t) { return -t; }
  template <class S>
  ADJOIN_INLINE static constexpr T times(const Factor<S>& slope, const T& t) {
    return slope.value * t;
  }
  // A zero tangent stays zero, so that an infinite slope in an input that this direction does not move cannot give NaN.
  // The zero is -0 because adding that changes no number, which lets the compiler drop the addition.
  template <Scalar S>
  ADJOIN_INLINE static constexpr T times(const S& slope, const T& t) {
    return adjoin::select(detail::vanishes(t), -Plain<T>{}, static_cast<T>(slope) * t);
  }
  template <class S, class Open>
  ADJOIN_INLINE static constexpr T times(const Gate<S, Open>& gate, const T& t) {
    return adjoin::select(gate.open, times(gate.slope, t), -Plain<T>{});
  }

  template <class... Partials>
  ADJOIN_INLINE static constexpr R combine(const T& at, const Partials&... partials) {
    R result = at;
    bool first = true;
    const auto add = [&](const R& input, const auto& slope) ADJOIN_LAMBDA {
      adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
        const T term = times(slope, input.tangent[k]);
        result.tangent[k] = first ? term : T(result.tangent[k] + term);
      });
      first = false;
    };
    (detail::for_each_input<R>(add, partials), ...);
    return result;
  }
};

template <class T, int N>
struct Calculus<Dual<T, N>> : ForwardCalculus<Dual<T, N>, T, N> {};

}  // namespace detail
}  // namespace adjoin
