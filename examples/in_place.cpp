// Reverse mode of a host function that updates an array in place.
#include <adjoin/ad.hpp>

#include "expect.hpp"

using namespace adjoin;

struct ScaledSquare {
  ADJOIN_KERNEL void operator()(auto item, auto x, auto c) const {
    const Index i = item.index();
    x.store(i, c[i] * power<2>(x[i]));
  }
};

int main() try {
  Queue queue;
  auto x = to_device(queue, std::vector<double>(64, 1));
  auto d_x = to_device(queue, std::vector<double>(64, 1));
  const auto program = [&](auto& q) {
    launch(q, ScaledSquare{}, 64, own(x), iota(1, 64));
    q.synchronize();
  };
  vjp(queue, program, Duplicated{x, d_x});

  std::vector<double> values;
  std::vector<double> slopes;
  for (int i = 0; i < 64; ++i) slopes.push_back(2 * values.emplace_back(i + 1));
  return expect("x", to_host(queue, x), values) && expect("dx", to_host(queue, d_x), slopes) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
