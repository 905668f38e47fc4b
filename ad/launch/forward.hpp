// Forward mode of a launch: duplicated arguments become arrays of dual numbers.
#pragma once

#include <adjoin/ad/launch/aliasing.hpp>
#include <adjoin/ad/launch/constants.hpp>
#include <adjoin/ad/launch/derived_array.hpp>
#include <adjoin/ad/launch/extremes.hpp>
#include <adjoin/ad/launch/own_duals.hpp>
#include <adjoin/ad/scalars/dual.hpp>

namespace adjoin {
namespace detail {

// A shadow's element is one tangent, or a Vec of them.
template <class Value, class Tangents>
constexpr int direction_count() {
  if constexpr (std::same_as<Loaded<Value>, Loaded<Tangents>>) {
    return 1;
  } else {
    static_assert(
        is_vec<Tangents> && std::same_as<Loaded<Part<0, Tangents>>, Loaded<Value>>,
        "adjoin: a shadow's elements have its argument's type, or are a Vec of those, one for each direction");
    return Tangents::size();
  }
}

// Joins values and tangents into duals, and splits them again.
template <class Plain, class Tangents>
struct DualCodec {
  static constexpr int directions = detail::direction_count<Plain, Tangents>();
  using Real = Dual<typename Shape<Plain>::Real, directions>;
  using Value = Rebind<Plain, Real>;

  template <class T>
  ADJOIN_INLINE static auto& direction(T& tangents, [[maybe_unused]] int k) {
    if constexpr (std::same_as<Plain, Tangents>)
      return tangents;
    else
      return tangents[k];
  }

  ADJOIN_INLINE static Value join(const Plain& plain, const Tangents& tangents) {
    auto dual = adjoin::convert<Value>(plain);
    adjoin::unrolled<directions>([&](int k) ADJOIN_LAMBDA {
      detail::for_each_scalar(
          [&]<class S>([[maybe_unused]] S& to, [[maybe_unused]] const auto& from) ADJOIN_LAMBDA {
            if constexpr (std::same_as<S, Real>) to.tangent[k] = from;
          },
          dual, direction(tangents, k));
    });
    return dual;
  }

  ADJOIN_INLINE static Tangents tangents_of(const Value& dual) {
    Tangents tangents{};
    adjoin::unrolled<directions>([&](int k) ADJOIN_LAMBDA {
      detail::for_each_scalar(
          [&]<class S>([[maybe_unused]] const S& from, auto& to) ADJOIN_LAMBDA {
            if constexpr (std::same_as<S, Real>)
              to = from.tangent[k];
            else
              to = {};
          },
          dual, direction(tangents, k));
    });
    return tangents;
  }
};

template <class Values, class Tangents>
class DualArray : public DerivedArray<DualArray<Values, Tangents>, Values::rank,
                                      typename DualCodec<typename Values::Value, typename Tangents::Value>::Value,
                                      access_of<Values>> {
  using Codec = DualCodec<typename Values::Value, typename Tangents::Value>;
  using At = Position<Values::rank>;

 public:
  using Element = typename Values::Element;
  using Value = typename Codec::Value;
  static constexpr bool is_readable = Values::is_readable;

  ADJOIN_INLINE explicit DualArray(const Both<Values, Tangents>& views) : views_(views) {}

  ADJOIN_INLINE auto extents() const { return views_.first.extents(); }
  ADJOIN_INLINE At own_position() const { return views_.first.own_position(); }
  ADJOIN_INLINE Value read(const At& at) const { return Codec::join(views_.first.read(at), views_.second.read(at)); }
  ADJOIN_INLINE const Reporter& language_faults() const { return views_.first.language_faults(); }

  template <class V = Value>
  ADJOIN_INLINE void store(const At& at, const V& value) const {
    const auto dual = adjoin::convert<Value>(value);
    views_.first.store(at, adjoin::primal(dual));
    views_.second.store(at, Codec::tangents_of(dual));
  }

  template <class V = Value>
  ADJOIN_INLINE void add(const At& at, const V& value) const {
    const auto dual = adjoin::convert<Value>(value);
    views_.first.add(at, adjoin::primal(dual));
    views_.second.add(at, Codec::tangents_of(dual));
  }

 private:
  Both<Values, Tangents> views_;
};

template <class Values, class Tangents>
struct DualSum {
  using Codec = DualCodec<typename Values::Value, typename Tangents::Value>;
  using Value = typename Codec::Value;
  Both<Values, Tangents> views;

