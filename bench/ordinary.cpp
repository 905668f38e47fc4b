// The adjoints of ordinary kernels, against their own forward runs. Each gradient is checked by finite differences.
#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>
#include <random>

#include "harder_kernels.hpp"
#include "harness.hpp"
#include "ordinary_kernels.hpp"

namespace bench::ordinary {
namespace {

constexpr int scale = on_gpu ? 64 : 1;

class Cases {
 public:
  Cases(Queue& queue, std::string folder) : queue_(queue), folder_(std::move(folder)) {}

  void lattice() {
    constexpr Lbm kernel{.nx = 64, .ny = 32, .nz = 16 * scale, .omega = 1.6F};
    constexpr int count = kernel.nx * kernel.ny * kernel.nz;
    std::vector<int> walls(count);
    for (int cell = 0; cell < count; ++cell) walls[cell] = cell / kernel.nx % kernel.ny == 0 ? 1 : 0;
    measure("lbm19", kernel, count, 19 * count, randoms(19 * count, 0.04, 0.06), 1e-3F, walls);
  }

  void tetrahedra() {
    constexpr int side = 32;
    constexpr int height = 16 * scale;
    constexpr std::array strides{1, side + 1, (side + 1) * (side + 1)};
    std::vector<float> rest;
    std::vector<int> corners;
    for (int node = 0; node < strides[2] * (height + 1); ++node) {
      const std::array at{node % strides[1], node / strides[1] % strides[1], node / strides[2]};
      rest.insert(rest.end(), at.begin(), at.end());
      std::array axes{0, 1, 2};
      if (at[0] == side || at[1] == side || at[2] == height) continue;
      do {
        corners.push_back(node);
        for (const int axis : axes) corners.push_back(corners.back() + strides[axis]);
      } while (std::ranges::next_permutation(axes).found);
    }
    auto x = randoms(std::ssize(rest), -0.1, 0.1);
    std::ranges::transform(x, rest, x.begin(), std::plus{});
    const Index count = std::ssize(corners) / 4;
    measure("fem", Fem{1, 2}, count, count, x, 1e-2F, rest, corners);
    hessian_product(count, x, rest, corners);
  }

  void cross_sections() {
    constexpr int nuclides = 34;
    constexpr int points = 11303;
    constexpr int count = 16384 * scale;
    auto grid = randoms(nuclides * points, 0, 0.5);
    for (int k = 0; k < nuclides * points; ++k) grid[k] = (static_cast<float>(k % points) + grid[k]) / (points - 1);
    constexpr std::array sizes{34, 5, 4, 4, 27, 21, 9};
    std::vector<int> materials(count);
    std::ranges::generate(materials, [&] { return sizes[engine_() % sizes.size()]; });
    measure("xsbench", Xs{points}, count, 5 * count, randoms(5 * nuclides * points, 0, 1), 1e-1F, grid,
            randoms(count, 0.01, 0.99), materials);
  }

  void sparse_product() {
    constexpr int side = 32;
    constexpr int count = side * side * 16 * scale;
    std::vector<int> rows{0};
    std::vector<int> columns;
    for (int i = 0; i < count; ++i) {
      for (int k = 0; k < 27; ++k) {
        const int j = i + ((k / 9 - 1) * side + k / 3 % 3 - 1) * side + k % 3 - 1;
        if (j >= 0 && j < count) columns.push_back(j);
      }
      rows.push_back(static_cast<int>(columns.size()));
    }
    measure("spmv", Spmv{}, count, count, randoms(count, -1, 1), 1e-1F, randoms(std::ssize(columns), -1, 1), columns,
            rows);
  }

  void spheres() {
    constexpr int count = 16384 * scale;
    std::vector<int> counts(count);
    std::vector<int> neighbors(64 * count);
    std::ranges::generate(counts, [&] { return 32 + engine_() % 33; });
    for (int k = 0; k < 64 * count; ++k) neighbors[k] = static_cast<int>((k + 1 + engine_() % 499) % count);
    measure("spheres", Spheres{}, count, count, randoms(4 * count, 0, 1.5), 1e-3F, counts, neighbors);
  }

  void those_without_a_mesh() {
    constexpr Index few = 4096 * scale;
    constexpr Index many = 32768 * scale;
    measure<true>("bloch", Bloch{100, 0.02F}, few, 3 * few, randoms(200, 0.2, 1), 1e-2F, randoms(few, -2, 2));
    measure("newton", Newton{}, 4 * many, 4 * many, randoms(8 * many, 0.1, 0.7), 1e-2F);
    measure<true>("mlp", Mlp{}, many, 4 * many, randoms(144, -0.5, 0.5), 2e-3F, randoms(4 * many, -1, 1));
    measure("softmax", Softmax{16}, many, 16 * many, randoms(16 * many, -2, 2), 1e-2F);
    measure("tridiagonal", Tridiagonal{48}, few, 48 * few, randoms(96 * few, 2.5, 4), 1e-2F);
    measure("adaptive step", AdaptiveStep{2}, 4 * few, 8 * few, randoms(12 * few, 0.5, 1.5), 1e-2F);
    measure("all pairs", AllPairs{1024}, few, few, randoms(4 * few, 0, 2), 1e-2F);
    measure("interpolation", Interpolate{}, 8 * many, 8 * many, randoms(64, -1, 1), 1e-1F, randoms(8 * many, 0, 0.999));
  }

 private:
  std::vector<float> randoms(Index count, double low, double high) {
    std::uniform_real_distribution<float> distribution(static_cast<float>(low), static_cast<float>(high));
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return distribution(engine_); });
    return values;
  }

