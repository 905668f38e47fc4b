// Multiplies matrices whose sides are no multiples of the tile's.
#include "matrix_product.hpp"

#include "expect.hpp"

int main() try {
  constexpr std::size_t rows = 19;
  constexpr std::size_t inner = 37;
  constexpr std::size_t columns = 21;
  std::vector<float> left(rows * inner);
  std::vector<float> right(inner * columns);
  std::vector<float> expected(rows * columns);
  for (std::size_t k = 0; k < left.size(); ++k) left[k] = static_cast<float>(k % 7) - 3;
  for (std::size_t k = 0; k < right.size(); ++k) right[k] = static_cast<float>(k % 5) - 1;
  for (std::size_t at = 0; at < expected.size(); ++at) {
    for (std::size_t k = 0; k < inner; ++k)
      expected[at] += left[at / columns * inner + k] * right[k * columns + at % columns];
  }

  adjoin::Queue queue;
  const auto a = adjoin::to_device(queue, left, rows, inner);
  const auto b = adjoin::to_device(queue, right, inner, columns);
  adjoin::Array<float, 2> c(queue, rows, columns);
  const auto tile = adjoin::local<float, MatrixProduct::side, MatrixProduct::side>();
  adjoin::launch(queue, MatrixProduct{}, MatrixProduct::range(rows, columns), c, a, b, tile, tile);
  return expect("product", adjoin::to_host(queue, c), expected) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