  template <class V = Value>
  ADJOIN_INLINE void add(const V& term) const {
    const auto dual = adjoin::convert<Value>(term);
    views.first.add(adjoin::primal(dual));
    views.second.add(Codec::tangents_of(dual));
  }
};

template <class Primal, class Shadow>
auto paired_with_tangents(const Duplicated<Primal, Shadow>& argument, std::string_view label) {
  if constexpr (IsArray<Primal> || IsSum<Primal>) {
    static_assert(IsSpan<Shadow>, "adjoin: the tangents of an array or a sum are an array");
    detail::require_shadow_shape(label, argument.primal, argument.shadow);
    const auto tangents = detail::styled_like<CoreOf<Primal>>(argument.shadow);
    return Both<Primal, std::remove_const_t<decltype(tangents)>>{argument.primal, tangents};
  } else {
    return Both<Primal, Shadow>{argument.primal, argument.shadow};
  }
}

template <class Primal, class Shadow>
using PairedWithTangents = decltype(detail::paired_with_tangents(std::declval<Duplicated<Primal, Shadow>>(), ""));

template <class Primal, class Shadow>
struct Binding<Duplicated<Primal, Shadow>> : Binding<PairedWithTangents<Primal, Shadow>> {
  using Base = Binding<PairedWithTangents<Primal, Shadow>>;

  Binding(const Duplicated<Primal, Shadow>& argument, Request& request)
      : Base(detail::paired_with_tangents(argument, request.label), request) {}

  template <class Form>
  ADJOIN_INLINE auto view(typename Base::State& state, const Context<Form>& context) const {
    const auto views = Base::view(state, context);
    using Values = decltype(views.first);
    using Tangents = decltype(views.second);
    if constexpr (IsArray<Primal>) {
      return DualArray<Values, Tangents>(views);
    } else if constexpr (IsSum<Primal>) {
      return DualSum<Values, Tangents>{views};
    } else {
      return DualCodec<Values, Tangents>::join(views.first, views.second);
    }
  }
};

// The real type that a kernel finds in an argument.
template <class Argument>
using RealIn = real_t<ViewOf<Argument, GroupForm<false, 1, 0>>>;

// Of two scalars, the one with more kinds of derivative, or else with more precision.
template <class A, class B>
using Wider = std::conditional_t<(Nesting<A>::depth == Nesting<B>::depth ? sizeof(Plain<B>) > sizeof(Plain<A>)
                                                                         : Nesting<B>::depth > Nesting<A>::depth),
                                 B, A>;

// The same nest of duals over another plain real.
template <class Real, class To>
struct WithPlain {
  using Type = To;
};
template <class T, int N, class To>
struct WithPlain<Dual<T, N>, To> {
  using Type = Dual<typename WithPlain<T, To>::Type, N>;
};

// The widest scalar of the duplicated arguments that are not sums.
template <class Real, class... Arguments>
struct TangentScalar {
  using Type = Real;
};
template <class Real, class First, class... Rest>
struct TangentScalar<Real, First, Rest...> : TangentScalar<Real, Rest...> {};
template <class Real, class Primal, class Shadow, class... Rest>
  requires(!IsSum<Primal>)
struct TangentScalar<Real, Duplicated<Primal, Shadow>, Rest...>
    : TangentScalar<Wider<Real, RealIn<Duplicated<Primal, Shadow>>>, Rest...> {};

// The access that a view of dual numbers gives, whether they lie in memory or not.
template <class View>
inline constexpr Access access_in = access_of<View>;
template <class View>
  requires requires { View::access; }
inline constexpr Access access_in<View> = View::access;

// Presents an array of another precision with the launch's carrier, because a kernel cannot mix different dual types.
template <class View, class Real>
struct CarriedArray
    : DerivedArray<CarriedArray<View, Real>, View::rank, Carried<typename View::Value, Real>, access_in<View>> {
  using At = Position<View::rank>;
  using Value = Carried<typename View::Value, Real>;
  View view;

  ADJOIN_INLINE auto extents() const { return view.extents(); }
  ADJOIN_INLINE Value read(const At& at) const { return adjoin::convert<Value>(view.read(at)); }
  ADJOIN_INLINE const Reporter& language_faults() const { return view.language_faults(); }

  template <class V = Value>
  ADJOIN_INLINE void store(const At& at, const V& value) const {
    view.store(at, value);
  }
  template <class V = Value>
  ADJOIN_INLINE void add(const At& at, const V& value) const {
    view.add(at, value);
  }
};

template <class Argument, class Real>
struct WithCarrier {
  Argument argument;
};

template <class Argument, class Real>
struct Binding<WithCarrier<Argument, Real>> : Binding<Argument> {
  Binding(const WithCarrier<Argument, Real>& wrapper, Request& request)
      : Binding<Argument>(wrapper.argument, request) {}

