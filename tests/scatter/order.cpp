// The order in which rows are combined, which decides how a sum rounds.
#include <algorithm>
#include <numeric>

#include "common.hpp"

using namespace adjoin;
using namespace adjoin::test;

namespace {

// The total of sorted rows [first, end) in the manual's order, with aligned blocks of up to `block` rows as single
// values.
float in_blocks(const std::vector<float>& sorted, Index first, Index end, Index block) {
  float total = -0.0F;
  while (first < end) {
    Index size = block;
    while (first % size != 0 || first + size > end) size /= 32;
    total += size == 1 ? sorted[first] : in_blocks(sorted, first, first + size, size / 32);
    first += size;
  }
  return total;
}

// Scatters random rows by the indices, of which any that equal `places` are skipped.
void check_order(std::mt19937& engine, const std::vector<int>& indices, Index places, Index columns) {
  const Index rows = std::ssize(indices);
  std::vector<float> values(rows * columns);
  std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(engine); });

  std::vector<std::vector<Index>> segments(places + 1);
  for (Index row = 0; row < rows; ++row) segments[indices[row]].push_back(row);
  std::vector<float> sums(places * columns);
  std::vector<float> means = sums;
  for (Index column = 0; column < columns; ++column) {
    std::vector<float> sorted;
    for (Index place = 0; place < places; ++place) {
      const Index length = std::ssize(segments[place]);
      for (const Index row : segments[place]) sorted.push_back(values[row * columns + column]);
      const Index end = std::ssize(sorted);
      const float total = in_blocks(sorted, end - length, end, length > 128 ? Index{1} << 20 : 1);
      sums[place * columns + column] = 5 + total;
      means[place * columns + column] = length == 0 ? 5 : 5 + total / static_cast<float>(length);
    }
  }

  const auto x = to_device(queue(), values);
  const Span<const float, 2> source(x.data(), rows, columns);
  const auto list = to_device(queue(), indices);
  const auto check = [&](const auto& given, ScatterStrategy strategy) {
    const ScatterOptions<float> options{places, 5.0F, strategy, OutOfRange::skip};
    CHECK(host(scatter(queue(), Sum{}, source, given, options)) == sums);
    CHECK(host(scatter(queue(), Mean{}, source, given, options)) == means);
  };
  check(list, ScatterStrategy::segments);
  check(ScatterPlan(queue(), list, places, OutOfRange::skip), ScatterStrategy::automatic);
}

}  // namespace

TEST_CASE("a sum by segments has the same bits on every run, thread count and backend") {
  std::vector<float> terms;
  for (int i = 0; i < 1000; ++i) terms.insert(terms.end(), {1e8, 1, -1e8, 1});
  // The order that the manual promises: whole blocks of 32 first, and then whole blocks of those.
  const auto sum = [](auto first, Index count) { return std::accumulate(first, first + count, 0.0F); };
  std::vector<float> blocks;
  for (int k = 0; k < 125; ++k) blocks.push_back(sum(terms.begin() + 32 * k, 32));
  std::vector<float> parts{sum(blocks.begin(), 32), sum(blocks.begin() + 32, 32), sum(blocks.begin() + 64, 32)};
  parts.insert(parts.end(), blocks.begin() + 96, blocks.end());
  const std::vector<float> expected{sum(parts.begin(), std::ssize(parts))};

  const auto x = to_device(queue(), terms);
  const auto together = zeros<int>(queue(), 4000);
  CHECK(host(scatter(queue(), Sum{}, x, ScatterPlan(queue(), together))) == expected);
  CHECK(host(scatter(queue(), Sum{}, x, together, {.strategy = ScatterStrategy::segments})) == expected);
}

TEST_CASE("sums and means by segments round in the manual's order, whatever the lengths of the segments") {
  for (unsigned seed = 0; seed < 24; ++seed) {
    std::mt19937 engine(seed);
    const Index rows = test::sized(Index{70'000}, Index{3000}) + static_cast<Index>(engine() % 100);
    const Index places = std::array{Index{3}, rows / 128, rows / 100, rows / 20}.at(seed % 4);
    const Index columns = seed % 3 == 0 ? 3 : 1;
    std::vector<int> indices = random_indices(engine, rows, places + 1, seed % 8 < 4 ? 1 : 4);
    if (seed % 5 == 0) std::ranges::sort(indices);
    CAPTURE(seed);
    check_order(engine, indices, places, columns);
  }
}

TEST_CASE("a GPU keeps that order where a plan's itinerary takes the rows tile by tile, or its blocks in turn") {
  if (!on_gpu || !takes_large_sizes()) SKIP("only a GPU has itineraries, and only for millions of rows");
  using detail::scattering::Itinerary;
  constexpr Index rows = (Itinerary::fewest_tiles - 1) * Itinerary::tile_rows + 12'345;
  std::mt19937 engine(1);
  for (const auto& [places, columns, power] : {std::tuple{rows / 40, 3, 1}, {Index{50}, 1, 1}, {rows / 40, 2, 4}}) {
    CAPTURE(places, columns, power);
    const std::vector<int> indices = random_indices(engine, rows, places + 1, power);
    CHECK(ScatterPlan(queue(), to_device(queue(), indices), places, OutOfRange::skip).bytes() > 12 * rows);
    check_order(engine, indices, places, columns);
  }
}

TEST_CASE("wide rows reach their places from every thread, whether the indices are sorted, nearly sorted or not") {
  const Index rows = is_emulated() ? 200 : 3000;
  constexpr Index columns = 32;
  std::mt19937 engine(1);
  for (const int disorder : {0, 10, 200}) {
    std::vector<int> indices;
    std::vector<int> values;
    std::vector<int> expected(400 * columns, 7);
    for (Index row = 0; row < rows; ++row) {
      indices.push_back(static_cast<int>(row / 16 + engine() % (disorder + 1)));
      for (Index column = 0; column < columns; ++column)
        expected[indices.back() * columns + column] += values.emplace_back(engine() % 100);
    }
    const auto x = to_device(queue(), values);
    const Span<const int, 2> source(x.data(), rows, columns);
    CHECK(host(scatter(queue(), Sum{}, source, to_device(queue(), indices), {.size = 400, .initial = 7})) == expected);
  }
}
