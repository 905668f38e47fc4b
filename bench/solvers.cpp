// What a sparse Jacobian costs in forward passes, and the gradient through a solve in solves.
#include <adjoin/solvers.hpp>

#include "harness.hpp"

namespace bench {
namespace {

using namespace adjoin;

// Diffusion with a conductivity on each point, and zeros beyond the edges. It is symmetric and definite in u.
template <bool IsLinear>
struct Diffusion {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto u, auto k) const {
    const Index i = item.indices()[0];
    const Index j = item.indices()[1];
    auto sum = IsLinear ? 0.001 * u(i, j) : power<3>(u(i, j));
    const auto flow_to = [&](Index l, Index m) {
      const bool is_inside = l >= 0 && m >= 0 && l < u.extent(0) && m < u.extent(1);
      sum += is_inside ? (k(i, j) + k(l, m)) * (u(i, j) - u(l, m)) : k(i, j) * u(i, j);
    };
    flow_to(i - 1, j);
    flow_to(i + 1, j);
    flow_to(i, j - 1);
    flow_to(i, j + 1);
    y.store({i, j}, sum);
  }
};

Span<double, 2> square(Array<double>& array, Index side) { return {array.data(), side, side}; }

double dot(Queue& queue, const Array<double>& x, const Array<double>& y) {
  return adjoin::detail::Products<double>(queue).dot(read_only(x), read_only(y));
}

void stencil_jacobian(Queue& queue) {
  constexpr Index side = 1000;
  auto u = random_array<double>(queue, side * side, 1, -1, 1);
  auto k = random_array<double>(queue, side * side, 2, 1, 2);
  auto y = zeros<double>(queue, side * side);
  auto d_u = random_array<double>(queue, side * side, 3, -1, 1);
  auto d_y = zeros<double>(queue, side * side);
  const auto program = [&](auto& q) {
    launch(q, Diffusion<false>{}, NDRange{side, side}, square(y, side), read_only(square(u, side)),
           read_only(square(k, side)));
  };
  SparseMatrix<double> matrix(queue, jacobian_pattern(queue, program, y, u));
  const std::vector<double> ms =
      medians_ms(queue, {[&] { jvp(queue, program, Duplicated{y, d_y}, Duplicated{u, d_u}); },
                         [&] { sparse_jacobian(queue, program, matrix, y, u); }});
  const std::string work = "Jacobian of a 5-point stencil on 1,000 x 1,000 points";
  report(work, "one jvp", ms[0]);
  report(work, "adjoin", ms[1]);

  const auto starts = to_host(queue, matrix.row_starts());
  const auto columns = to_host(queue, matrix.column_indices());
  const auto values = to_host(queue, matrix.values());
  const auto direction = to_host(queue, d_u);
  std::vector<double> product(side * side);
  for (Index row = 0; row < side * side; ++row) {
    for (Index at = starts[row]; at < starts[row + 1]; ++at) product[row] += values[at] * direction[columns[at]];
  }
  require_close(work, product, to_host(queue, d_y), 1e-12);
}

// The solution is homogeneous of degree 1 in b, which checks the gradient.
void solve_gradient(Queue& queue) {
  constexpr Index side = on_gpu ? 2000 : 300;
  auto u = zeros<double>(queue, side * side);
  auto k = random_array<double>(queue, side * side, 2, 1, 2);
  auto b = random_array<double>(queue, side * side, 4, 0, 1);
  const auto seeds = random_array<double>(queue, side * side, 5, 0, 1);
  auto d_u = zeros<double>(queue, side * side);
  auto d_k = zeros<double>(queue, side * side);
  auto d_b = zeros<double>(queue, side * side);
  const auto multiply = [](auto& q, auto y, auto x, auto conductivity) {
    launch(q, Diffusion<true>{}, x.extents(), y, x, conductivity);
  };
  const auto program = [&](auto& q) {
    clear(q, u);
    solve_linear(q, multiply, square(u, side), b, ConjugateGradient{}, square(k, side));
  };
  const auto differentiate = [&] {
    copy(queue, d_u, seeds);
    clear(queue, d_k);
    clear(queue, d_b);
    vjp(queue, program, Duplicated{u, d_u}, Duplicated{k, d_k}, Duplicated{b, d_b});
  };
  const std::vector<double> ms = medians_ms(queue, {[&] { program(queue); }, differentiate});
  const std::string work =
      "a solve by conjugate gradients with its gradient, " + std::to_string(side * side) + " unknowns";
  report(work, "the solve itself", ms[0]);
  report(work, "adjoin", ms[1]);
  require_close(work, std::array{dot(queue, d_b, b)}, std::array{dot(queue, seeds, u)}, 1e-6);
}

void run(Queue& queue, const std::string& /*folder*/) {
  stencil_jacobian(queue);
  solve_gradient(queue);
}

const Suite suite("solvers", run);

}  // namespace
}  // namespace bench
