// A kernel and its gradient: the energy of a chain of springs.
#include <adjoin/ad.hpp>

#include "expect.hpp"

using namespace adjoin;

struct Springs {
  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x) const {
    const auto stretch = x[item.index() + 1] - x[item.index()] - 1;
    energy.add(stretch * stretch / 2);
  }
};

int main() try {
  Queue queue;
  const auto x = to_device<double>(queue, {0, 2, 5});
  auto energy = zeros<double>(queue, 1);
  auto gradient = zeros<double>(queue, 3);
  launch(queue, Springs{}, 2, sum_into(energy), x);
  reverse(queue, Springs{}, 2, Duplicated{sum_into(energy), 1.0}, Duplicated{x, gradient});
  return expect("energy", to_host(queue, energy), {2.5}) && expect("gradient", to_host(queue, gradient), {-1, -1, 2})
             ? 0
             : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
