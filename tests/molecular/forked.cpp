// The mesh's transform, whose threads are FFTW's, in a forked child.
#include <adjoin/backends/algorithms/fft.hpp>

#include "../backends/child.hpp"
#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

constexpr int side = 32;
constexpr int points = side * side * side;

// Neither direction is normalised, so there and back multiplies a constant by the number of points.
bool transforms_rightly(detail::RealFft<double>& fft) {
  const std::vector<double> ones(points, 1);
  copy(queue(), fft.grids(), ones);
  fft.forward(queue());
  fft.backward(queue());
  return to_host(queue(), fft.grids()) == std::vector<double>(points, points);
}

TEST_CASE("a forked child runs its parent's transform, and plans its own") {
  if (on_gpu) SKIP("a forked child cannot use a GPU");
  detail::RealFft<double> inherited(queue(), {side, side, side}, 1, false);
  REQUIRE(transforms_rightly(inherited));
  CHECK(test::holds_in_child([&] {
    detail::RealFft<double> planned(queue(), {side, side, side}, 1, false);
    return transforms_rightly(inherited) && transforms_rightly(planned);
  }));
}

}  // namespace
}  // namespace adjoin
