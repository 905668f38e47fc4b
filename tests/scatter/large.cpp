// More than 2^31 elements.
#include "common.hpp"

using namespace adjoin;
using namespace adjoin::test;

TEST_CASE("the last of more than 2^31 elements counts") {
  if (!test::takes_large_sizes()) SKIP("this run takes small sizes");
  constexpr Index rows = (Index{1} << 24) + 1;
  if (queue().info().memory_bytes < Index{4} << 30) SKIP("the device has less than 4 GiB");
  auto x = zeros<std::int8_t>(queue(), rows, 128);
  fill(queue(), Span<std::int8_t>(x.data() + x.size() - 1, 1), 7);
  const auto together = zeros<int>(queue(), rows);
  std::vector<std::int8_t> expected(128);
  expected.back() = 7;
  for (const ScatterStrategy strategy : {ScatterStrategy::automatic, ScatterStrategy::segments})
    CHECK(host(scatter(queue(), Max{}, x, together, {.strategy = strategy})) == expected);
  CHECK(host(gather(queue(), x, device({rows - 1}))) == expected);
}
