// Lets a kernel call Kokkos's math functions on Adjoin's numbers, and `Kokkos::subview` on its arrays.
#pragma once

#include <Kokkos_Core.hpp>
#include <adjoin/backends/machine/complex_math.hpp>
#include <adjoin/core/subview.hpp>

// Each finds Adjoin's function by argument-dependent lookup. That function is more specialised than a pack, so it also
// wins in a program that uses both namespaces.
#define ADJOIN_DETAIL_FORWARDED(name)                                                           \
  template <class... Operands>                                                                  \
    requires((adjoin::Differentiable<Operands> || adjoin::detail::is_complex<Operands>) || ...) \
  ADJOIN_INLINE auto name(const Operands&... operands) {                                        \
    return name(operands...);                                                                   \
  }

namespace Kokkos {

ADJOIN_DETAIL_EACH_STANDARD_FUNCTION(ADJOIN_DETAIL_FORWARDED)
ADJOIN_DETAIL_FORWARDED(rsqrt)

// Kokkos has functions of these names for any type at all, so these must be more specialised than a pack.
using adjoin::conj;
using adjoin::imag;
using adjoin::real;
using adjoin::subview;

}  // namespace Kokkos

#undef ADJOIN_DETAIL_FORWARDED
