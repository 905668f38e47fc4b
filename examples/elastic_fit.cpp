// Fits the stiffness of an elastic beam to its sag, through its equilibrium on tetrahedra.
//
// The beam is fixed at one end and bends under its own weight. Its two halves have different moduli, which are found
// from the positions of its nodes. Each evaluation solves for the equilibrium, and its gradient costs one linear solve.
#include <adjoin/matrix.hpp>
#include <adjoin/solvers.hpp>
#include <algorithm>
#include <cstdio>

using namespace adjoin;
using Point = Vec3<double>;

struct Tetrahedron {
  Vec<int, 4> nodes;  // A node that is fixed has a negative number.
  int half;
  Mat<double, 3> inverse_edges;  // At rest.
};

// The energy of a neo-Hookean solid whose two Lamé moduli are equal, and that of its weight.
struct Energy {
  ADJOIN_KERNEL void operator()(auto item, auto energy, auto displacements, auto log_moduli, auto mesh) const {
    constexpr double volume = 1.0 / 6;
    constexpr double weight = 0.002;
    const Tetrahedron cell = mesh[item.index()];
    Vec<Vec3<real_t<decltype(displacements)>>, 4> u{};
    unrolled<4>([&](int k) ADJOIN_LAMBDA {
      if (cell.nodes[k] >= 0) u[k] = displacements[cell.nodes[k]];
    });
    const auto f =
        Mat<double, 3>::identity() + from_columns(u[1] - u[0], u[2] - u[0], u[3] - u[0]) * cell.inverse_edges;
    const auto log_volume = adjoin::log(determinant(f));
    const auto density =
        adjoin::exp(log_moduli[cell.half]) * ((dot(f, f) - 3) / 2 - log_volume + log_volume * log_volume / 2);
    energy.add(volume * (density + weight * (u[0][2] + u[1][2] + u[2][2] + u[3][2]) / 4));
  }
};

struct Misfit {
  ADJOIN_KERNEL void operator()(auto item, auto loss, auto displacements, auto measured) const {
    loss.add(norm2(displacements[item.index()] - measured[item.index()]));
  }
};

constexpr int length = 4;

// A row of unit cubes, each cut into six. The four nodes at x = 0 are fixed.
std::vector<Tetrahedron> beam() {
  std::vector<Tetrahedron> mesh;
  for (int cube = 0; cube < length; ++cube) {
    std::array axes{0, 1, 2};
    do {
      Tetrahedron cell{.nodes = {}, .half = 2 * cube / length, .inverse_edges = {}};
      Vec3<int> corner{cube, 0, 0};
      Mat<double, 3> edges{};
      for (int k = 0; k < 4; ++k) {
        if (k > 0) ++corner[axes[k - 1]];
        if (k > 0) edges[k - 1] = convert<Point>(corner - Vec3<int>{cube, 0, 0});
        cell.nodes[k] = 4 * (corner[0] - 1) + 2 * corner[1] + corner[2];
      }
      cell.inverse_edges = inverse(transpose(edges));
      mesh.push_back(cell);
    } while (std::ranges::next_permutation(axes).found);
  }
  return mesh;
}

int main() try {
  Queue queue;
  const auto mesh = to_device(queue, beam());
  auto displacements = zeros<Point>(queue, 4 * length);
  auto measured = zeros<Point>(queue, 4 * length);
  auto log_moduli = to_device<double>(queue, {std::log(3.0), std::log(0.5)});
  auto loss = zeros<double>(queue, 1);

  // The residual is the gradient of the energy, so its Jacobian is symmetric.
  const auto forces = [](auto& q, auto residual, auto u, auto moduli, auto cells) {
    auto energy = zeros<double>(q, 1);
    reverse(q, Energy{}, cells.size(), Duplicated{sum_into(energy), 1.0}, Duplicated{u, residual}, moduli, cells);
  };
  const auto settle = [&](auto& q) { solve_root(q, forces, displacements, Newton{}, log_moduli, mesh); };
  settle(queue);
  copy(queue, measured, displacements);

  const auto program = [&](auto& q) {
    settle(q);
    clear(q, loss);
    launch(q, Misfit{}, measured.size(), sum_into(loss), read_only(displacements), read_only(measured));
  };
  auto slopes = zeros<double>(queue, 2);
  const auto gradient_at = [&](const Vec<double, 2>& guess) {
    copy(queue, log_moduli, std::vector{guess[0], guess[1]});
    gradient(queue, program, loss, Duplicated{log_moduli, slopes});
    const std::vector<double> found = to_host(queue, slopes);
    return Vec{found[0], found[1]};
  };

  // The method of Broyden, Fletcher, Goldfarb and Shanno, with steps of limited length.
  Vec<double, 2> guess{0, 0};
  Vec<double, 2> slope = gradient_at(guess);
  auto curvature = Mat<double, 2>::identity();
  for (int iteration = 0; iteration < 60 && norm(slope) > 1e-9; ++iteration) {
    auto step = -solve(curvature, slope);
    step *= std::min(1.0, 0.5 / norm(step));
    guess += step;
    const auto change = gradient_at(guess) - slope;
    slope += change;
    const auto expected = curvature * step;
    if (dot(change, step) > 0)
      curvature += outer(change, change) / dot(change, step) - outer(expected, expected) / dot(expected, step);
  }
  std::printf("moduli %.4f and %.4f\n", std::exp(guess[0]), std::exp(guess[1]));
  return std::abs(std::exp(guess[0]) - 3) < 1e-3 && std::abs(std::exp(guess[1]) - 0.5) < 1e-3 ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
