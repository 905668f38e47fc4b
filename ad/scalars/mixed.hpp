// Scalars whose precision is not that of their launch's derivatives.
//
// A launch has one *carrier*: the scalar in which all its derivatives travel, such as `Dual<float>`. A kernel may still
// compute in floats and doubles side by side, and must round at each step as `launch` does, or it would take other
// branches and read other elements. So `x * 0.5`, for a float x, is a `Mixed` of `Dual<float>` and double, and a float
// among doubles is a `Mixed` of `Dual<double>` and float.
//
// Floats and doubles convert both ways. Two classes that do cannot meet in `c ? a : b`, unless one derives from the
// other, and then not if only the derived one is const. So there are two forms:
// - A *declared* one is an array's element or comes from `real_t`. It derives from its carrier, and converts both ways.
// - The other is what a double constant makes of a float. It converts to its carrier, and can be assigned from it.
#pragma once

#include <adjoin/ad/scalars/chain.hpp>

namespace adjoin {

template <RealNumber T, int N>
struct Dual;

namespace detail {

// Whether the carrier can take slopes of the precision P as they are.
template <class R, class P>
concept HoldsSlopesOf = sizeof(P) <= sizeof(Plain<R>) || requires { requires Calculus<R>::widens_adjoints; };

// The derivatives of a double do not fit the range of a float carrier, as in `x * 1e-60 / 1e-60`. So they are kept as
// `scale` times those of `unit`, whose value means nothing.
template <class R, class Primal>
struct ScaledDerivatives {
  R unit;
  Primal scale;
};

template <class T>
concept HasScale = requires { requires T::is_scaled; };

// A slope in the carrier's precision. One that is zero passes nothing on, as a closed gate does.
template <class R, class Slope>
ADJOIN_INLINE constexpr auto narrowed(const Slope& slope) {
  return detail::gate(!detail::vanishes(slope), static_cast<typename R::Primal>(slope));
}

// Lets users read the `tangent` of `dual * 0.5`.
template <class R>
struct PublicMembers {};
template <class T, int N>
struct PublicMembers<Dual<T, N>> {
  T tangent[N];
};

}  // namespace detail

/// What a kernel computes with where floats and doubles meet. Name it through `real_t` or `auto`. Its `value` has the
/// precision P, and its derivatives are those of an R.
template <class R, class P, bool Declared>
struct Mixed : std::conditional_t<Declared, R, detail::PublicMembers<R>> {
  using Primal = detail::InPrecision<typename R::Primal, P, Declared>;
  using Scaled = detail::ScaledDerivatives<R, Primal>;
  static constexpr bool is_scaled = !detail::HoldsSlopesOf<R, P>;
  static constexpr bool has_base = Declared || !std::is_empty_v<detail::PublicMembers<R>>;

  Primal value;
  // Unless they are scaled, a declared scalar has its derivatives in its base alone.
  std::conditional_t<is_scaled, Scaled, std::conditional_t<Declared, bool, R>> derivatives;

  Mixed() = default;

  /// A constant.
  template <Scalar S>
    requires(detail::Nesting<S>::depth < detail::Nesting<R>::depth)
  ADJOIN_INLINE constexpr Mixed(const S& constant) : Mixed(static_cast<Primal>(constant), R(0)) {
    if constexpr (is_scaled) derivatives.scale = 0;
  }

  /// Changes the precision, or the form.
  template <Differentiable S>
    requires(detail::Nesting<S>::depth == detail::Nesting<R>::depth)
  ADJOIN_INLINE explicit(!Declared || !detail::SameCarrier<S, R>) constexpr Mixed(const S& other)
      : Mixed(static_cast<Primal>(other.value), derivatives_of(other)) {}

  // An element of an array is not const if it is of this type, so only a variable may take the ordinary assignments.
  Mixed(const Mixed&) = default;
  Mixed& operator=(const Mixed&) & = default;
  ~Mixed() = default;
  ADJOIN_DETAIL_ASSIGNS_ELEMENT(Mixed)

  template <detail::SameCarrier<R> S>
  ADJOIN_INLINE constexpr Mixed& operator=(const S& other) & {
    *this = Mixed(other);
    return *this;
  }

  /// A value with the derivatives of a carrier.
  ADJOIN_INLINE constexpr Mixed(const Primal& at, const R& carrier) : value(at), derivatives{} {
    if constexpr (is_scaled) {
      derivatives = {carrier, 1};
    } else if constexpr (!Declared) {
      derivatives = carrier;
    }
    publish(carrier);
  }

  /// A value with scaled derivatives.
  ADJOIN_INLINE constexpr Mixed(const Primal& at, const Scaled& scaled) : value(at), derivatives(scaled) {
    if constexpr (has_base) publish(unscaled());
  }

  template <std::same_as<R> To>
    requires(!Declared)
  ADJOIN_INLINE constexpr operator To() const {
    return with_own_value(unscaled());
  }

  ADJOIN_DETAIL_CONVERSIONS

  // It is one scalar, whatever parts its carrier lists.
  static void adjoin_fields() = delete;

 private:
  template <class S>
  ADJOIN_INLINE static constexpr auto derivatives_of(const S& other) {
    if constexpr (is_scaled && detail::SameCarrier<S, R> && detail::HasScale<S>) {
      return Scaled{other.derivatives.unit, static_cast<Primal>(other.derivatives.scale)};
    } else {
      return static_cast<R>(other);
    }
  }

