// An ordinary kernel with a loop, and its gradient: where planets are on their orbits, as their eccentricities change.
#include <adjoin/ad.hpp>
#include <numbers>

#include "expect.hpp"

using namespace adjoin;

// Solves Kepler's equation x - e sin x = time for each orbit, by Newton's method.
struct Kepler {
  ADJOIN_KERNEL void operator()(auto item, auto anomaly, auto eccentricity, double time) const {
    const auto e = eccentricity[item.index()];
    real_t<decltype(eccentricity)> x = time;
    while (abs(x - e * sin(x) - time) > 1e-14) x -= (x - e * sin(x) - time) / (1 - e * cos(x));
    anomaly.store(item.index(), x);
  }
};

// At this time the solutions are π/2 and π/3, and their derivatives sin x / (1 - e cos x).
int main() try {
  using std::numbers::pi;
  using std::numbers::sqrt3;
  constexpr double time = 1;
  const std::vector<double> e{pi / 2 - time, (pi / 3 - time) * 2 / sqrt3};
  Queue queue;
  const auto eccentricity = to_device(queue, e);
  auto anomaly = zeros<double>(queue, 2);
  auto seeds = to_device<double>(queue, {1, 1});
  auto gradient = zeros<double>(queue, 2);
  const Index orbits = eccentricity.size();

  launch(queue, Kepler{}, orbits, anomaly, eccentricity, time);
  reverse(queue, Kepler{}, orbits, Duplicated{anomaly, seeds}, Duplicated{eccentricity, gradient}, time);

  return expect("anomalies", to_host(queue, anomaly), {pi / 2, pi / 3}, 1e-12) &&
                 expect("gradient", to_host(queue, gradient), {1, sqrt3 / (2 - e[1])}, 1e-12)
             ? 0
             : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
