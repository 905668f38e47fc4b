// The Lennard-Jones and Coulomb pairs in double precision.
#include <adjoin/kernels/molecular/field/nonbonded.hpp>

namespace adjoin::molecular::detail {

template void add_nonbonded(const Pass<double>&);
template void add_nonbonded(const Pass<Dual<double>>&);

}  // namespace adjoin::molecular::detail
