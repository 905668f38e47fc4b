// 16-bit floats against their definition.
#include <adjoin/core/half.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

// The value of a finite, positive pattern, by the formula of IEEE 754.
template <class T>
double by_definition(int pattern) {
  constexpr int mantissa_bits = T::digits - 1;
  constexpr int bias = (1 << (14 - mantissa_bits)) - 1;
  const int exponent = pattern >> mantissa_bits;
  const int mantissa = (pattern & ((1 << mantissa_bits) - 1)) + (exponent > 0 ? 1 << mantissa_bits : 0);
  return std::ldexp(mantissa, std::max(exponent, 1) - bias - mantissa_bits);
}

TEMPLATE_TEST_CASE("every 16-bit pattern widens exactly, and midpoints round to even", "", Half, BFloat16) {
  const int infinity = 0x7fff >> (TestType::digits - 1) << (TestType::digits - 1);
  int wrong = 0;
  for (int pattern = 0; pattern < infinity; ++pattern) {
    const double value = by_definition<TestType>(pattern);
    const double middle = (value + by_definition<TestType>(pattern + 1)) / 2;
    const bool right = static_cast<double>(TestType::from_bits(pattern)) == value && TestType(value).bits == pattern &&
                       TestType(-value).bits == (pattern | 0x8000) && TestType(middle).bits == pattern + pattern % 2 &&
                       TestType(std::nextafter(middle, 0.0)).bits == pattern &&
                       TestType(std::nextafter(middle, 1e300)).bits == pattern + 1;
    wrong += right ? 0 : 1;
  }
  CHECK(wrong == 0);
  CHECK(TestType(1e300).bits == infinity);
  CHECK(std::isinf(static_cast<float>(TestType::from_bits(infinity))));
  CHECK(std::isnan(static_cast<float>(TestType(NAN))));
}

}  // namespace
}  // namespace adjoin
