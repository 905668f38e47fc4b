// The interpreter of formulas for the Hessians of programs.
#include <adjoin/kernels/molecular/formulas/calculation_launches.hpp>

namespace adjoin::molecular::detail {

template class Calculation<TwiceDual>;

}  // namespace adjoin::molecular::detail
