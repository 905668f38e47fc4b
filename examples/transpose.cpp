// Transposes a matrix whose sides are no multiples of the tile's.
#include "transpose.hpp"

#include "expect.hpp"

int main() try {
  constexpr std::size_t rows = 45;
  constexpr std::size_t columns = 70;
  std::vector<float> matrix(rows * columns);
  std::vector<float> expected(rows * columns);
  for (std::size_t k = 0; k < matrix.size(); ++k)
    matrix[k] = expected[k % columns * rows + k / columns] = static_cast<float>(k);

  adjoin::Queue queue;
  const auto from = adjoin::to_device(queue, matrix, rows, columns);
  adjoin::Array<float, 2> to(queue, columns, rows);
  transpose(queue, to, from);
  return expect("transpose", adjoin::to_host(queue, to), expected) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
