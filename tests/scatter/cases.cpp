// Meanings with known answers, the forms that indices and arrays may take, and bad input.
#include <algorithm>

#include "common.hpp"

using namespace adjoin;
using namespace adjoin::test;
using Floats = std::vector<float>;
using Positions = std::vector<Index>;

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

struct SumSegments {
  ADJOIN_KERNEL void operator()(auto item, auto sums, auto x, Segments segments) const {
    for (Index k = segments.begin(item.index()); k < segments.end(item.index()); ++k)
      sums.add(item.index(), segments.segment_of(segments.row(k)) == item.index() ? x[segments.row(k)] : 0);
  }
};

struct Last {
  ADJOIN_INLINE float operator()(float /*old*/, float x) const { return x; }
};

}  // namespace

TEST_CASE("an empty segment holds the identity, and NaN and signed zeros pass through extremes") {
  for (const ScatterStrategy strategy : strategies()) {
    CAPTURE(strategy);
    const auto negative = device<float>({-4, -1, -7});
    const auto indices = device({0, 1, 0});
    CHECK(host(scatter(queue(), Max{}, negative, indices, {.strategy = strategy})) == Floats{-4, -1});
    CHECK(host(scatter(queue(), Max{}, negative, indices, {.initial = -2, .strategy = strategy})) == Floats{-2, -1});
    auto held = device<float>({0, 0});
    scatter_into(queue(), Max{}, held, negative, indices, {.strategy = strategy});
    CHECK(host(held) == Floats{0, 0});

    const auto ends = device<float>({5, -infinity});
    CHECK(host(scatter(queue(), Max{}, ends, device({0, 2}), {.size = 3, .strategy = strategy})) ==
          Floats{5, -infinity, -infinity});
    CHECK(host(scatter(queue(), ArgMax{}, ends, device({0, 2}), {.size = 3})) == Positions{0, -1, 1});

    const auto together = device({0, 0, 0});
    const auto extremes = [&](const Floats& values) {
      const auto x = to_device(queue(), values);
      auto least = device({values[0]});
      scatter_into(queue(), Min{}, least, x.span().rows(1, 2), together.span().rows(1, 2), {.strategy = strategy});
      return Floats{host(least)[0], host(scatter(queue(), Max{}, x, together, {.strategy = strategy}))[0]};
    };
    for (const float nan : {not_a_number, -not_a_number}) {
      for (const Floats& values : {Floats{nan, 1, -3}, Floats{-1, nan, 3}, Floats{1, 3, nan}})
        CHECK(std::ranges::all_of(extremes(values), [](float x) { return std::isnan(x); }));
    }
    for (const Floats& values : {Floats{0.0F, -0.0F, 0.0F}, Floats{-0.0F, 0.0F, -0.0F}})
      CHECK((std::signbit(extremes(values)[0]) && !std::signbit(extremes(values)[1])));

    held = device<float>({-0.0F, 1});
    scatter_into(queue(), Sum{}, held, negative, device({1, 1, 1}), {.strategy = strategy});
    CHECK((std::signbit(host(held)[0]) && host(held)[1] == -11));
  }
  CHECK(host(scatter(queue(), ArgMax{}, device<float>({3, 3, 9, not_a_number, not_a_number}),
                     device({0, 0, 1, 1, 1}))) == Positions{0, 3});
}

TEST_CASE("a mean counts only the source, and 16-bit floats are summed in float") {
  std::vector<Half> alternating(4096, 2);
  for (std::size_t i = 1; i < alternating.size(); i += 2) alternating[i] = 4;
  const auto halves = to_device(queue(), alternating);
  auto brains = to_device(queue(), std::vector<BFloat16>(4096, 2));
  fill(queue(), StridedSpan<BFloat16>(brains.data() + 1, {2048}, {2}), 4);
  const auto together = zeros<int>(queue(), 4096);
  for (const ScatterStrategy strategy : strategies()) {
    CAPTURE(strategy);
    const auto x = device<float>({2, 4, 9});
    CHECK(host(scatter(queue(), Mean{}, x, device({0, 0, 1}), {.strategy = strategy})) == Floats{3, 9});
    auto held = device<float>({10, 20, 30});
    scatter_into(queue(), Mean{}, held, x, device({0, 0, 2}), {.strategy = strategy});
    CHECK(host(held) == Floats{13, 20, 39});
    if (is_emulated() && strategy != ScatterStrategy::automatic) continue;
    CHECK(host(scatter(queue(), Mean{}, halves, together, {.strategy = strategy}))[0] == 3);
    CHECK(host(scatter(queue(), Mean{}, brains, together, {.strategy = strategy}))[0] == 3);
    CHECK(host(scatter(queue(), Sum{}, halves, together, {.strategy = strategy}))[0] == 12288);
  }
  // From 2048 on, adding 1 to a half changes nothing.
  const Index count = sized(4096, 64);
  const auto ones = to_device(queue(), std::vector<Half>(count, 1));
  auto sums = device<Half>({sized(0.0F, 2016.0F), 0});
  scatter_into(queue(), Sum{}, sums, ones, together.span().rows(0, count), {.strategy = ScatterStrategy::raw_atomics});
  CHECK(host(sums) == std::vector<Half>{2048, 0});
}