  template <class T>
  void save_words(const std::string& name, const std::vector<T>& values) const {
    std::ofstream file(folder_ + "/" + name, std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * std::streamsize{sizeof(T)});
  }

  // `reverse` waits for the queue, so each of the calls that it is set against does too.
  std::vector<double> waiting_ms(const std::vector<std::function<void()>>& contenders) {
    std::vector<std::function<void()>> waiting;
    for (const auto& contender : contenders) waiting.emplace_back([&] { contender(), queue_.synchronize(); });
    return medians_ms(queue_, waiting);
  }

  // The kernel takes its output, its input, and then the constants.
  template <bool IsUniform = false, class Kernel, class... T>
  void measure(const std::string& name, const Kernel& kernel, Index count, Index outputs,
               const std::vector<float>& start, float step, const std::vector<T>&... constants) {
    const std::vector<float> seeds = randoms(outputs, 0, 1);
    auto x = to_device(queue_, start);
    auto y = zeros<float>(queue_, outputs);
    auto d_x = zeros<float>(queue_, x.size());
    const auto d_y = to_device(queue_, seeds);
    const std::tuple arrays{to_device(queue_, constants)...};
    const auto input = [&] {
      if constexpr (IsUniform)
        return uniform(read_only(x));
      else
        return read_only(x);
    }();
    const auto run = [&] {
      std::apply([&](const auto&... rest) { launch(queue_, kernel, count, y, input, rest...); }, arrays);
    };
    const auto run_back = [&] {
      std::apply(
          [&](const auto&... rest) {
            reverse(queue_, kernel, count, Duplicated{y, read_only(d_y)}, Duplicated{input, d_x}, rest...);
          },
          arrays);
    };
    run_back();
    const std::vector<float> gradient = to_host(queue_, d_x);
    const std::vector<double> ms = waiting_ms({run_back, run});

    // Each input moves uphill, so that the terms of the slope do not cancel.
    std::vector<float> direction = randoms(x.size(), 0, 1);
    std::ranges::transform(direction, gradient, direction.begin(),
                           [](float size, float sign) { return std::copysign(size, sign); });
    const auto loss_at = [&](float distance) {
      std::vector<float> moved(start.size());
      std::ranges::transform(start, direction, moved.begin(), [&](float at, float way) { return at + distance * way; });
      copy(queue_, x, moved);
      run();
      return dot_product(to_host(queue_, y), seeds);
    };
    require_close(name, std::array{dot_product(gradient, direction)},
                  std::array{(loss_at(step) - loss_at(-step)) / (2 * step)}, 1e-2);
    report(name, "adjoin", ms[0]);
    report(name, "its forward run", ms[1]);

    save_words(name + ".x", start);
    save_words(name + ".seeds", seeds);
    save_words(name + ".gradient", gradient);
    [[maybe_unused]] int position = 0;
    (save_words(name + "." + std::to_string(position++), constants), ...);
  }

  static double dot_product(const std::vector<float>& a, const std::vector<float>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus{},
                              [](double p, double q) { return p * q; });
  }

  // It is checked against central differences of the gradient.
  void hessian_product(Index count, const std::vector<float>& start, const std::vector<float>& points,
                       const std::vector<int>& corners) {
    const std::vector<float> direction = randoms(std::ssize(start), -1, 1);
    auto x = to_device(queue_, start);
    const auto v = to_device(queue_, direction);
    const auto rest = to_device(queue_, points);
    const auto tetrahedra = to_device(queue_, corners);
    const auto seeds = to_device(queue_, randoms(count, 0, 1));
    auto y = zeros<float>(queue_, count);
    auto y_tangents = zeros<float>(queue_, count);
    const auto seed_tangents = zeros<float>(queue_, count);
    auto result = zeros<float>(queue_, x.size());
    const auto gradient = [&] {
      reverse(queue_, Fem{1, 2}, count, Duplicated{y, read_only(seeds)}, Duplicated{read_only(x), result}, rest,
              tetrahedra);
    };
    const auto product = [&] {
      reverse(queue_, Fem{1, 2}, count,
              Duplicated{Duplicated{y, y_tangents}, Duplicated{read_only(seeds), read_only(seed_tangents)}},
              Duplicated{Duplicated{read_only(x), v}, tangents_only(result)}, rest, tetrahedra);
    };
    const std::vector<double> ms = waiting_ms({product, gradient});

    const auto result_of = [&](const auto& call, float distance) {
      std::vector<float> moved(start.size());
      std::ranges::transform(start, direction, moved.begin(), [&](float at, float way) { return at + distance * way; });
      copy(queue_, x, moved);
      clear(queue_, result);
      call();
      return reals_of(queue_, result);
    };
    constexpr float step = 1.0F / 64;
    std::vector<double> differences = result_of(gradient, step);
    std::ranges::transform(differences, result_of(gradient, -step), differences.begin(),
                           [](double a, double b) { return (a - b) / (2 * step); });
    require_close("fem Hessian product", result_of(product, 0), differences, 1e-2);
    report("fem Hessian product", "adjoin", ms[0]);
    report("fem Hessian product", "our gradient", ms[1]);
  }

  Queue& queue_;
  std::string folder_;
  std::mt19937 engine_{1};
};

void run(Queue& queue, const std::string& folder) {
  Cases cases(queue, folder);
  cases.lattice();
  cases.tetrahedra();
  cases.cross_sections();
  cases.sparse_product();
  cases.spheres();
  cases.those_without_a_mesh();
}

const Suite suite("ordinary", run);

}  // namespace
}  // namespace bench::ordinary
