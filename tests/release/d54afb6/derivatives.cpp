// Derivatives of launches and of programs, and scatter and gather.
#include <adjoin/ad.hpp>
#include <adjoin/scatter.hpp>

#include "expect.hpp"

using namespace adjoin;

struct Diffuse {
  static constexpr int tape_capacity = 64;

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

// Finds the diffusivity that turns one temperature profile into another.
bool diffusion(Queue& queue) {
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
  return stepped && reversed && expect("the rate", to_host(queue, rate), {0.05}, 1e-9);
}

// A rule of the user's own.
template <RealNumber R>
ADJOIN_INLINE R softplus(const R& x) {
  if constexpr (Differentiable<R>) {
    return chain(softplus(primal(x)), partial(x, 1 / (1 + exp(-primal(x)))));
  } else {
    return log1p(exp(x));
  }
}

struct Neighbors {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const {
    if (item.index() > 0) sum.add(x[item.index() - 1] * x[item.index()]);
  }
};

bool modes(Queue& queue) {
  const auto [y, slope] = value_and_derivative([](const auto& x) { return softplus(x); }, 0.0);
  const auto [z, by_a, by_b] = value_and_gradient([](const auto& a, const auto& b) { return a * a * b; }, 3.0, 2.0);
  bool right = expect<double>("small functions", {y, slope, z, by_a, by_b}, {std::log(2.0), 0.5, 18, 12, 9}, 1e-15);

  const auto x = to_device<double>(queue, {2, 3, 5});
  const auto direction = to_device<double>(queue, {1, 10, 100});
  auto sum = zeros<double>(queue, 1);
  auto d_sum = zeros<double>(queue, 1);
  forward(queue, Neighbors{}, 3, Duplicated{sum_into(sum), d_sum}, Duplicated{x, direction});
  right &= expect<double>("forward", {to_host(queue, sum)[0], to_host(queue, d_sum)[0]}, {21, 373});

  auto d_x = zeros<double>(queue, 3);
  reverse(queue, Neighbors{}, 3, Duplicated{sum_into(sum), 1.0}, Duplicated{stencil<Star<1>>(x), d_x});
  return expect<double>("a stencil", to_host(queue, d_x), {3, 7, 3}) && right;
}

bool scatters(Queue& queue) {
  const auto source = to_device<double>(queue, {1, 2, 3, 4});
  const auto indices = to_device<int>(queue, {2, 0, 2, 0});
  const auto sums = scatter(queue, Sum{}, source, indices, {.size = 4});
  const bool summed = expect<double>("scatter", to_host(queue, sums), {6, 0, 4, 0});

  const ScatterPlan plan(queue, indices, 3);
  auto largest = to_device<double>(queue, {0, 7, 9});
  scatter_into(queue, Max{}, largest, source, plan);
  return expect<double>("scatter with a plan", to_host(queue, largest), {4, 7, 9}) && summed;
}

struct SumOfSquares {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto loss, auto y) const { loss.add(power<2>(y[item.indices()])); }
};

bool hessian_of_gather(Queue& queue) {
  auto x = to_device(queue, std::vector<double>(15, 0.5), 3, 5);
  const auto indices = to_device<int>(queue, {0, 1, 2, 1, 0, 2, 1, 0, 2, 1});
  auto loss = zeros<double>(queue, 1);
  const auto program = [&](auto& q) {
    const auto y = gather(q, x, indices);
    launch(q, SumOfSquares{}, y.extents(), sum_into(loss), y);
  };
  const Matrix second = hessian(queue, program, loss, x);

  // Twice the number of times that each row is gathered, on the diagonal.
  std::vector<double> expected(15 * 15);
  for (int i = 0; i < 15; ++i) expected[i * 15 + i] = i / 5 == 1 ? 8 : 6;
  return expect("Hessian", second.values, expected);
}

int main() try {
  Queue queue;
  bool right = diffusion(queue);
  right &= modes(queue);
  right &= scatters(queue);
  right &= hessian_of_gather(queue);
  return right ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
