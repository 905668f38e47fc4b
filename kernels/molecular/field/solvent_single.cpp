// The implicit solvent in single precision.
#include <adjoin/kernels/molecular/field/solvent.hpp>

namespace adjoin::molecular::detail {

template void add_solvent(const Pass<float>&);
template void add_solvent(const Pass<Dual<float>>&);

}  // namespace adjoin::molecular::detail
