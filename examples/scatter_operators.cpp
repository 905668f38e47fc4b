// A scatter with each operator, and with a function of one's own.
#include <adjoin/scatter.hpp>

#include "expect.hpp"

using namespace adjoin;

struct TripleAndAdd {
  ADJOIN_INLINE std::uint32_t operator()(std::uint32_t a, std::uint32_t x) const { return 3 * a + x; }
};

int main() try {
  Queue queue;
  const auto source = to_device(queue, std::vector<float>(12, 1), 3, 4);
  const auto indices = to_device(queue, std::vector{0, 1, 2, 3, 3, 2, 1, 0, 2, 4, 4, 2}, 3, 4);
  bool right = true;
  const auto check = [&](const char* name, auto op, const std::vector<float>& expected) {
    right = expect(name, to_host(queue, scatter(queue, op, source, indices)), expected) && right;
  };
  const std::vector<float> ones(5, 1);
  check("sum", Sum{}, {2, 2, 4, 2, 2});
  check("difference", Difference{}, {-2, -2, -4, -2, -2});
  check("product", Product{}, ones);
  check("quotient", Quotient{}, ones);
  check("min", Min{}, ones);
  check("max", Max{}, ones);
  check("mean", Mean{}, ones);

  // Each of a million rows applies the function to one cell, as a whole.
  constexpr int count = 1'000'000;
  auto cell = zeros<std::uint32_t>(queue, 1);
  scatter_into(queue, TripleAndAdd{}, cell, to_device(queue, std::vector<std::uint32_t>(count, 1)),
               zeros<int>(queue, count));
  return expect<std::uint32_t>("3a + 1", to_host(queue, cell), {1931530880}) && right ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
