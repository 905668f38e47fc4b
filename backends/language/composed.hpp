// An argument whose view is wrapped in an object of the caller's choice before the kernel receives it.
#pragma once

#include <adjoin/backends/language/binding.hpp>

namespace adjoin::detail {

// The kernel receives `make(view)`, given the argument as it would have seen it.
template <class Make, class Argument>
struct Composed {
  Make make;
  Argument argument;
};

template <class Make, class Argument>
struct Binding<Composed<Make, Argument>> : Binding<Argument> {
  Make make;

  Binding(const Composed<Make, Argument>& composed, Request& request)
      : Binding<Argument>(composed.argument, request), make(composed.make) {}

  template <class Form>
  ADJOIN_INLINE auto view(typename Binding<Argument>::State& state, const Context<Form>& context) const {
    return make(Binding<Argument>::view(state, context));
  }
};

}  // namespace adjoin::detail
