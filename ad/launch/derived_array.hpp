// What the array views of forward and reverse mode have in common.
#pragma once

#include <adjoin/ad/launch/assignment.hpp>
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

// What reading an element gives. It is const, which marks it for assignment.hpp, except where that would keep it
// out of `c ? a : b`; see mixed.hpp.
template <class Value>
using ReadAs = std::conditional_t<is_mixed<Value>, Value, const Value>;

// What a kernel may do with an element, other than through `store` and `add`.
enum class Access { read, write, read_and_write };

// The parts of an array's interface that follow from `extents`, `read`, `store` and `add`.
template <class Derived, int Rank, class V, Access A>
struct DerivedArray : Indexing<Derived, Rank> {
  static constexpr int rank = Rank;
  using Value = V;
  static constexpr Access access = A;
  using Guard = std::conditional_t<A == Access::read_and_write, AssignmentGuard<Derived>, NoGuard>;
  using Reference = std::conditional_t<A == Access::write, WriteOnlyElement<Derived>, ReadAs<Value>>;

  ADJOIN_INLINE Index size() const { return detail::product(self().extents()); }
  ADJOIN_INLINE Index extent(int dimension) const { return self().extents()[dimension]; }

  ADJOIN_INLINE Reference element([[maybe_unused]] Guard& guard, const Indices<Rank>& at) const {
    if constexpr (A == Access::read)
      return self().read(detail::as_position(at));
    else if constexpr (A == Access::write)
      return {self(), at};
    else
      return guard.open(self(), at);
  }

  // Only reverse mode takes note of reads.
  ADJOIN_INLINE NoGuard before_read() const { return {}; }
  ADJOIN_INLINE void forget_read(NoGuard /*mark*/) const {}

  template <class AnyScope = DeviceScope>
  ADJOIN_INLINE SumOnlyAtomic<Derived, Position<Rank>> atomic(const Position<Rank>& at, AnyScope /*scope*/ = {}) const {
    return {self(), at};
  }

 private:
  ADJOIN_INLINE const Derived& self() const { return static_cast<const Derived&>(*this); }
};

// The access that a view of plain numbers gives.
template <class View>
inline constexpr Access access_of =
    std::is_reference_v<typename View::Reference>                        ? Access::read_and_write
    : std::same_as<typename View::Reference, const typename View::Value> ? Access::read
                                                                         : Access::write;

}  // namespace adjoin::detail
