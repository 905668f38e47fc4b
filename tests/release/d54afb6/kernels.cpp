// The kernel language, atomics, errors and the device-wide algorithms.
#include <adjoin/algorithms.hpp>
#include <adjoin/kernel.hpp>
#include <string>

#include "expect.hpp"
#include "histogram.hpp"
#include "transpose.hpp"

using namespace adjoin;

struct Saxpy {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, float a) const { y.add(item.index(), a * x[item.index()]); }
};

struct Summarise {
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sum, auto largest, auto exact, auto x,
                                Reporter negative) const {
    const float value = x[item.index()];
    if (value < 0) negative.report(item.index());
    sum.add(value);
    largest.atomic(0, DeviceScope{}).max(value, Order::relaxed);
    exact.add(0, value);
  }
};

bool launches(Queue& queue) {
  const auto x = to_device<float>(queue, {1, 3, 2});
  Array<float> y(queue, 3);
  fill(queue, y, 10);
  launch(queue, Saxpy{}, 3, own(y), x, 2.0F);
  bool right = expect<float>("saxpy", to_host(queue, y), {12, 16, 14});

  static constexpr Fault negative = fault<IndexError>("element {0} is negative");
  auto sum = zeros<float>(queue, 1);
  auto largest = zeros<float>(queue, 1);
  auto exact = zeros<ExactSum<float>>(queue, 1);
  const auto summarise = [&] {
    launch(queue, Summarise{}, 3, sum_into(sum), largest, exact, read_only(y), Reporter(queue, "summarise", negative));
    queue.synchronize();
  };
  summarise();
  right &= expect<float>("sum, maximum and exact sum",
                         {to_host(queue, sum)[0], to_host(queue, largest)[0], to_host(queue, exact)[0].value()},
                         {42, 16, 42});

  std::string message;
  try {
    copy(queue, y, std::vector<float>{1, -1, 1});
    summarise();
  } catch (const IndexError& error) {
    message = error.what();
  }
  right &= expect<int>("a kernel's fault", {message.ends_with("element 1 is negative")}, {1});

  std::vector<Index> refusal;
  try {
    launch(queue, Saxpy{}, NDRange{3}.in_groups_of(2048), own(y), x, 2.0F);
  } catch (const LaunchError& error) {
    refusal = {error.requested(), error.limit()};
  }
  return expect<Index>("too large a group", refusal, {2048, 1024}) && right;
}

bool workgroups(Queue& queue) {
  std::vector<int> values;
  std::vector<unsigned> expected_counts(300);
  for (int k = 0; k < 40000; ++k) ++expected_counts[values.emplace_back(k * k % 300)];
  const auto on_device = to_device(queue, values);
  Array<unsigned> counts(queue, expected_counts.size());
  histogram(queue, counts, on_device);
  const bool counted = expect("histogram", to_host(queue, counts), expected_counts);

  constexpr std::size_t rows = 45;
  constexpr std::size_t columns = 70;
  std::vector<float> matrix(rows * columns);
  std::vector<float> transposed(rows * columns);
  for (std::size_t k = 0; k < matrix.size(); ++k)
    matrix[k] = transposed[k % columns * rows + k / columns] = static_cast<float>(k);
  const auto from = to_device(queue, matrix, rows, columns);
  Array<float, 2> to(queue, columns, rows);
  transpose(queue, to, from);
  return expect("transpose", to_host(queue, to), transposed) && counted;
}

bool algorithms(Queue& queue) {
  auto keys = to_device<int>(queue, {3, 1, 4, 1, 5});
  Array<int> largest(queue, 1);
  reduce(queue, largest, keys, Max{});
  bool right = expect<int>("reduce", to_host(queue, largest), {5});

  Array<int> sums(queue, 5);
  inclusive_scan(queue, sums, keys);
  right &= expect<int>("inclusive scan", to_host(queue, sums), {3, 4, 8, 9, 14});
  exclusive_scan(queue, sums, keys);
  right &= expect<int>("exclusive scan", to_host(queue, sums), {0, 3, 4, 8, 9});

  sort_by_key(queue, keys, sums);
  right &= expect<int>("sorted keys", to_host(queue, keys), {1, 1, 3, 4, 5});
  return expect<int>("their values", to_host(queue, sums), {3, 8, 0, 4, 9}) && right;
}

int main() try {
  Queue queue;
  bool right = launches(queue);
  right &= workgroups(queue);
  right &= algorithms(queue);
  return right ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
