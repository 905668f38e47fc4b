// Stages within one launch, and the sort that is made of them.
#include <adjoin/backends/algorithms/staged_sort.hpp>
#include <adjoin/kernel.hpp>
#include <algorithm>
#include <random>

#include "../support.hpp"

namespace adjoin::detail {
namespace {

using test::queue;

struct InOneSubgroup {
  static constexpr int group_shape = 32;
  static constexpr int subgroup_width = 32;
  StageCounters* counters;
};

// Each stage reverses the row before and adds 1, so every job needs what another has just written.
struct Relay : InOneSubgroup {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto rows, auto finishes) const {
    Stages stages(group, counters);
    const auto length = static_cast<int>(rows.extent(1));
    for (int row = 1; row < rows.extent(0); ++row) {
      stages.run(0, [&](int /*job*/) { group.once([&] { finishes.add(0, 100); }); });
      stages.run(length / 32, [&](int job) {
        group.each_of(32,
                      [&](int k) { rows.store({row, 32 * job + k}, rows(row - 1, length - 1 - 32 * job - k) + 1); });
      });
    }
    stages.finish([&] { finishes.add(0, 1); });
  }
};

TEST_CASE("a stage sees all that earlier ones wrote, with any number of groups") {
  auto counters = zeros<StageCounters>(queue(), 1);
  for (const int groups : {1, 3, 200, test::sized(50000, 500)}) {
    CAPTURE(groups);
    constexpr int length = 32 * 300;
    std::vector<int> expected;
    for (int row = 0; row < 9; ++row) {
      for (int k = 0; k < length; ++k) expected.push_back(row + (row % 2 == 0 ? k : length - 1 - k));
    }
    auto rows = zeros<int>(queue(), 9, length);
    copy(queue(), Span<int>(rows.data(), length),
         to_device(queue(), std::vector(expected.begin(), expected.begin() + length)));
    auto finishes = zeros<int>(queue(), 1);
    launch(queue(), Relay{{counters.data()}}, 32 * groups, rows, finishes);
    CHECK(to_host(queue(), rows) == expected);
    CHECK(to_host(queue(), finishes)[0] == 1);
  }
}

struct Sort : InOneSubgroup {
  StagedSort sort;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto keys, auto values, auto table, auto tallies) const {
    Stages stages(group, counters);
    sort(group, stages, keys, values, table, tallies);
    stages.finish([] {});
  }
};

TEST_CASE("the staged sort is stable") {
  auto counters = zeros<StageCounters>(queue(), 1);
  std::mt19937 engine(1);
  for (const int count : {1, 33, 256, 257, test::sized(9001, 2001)}) {
    for (const int bits : {3, 9, 18, 21, 30}) {
      CAPTURE(count, bits);
      std::vector<std::uint32_t> keys(2UL * count);
      std::vector<int> values(2UL * count);
      std::vector<std::pair<std::uint32_t, int>> pairs;
      for (int k = 0; k < count; ++k) {
        keys[k] = keys[count + k] = k % 3 == 2 ? keys[k / 2] : static_cast<std::uint32_t>(engine() >> (32 - bits));
        values[k] = values[count + k] = k;
        pairs.emplace_back(keys[k], k);
      }
      auto all_keys = to_device(queue(), keys);
      auto all_values = to_device(queue(), values);
      Array<int, 2> table(queue(), StagedSort::table_extents(count));
      launch(queue(), Sort{{counters.data()}, {count, bits}}, 32 * 40,
             Span<std::uint32_t, 2>(all_keys.data(), 2, count), Span<int, 2>(all_values.data(), 2, count), table,
             local<int, StagedSort::local_ints>());
      std::ranges::sort(pairs);
      std::vector<int> expected;
      for (const auto& pair : pairs) expected.push_back(pair.second);
      CHECK(to_host(queue(), all_values.span().rows(0, count)) == expected);
    }
  }
}

}  // namespace
}  // namespace adjoin::detail
