// Finds the σ of a Lennard-Jones fluid from its radial distribution, by differentiating the simulation.
#include <numbers>

#include "../expect.hpp"
#include "argon.hpp"

using namespace adjoin;

namespace {

constexpr int side = 5;
constexpr Index atoms = side * side * side;
constexpr double box = side * Argon<double>::spacing;
constexpr Index bins = 30;
constexpr double width = 0.03;
constexpr Index steps_per_sample = 10;

// Shares a pair among three bins by a quadratic spline, so that the histogram is smooth in the positions.
struct RadialDistribution {
  static constexpr int tape_capacity = 96;

  ADJOIN_KERNEL void operator()(auto item, auto g, auto x, double weight) const {
    const auto pair = item.indices();
    if (pair[0] >= pair[1]) return;
    const auto apart = x[pair[0]] - x[pair[1]];
    const auto image = [&](int axis) ADJOIN_LAMBDA { return box * rint(stop_gradient(apart[axis]) / box); };
    const auto place = norm(apart - Vec3<double>{image(0), image(1), image(2)}) * (1 / width);
    const auto bin = static_cast<Index>(rint(stop_gradient(place)));
    if (bin < 2 || bin > bins - 2) return;
    const auto offset = place - static_cast<double>(bin);
    const auto per_shell = weight / (4 * std::numbers::pi * width * width * width * place * place);
    g.add(bin - 1, per_shell * power<2>(0.5 - offset) / 2);
    g.add(bin, per_shell * (0.75 - offset * offset));
    g.add(bin + 1, per_shell * power<2>(0.5 + offset) / 2);
  }
};

struct Misfit {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto loss, auto g, auto target) const {
    loss.add(power<2>(g[item.index()] - target[item.index()]));
  }
};

// Runs on, and stores the mean radial distribution in g.
void sample(auto& q, Argon<double>& argon, Array<double>& g, Index samples) {
  const double weight = 2 * box * box * box / static_cast<double>(atoms * atoms * samples);
  clear(q, g);
  argon.run(q, samples * steps_per_sample, [&argon, &g, weight](auto& on, Index done) {
    if (done % steps_per_sample == 0)
      launch(on, RadialDistribution{}, NDRange{atoms, atoms}, g, read_only(argon.x), weight);
  });
}

}  // namespace

int main() try {
  Queue queue;
  Argon<double> argon(queue, side);
  Array<double> target(queue, bins);
  sample(queue, argon, target, 100);  // The lattice melts.
  sample(queue, argon, target, 400);

  // A trajectory is chaotic, so each gradient comes from a short one, which starts where the last has ended. Such a
  // gradient is noisy, and the descent uses only its sign.
  Array<double> g(queue, bins);
  Array<double> loss(queue, 1);
  Array<double> slope(queue, 1);
  double sigma = 0.31;
  double step = 0.007;
  for (int round = 0; round < 25; ++round, step *= 0.87) {
    fill(queue, argon.sigma, sigma);
    clear(queue, loss);
    const auto program = [&](auto& q) {
      sample(q, argon, g, 15);
      launch(q, Misfit{}, bins, sum_into(loss), read_only(g), inactive(read_only(target)));
    };
    gradient(queue, program, loss, Duplicated{argon.sigma, slope});
    std::printf("sigma %.4f nm, loss %.4f\n", sigma, to_host(queue, loss)[0]);
    sigma -= std::copysign(step, to_host(queue, slope)[0]);
  }
  return expect<double>("sigma", {sigma}, {0.34}, 0.003) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
