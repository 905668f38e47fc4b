// Packs: several reals that one vector instruction of the host works on. On a GPU the lanes are threads instead.
//
// `Pack` and `Mask`, the result of comparing packs, are defined in host_pack.hpp; read that first. pack_math.hpp has
// their elementary functions. A pack counts as a plain scalar, so generic code and its derivatives run on it unchanged.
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
