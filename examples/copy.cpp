// The smallest kernel: copy one array into another.
#include <adjoin/kernel.hpp>
#include <numeric>

#include "expect.hpp"

struct Copy {
  ADJOIN_KERNEL void operator()(auto item, auto to, auto from) const {
    const auto i = item.index();
    to.store(i, from[i]);
    if (i == from.size() - 1) adjoin::print("item %d copies %g\n", static_cast<int>(i), from[i]);
  }
};

int main() try {
  std::vector<float> values(1000);
  std::iota(values.begin(), values.end(), 0.0F);

  adjoin::Queue queue;
  const auto from = adjoin::to_device(queue, values);
  adjoin::Array<float> to(queue, from.size());
  adjoin::launch(queue, Copy{}, from.size(), to, from);
  return expect("copy", adjoin::to_host(queue, to), values) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
