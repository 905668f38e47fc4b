// The force field's kernels in float.
#include <adjoin/kernels/molecular/force_field_definition.hpp>

template class adjoin::molecular::ForceField<float>;
