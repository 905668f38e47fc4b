// Sub-group and group collectives against serial loops, at several widths.
#include <adjoin/kernel.hpp>

#include "../support.hpp"
#include "affine.hpp"

namespace adjoin {
namespace {

using test::Affine;
using test::queue;

struct Results {
  Affine sub_total, sub_inclusive, sub_exclusive, total, inclusive, exclusive, last, next, chosen;
  std::uint64_t votes;
  Index subgroup, lane;
  bool operator==(const Results&) const = default;
};

constexpr Affine starting_value{7, 7};

template <int Width>
struct Collect {
  static constexpr int subgroup_width = Width;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto results, auto input, Affine start) const {
    const Monoid op{test::Compose{}, Affine{1, 0}};
    auto values = group.private_value(start);
    auto sources = group.private_value(0);
    auto odd = group.private_value(true);
    group.each([&](auto item) {
      values[item] = input[item.index()];
      sources[item] = static_cast<int>(values[item].shift % Width);
      odd[item] = values[item].shift % 2 == 1;
    });
    const auto sub_total = group.subgroup_reduce(values, op);
    const auto sub_inclusive = group.subgroup_inclusive_scan(values, op);
    const auto sub_exclusive = group.subgroup_exclusive_scan(values, op);
    const Affine total = group.reduce(values, op);
    const auto inclusive = group.inclusive_scan(values, op);
    const auto exclusive = group.exclusive_scan(values, op);
    const Affine last = group.broadcast(values, group.group_extents()[0] - 1);
    const auto next = group.shuffle(values, [](int lane) { return lane + 1; });
    const auto chosen = group.shuffle(values, sources);
    const auto votes = group.ballot(odd);
    group.each([&](auto item) {
      results.store(item.index(),
                    {sub_total[item], sub_inclusive[item], sub_exclusive[item], total, inclusive[item], exclusive[item],
                     last, next[item], chosen[item], votes[item], item.subgroup_index(), item.lane()});
    });
  }
};

template <int Width>
struct CollectInOneSubgroup : Collect<Width> {
  static constexpr int group_shape = Width;
};

std::vector<Results> serial(const std::vector<Affine>& input, Index size, Index width) {
  const auto fold = [&](Index first, Index end) {
    return std::accumulate(input.begin() + first, input.begin() + end, Affine{1, 0}, test::Compose{});
  };
  std::vector<Results> results;
  for (Index i = 0; i < std::ssize(input); ++i) {
    const Index first = i / size * size;
    const Index end = std::min(first + size, std::ssize(input));
    const Index sub = first + (i - first) / width * width;
    const Index sub_end = std::min(sub + width, end);
    const auto lane = [&](Index source) {
      return sub + source % width < sub_end ? input[sub + source % width] : starting_value;
    };
    std::uint64_t votes = 0;
    for (Index j = sub; j < sub_end; ++j) votes |= std::uint64_t{input[j].shift % 2} << (j - sub);
    results.push_back({fold(sub, sub_end), fold(sub, i + 1), fold(sub, i), fold(first, end), fold(first, i + 1),
                       fold(first, i), input[end - 1], lane(i - sub + 1), lane(input[i].shift), votes,
                       (sub - first) / width, i - sub});
  }
  return results;
}

template <class Kernel>
void check_collectives(Index count, int size) {
  CAPTURE(count, size);
  const auto input = test::random_affines(count);
  const auto on_device = to_device(queue(), input);
  Array<Results> results(queue(), count);
  launch(queue(), Kernel{}, NDRange{count}.in_groups_of(size), results, on_device, starting_value);
  CHECK((to_host(queue(), results) == serial(input, size, Kernel::subgroup_width)));
}

template <int Width>
void check_width() {
  if constexpr (on_gpu && Width > native_subgroup_width) {
    SKIP("this GPU's sub-groups are narrower");
  } else {
    for (const int size : {1, 5, 32, 33, 64, 100, 256}) check_collectives<Collect<Width>>(3 * size + size / 3, size);
    check_collectives<CollectInOneSubgroup<Width>>(21 * Width + 3, Width);
  }
}

TEST_CASE("collectives at width 8") { check_width<8>(); }
TEST_CASE("collectives at width 32") { check_width<32>(); }
TEST_CASE("collectives at width 64") { check_width<64>(); }

struct TileExtremes {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto out) const {
    auto values = group.private_value(-100.0F);
    group.each([&](auto item) { values[item] = static_cast<float>(item.index() + 1); });
    const Vec found{group.reduce(values), group.reduce(values, Min{}), group.reduce(values, Max{})};
    group.once([&] { out.store(group.group_index(), found); });
  }
};

TEST_CASE("padding contributes the identity in two dimensions") {
  Array<Vec3<float>> out(queue(), 4);
  launch(queue(), TileExtremes{}, NDRange{3, 3}.in_groups_of(2, 2), out);
  CHECK(test::reals_of(out) == std::vector<double>{12, 1, 5, 9, 3, 6, 15, 7, 8, 9, 9, 9});
}

}  // namespace
}  // namespace adjoin
