// Device-wide reduce, scan and sort against the standard library.
#include <adjoin/algorithms.hpp>
#include <algorithm>

#include "../support.hpp"
#include "affine.hpp"

namespace adjoin {
namespace {

using test::Affine;
using test::queue;

TEST_CASE("scans keep the order of their operands") {
  for (const Index count : {0, 1, 77, 4097, 300001}) {
    CAPTURE(count);
    const auto input = test::random_affines(count);
    std::vector<Affine> expected(count);
    auto values = to_device(queue(), input);
    Array<Affine> output(queue(), count);
    const Monoid op{test::Compose{}, Affine{1, 0}};
    inclusive_scan(queue(), output, values, op);
    std::partial_sum(input.begin(), input.end(), expected.begin(), test::Compose{});
    CHECK((to_host(queue(), output) == expected));
    exclusive_scan(queue(), values, values, op);
    std::exclusive_scan(input.begin(), input.end(), expected.begin(), Affine{1, 0}, test::Compose{});
    CHECK((to_host(queue(), values) == expected));
  }
}

TEST_CASE("a reduction of nothing is the identity") {
  Array<double> result(queue(), 1);
  const auto input = test::random_reals(100003, 2);
  reduce(queue(), result, to_device(queue(), input), Max{});
  CHECK(to_host(queue(), result)[0] == std::ranges::max(input));
  reduce(queue(), result, Array<double>(queue(), 0), Max{});
  CHECK(to_host(queue(), result)[0] == -INFINITY);
}

TEMPLATE_TEST_CASE("sorting by key is stable", "", std::int64_t, float) {
  for (const Index count : {0, 1, 500, test::sized(70001, 5001)}) {
    std::vector<TestType> keys;
    for (const double value : test::random_reals(count, 3, -300, 300))
      keys.push_back(static_cast<TestType>(std::round(value) * 1e10));
    auto order = test::counting<int>(count);
    auto device_keys = to_device(queue(), keys);
    auto device_order = to_device(queue(), order);
    sort_by_key(queue(), device_keys, device_order);
    std::ranges::sort(order, {}, [&](int i) { return std::pair{keys[i], i}; });
    std::ranges::sort(keys);
    CHECK((to_host(queue(), device_order) == order));
    CHECK((to_host(queue(), device_keys) == keys));
  }
}

}  // namespace
}  // namespace adjoin
