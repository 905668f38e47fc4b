// Files whose build has something to say. CMakeLists.txt has the words, with the lines of this file.
#include <adjoin/ad.hpp>

#if defined(unreadable) && ADJOIN_DETAIL_DERIVING
#error only for the compiler
#endif

struct Opaque {
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto /*item*/, auto sum, auto x) const {
    adjoin::print("the element is %d\n", 0);
    sum.add(x[0]);
  }
};

void differentiate(adjoin::Queue& queue, adjoin::Span<float> sum, adjoin::Span<float> x, adjoin::Span<float> shadow) {
  reverse(queue, Opaque{}, 1, adjoin::Duplicated{adjoin::sum_into(sum), 1.0F}, adjoin::Duplicated{x, shadow});
}
