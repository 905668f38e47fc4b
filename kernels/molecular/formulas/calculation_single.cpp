// The interpreter of formulas in single precision.
#include <adjoin/kernels/molecular/formulas/calculation_launches.hpp>

namespace adjoin::molecular::detail {

template class Calculation<float>;
template class Calculation<Dual<float>>;

}  // namespace adjoin::molecular::detail
