// The interpreter of formulas in double precision.
#include <adjoin/kernels/molecular/formulas/calculation_launches.hpp>

namespace adjoin::molecular::detail {

template class Calculation<double>;
template class Calculation<Dual<double>>;

}  // namespace adjoin::molecular::detail
