// What the array views of forward and reverse mode have in common.
#pragma once

#include <adjoin/backends/atomics/atomic_ref.hpp>
#include <adjoin/core/span.hpp>

namespace adjoin::detail {

// What `a.atomic(i)` returns for an argument that has derivatives. Only adding and subtracting can be differentiated,
// since the other atomics depend on the order of the items.
template <class View, class At>
class SumOnlyAtomic {
 public:
  ADJOIN_INLINE SumOnlyAtomic(const View& view, const At& at) : view_(view), at_(at) {}

  template <class V>
  ADJOIN_INLINE void add(const V& value, Order /*order*/ = Order::relaxed) const {
    view_.add(at_, value);
  }
  template <class V>
  ADJOIN_INLINE void aggregated_add(const V& value) const {
    add(value);
  }
  template <class V>
  ADJOIN_INLINE void sub(const V& value, Order /*order*/ = Order::relaxed) const {
    add(detail::negated(value));
  }

#define ADJOIN_DETAIL_REFUSED(name)                                                     \
  template <class... Arguments>                                                         \
  ADJOIN_INLINE typename View::Value name(const Arguments&... /*arguments*/) const {    \
    static_assert(never<void(Arguments...)>,                                            \
                  "adjoin: of the atomics only add and sub can be differentiated; the " \
                  "others depend on an order of items that cannot be replayed");        \
    return {};                                                                          \
  }
  ADJOIN_DETAIL_REFUSED(load)
  ADJOIN_DETAIL_REFUSED(store)
  ADJOIN_DETAIL_REFUSED(exchange)
  ADJOIN_DETAIL_REFUSED(modify)
  ADJOIN_DETAIL_REFUSED(mul)
  ADJOIN_DETAIL_REFUSED(div)
  ADJOIN_DETAIL_REFUSED(min)
  ADJOIN_DETAIL_REFUSED(max)
  ADJOIN_DETAIL_REFUSED(fetch_add)
  ADJOIN_DETAIL_REFUSED(fetch_sub)
  ADJOIN_DETAIL_REFUSED(fetch_mul)
  ADJOIN_DETAIL_REFUSED(fetch_div)
  ADJOIN_DETAIL_REFUSED(fetch_min)
  ADJOIN_DETAIL_REFUSED(fetch_max)
  ADJOIN_DETAIL_REFUSED(fetch_modify)
#undef ADJOIN_DETAIL_REFUSED

  template <class... Arguments>
  ADJOIN_INLINE bool compare_exchange(const Arguments&... arguments) const {
    exchange(arguments...);
    return false;
  }

 private:
  View view_;
  At at_;
};

// What reading an element gives. It is const so that assigning to it does not compile, except where that would keep it
// out of `c ? a : b`; see mixed.hpp.
template <class Value>
using ReadAs = std::conditional_t<is_mixed<Value>, Value, const Value>;

// The parts of an array's interface that follow from `extents`, `operator[]` and `add`.
template <class Derived, int Rank>
struct DerivedArray {
  static constexpr int rank = Rank;

  ADJOIN_INLINE Index size() const { return detail::product(self().extents()); }
  ADJOIN_INLINE Index extent(int dimension) const { return self().extents()[dimension]; }

  template <std::integral... I>
    requires(sizeof...(I) == Rank)
  ADJOIN_INLINE decltype(auto) operator()(I... at) const {
    return self()[Position<Rank>{static_cast<Index>(at)...}];
  }

  template <class AnyScope = DeviceScope>
  ADJOIN_INLINE SumOnlyAtomic<Derived, Position<Rank>> atomic(const Position<Rank>& at, AnyScope /*scope*/ = {}) const {
    return {self(), at};
  }

 private:
  ADJOIN_INLINE const Derived& self() const { return static_cast<const Derived&>(*this); }
};

}  // namespace adjoin::detail
