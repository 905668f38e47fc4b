// Counts the squares of the first integers, modulo 300.
#include "histogram.hpp"

#include "expect.hpp"

int main() try {
  std::vector<int> values;
  std::vector<unsigned> expected(300);
  for (int k = 0; k < 40000; ++k) ++expected[values.emplace_back(k * k % 300)];

  adjoin::Queue queue;
  const auto on_device = adjoin::to_device(queue, values);
  adjoin::Array<unsigned> counts(queue, expected.size());
  histogram(queue, counts, on_device);
  return expect("histogram", adjoin::to_host(queue, counts), expected) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
