// The Hessian of the sum of squares of a gather, by forward over reverse.
#include <adjoin/scatter.hpp>

#include "expect.hpp"

using namespace adjoin;

struct SumOfSquares {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto loss, auto y) const { loss.add(power<2>(y[item.indices()])); }
};

int main() try {
  Queue queue;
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
  return expect("Hessian", second.values, expected) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
