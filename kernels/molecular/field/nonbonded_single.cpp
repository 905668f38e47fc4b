// The Lennard-Jones and Coulomb pairs in single precision.
#include <adjoin/kernels/molecular/field/nonbonded.hpp>

namespace adjoin::molecular::detail {

template void add_nonbonded(const Pass<float>&);
template void add_nonbonded(const Pass<Dual<float>>&);

}  // namespace adjoin::molecular::detail
