// Arrays, copies, queues, events and devices.
#include <adjoin/kernel.hpp>
#include <future>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

TEST_CASE("arrays are filled, copied and cleared") {
  auto grid = zeros<float>(queue(), 2, 3);
  fill(queue(), StridedSpan<float>(grid.data() + 1, {2}, {3}), 5);
  Array<float, 2> other(queue(), grid.extents());
  copy(queue(), other, grid);
  clear(queue(), grid);
  CHECK(to_host(queue(), other) == std::vector<float>{0, 5, 0, 0, 5, 0});
  CHECK(to_host(queue(), grid) == std::vector<float>(6, 0));
}

struct Step {
  ADJOIN_KERNEL void operator()(auto item, auto values, int rounds) const {
    unsigned value = values[item.index()];
    for (int round = 0; round < rounds; ++round) value = 3 * value + 1;
    values.store(item.index(), value);
  }
};

// 3a + 1 from 0, which after n steps is (3^n - 1) / 2.
constexpr unsigned after_a_hundred_steps = 3885763048;
constexpr unsigned after_a_million_steps = 1931530880;

TEST_CASE("an event orders work between queues of different priority") {
  auto values = zeros<unsigned>(queue(), 64);
  queue().synchronize();
  Queue slow({.device = 0, .priority = Priority::low});
  Queue urgent({.priority = Priority::high});
  PinnedArray<unsigned> pinned(urgent, 64);
  launch(slow, Step{}, 64, values, 999999);
  const Event computed = slow.record();
  urgent.wait(computed);
  launch(urgent, Step{}, 64, values, 1);
  copy(urgent, pinned, values);
  urgent.record().wait();
  CHECK(computed.done());
  CHECK(Event().done());
  CHECK(pinned[63] == after_a_million_steps);
}

struct AddHalf {
  ADJOIN_KERNEL void operator()(auto item, auto sums) const { sums.add(item.index() % 2, 0.5F); }
};

TEMPLATE_TEST_CASE("reals are added atomically in pinned memory", "", float, double) {
  PinnedArray<TestType> sums(queue(), 2);
  sums[0] = sums[1] = 1;
  launch(queue(), AddHalf{}, 4000, sums);
  queue().record().wait();
  CHECK(sums[0] == 1001);
  CHECK(sums[1] == 1001);
}

TEST_CASE("separate queues work from separate threads") {
  queue();
  const auto work = [] {
    Queue own_queue;
    auto values = zeros<unsigned>(own_queue, 100);
    for (int part = 0; part < 100; ++part) launch(own_queue, Step{}, 100, values, test::sized(10000, 1));
    return to_host(own_queue, values);
  };
  std::vector<std::future<std::vector<unsigned>>> results(3);
  for (auto& result : results) result = std::async(std::launch::async, work);
  const unsigned expected = test::sized(after_a_million_steps, after_a_hundred_steps);
  for (auto& result : results) CHECK(result.get() == std::vector(100, expected));
}

TEST_CASE("a device describes itself") {
  const DeviceInfo& device = queue().info();
  CHECK(device.name == device_info(queue().device()).name);
  CHECK(device.compute_units > 0);
  CHECK(device.subgroup_width == native_subgroup_width);
  CHECK(device.max_local_bytes >= 32768);
  CHECK(device.shares_host_memory == !on_gpu);
}

}  // namespace
}  // namespace adjoin
