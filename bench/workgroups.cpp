// What the gradients of workgroup kernels cost, beside the kernels themselves.
#include <numeric>

#include "../examples/matrix_product.hpp"
#include "group_kernels.hpp"
#include "harness.hpp"

namespace bench {
namespace {

using namespace adjoin;

void report_gradient(Queue& queue, const std::string& work, const std::function<void()>& kernel,
                     const std::function<void()>& gradient) {
  const std::vector<double> ms = medians_ms(queue, {kernel, gradient});
  report(work, "the kernel itself", ms[0]);
  report(work, "adjoin", ms[1]);
}

// The seed is stored anew for each call, since the adjoint consumes it.
template <class Kernel>
std::vector<double> product_gradient(Queue& queue, const std::string& name, Index n) {
  auto storage = random_array<float>(queue, 7 * n * n, 1, -1, 1);
  const auto matrix = [&](int k) { return Span<float, 2>(storage.data() + k * n * n, n, n); };
  const auto gradients = storage.span().rows(4 * n * n, 2 * n * n);
  const auto tile = local<float, MatrixProduct::side, MatrixProduct::side>();
  const auto range = MatrixProduct::range(n, n);
  const auto c = matrix(0);
  const auto a = read_only(matrix(1));
  const auto b = read_only(matrix(2));
  report_gradient(
      queue, "matrix product, " + name + ", n = " + std::to_string(n),
      [&] { launch(queue, Kernel{}, range, c, a, b, tile, tile); },
      [&] {
        copy(queue, matrix(3), matrix(6));
        clear(queue, gradients);
        reverse(queue, Kernel{}, range, Duplicated{c, matrix(3)}, Duplicated{a, matrix(4)}, Duplicated{b, matrix(5)},
                tile, tile);
      });
  return reals_of(queue, gradients);
}

// The kernel takes its output, its input and then its local arrays. The gradient must give the derivative that forward
// mode finds along the gradient itself.
template <class Kernel, class Output, class Input, class... Locals>
void measure(Queue& queue, const std::string& work, const Kernel& kernel, Index range,
             const std::array<Output, 3>& outputs, const std::array<Input, 2>& inputs, const Locals&... locals) {
  const Output y = outputs[0];
  const Output d_y = outputs[1];
  const Output seeds = outputs[2];
  const auto x = read_only(inputs[0]);
  const Input d_x = inputs[1];
  report_gradient(
      queue, work, [&] { launch(queue, kernel, range, y, x, locals...); },
      [&] {
        copy(queue, d_y, seeds);
        clear(queue, d_x);
        reverse(queue, kernel, range, Duplicated{y, d_y}, Duplicated{x, d_x}, locals...);
      });
  forward(queue, kernel, range, Duplicated{y, d_y}, Duplicated{x, read_only(d_x)}, locals...);
  const auto dot = [&](const auto& left, const auto& right) {
    const std::vector<double> first = reals_of(queue, left);
    return std::array{std::inner_product(first.begin(), first.end(), reals_of(queue, right).begin(), 0.0)};
  };
  require_close(work, dot(d_x, d_x), dot(d_y, seeds), 1e-4);
}

void bodies(Queue& queue, Index count) {
  using Body = Vec<float, 4>;
  auto x = random_array<Body>(queue, 2 * count, 1, 0, 4);
  auto y = random_array<float>(queue, 3 * count, 2, 0.5, 1.5);
  const auto part = [&](auto& array, int k) { return array.span().rows(k * count, count); };
  measure(queue, "tiled N-body sum, n = " + std::to_string(count), TiledBodies{}, count,
          std::array{part(y, 0), part(y, 1), part(y, 2)}, std::array{part(x, 0), part(x, 1)},
          local<Body, TiledBodies::group_shape>());
}

void softmax(Queue& queue, Index rows, Index columns) {
  auto storage = random_array<float>(queue, 5 * rows * columns, 1, -2, 2);
  const auto matrix = [&](int k) { return Span<float, 2>(storage.data() + k * rows * columns, rows, columns); };
  measure(queue, "row softmax, " + std::to_string(rows) + " rows of " + std::to_string(columns), RowSoftmax{},
          RowSoftmax::range(rows), std::array{matrix(0), matrix(1), matrix(2)}, std::array{matrix(3), matrix(4)});
}

void run(Queue& queue, const std::string& /*folder*/) {
  constexpr Index side = on_gpu ? 2048 : 256;
  require_close("matrix product gradient", product_gradient<MatrixProduct>(queue, "no rule", side),
                product_gradient<MatrixProductWithRule>(queue, "with its rule", side), 1e-5);
  bodies(queue, on_gpu ? 131072 : 4096);
  softmax(queue, on_gpu ? 16384 : 1024, 1024);
}

const Suite suite("workgroups", run);

}  // namespace
}  // namespace bench
