// The program of docs/tutorial.md: it finds the diffusivity that turns one temperature profile into another.
#include <adjoin/ad.hpp>

#include "expect.hpp"

using namespace adjoin;

struct Diffuse {
  ADJOIN_KERNEL void operator()(auto item, auto next, auto u, auto rate) const {
    const Index i = item.index();
    const Index n = u.size();
    next.store(i, u[i] + rate[0] * (u[(i + n - 1) % n] - 2 * u[i] + u[(i + 1) % n]));
  }
};

struct Misfit {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto loss, auto u, auto target) const {
    loss.add(power<2>(u[item.index()] - target[item.index()]));
  }
};

int main() try {
  Queue queue;
  const auto start = to_device<double>(queue, {2, 0, -2, 0});
  auto rate = to_device<double>(queue, {0.1});
  Array<double> next(queue, 4);
  launch(queue, Diffuse{}, 4, own(next), start, read_only(rate));
  const bool stepped = expect("one step", to_host(queue, next), {1.6, 0, -1.6, 0}, 1e-14);

  auto d_next = to_device<double>(queue, {1, 0, 0, 0});
  auto d_rate = zeros<double>(queue, 1);
  reverse(queue, Diffuse{}, 4, Duplicated{own(next), d_next}, start, Duplicated{uniform(read_only(rate)), d_rate});
  const bool reversed = expect("its slope", to_host(queue, d_rate), {-4});

  // Each step multiplies this profile by 1 - 2 rate, so the target is that of a rate of 0.05.
  const double height = 2 * std::pow(0.9, 9);
  const auto target = to_device<double>(queue, {height, 0, -height, 0});
  auto loss = zeros<double>(queue, 1);
  const auto program = [&](auto& q) {
    auto u = zeros<double>(q, 4);
    copy(q, u, start);
    checkpointed(q, 9, [&, now = u.span()](auto& on, Index /*step*/) {
      launch(on, Diffuse{}, 4, own(next), read_only(now), uniform(read_only(rate)));
      copy(on, now, next);
    });
    launch(q, Misfit{}, 4, sum_into(loss), read_only(u), target);
  };

  const GradientCheck check = check_gradient(queue, program, loss, rate);
  if (!check.passed) throw Error(check.message);

  for (int iteration = 0; iteration < 60; ++iteration) {
    gradient(queue, program, loss, Duplicated{rate, d_rate});
    rate = to_device(queue, {to_host(queue, rate)[0] - 0.001 * to_host(queue, d_rate)[0]});
  }
  return stepped && reversed && expect("the rate", to_host(queue, rate), {0.05}, 1e-9) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
