// Workgroup kernels as people write them. Each gradient is checked against finite differences of `launch`.
#include "../../bench/group_kernels.hpp"

#include <adjoin/ad.hpp>
#include <numeric>

#include "../support.hpp"
#include "engines.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::random_reals;
using test::reals_of;
using Reals = std::vector<double>;

// The kernel takes its output, its input and then the rest. The loss is a weighted sum of the output.
template <class Kernel, class Range, class Output, class Input, class... Rest>
void check_gradient_with(const Kernel& kernel, const Range& range, const Output& as_output, Index outputs,
                         const Input& as_input, Index inputs, const Rest&... rest) {
  const Reals at = random_reals(inputs, 2, 0.5, 1.5);
  const Reals weights = random_reals(outputs, 1, 0.5, 1.5);
  auto x = to_device(queue(), at);
  auto d_y = to_device(queue(), weights);
  auto y = zeros<double>(queue(), outputs);
  auto d_x = zeros<double>(queue(), inputs);
  const Duplicated output{as_output(y), as_output(d_y)};
  const Duplicated input{read_only(as_input(x)), as_input(d_x)};
  CHECK(reverse_engine(queue(), kernel, range, output, input, rest...) == test::usual_engine);
  reverse(queue(), kernel, range, output, input, rest...);
  CHECK(reals_of(y) == Reals(outputs, 0));

  // Each difference is along a random direction, so a few of them try every input.
  const Reals gradient = reals_of(d_x);
  for (unsigned seed = 3; seed < 6; ++seed) {
    const Reals direction = random_reals(inputs, seed, -1, 1);
    const auto loss = [&](const Reals& step) {
      Reals moved = at;
      for (std::size_t k = 0; k < moved.size(); ++k) moved[k] += step[0] * direction[k];
      auto moved_x = to_device(queue(), moved);
      clear(queue(), y);
      launch(queue(), kernel, range, as_output(y), read_only(as_input(moved_x)), rest...);
      const Reals result = reals_of(y);
      return std::inner_product(result.begin(), result.end(), weights.begin(), 0.0);
    };
    check_close(Reals{std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0)},
                test::finite_differences(loss, Reals{0}), 1e-6);
  }
}

template <class Kernel, class Range, class... Rest>
void check_gradient_of(const Kernel& kernel, const Range& range, Index outputs, Index inputs, const Rest&... rest) {
  const auto flat = [](Array<double>& array) { return array.span(); };
  check_gradient_with(kernel, range, flat, outputs, flat, inputs, rest...);
}

TEST_CASE("the benchmarks' workgroup kernels have the right gradients") {
  const auto flat = [](Array<double>& array) { return array.span(); };
  using Body = Vec<double, 4>;
  const auto bodies = [](Array<double>& array) {
    return Span<Body>(reinterpret_cast<Body*>(array.data()), array.size() / 4);
  };
  check_gradient_with(bench::TiledBodies{}, 256, flat, 256, bodies, 1024, local<Body, 128>());
  const auto rows = [](Array<double>& array) { return Span<double, 2>(array.data(), 3, 300); };
  check_gradient_with(bench::RowSoftmax{}, bench::RowSoftmax::range(3), rows, 900, rows, 900);
}

// Each round reads what it then overwrites, in a loop whose length the launch chooses.
struct TreeProduct {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto tree) const {
    group.each_of(group.group_size(), [&](int k) { tree.store(k, 1); });
    group.each([&](auto item) { tree.store(item.local_index(), x[item.index()]); });
    for (int half = group.group_size() / 2; half > 0; half /= 2)
      group.each_of(half, [&](int k) { tree.store(k, adjoin::sqrt(tree[k] * tree[k + half]) + 0.25); });
    group.once([&] { y.store(group.group_index(), tree[0]); });
  }
};

TEST_CASE("a reduction in place, in groups of any size") {
  for (const int size : {1, 8, 128})
    check_gradient_of(TreeProduct{}, NDRange{2 * size + 1}.in_groups_of(size), 3, 2 * size + 1, local<double>(size));
}

// Steps of a nonlinear diffusion between the two rows of one local array, until the ring is smooth.
struct Smooth {
  static constexpr int group_shape = 48;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto rows) const {
    group.each([&](auto item) { rows.store({0, item.local_index()}, x[item.index()]); });
    auto change = group.private_value(real_t<decltype(x)>{0});
    int now = 0;
    do {
      group.each([&](auto item) {
        const int i = item.local_index();
        real_t<decltype(x)> sum = 0;
        for (int k = -3; k <= 3; ++k) sum += power<2>(rows(now, (i + k + group_shape) % group_shape));
        rows.store({1 - now, i}, adjoin::sqrt(sum / 7));
        change[item] = adjoin::abs(rows(1 - now, i) - rows(now, i));
      });
      now = 1 - now;
    } while (group.reduce(change, Max{}) > 0.002);
    group.each([&](auto item) { y.store(item.index(), rows(now, item.local_index())); });
  }
};

TEST_CASE("a loop of phases that ends when a reduction says so") {
  check_gradient_of(Smooth{}, 96, 96, 96, local<double, 2, 48>());
}