TEST_CASE("no indices, no features and no places") {
  const Array<int> none(queue(), 0);
  const Array<float> nothing(queue(), 0);
  for (const ScatterStrategy strategy : strategies()) {
    CHECK(host(scatter(queue(), Min{}, nothing, none, {.size = 2, .strategy = strategy})) ==
          Floats{infinity, infinity});
    CHECK(host(scatter(queue(), Mean{}, nothing, none, {.size = 1, .strategy = strategy})) == Floats{0});
    CHECK(scatter(queue(), Sum{}, nothing, none, {.strategy = strategy}).size() == 0);
  }
  CHECK(gather(queue(), device<float>({1}), none).size() == 0);
  CHECK(host(scatter(queue(), Sum{}, nothing, ScatterPlan(queue(), none, 1))) == Floats{0});
  CHECK(scatter(queue(), Sum{}, Array<float, 2>(queue(), 2, 0), device({0, 4})).extents() == Indices<2>{5, 0});
  check_throws<IndexError>([&] { host(gather(queue(), Array<float, 2>(queue(), 2, 0), device({2}))); }, {"is 2"});
  check_throws<IndexError>([&] { host(gather(queue(), nothing, device({0}))); }, {"below 0"});
}

TEST_CASE("indices of any width, rank and stride, and tuples") {
  const auto x = to_device(queue(), counting<float>(12), 2, 3, 2);
  const Floats picked{10, 11, 2, 3, 10, 11};
  const Floats summed{0, 0, 2, 3, 0, 0, 0, 0, 0, 0, 20, 22};
  const auto check = [&](const auto& indices) {
    const auto y = gather(queue(), x, indices);
    CHECK(host(y) == picked);
    const auto back = scatter(queue(), Sum{}, y, indices);
    CHECK((back.extents() == x.extents() && host(back) == summed));
  };
  const auto pairs = device<Vec<int, 2>>({{1, 2}, {0, 1}, {1, 2}});
  const auto rows = device<std::uint8_t>({1, 0, 1});
  const auto columns = device<Index>({2, 1, 2});
  check(pairs);
  check(std::tie(rows, columns));
  check(ScatterPlan(queue(), to_device(queue(), std::vector<std::array<short, 2>>{{1, 2}, {0, 1}, {1, 2}}, 3, 1)));

  const auto list = device<std::size_t>({3, 0, 1, 2});
  const StridedSpan<const std::size_t, 2> transposed(list.data(), {2, 2}, {1, 2});
  const auto values = device<float>({10, 20, 30, 40});
  CHECK(host(gather(queue(), values, list)) == Floats{40, 10, 20, 30});
  CHECK(host(gather(queue(), values, transposed)) == Floats{40, 20, 10, 30});
  CHECK(host(gather(queue(), values, StridedSpan<const std::size_t>(list.data() + 3, {4}, {-1}))) ==
        Floats{30, 20, 10, 40});
}

TEST_CASE("views that no two strides describe, and elements of odd size") {
  const auto memory = to_device(queue(), counting<float>(8));
  const StridedSpan<const float, 3> source(memory.data(), {2, 2, 2}, {1, 2, 4});
  auto held = to_device(queue(), Floats(8, 1));
  const StridedSpan<float, 3> destination(held.data(), {2, 2, 2}, {2, 1, 4});
  scatter_into(queue(), Sum{}, destination, source, device({1, 1}));
  CHECK(host(held) == Floats{1, 1, 2, 6, 1, 1, 10, 14});
  gather_into(queue(), destination, source, device({1, 0}));
  CHECK(host(held) == Floats{1, 3, 0, 2, 5, 7, 4, 6});

  const auto vectors = device<Vec3<float>>({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}, {10, 11, 12}});
  const StridedSpan<const Vec3<float>, 2> by_columns(vectors.data(), {2, 2}, {1, 2});
  CHECK(reals_of(gather(queue(), by_columns, device({1}))) == std::vector<double>{4, 5, 6, 10, 11, 12});
}

