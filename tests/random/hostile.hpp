// A user's namespace with greedy templates. Argument-dependent lookup offers them wherever one of its types is
// involved, and choosing one does not compile.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses)
namespace hostile {

template <class... T>
struct Chosen;

#define HOSTILE_FUNCTION(name) \
  template <class... T>        \
  Chosen<T...> name(T&&...);
#define HOSTILE_BINARY(op)    \
  template <class A, class B> \
  Chosen<A, B> operator op(A&&, B&&);

HOSTILE_BINARY(+)
HOSTILE_BINARY(-)
HOSTILE_BINARY(*)
HOSTILE_BINARY(/)
HOSTILE_BINARY(&)
HOSTILE_BINARY(+=)
template <class A, class B>
Chosen<A, B> operator,(A&&, B&&);
template <class A>
Chosen<A> operator&(A&&);

HOSTILE_FUNCTION(min)
HOSTILE_FUNCTION(max)
HOSTILE_FUNCTION(sqrt)
HOSTILE_FUNCTION(fill)
HOSTILE_FUNCTION(copy)
HOSTILE_FUNCTION(clear)
HOSTILE_FUNCTION(launch)
HOSTILE_FUNCTION(reverse)
HOSTILE_FUNCTION(forward)
HOSTILE_FUNCTION(convert)
HOSTILE_FUNCTION(accumulate)
HOSTILE_FUNCTION(select)
HOSTILE_FUNCTION(span_of)
HOSTILE_FUNCTION(get)
HOSTILE_FUNCTION(addressof)

#undef HOSTILE_FUNCTION
#undef HOSTILE_BINARY

}  // namespace hostile
// NOLINTEND(bugprone-macro-parentheses)
