// Special values, users' types, scopes and orders.
#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/kernel.hpp>
#include <bit>

#include "../support.hpp"

namespace adjoin {
namespace {

// A sum that is not the sum of its fields.
struct Span32 {
  int low;
  int high;
  ADJOIN_FIELDS(low, high)

  ADJOIN_INLINE friend Span32 operator+(Span32 a, Span32 b) {
    return {adjoin::min(a.low, b.low), adjoin::max(a.high, b.high)};
  }
};

}  // namespace

template <>
inline constexpr bool adds_by_component<Span32> = false;

namespace {

using test::queue;

template <AtomicOp Op>
struct Apply {
  ADJOIN_KERNEL void operator()(auto item, auto cells, auto operands, int first, int count) const {
    [[maybe_unused]] const auto cell = cells.atomic(first + item.index() % count);
    const auto operand = operands[item.index() % operands.size()];
    if constexpr (Op == AtomicOp::add) cells.add(first + item.index() % count, operand);
    if constexpr (Op == AtomicOp::mul) cell.mul(operand);
    if constexpr (Op == AtomicOp::div) cell.div(operand);
    if constexpr (Op == AtomicOp::min) cell.min(operand);
    if constexpr (Op == AtomicOp::max) cell.max(operand);
  }
};

template <AtomicOp Op, class T>
T after(T start, const std::vector<T>& operands, Index items) {
  auto cell = to_device<T>(queue(), {start});
  launch(queue(), Apply<Op>{}, items, cell, to_device(queue(), operands), 0, 1);
  return to_host(queue(), cell)[0];
}

TEMPLATE_TEST_CASE("NaN and signed zeros", "", Half, float, double) {
  using T = TestType;
  CHECK(std::isnan(static_cast<float>(after<AtomicOp::mul, T>(NAN, {2}, 64))));
  CHECK(std::isnan(static_cast<float>(after<AtomicOp::max, T>(NAN, {2}, 64))));
  CHECK(std::isnan(static_cast<float>(after<AtomicOp::max, T>(1, {2, NAN, 3}, 64))));
  CHECK(std::isnan(static_cast<float>(after<AtomicOp::min, T>(1, {2, NAN, -3}, 64))));
  CHECK(static_cast<float>(after<AtomicOp::min, T>(-1, {-0.0}, 1)) == -1);
  CHECK(std::bit_cast<unsigned>(static_cast<float>(after<AtomicOp::max, T>(-1, {-0.0}, 1))) == 0x80000000U);
}

TEMPLATE_TEST_CASE("three items multiply", "", std::int8_t, std::uint64_t, BFloat16, float, Complex<float>,
                   Dual<float>) {
  CHECK((after<AtomicOp::mul, TestType>(TestType{1}, {TestType{2}, TestType{3}, TestType{4}}, 3) == TestType{24}));
}

TEST_CASE("the least integer divided by -1 wraps around") {
  constexpr int least = std::numeric_limits<int>::min();
  CHECK(after<AtomicOp::div, int>(least, {-1}, 1) == least);
}

TEST_CASE("a half's neighbours keep their bits") {
  auto cells = to_device<Half>(queue(), {-0.0, 0, 0, 0, -0.0, Half::from_bits(0x7c01), 0, Half::from_bits(0xfe55)});
  launch(queue(), Apply<AtomicOp::add>{}, 100, cells, to_device<Half>(queue(), {1}), 6, 1);
  launch(queue(), Apply<AtomicOp::add>{}, 300, cells, to_device<Half>(queue(), {1}), 1, 3);
  std::vector<int> bits;
  for (const Half value : to_host(queue(), cells)) bits.push_back(value.bits);
  CHECK(bits == std::vector{0x8000, 0x5640, 0x5640, 0x5640, 0x8000, 0x7c01, 0x5640, 0xfe55});
}

TEST_CASE("sums of complex numbers, vectors and users' types") {
  CHECK((after<AtomicOp::add, Complex<double>>({}, {{1, -2}}, 100) == Complex<double>{100, -200}));
  CHECK((after<AtomicOp::add, Vec3<float>>({}, {{1, 2, 3}}, 100) == Vec3<float>{100, 200, 300}));
  CHECK((after<AtomicOp::add, PaddedVec3<float>>({}, {{1, 2, 3}}, 100).vector == Vec3<float>{100, 200, 300}));
  const auto [low, high] = after<AtomicOp::add, Span32>({0, 0}, {{-3, 1}, {-1, 8}}, 100);
  CHECK((low == -3 && high == 8));
  STATIC_CHECK(atomic_method<Span32>(AtomicOp::add) == AtomicMethod::cas);
  STATIC_CHECK(atomic_method<Span32>(AtomicOp::mul) == AtomicMethod::refused);
}

struct TripleAndOne {
  ADJOIN_KERNEL void operator()(auto /*item*/, auto cell) const {
    cell.atomic(0).modify([](unsigned a) { return 3 * a + 1; });
  }
};

// On a GPU, a million items that each wait for their turn at one cell are served a few thousand at a time.
TEST_CASE("a user's function is atomic as a whole") {
  auto cell = zeros<unsigned>(queue(), 1);
  for (int batch = 0; batch < test::sized(250, 1); ++batch)
    launch(queue(), TripleAndOne{}, test::sized(4000, 200), cell);
  CHECK(to_host(queue(), cell)[0] == test::sized(1931530880U, 1434212432U));
}

struct InLocalMemory {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto totals, auto tile) const {
    group.once([&] { tile.store(0, {}); });
    group.each([&](auto /*item*/) { tile.atomic(0).add(totals[0], Order::acquire_release); });
    group.once([&] { totals.atomic(1, SystemScope{}).add(tile[0], Order::sequential); });
  }
};

TEMPLATE_TEST_CASE("group scope in local memory, and system scope", "", std::int8_t, int, Half, double,
                   Complex<float>) {
  auto totals = to_device<TestType>(queue(), {TestType{1}, TestType{0}});
  launch(queue(), InLocalMemory{}, NDRange{120}.in_groups_of(50), totals, local<TestType, 1>());
  CHECK((to_host(queue(), totals)[1] == TestType{120}));
}

// The last item to arrive must see what all the others wrote before they arrived.
struct Publish {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto values, auto arrived) const {
    values.store(item.index(), 1);
    if (arrived.atomic(0).fetch_add(1, Order::acquire_release) != values.size() - 1) return;
    int total = 0;
    for (Index i = 0; i < values.size(); ++i) total += values[i];
    sum.store(0, total);
  }
};