// Tiles with a halo, for several layers in turn. A branch in the inner loop depends on the tile, and the weights are
// read between phases.
struct Layers {
  static constexpr Vec group_shape{4, 8};

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto tile, auto weights, int layers) const {
    const auto [rows, columns] = group.range();
    auto value = group.private_value(real_t<decltype(x)>{1});
    for (int layer = 0; layer < layers; ++layer) {
      group.each_of(2, [&](int k) { weights.store(k, x[layer + k]); });
      const auto gain = weights[0] / weights[1];
      for (int pass = 0; pass < layers - layer; ++pass) {
        group.each_of(6, 10, [&](int i, int j) {
          const auto [row, column] = group.group_origin();
          tile.store({i, j}, gain * x[((row + i) % rows * columns + (column + j) % columns + pass) % x.size()]);
        });
        group.each([&](auto item) {
          const auto [i, j] = item.local_indices();
          for (int k = 0; k < 3 * layers; ++k) {
            const auto neighbour = tile(i + k / 3 % 3, j + k % 3);
            if (neighbour > 0.9) value[item] = adjoin::sin(value[item] + neighbour) * neighbour;
          }
        });
      }
    }
    group.each([&](auto item) { y.add(item.index(), value[item]); });
  }
};

TEST_CASE("tiles in nested loops, on a range that is no multiple of the group") {
  check_gradient_of(Layers{}, NDRange{7, 11}, 77, 77, local<double, 6, 10>(), local<double>(2), 3);
}

// Every item of a column stores the same value to the same element of the tile. On the tape, threads would race for its
// seed.
struct RepeatedStores {
  static constexpr Vec group_shape{8, 32};

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto tile) const {
    auto value = group.private_value(real_t<decltype(x)>{0});
    for (Index first = 0; first < x.size(); first += 32) {
      group.each([&](auto item) { tile.store(item.local_indices()[1], x[first + item.local_indices()[1]]); });
      group.each([&](auto item) {
        for (int k = 0; k <= item.local_indices()[0]; ++k) value[item] += power<3>(tile[(item.local_index() + k) % 32]);
      });
    }
    group.each([&](auto item) { y.store(item.index(), value[item]); });
  }
};

TEST_CASE("a tile is restored though several items have stored one value to each of its elements") {
  if (on_gpu && !test::has_generator) SKIP("on the tape such stores are a race");
  check_gradient_of(RepeatedStores{}, NDRange{8, 32}, 256, 96, local<double, 32>());
}

// Bins with an index array of integers beside them.
struct Binned {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto bins, auto bin_of) const {
    group.each_of(4, [&](int k) { bins.store(k, Vec<double, 2>{1, 0}); });
    group.each([&](auto item) {
      const auto value = x[item.index()];
      const int bin = static_cast<int>(adjoin::primal(value) * 7) % 4;
      bin_of.store(item.local_index(), bin);
      bins.add(bin, Vec{value, value * value});
    });
    group.each([&](auto item) {
      const auto sums = bins[bin_of[group.group_extents()[0] - 1 - item.local_index()]];
      y.store(item.index(), sums[1] / sums[0]);
    });
  }
};

TEST_CASE("adds to a local array of vectors") {
  check_gradient_of(Binned{}, NDRange{150}.in_groups_of(70), 150, 150, local<Vec<double, 2>, 4>(), local<int>(70));
}

template <int Size>
struct Shuffles {
  static constexpr int group_shape = Size;
  static constexpr int subgroup_width = 8;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, int rounds) const {
    auto pair = group.private_value(Vec<real_t<decltype(x)>, 2>{1, 1});
    auto source = group.private_value(0);
    auto is_large = group.private_value(false);
    group.each([&](auto item) {
      pair[item] = {x[item.index()], power<2>(x[item.index()])};
      source[item] = static_cast<int>(item.index() * item.index() % 5);
      is_large[item] = x[item.index()] > 1;
    });
    const auto votes = group.ballot(is_large);
    for (int round = 0; round < rounds; ++round) {
      const auto rotated = group.shuffle(pair, [=](int lane) { return lane + round; });
      const auto flipped = group.shuffle(pair, [=](int lane) { return lane ^ round; });
      const auto one = group.shuffle(pair, [=](int /*lane*/) { return round; });
      const auto any = group.shuffle(pair, source);
      const auto sums = group.inclusive_scan(pair);
      const auto last = group.broadcast(pair, 2);
      group.each([&](auto item) {
        pair[item] = {adjoin::sin(rotated[item][0] * flipped[item][1] + last[1]),
                      adjoin::cos(one[item][0] * any[item][1] + sums[item][0] / (1 + adjoin::popcount(votes[item])))};
      });
    }
    group.each([&](auto item) { y.store(item.index(), pair[item][0] * pair[item][1]); });
  }
};

TEST_CASE("shuffles of every pattern, in groups of one sub-group and of several") {
  check_gradient_of(Shuffles<8>{}, 45, 45, 45, 4);
  check_gradient_of(Shuffles<24>{}, 45, 45, 45, 4);
}

}  // namespace
}  // namespace adjoin
