// The implicit solvent for the Hessians of programs.
#include <adjoin/kernels/molecular/field/solvent.hpp>

namespace adjoin::molecular::detail {

template void add_solvent(const Pass<TwiceDual>&);

}  // namespace adjoin::molecular::detail
