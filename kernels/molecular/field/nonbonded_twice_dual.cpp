// The Lennard-Jones and Coulomb pairs for the Hessians of programs.
#include <adjoin/kernels/molecular/field/nonbonded.hpp>

namespace adjoin::molecular::detail {

template void add_nonbonded(const Pass<TwiceDual>&);

}  // namespace adjoin::molecular::detail