  ADJOIN_INLINE constexpr R unscaled() const {
    if constexpr (is_scaled) {
      return detail::Calculus<R>::combine(0, adjoin::partial(derivatives.unit, detail::narrowed<R>(derivatives.scale)));
    } else {
      return derivatives;
    }
  }

  ADJOIN_INLINE constexpr R with_own_value(R carrier) const {
    carrier.value = static_cast<typename R::Primal>(value);
    return carrier;
  }

  // Sets the base.
  ADJOIN_INLINE constexpr void publish([[maybe_unused]] const R& carrier) {
    if constexpr (Declared) {
      static_cast<R&>(*this) = with_own_value(carrier);
    } else if constexpr (has_base) {
      detail::for_each_scalar(detail::Assign{}, this->tangent, carrier.tangent);
    }
  }
};

namespace detail {

template <class R, class P, bool Declared>
inline constexpr bool is_real<Mixed<R, P, Declared>> = true;

template <class R, class P, bool Declared>
inline constexpr bool is_mixed<Mixed<R, P, Declared>> = true;

template <class R, class P>
struct DeclaredAs<Mixed<R, P, false>> {
  using Type = InPrecision<R, P>;
};

// Roughly the largest of a number and its derivatives.
template <class T>
ADJOIN_INLINE constexpr Plain<T> magnitude(const T& x) {
  if constexpr (!Differentiable<T>) {
    return adjoin::abs(x);
  } else if constexpr (HasScale<T>) {
    return adjoin::max(detail::magnitude(x.value), detail::magnitude(x.derivatives.scale));
  } else {
    return detail::magnitude(x.value);
  }
}

template <class R, class P, bool Declared>
struct Calculus<Mixed<R, P, Declared>> {
  using M = Mixed<R, P, Declared>;
  using Primal = typename M::Primal;

  ADJOIN_INLINE static constexpr bool vanishes(const M& x) {
    R derivatives = 0;
    if constexpr (!M::is_scaled) {
      derivatives = x;
    } else if (!detail::vanishes(x.derivatives.scale)) {
      derivatives = x.derivatives.unit;
    }
    derivatives.value = 0;
    return detail::vanishes(x.value) && detail::vanishes(derivatives);
  }

  template <class... Partials>
  ADJOIN_INLINE static constexpr M combine(const Primal& value, const Partials&... partials) {
    if constexpr (M::is_scaled)
      return M(value, scaled_sum(partials...));
    else
      return M(value, Calculus<R>::combine(0, partials...));
  }

 private:
  ADJOIN_INLINE static constexpr Primal times(PlusOne /*slope*/, const Primal& scale) { return scale; }
  ADJOIN_INLINE static constexpr Primal times(MinusOne /*slope*/, const Primal& scale) { return -scale; }
  // A zero on either side stops an infinity on the other.
  template <Scalar S>
  ADJOIN_INLINE static constexpr Primal times(const S& slope, const Primal& scale) {
    const Primal product = static_cast<Primal>(slope) * scale;
    return detail::vanishes(slope) || detail::vanishes(scale) ? Primal(0) : product;
  }
  template <class S>
  ADJOIN_INLINE static constexpr Primal times(const Factor<S>& slope, const Primal& scale) {
    return times(slope.value, scale);
  }
  template <class S>
  ADJOIN_INLINE static constexpr Primal times(const Gate<S>& gate, const Primal& scale) {
    const Primal passed = times(gate.slope, scale);
    return gate.open ? passed : Primal(0);
  }

  // The slopes of several inputs are divided by a power of two near the largest, which becomes the scale.
  template <class... X, class... Slopes>
  ADJOIN_INLINE static constexpr typename M::Scaled scaled_sum(const Partial<X, Slopes>&... partials) {
    constexpr int count = (inputs_in<X, R> + ...);
    Vec<R, count> units{};
    Vec<Primal, count> slopes{};
    int next = 0;
    const auto collect = [&]<class Input>(const Input& input, const auto& slope) ADJOIN_LAMBDA {
      if constexpr (HasScale<Input>) {
        units[next] = input.derivatives.unit;
        slopes[next++] = times(slope, static_cast<Primal>(input.derivatives.scale));
      } else {
        units[next] = input;
        slopes[next++] = times(slope, 1);
      }
    };
    (detail::for_each_input<R>(collect, partials), ...);
    if constexpr (count == 1) {
      return {units[0], slopes[0]};
    } else {
      P largest = 0;
      adjoin::unrolled<count>([&](int k) ADJOIN_LAMBDA {
        const P size = detail::magnitude(slopes[k]);
        largest = size > largest && adjoin::isfinite(size) ? size : largest;
      });
      const P inverse = detail::unit_scale(largest);
      const auto relative = [&](const Primal& slope, int /*unused*/)
                                ADJOIN_LAMBDA { return detail::narrowed<R>(slope * inverse); };
      return {Calculus<R>::combine(0, adjoin::partial(units, detail::zip(relative, slopes, 0, Upto<count>{}))),
              detail::unit_scale(inverse)};
    }
  }
};

}  // namespace detail
}  // namespace adjoin

/// A scalar with derivatives and a built-in real have the common type that their plain numbers have.
template <class A, class B>
  requires(adjoin::Differentiable<A> && std::floating_point<B> && !std::is_const_v<B>) ||
          (adjoin::Differentiable<B> && std::floating_point<A> && !std::is_const_v<A>)
struct std::common_type<A, B> {
  using type = typename adjoin::detail::DeclaredAs<adjoin::detail::Outer<A, B>>::Type;
};
