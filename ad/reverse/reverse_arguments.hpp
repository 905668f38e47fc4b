// What each argument of `reverse` becomes in the launches that carry it out.
#pragma once

#include <adjoin/ad/launch/forward.hpp>
#include <adjoin/ad/reverse/reverse_item.hpp>

namespace adjoin::detail {

template <Role R, class Primal, class Shadow>
Shadowed<R, Primal, Shadow> shadowed(const Primal& primal, const Shadow& shadow) {
  return {{primal, shadow}};
}

// Under reverse an array is only read, whatever the launch said about adding to it.
template <class Argument>
auto for_reading(const Argument& argument) {
  return detail::with_core(argument, [](const auto& core) { return detail::bare_span(core); });
}

template <bool KeepSums, class Argument>
auto kept_or_muted(const Argument& sum) {
  using Value = typename ViewOf<Argument, GroupForm<false, 1, 0>>::Value;
  if constexpr (KeepSums)
    return sum;
  else if constexpr (is_a<Argument, Inactive>)
    return Inactive<Muted<Value>>{};
  else
    return Muted<Value>{};
}

// The host has no cheap way to sum among neighbours, and copies of a few elements cost nothing.
template <class Model, class Shadow>
auto accumulating_like(const Shadow& shadow) {
  return detail::with_core(shadow, []<class S>(const S& span) {
    if constexpr (is_a<Model, Uniform> && !on_gpu && S::rank == 1)
      return adjoin::privatized(span);
    else
      return detail::styled_like<Model>(span);
  });
}

// A shadow whose adds go to private copies, and whose seeds are still where they were.
template <class Seeds, class Copies>
struct SplitView : Seeds {
  Copies copies;

  ADJOIN_INLINE explicit SplitView(const Both<Seeds, Copies>& views) : Seeds(views.first), copies(views.second) {}

  template <class V>
  ADJOIN_INLINE void add(Index at, const V& adjoint) const {
    copies.add(at, adjoint);
  }
};

template <class Argument>
struct Split {
  template <class Views>
  using SeenAs = SplitView<decltype(Views::first), decltype(Views::second)>;
  Argument argument;
};

template <class Model, class Shadow>
auto seeding_and_accumulating_like(const Shadow& shadow) {
  using Element = typename decltype(detail::bare_span(shadow))::Element;
  if constexpr (std::is_const_v<Element>) {
    return shadow;
  } else if constexpr (auto sink = detail::accumulating_like<Model>(shadow);
                       is_a<CoreOf<decltype(sink)>, Privatized> && !on_gpu) {
    return Split<Both<Shadow, decltype(sink)>>{{shadow, sink}};
  } else {
    return sink;
  }
}

template <bool KeepSums, class Argument>
auto reverse_argument(const Argument& argument, std::string_view /*label*/) {
  if constexpr (IsSum<Argument>) {
    return detail::shadowed<Role::sum>(detail::kept_or_muted<KeepSums>(argument), NoShadow{});
  } else if constexpr (IsArray<Argument>) {
    return detail::shadowed<Role::constant>(detail::for_reading(argument), NoShadow{});
  } else {
    return argument;
  }
}

template <bool KeepSums, class Primal, class Shadow>
auto reverse_argument(const Duplicated<Primal, Shadow>& argument, std::string_view label) {
  const auto& [primal, shadow] = argument;
  if constexpr (IsSum<Primal>) {
    if constexpr (IsArray<Shadow>)
      adjoin::require_size(label, "the seed of a sum", detail::bare_span(shadow).size(), 1);
    return detail::shadowed<Role::sum>(detail::kept_or_muted<KeepSums>(primal), shadow);
  } else if constexpr (std::same_as<Shadow, NoShadow>) {
    return detail::shadowed<Role::constant>(detail::for_reading(primal), shadow);
  } else if constexpr (IsArray<Primal>) {
    static_assert(IsArray<Shadow>, "adjoin: the shadow of an array is an array");
    detail::require_shadow_shape(label, primal, shadow);
    if constexpr (is_a<Shadow, Overwritten>) {
      static_assert(is_a<CoreOf<Primal>, Own>, "adjoin: overwrite(shadow) needs its argument to be marked own");
      return detail::shadowed<Role::overwritten>(detail::for_reading(primal),
                                                 detail::accumulating_like<CoreOf<Primal>>(shadow.shadow));
    } else {
      return detail::shadowed<Role::input>(detail::for_reading(primal),
                                           detail::seeding_and_accumulating_like<CoreOf<Primal>>(shadow));
    }
  } else {
    static_assert(IsArray<Shadow>, "adjoin: the adjoint of a scalar goes to an array of one element");
    return detail::shadowed<Role::scalar>(primal, detail::accumulating_like<SumInto<float>>(shadow));
  }
}

template <class A, class B>
using Widest = typename WithPlain<Wider<A, B>, Wider<Plain<A>, Plain<B>>>::Type;

// The tape computes in the widest type among the duplicated inputs.
template <class Real, class... Arguments>
struct TapeScalar {
  using Type = Real;
};
template <class Real, class First, class... Rest>
struct TapeScalar<Real, First, Rest...> : TapeScalar<Real, Rest...> {};
template <class Real, class Primal, class Shadow, class... Rest>
  requires(!IsSum<Primal>)
struct TapeScalar<Real, Duplicated<Primal, Shadow>, Rest...> : TapeScalar<Widest<Real, RealIn<Primal>>, Rest...> {};

// Whether the kernel takes an item, and not a workgroup.
template <class Kernel, int Rank, class... Arguments>
concept IsItemKernel =
    Accepts<Kernel, Item<FormOf<Kernel, Rank, false>>, FormOf<Kernel, Rank, false>, CoreOf<Arguments>...>;

template <class Kernel>
inline constexpr int tape_capacity_of = default_tape_capacity;
template <class Kernel>
  requires(Kernel::tape_capacity > 0)
inline constexpr int tape_capacity_of<Kernel> = detail::round_up(int{Kernel::tape_capacity}, entries_per_access);

template <class Kernel>
inline constexpr bool declares_tape_capacity = tape_capacity_of<Kernel> > 0 && requires { Kernel::tape_capacity; };

template <class Kernel>
struct NamedAfter {
  static std::string label() { return detail::joined(detail::label_of<Kernel>(), " (reverse)"); }
};

}  // namespace adjoin::detail