TEST_CASE("release and acquire publish plain writes") {
  for (int trial = 0; trial < 10; ++trial) {
    auto sum = zeros<int>(queue(), 1);
    launch(queue(), Publish{}, 20000, sum, zeros<int>(queue(), 20000), zeros<int>(queue(), 1));
    CHECK(to_host(queue(), sum)[0] == 20000);
  }
}

// The same, with a relaxed atomic between two fences.
struct PublishByFences {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto values, auto arrived) const {
    values.store(item.index(), 1);
    atomic_fence(Order::release);
    if (arrived.atomic(0).fetch_add(1) != values.size() - 1) return;
    atomic_fence(Order::acquire, DeviceScope{});
    int total = 0;
    for (Index i = 0; i < values.size(); ++i) total += values[i];
    sum.store(0, total);
  }
};

TEST_CASE("fences publish plain writes") {
  for (int trial = 0; trial < 10; ++trial) {
    auto sum = zeros<int>(queue(), 1);
    launch(queue(), PublishByFences{}, 20000, sum, zeros<int>(queue(), 20000), zeros<int>(queue(), 1));
    CHECK(to_host(queue(), sum)[0] == 20000);
  }
}

// Each group has a counter of its own in global memory, and its last item to arrive sums what the others wrote.
struct PublishInGroup {
  static constexpr int group_shape = 96;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sums, auto values, auto arrived) const {
    const Index group = item.group_index();
    values.store(item.index(), static_cast<int>(item.index()));
    atomic_fence(Order::release, GroupScope{});
    if (arrived.atomic(group, GroupScope{}).fetch_add(1) != group_shape - 1) return;
    atomic_fence(Order::acquire, GroupScope{});
    int total = 0;
    for (int k = 0; k < group_shape; ++k) total += values[group * group_shape + k];
    sums.store(group, total);
  }
};

TEST_CASE("atomics and fences of group scope order a group's accesses to global memory") {
  constexpr int groups = 50;
  constexpr int size = PublishInGroup::group_shape;
  auto sums = zeros<int>(queue(), groups);
  auto arrived = zeros<int>(queue(), groups);
  launch(queue(), PublishInGroup{}, groups * size, sums, zeros<int>(queue(), groups * size), arrived);
  std::vector<int> expected;
  for (int group = 0; group < groups; ++group) expected.push_back(group * size * size + size * (size - 1) / 2);
  CHECK(to_host(queue(), sums) == expected);
  CHECK(to_host(queue(), arrived) == std::vector<int>(groups, size));
}

}  // namespace
}  // namespace adjoin
