// Packs: several reals that one vector instruction of the host works on. On a GPU the lanes are threads instead.
#pragma once

#include <adjoin/backends/machine/math.hpp>

#if ADJOIN_BACKEND_OPENMP
#include <adjoin/backends/machine/packs/host_pack.hpp>
#else
namespace adjoin::detail {

template <std::floating_point T, int N>
struct Pack;

template <std::floating_point T>
inline constexpr int pack_width = 1;

}  // namespace adjoin::detail
#endif