TEST_CASE("a plan serves a kernel, and its memory is linear") {
  const ScatterPlan plan(queue(), device({2, 0, 7, 2, -1}), 4, OutOfRange::skip);
  auto sums = zeros<float>(queue(), 4);
  launch(queue(), SumSegments{}, plan.extents(), own(sums), device<float>({1, 2, 4, 8, 16}), plan.segments());
  CHECK(host(sums) == Floats{2, 0, 9, 0});
  CHECK(host(gather(queue(), device<float>({1, 2, 3, 4}), plan)) == Floats{3, 1, 0, 3, 0});
  CHECK(ScatterPlan(queue(), zeros<Index>(queue(), 100'000), 1000).bytes() < 8.2 * 100'000 + 4 * 1000 + 1024);
}

TEST_CASE("an index out of range touches nothing, and is named") {
  const auto x = device<float>({1, 2, 3});
  for (const Index bad : {Index{3}, Index{-1}, Index{1} << 32}) {
    const auto indices = device<Index>({0, bad, 2});
    const std::vector<std::string> parts{"position 1", "is " + std::to_string(bad), "below 3"};
    check_throws<IndexError>([&] { host(gather(queue(), x, indices)); }, parts);
    check_throws<IndexError>([&] { ScatterPlan(queue(), indices, 3); }, parts);
    CHECK(host(gather(queue(), x, indices, {.out_of_range = OutOfRange::skip})) == Floats{1, 0, 3});
    for (const ScatterStrategy strategy : strategies()) {
      auto guarded = zeros<float>(queue(), 5);
      const auto inside = guarded.span().rows(1, 3);
      scatter_into(queue(), Sum{}, inside, x, indices, {.strategy = strategy});
      check_throws<IndexError>([&] { queue().synchronize(); }, parts);
      scatter_into(queue(), Mean{}, inside, x, indices, {.strategy = strategy, .out_of_range = OutOfRange::skip});
      CHECK(host(guarded) == Floats{0, 2, 0, 6, 0});
    }
  }
  check_throws<IndexError>([&] { host(scatter(queue(), Sum{}, x, device({0, -2, 1}))); }, {"is -2", "below 2"});
  // It would lie inside the array if only its flat position were checked.
  check_throws<IndexError>([&] { host(gather(queue(), zeros<float>(queue(), 3, 2), device<Vec<int, 2>>({{0, 2}}))); },
                           {"part 1", "position 0", "is 2", "below 2"});
  check_throws<AllocationError>([&] { ScatterPlan(queue(), device({std::numeric_limits<Index>::max()})); }, {"bytes"});
}

TEST_CASE("what does not fit is refused before any launch") {
  auto x = device<float>({1, 2, 3});
  const auto two = device({0, 1});
  const auto three = device({0, 1, 0});
  auto y = zeros<float>(queue(), 2);
  const auto sum = [&](auto&& to, const auto& from, const auto& indices, const ScatterOptions<float>& options = {}) {
    return [&, options] { scatter_into(queue(), Sum{}, to, from, indices, options); };
  };
  check_throws<ShapeError>([&] { host(scatter(queue(), Sum{}, x, two)); }, {"the source has shape (3)", "(2)"});
  check_throws<ShapeError>([&] { gather_into(queue(), y, x, three); }, {"the destination has shape (2)", "(3)"});
  check_throws<ShapeError>(sum(zeros<float>(queue(), 2, 4), zeros<float>(queue(), 3, 5), three), {"(2, 4)", "(2, 5)"});
  check_throws<ShapeError>(sum(y, x, ScatterPlan(queue(), three, 4)), {"(2)", "(4)"});
  check_throws<ShapeError>(sum(y, x, three, {.size = -1}), {"at least 0"});
  check_throws<ShapeError>(sum(y, x, three, {.size = {1, 2}}), {"2 extents"});
  check_throws<ShapeError>([&] { ScatterPlan(queue(), std::tie(two, three)); }, {"tuple", "(3)", "(2)"});
  check_throws<ArgumentError>(sum(x.span().rows(1, 2), x, three), {"the destination overlaps the source"});
  check_throws<ArgumentError>(sum(StridedSpan<float>(y.data(), {2}, {0}), x, three), {"elements overlap"});
  check_throws<ArgumentError>(
      sum(zeros<float>(queue(), 1 << 20), x, three, {.strategy = ScatterStrategy::local_memory}),
      {"4194304 bytes", "limit"});
  check_throws<ArgumentError>([&] { host(scatter(queue(), Last{}, x, three)); }, {"no identity"});
  check_throws<ArgumentError>(
      [&] { scatter_into(queue(), Last{}, y, x, three, {.strategy = ScatterStrategy::subgroups}); }, {"Monoid"});
  CHECK((host(x) == Floats{1, 2, 3} && host(y) == Floats{0, 0}));
  CHECK(host(scatter(queue(), Last{}, x, three, {.size = 3, .initial = 9})) == Floats{3, 2, 9});
}
