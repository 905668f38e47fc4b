// `std::numeric_limits` of every scalar that stands in for a plain real. The primary template would give zeros.
#pragma once

#include <adjoin/ad/scalars/chain.hpp>
#include <limits>

namespace adjoin::detail {

template <class R>
using PlainLimits = std::numeric_limits<Lane<Plain<R>>>;

}  // namespace adjoin::detail

/// The limits of the plain real, as constants, so that a kernel computes the same with and without derivatives.
template <class R>
  requires adjoin::Differentiable<R> || adjoin::detail::Packed<R>
struct std::numeric_limits<R> : adjoin::detail::PlainLimits<R> {
#define ADJOIN_DETAIL_LIMIT(name) \
  ADJOIN_INLINE static constexpr R name() noexcept { return R(adjoin::detail::PlainLimits<R>::name()); }

  ADJOIN_DETAIL_LIMIT(min)
  ADJOIN_DETAIL_LIMIT(max)
  ADJOIN_DETAIL_LIMIT(lowest)
  ADJOIN_DETAIL_LIMIT(epsilon)
  ADJOIN_DETAIL_LIMIT(round_error)
  ADJOIN_DETAIL_LIMIT(infinity)
  ADJOIN_DETAIL_LIMIT(quiet_NaN)
  ADJOIN_DETAIL_LIMIT(signaling_NaN)
  ADJOIN_DETAIL_LIMIT(denorm_min)
  ADJOIN_DETAIL_NOT_FOR_CUDA_MATH
#undef ADJOIN_DETAIL_LIMIT
};
