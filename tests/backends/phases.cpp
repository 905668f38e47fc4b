// Phases, local memory and private storage.
#include <adjoin/kernel.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

struct GroupSums {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto sums, auto values, auto tile) const {
    group.each([&](auto item) { tile.store(item.local_index(), values[item.index()]); });
    group.once([&] {
      int sum = 0;
      for (int i = 0; i < group.group_extents()[0]; ++i) sum += tile[i];
      sums.store(group.group_index(), sum);
    });
  }
};

TEST_CASE("a ragged last group sums only its own items") {
  Array<int> sums(queue(), 2);
  launch(queue(), GroupSums{}, NDRange{5}.in_groups_of(4), sums, iota(1, 5), local<int>(4));
  CHECK(to_host(queue(), sums) == std::vector{10, 5});
}

struct TreeSum {
  static constexpr int group_shape = 8;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto sum, auto ids, auto tile) const {
    auto id = group.private_value(-1);
    group.each([&](auto item) {
      id[item] = item.local_index();
      tile.store(id[item], id[item] + 1);
    });
    int stride = group.group_size() / 2;
    while (stride > 0) {
      group.each([&](auto item) {
        if (id[item] >= stride) return;
        tile.store(id[item], tile[id[item]] + tile[id[item] + stride]);
      });
      stride /= 2;
    }
    group.each([&](auto item) { ids.store(item.index(), id[item]); });
    group.once([&] { sum.store(0, tile[0]); });
  }
};

TEST_CASE("barriers work inside a loop, and private values outlive them") {
  Array<int> sum(queue(), 1);
  Array<int> ids(queue(), 8);
  launch(queue(), TreeSum{}, 8, sum, ids, local<int, 8>());
  CHECK(to_host(queue(), sum)[0] == 36);
  CHECK(to_host(queue(), ids) == test::counting<int>(8));
}

struct SeveralLocals {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto out, auto bytes, auto reals, auto grid) const {
    group.each([&](auto item) {
      const int i = item.local_index();
      bytes.store(i, i);
      reals.store(i, {0.5 * i, group.group_index() * 1.0});
      grid.store({i, 1}, 100 * i);
    });
    group.each([&](auto item) {
      const int other = group.group_size() - 1 - item.local_index();
      out.store(item.index(), bytes[other] + reals[other][0] + reals[other][1] + grid(other, 1));
    });
  }
};

TEST_CASE("local arrays of mixed types and sizes stay apart") {
  Array<double> out(queue(), 6);
  launch(queue(), SeveralLocals{}, NDRange{6}.in_groups_of(3), out, local<char, 3>(), local<Vec<double, 2>>(3),
         local<int>(3, 2));
  CHECK(to_host(queue(), out) == std::vector{203.0, 101.5, 0.0, 204.0, 102.5, 1.0});
}

template <class Base>
struct ShareOut : Base {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto hits) const {
    const auto [rows, columns] = convert<Vec<int, 2>>(hits.extents());
    group.each_of(rows, columns, [&](int i, int j) { hits.add({i, j}, 1); });
    group.each_of(rows, [&](int i) { hits.add({i, 0}, 10); });
  }
};

struct AnySize {};
struct WholeWarps {
  static constexpr int group_shape = 64;
};

TEMPLATE_TEST_CASE("each_of takes every index once, in a ragged group too", "", AnySize, WholeWarps) {
  for (const auto& [rows, columns] : {std::pair{8, 16}, {9, 16}, {100, 3}, {0, 5}, {1, 200}}) {
    auto hits = zeros<int>(queue(), rows, columns);
    launch(queue(), ShareOut<TestType>{}, 3, hits);
    std::vector<int> expected(hits.size(), 1);
    for (Index i = 0; i < rows; ++i) expected[i * columns] = 11;
    CHECK(to_host(queue(), hits) == expected);
  }
}

struct CountDown {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto rounds, auto left) const {
    auto seen = group.private_value(0);
    group.once([&] { left.store(0, 50); });
    while (left[0] > 0) {
      group.each([&](auto item) {
        ++seen[item];
        if (item.local_index() == 0) left.add(0, -1);
      });
    }
    group.each([&](auto item) { rounds.store(item.index(), seen[item]); });
  }
};

TEST_CASE("a loop may be steered by local memory that its next phase writes") {
  Array<int> rounds(queue(), 5000);
  launch(queue(), CountDown{}, NDRange{5000}.in_groups_of(512), rounds, local<int, 1>());
  CHECK(to_host(queue(), rounds) == std::vector<int>(5000, 50));
}

}  // namespace
}  // namespace adjoin
