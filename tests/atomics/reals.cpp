// The matrix of operations on floating-point numbers, and on values made of them.
#include "matrix.hpp"

namespace adjoin {
namespace {

using Float3 = Vec<float, 3>;
using Float4 = Vec<float, 4>;
using WideDual = Dual<float, 8>;

TEMPLATE_TEST_CASE("every operation on reals", "", Half, BFloat16, float, double, Complex<float>, Complex<double>,
                   Float3, Float4, Dual<float>, Dual<double>, WideDual) {
  test::check_matrix<TestType>();
}

}  // namespace
}  // namespace adjoin