  template <class Form>
  ADJOIN_INLINE auto view(typename Binding<Argument>::State& state, const Context<Form>& context) const {
    using View = ViewOf<Argument, Form>;
    if constexpr (IsArray<Argument> || is_a<Argument, Local>)
      return CarriedArray<View, Real>{{}, Binding<Argument>::view(state, context)};
    else
      return adjoin::convert<Carried<View, Real>>(Binding<Argument>::view(state, context));
  }
};

template <class Real, class Argument>
Argument with_scalar(const Argument& argument) {
  return argument;
}

template <class Real, class Primal, class Shadow>
  requires(!IsSum<Primal>)
auto with_scalar(const Duplicated<Primal, Shadow>& argument) {
  if constexpr (sizeof(Plain<RealIn<Duplicated<Primal, Shadow>>>) < sizeof(Plain<Real>))
    return WithCarrier<Duplicated<Primal, Shadow>, Real>{argument};
  else
    return Watched<Duplicated<Primal, Shadow>, Real>{argument};
}

template <class Real, class T, class Layout>
auto with_scalar(const Local<T, Layout>& local) {
  if constexpr (RealNumber<typename Shape<T>::Real> && Differentiable<Real>) {
    using Element = Rebind<T, typename WithPlain<Real, Plain<typename Shape<T>::Real>>::Type>;
    const Local<Element, Layout> stored{local.layout};
    if constexpr (std::same_as<Element, Rebind<T, Real>>)
      return stored;
    else
      return WithCarrier<Local<Element, Layout>, Real>{stored};
  } else {
    return local;
  }
}

// An output of dual numbers that keeps their tangents and drops their values, for `tangents_only`.
template <class View>
struct TangentsOnlyView
    : DerivedArray<TangentsOnlyView<View>, View::rank,
                   typename DualCodec<typename View::Value, typename View::Value>::Value, Access::write> {
  using Codec = DualCodec<typename View::Value, typename View::Value>;
  using At = Position<View::rank>;
  using Element = typename View::Element;
  using Value = typename Codec::Value;
  static constexpr bool is_readable = false;
  View tangents;

  ADJOIN_INLINE explicit TangentsOnlyView(const View& view) : tangents(view) {}

  ADJOIN_INLINE auto extents() const { return tangents.extents(); }
  ADJOIN_INLINE At own_position() const { return tangents.own_position(); }
  ADJOIN_INLINE void store(const At& at, const Value& value) const { tangents.store(at, Codec::tangents_of(value)); }
  ADJOIN_INLINE void add(const At& at, const Value& value) const { tangents.add(at, Codec::tangents_of(value)); }
};

template <class Kernel, int Rank, class... Arguments>
void forward_launch(Queue& queue, const Kernel& kernel, const NDRange<Rank>& range, const Arguments&... arguments) {
  using Real = typename TangentScalar<float, Arguments...>::Type;
  static_assert(Differentiable<Real>, "adjoin: forward needs a Duplicated input");
  Footprints<sizeof...(Arguments)> footprints;
  (footprints.add(arguments), ...);
  detail::check_tangent_aliasing(detail::label_of<Kernel>(), footprints.all());
  detail::check_constants(footprints.all(), kernel, arguments...);
  if constexpr ((IsActiveExtreme<Arguments> || ...)) {
    ForwardExtremes extremes(queue, range);
    const auto per_item = detail::with_extremes_per_item<Rank, Arguments...>(kernel);
    adjoin::launch(queue, per_item, range, detail::with_scalar<Real>(extremes.per_item(arguments))...);
    extremes.finish();
  } else {
    adjoin::launch(queue, kernel, range, detail::with_scalar<Real>(arguments)...);
  }
}

}  // namespace detail

/// The tangents of a dual number, or of a vector or struct of them, with one direction.
template <class T>
  requires detail::SameCarrier<real_t<T>, Dual<typename detail::Carrier<real_t<T>>::Primal>>
ADJOIN_INLINE auto tangent(const T& duals) {
  using Carried = detail::Rebind<T, detail::Carrier<real_t<T>>>;
  using Plain = decltype(adjoin::primal(std::declval<Carried>()));
  return detail::DualCodec<Plain, Plain>::tangents_of(adjoin::convert<Carried>(duals));
}

/// As the shadow of an input in forward over reverse: keeps the Hessian product, and spares the work of the gradient.
template <ArrayLike A>
auto tangents_only(A&& products) {
  return detail::TangentsOnly<detail::SpanType<A>>{adjoin::span_of(products)};
}

/// Launches the kernel with derivatives alongside its values. A `Duplicated` input supplies tangents, and a
/// `Duplicated` output receives them. A shadow whose elements are `Vec<Element, N>` carries N directions at once.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
void forward(Queue& queue, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  const auto run = [&](const auto& its_kernel, const auto&... its_arguments) {
    detail::forward_launch(queue, its_kernel, NDRange{range}, its_arguments...);
  };
  detail::unbundled(run, kernel, detail::as_argument(arguments)...);
}

}  // namespace adjoin
