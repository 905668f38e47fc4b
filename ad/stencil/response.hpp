// The scalar of a stencil's gather: a value, and how it responds to the one element that is gathering.
#pragma once

#include <adjoin/ad/scalars/local_gradient.hpp>

namespace adjoin {

/// What a kernel computes with while its stencils are gathered. Name it through `real_t` or `auto`; its members are the
/// library's.
template <class T, int N>
struct Response {
  using Primal = T;

  // Spaced out, or clang would pass a value and its slope as one vector, and then not see that the slope is a constant.
  alignas(8) alignas(T) T value;
  alignas(8) alignas(T) T slopes[N];  // In each real of the element.
  alignas(8) bool moves[N];  // If not, the slope counts as zero. Mostly the compiler knows, and drops the work.

  Response() = default;

  template <Scalar S>
    requires(detail::Nesting<S>::depth <= detail::Nesting<T>::depth)
  ADJOIN_INLINE constexpr Response(const S& constant) : value(static_cast<T>(constant)), slopes{}, moves{} {}

  ADJOIN_DETAIL_CONVERSIONS
  ADJOIN_DETAIL_ASSIGNS_ELEMENT(Response)
};

template <class T, int N>
inline constexpr bool detail::is_real<Response<T, N>> = true;

template <class T, int N>
struct detail::Calculus<Response<T, N>> {
  using R = Response<T, N>;

  ADJOIN_INLINE static bool vanishes(const R& x) {
    bool zero = detail::vanishes(x.value);
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { zero = zero && (!x.moves[k] || detail::vanishes(x.slopes[k])); });
    return zero;
  }

  ADJOIN_INLINE static T times(PlusOne /*slope*/, const T& t) { return t; }
  ADJOIN_INLINE static T times(MinusOne /*slope*/, const T& t) { return -t; }

  // Slopes meet in the opposite order to a sweep's, so a zero on either side must stop an infinity on the other.
  template <Scalar S>
  ADJOIN_INLINE static T times(const S& slope, const T& t) {
    const T product = static_cast<T>(slope) * t;
    return detail::vanishes(slope) || detail::vanishes(t) ? T{} : product;
  }
  template <class S>
  ADJOIN_INLINE static T times(const Factor<S>& slope, const T& t) {
    return times(slope.value, t);
  }
  template <class S>
  ADJOIN_INLINE static T times(const Gate<S>& gate, const T& t) {
    const T passed = times(gate.slope, t);
    return gate.open ? passed : T{};
  }

  template <class... Partials>
  ADJOIN_INLINE static R combine(const T& at, const Partials&... partials) {
    R result = at;
    const auto add = [&](const R& input, const auto& slope) ADJOIN_LAMBDA {
      adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
        if (!input.moves[k]) return;
        const T term = times(slope, input.slopes[k]);
        result.slopes[k] = result.moves[k] ? T(result.slopes[k] + term) : term;
        result.moves[k] = true;
      });
    };
    (detail::for_each_input<R>(add, partials), ...);
    return result;
  }
};

namespace detail {

// A value as a constant of the run.
template <class Real, class Value>
ADJOIN_INLINE Carried<Value, Real> unmoved(const Value& value) {
  Carried<Value, Real> result{};
  detail::for_each_scalar(
      []<class S>(S& to, const auto& from) ADJOIN_LAMBDA {
        if constexpr (SameCarrier<S, Real>)
          to = static_cast<typename S::Primal>(from);
        else
          to = from;
      },
      result, value);
  return result;
}

// If the value is the element that is gathering, its reals take the slopes from `first` on.
template <class Real, class Value>
ADJOIN_INLINE Carried<Value, Real> moved_if(bool is_target, const Value& value, int first) {
  auto result = detail::unmoved<Real>(value);
  detail::for_each_scalar(
      [&]<class S>([[maybe_unused]] S& scalar) ADJOIN_LAMBDA {
        if constexpr (SameCarrier<S, Real>) {
          scalar.slopes[first] = 1;
          scalar.moves[first++] = is_target;
        }
      },
      result);
  return result;
}

// The adjoints of the N reals that are gathering.
template <class T, int N>
struct Owed {
  T adjoints[N];

  ADJOIN_INLINE static Owed all(const T& adjoint) {
    Owed owed;
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { owed.adjoints[k] = adjoint; });
    return owed;
  }

  // Adding to -0 folds away.
  ADJOIN_INLINE static Owed nothing() { return all(-T{}); }

  ADJOIN_INLINE void add(const Owed& more) {
    adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA { adjoints[k] = adjoints[k] + more.adjoints[k]; });
  }

  // A zero seed stops an infinite slope. Where the slope is a constant, that test costs nothing.
  template <class Value, class Seed>
  ADJOIN_INLINE void add(const Value& value, const Seed& seed) {
    detail::for_each_scalar(
        [&]<class S>([[maybe_unused]] const S& scalar, [[maybe_unused]] const auto& part) ADJOIN_LAMBDA {
          if constexpr (SameCarrier<S, Response<T, N>>) {
            const auto weight = static_cast<T>(part);
            adjoin::unrolled<N>([&](int k) ADJOIN_LAMBDA {
              const T slope = scalar.slopes[k];
              const bool stopped = !detail::vanishes(T(slope - slope)) && detail::vanishes(weight);
              if (scalar.moves[k]) adjoints[k] = adjoints[k] + weight * (stopped ? T{} : slope);
            });
          }
        },
        value, seed);
  }

  // The next element's worth of them. Its other fields are zero.
  template <class Value>
  ADJOIN_INLINE Value take(int& next) const {
    Value adjoint{};
    const Rebind<Value, Response<T, N>> shape{};
    detail::for_each_scalar(
        [&]<class S>(auto& to, const S& /*kind*/) ADJOIN_LAMBDA {
          if constexpr (std::same_as<S, Response<T, N>>)
            Assign{}(to, adjoints[next++]);
          else
            to = {};
        },
        adjoint, shape);
    return adjoint;
  }
};

}  // namespace detail
}  // namespace adjoin
