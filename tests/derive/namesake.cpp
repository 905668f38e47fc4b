// A kernel with the name, the size and the arguments of one in declined.cpp.
#include "slope.hpp"

namespace adjoin::test {
namespace {

struct Namesake {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto sum, auto x) const { sum.add(x[0] * x[0] * x[0]); }
};

}  // namespace

Slope slope_of_other_namesake(double at) { return slope_at(at, Namesake{}); }

}  // namespace adjoin::test
