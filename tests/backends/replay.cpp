// A sequence of launches that is captured once and replayed.
#include <adjoin/algorithms.hpp>
#include <adjoin/kernel.hpp>

#include "../support.hpp"

namespace adjoin::test {
namespace {

struct Advance {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, int step) const {
    y[item.index()] = 2 * x[item.index()] + step;
  }
};

struct Count {
  ADJOIN_KERNEL void operator()(Workgroup auto group, auto bins, auto total, auto x, auto tile) const {
    group.each([&](auto item) ADJOIN_LAMBDA { tile[item.local_index()] = x[item.index()]; });
    group.each([&](auto item) ADJOIN_LAMBDA {
      bins[item.index() % 2] += 1;
      total += tile[item.local_index()];
    });
  }
};

TEST_CASE("a replay runs nothing while it captures, and then all its steps in order") {
  Queue q;
  auto x = to_device(q, counting<int>(1000));
  auto y = zeros<int>(q, 1000);
  auto bins = zeros<int>(q, 2);
  auto total = zeros<int>(q, 1);
  const Replay replay(q, [&] {
    for (int step = 1; step <= 2; ++step) {
      launch(q, Advance{}, 1000, y, read_only(x), step);
      copy(q, x, y);
    }
    clear(q, total);
    launch(q, Count{}, 1000, privatized(bins), sum_into(total), x, local<int, 256>());
    fill(q, y, -1);
  });
  CHECK(to_host(q, x) == counting<int>(1000));

  // A larger launch replaces the queue's workspaces, of which the replay keeps its own.
  auto many = zeros<int>(q, 100000);
  launch(q, Count{}, 1000, privatized(many), sum_into(total), x, local<int, 4096>());
  replay.run(2);
  replay.run();
  // Each run takes x to 4 x + 4.
  CHECK(to_host(q, x)[10] == 64 * 10 + 84);
  CHECK(to_host(q, total)[0] == 64 * 499500 + 84 * 1000);
  CHECK(to_host(q, bins) == std::vector{1500, 1500});
  CHECK(to_host(q, y) == std::vector(1000, -1));
}

TEST_CASE("what a replay could not repeat is refused, and the queue stays usable") {
  Queue q;
  auto x = to_device(q, counting<int>(8));
  auto total = zeros<int>(q, 1);
  const std::function<void()> misuses[] = {[&] { q.synchronize(); },
                                           [&] { to_host(q, x); },
                                           [&] { zeros<int>(q, 4); },
                                           [&] { reduce(q, total, x); },
                                           [&] { sort_by_key(q, x, x); },
                                           [&] { static_cast<void>(q.record()); },
                                           [&] { const Replay inner(q, [] {}); }};
  for (const auto& misuse : misuses)
    check_throws<ArgumentError>([&] { const Replay replay(q, misuse); }, {"adjoin::Replay", "can be captured"});
  Replay(q, [] {}).run();
  reduce(q, total, x);
  CHECK(to_host(q, total)[0] == 28);
}

}  // namespace
}  // namespace adjoin::test
