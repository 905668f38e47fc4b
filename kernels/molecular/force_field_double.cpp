// The force field's kernels in double.
#include <adjoin/kernels/molecular/force_field_definition.hpp>

template class adjoin::molecular::ForceField<double>;
