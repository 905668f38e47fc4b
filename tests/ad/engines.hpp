// The tests of derivatives are built twice where there is a generator: with it, and with the tape alone.
#pragma once

#include <adjoin/ad.hpp>

namespace adjoin::test {

#ifdef ADJOIN_DETAIL_GENERATE
inline constexpr bool has_generator = true;
#else
inline constexpr bool has_generator = false;
#endif

// What the reverse of an item's kernel must run on in this build.
inline constexpr ReverseEngine usual_engine = has_generator ? ReverseEngine::generated : ReverseEngine::tape;

}  // namespace adjoin::test
