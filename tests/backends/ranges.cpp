// Ranges, indices and plain arguments.
#include <adjoin/kernel.hpp>
#include <numbers>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

struct Visit {
  ADJOIN_KERNEL void operator()(auto item, auto visits, auto seen) const {
    visits.add(item.index(), 1);
    const auto rebuilt = item.group_origin() + convert<decltype(item.indices())>(item.local_indices());
    seen.store(item.index(), {item.group_index(), item.local_index(), item.indices()[0], rebuilt == item.indices()});
  }
};

// Works out each item's group and place from the definition, with the last index running fastest.
template <int Rank>
void check_indices(const NDRange<Rank>& range) {
  Index count = 1;
  for (int d = 0; d < Rank; ++d) count *= range.extents[d];
  auto visits = zeros<int>(queue(), count);
  Array<Vec<Index, 4>> seen(queue(), count);
  launch(queue(), Visit{}, range, visits, seen);
  CHECK(to_host(queue(), visits) == std::vector<int>(count, 1));
  if (!range.has_group_shape) return;
  std::vector<Vec<Index, 4>> expected;
  for (Index linear = 0; linear < count; ++linear) {
    Vec<Index, 4> entry{0, 0, 0, 1};
    Index below = count;
    for (int d = 0; d < Rank; ++d) {
      below /= range.extents[d];
      const Index at = linear / below % range.extents[d];
      const Index shape = range.group_shape[d];
      entry[0] = entry[0] * ((range.extents[d] + shape - 1) / shape) + at / shape;
      entry[1] = entry[1] * shape + at % shape;
      if (d == 0) entry[2] = at;
    }
    expected.push_back(entry);
  }
  CHECK((to_host(queue(), seen) == expected));
}

TEST_CASE("each item of a range runs once, with the right indices") {
  check_indices(NDRange{5, 7}.in_groups_of(4, 4));
  check_indices(NDRange{3000}.in_groups_of(1024));
  std::mt19937 engine(1);
  const auto upto = [&](unsigned most) { return 1 + engine() % most; };
  for (int trial = 0; trial < 8; ++trial) {
    check_indices(NDRange{upto(3000)}.in_groups_of(upto(300)));
    check_indices(NDRange{upto(70), upto(70)}.in_groups_of(upto(16), upto(16)));
    check_indices(NDRange{upto(20), upto(20), upto(20)}.in_groups_of(upto(6), upto(6), upto(6)));
    check_indices(NDRange{upto(9), upto(9), upto(9), upto(9)}.in_groups_of(upto(4), upto(4), upto(4), upto(4)));
    check_indices(NDRange{upto(50000)});
    check_indices(NDRange{upto(9), upto(300), upto(5)});
  }
}

struct CountCalls {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto calls) const { calls.add(0, 1); }
};

TEST_CASE("an empty range makes no call") {
  auto calls = zeros<int>(queue(), 1);
  launch(queue(), CountCalls{}, 0, calls);
  launch(queue(), CountCalls{}, NDRange{3, 0}, calls);
  CHECK(to_host(queue(), calls)[0] == 0);
}

struct WriteThenReturn {
  ADJOIN_KERNEL void operator()(auto item, auto grid) const {
    grid.store(item.indices(), 1);
    if (item.index() >= 0) return;
    grid.store(item.indices(), 2);
  }
};

TEST_CASE("an early return leaves only its own item") {
  auto grid = zeros<int>(queue(), 3, 5);
  launch(queue(), WriteThenReturn{}, grid.extents(), grid);
  CHECK(to_host(queue(), grid) == std::vector<int>(15, 1));
}

struct SumIndices {
  ADJOIN_KERNEL void operator()(auto item, auto sum) const { sum.add(item.index()); }
};

TEST_CASE("a range can have more than 2^31 items") {
  if (!test::takes_large_sizes()) SKIP("this run takes small sizes");
  constexpr Index count = (Index{1} << 31) + 1001;
  auto sum = zeros<Index>(queue(), 1);
  launch(queue(), SumIndices{}, count, sum_into(sum));
  CHECK(to_host(queue(), sum)[0] == count * (count - 1) / 2);
}

struct Line {
  double slope;
  int offset;
};

struct Twice {
  ADJOIN_INLINE double operator()(double x) const { return 2 * x; }
};

struct UseArguments {
  int bias;

  ADJOIN_KERNEL void operator()(auto item, auto out, auto lazy, Line line, auto function, float scalar) const {
    double sum = bias;
    unrolled<3>([&](auto k) { sum += decltype(k)::value; });
    out.store(item.index(), sum + function(line.slope * lazy[item.index()] + line.offset) + scalar);
  }
};

TEST_CASE("scalars, structs, functors and lazy ranges are arguments") {
  Array<double> out(queue(), 3);
  launch(queue(), UseArguments{100}, 3, own(out), iota(10, 3, 2), Line{0.5, 1}, Twice{}, 0.25F);
  CHECK(to_host(queue(), out) == std::vector{115.25, 117.25, 119.25});
}

struct SpecialFunctions {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto out, auto x) const {
    out.store(0, {adjoin::erf(x), adjoin::erfc(4 * x), adjoin::tgamma(x), adjoin::rsqrt(x), adjoin::pow(x, 3),
                  sin_cos(x).cos});
  }
};

TEMPLATE_TEST_CASE("kernels have the special functions", "", float, double) {
  Array<Vec<TestType, 6>> out(queue(), 1);
  launch(queue(), SpecialFunctions{}, 1, out, TestType(0.5));
  test::check_close(
      test::reals_of(out),
      {0.5204998778130465, 0.004677734981047266, 1.772453850905516, std::numbers::sqrt2, 0.125, 0.8775825618903728},
      8 * std::numeric_limits<TestType>::epsilon());
}

struct AddEverywhere {
  ADJOIN_KERNEL void operator()(auto item, auto total, auto bins, auto crowded) const {
    total.add(Vec{1.0F, static_cast<float>(item.index() % 2)});
    bins.add(item.index() % 7, 1);
    crowded.add(item.index() % 3, 1);
  }
};

TEST_CASE("sums, private copies and uniform arrays add to what was there") {
  auto total = to_device<Vec<float, 2>>(queue(), {{1, 2}});
  auto bins = to_device(queue(), test::counting<int>(7));
  auto crowded = zeros<double>(queue(), 3);
  launch(queue(), AddEverywhere{}, 42000, sum_into(total), privatized(bins), uniform(crowded));
  CHECK(test::reals_of(total) == std::vector<double>{42001, 21002});
  CHECK(to_host(queue(), bins) == test::counting<int>(7, 6000));
  CHECK(to_host(queue(), crowded) == std::vector<double>(3, 14000));
}

}  // namespace
}  // namespace adjoin
