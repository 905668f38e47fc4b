// Warns of a kernel that makes duals of its own while its scalar is a dual of the same type.
//
// The two would share their tangents, so `x * d/dt (x + t)` would get the slope 2. A dual that is given tangents sets a
// flag of its thread (dual.hpp). Each worker clears the flag before its first item, and looks at it after its last. A
// GPU's threads have no such storage.
#pragma once

#include <adjoin/ad/launch/warnings.hpp>
#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/backends/language/binding.hpp>
#include <atomic>

namespace adjoin::detail {

template <class Real>
struct NoOwnDuals {
  explicit NoOwnDuals(const Request& /*request*/) {}

  ADJOIN_INLINE void begin_worker() const {}
  ADJOIN_INLINE void end_worker() const {}
  void end_launch() const {}
};

template <class Real>
struct OwnDualsOnHost {
  static inline thread_local std::atomic<bool> found_in_launch = false;  // That of the thread that launches.
  std::atomic<bool>* found = &found_in_launch;
  const std::string* label;

  explicit OwnDualsOnHost(const Request& request) : label(&request.label) {
    found->store(false, std::memory_order_relaxed);
  }

  void begin_worker() const { was_given_tangents<Real> = false; }

  void end_worker() const {
    if (was_given_tangents<Real>) found->store(true, std::memory_order_relaxed);
  }

  void end_launch() const {
    if (!found->exchange(false, std::memory_order_relaxed)) return;
    detail::warn(Warning::own_dual, *label,
                 "it makes a Dual with tangents of its own, of the same type as the kernel's scalar, so the two kinds "
                 "of derivative are confused if they meet; use value_and_derivative, or Dual<real_t<decltype(x)>>");
  }
};

template <class Real>
using OwnDuals = std::conditional_t<on_gpu, NoOwnDuals<Real>, OwnDualsOnHost<Real>>;

// An argument whose duals are of the launch's carrier.
template <class Argument, class Real>
struct Watched {
  Argument argument;
};

template <class Argument, class Real>
struct Binding<Watched<Argument, Real>> : Binding<Argument>, OwnDuals<Real> {
  using Base = Binding<Argument>;

  Binding(const Watched<Argument, Real>& wrapper, Request& request)
      : Base(wrapper.argument, request), OwnDuals<Real>(request) {}

  template <class Form>
  ADJOIN_INLINE auto view(typename Base::State& state, const Context<Form>& context) const {
    this->begin_worker();
    return Base::view(state, context);
  }

  template <class Form>
  ADJOIN_INLINE void finish(typename Base::State& state, const Context<Form>& context) const {
    this->end_worker();
    Base::finish(state, context);
  }

  void after(const Launched& launch) const {
    Base::after(launch);
    this->end_launch();
  }
};

}  // namespace adjoin::detail
