// The implicit solvent in double precision.
#include <adjoin/kernels/molecular/field/solvent.hpp>

namespace adjoin::molecular::detail {

template void add_solvent(const Pass<double>&);
template void add_solvent(const Pass<Dual<double>>&);

}  // namespace adjoin::molecular::detail
