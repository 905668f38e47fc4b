// The library among the application's own threads, parallel regions and child processes.
#include <adjoin/kernel.hpp>
#include <atomic>
#include <future>
#include <latch>
#include <thread>

#include "../support.hpp"
#include "child.hpp"

#if !ADJOIN_BACKEND_OPENMP
#include <adjoin/backends/machine/gpu/vendor.hpp>
#endif

#ifdef _OPENMP
#include <omp.h>
#endif

namespace adjoin {
namespace {

using test::queue;

// `Variant` gives a test a kernel that has never been launched.
template <int Variant>
struct AddIndex {
  ADJOIN_KERNEL void operator()(auto item, auto values, auto total) const {
    values.add(item.index(), item.index());
    total.add(item.index());
  }
};

// Allocates, clears, launches, copies, waits and frees. The arrays are long enough for each step to want threads.
template <int Variant = 0>
bool computes_rightly(Queue& on) {
  const Index count = test::sized(100000, 3000);
  auto values = zeros<Index>(on, count);
  auto total = zeros<Index>(on, 1);
  launch(on, AddIndex<Variant>{}, count, values, sum_into(total));
  Array<Index> other(on, count);
  copy(on, other, values);
  clear(on, values);
  on.synchronize();
  return to_host(on, other) == test::counting<Index>(count) && to_host(on, values) == std::vector<Index>(count) &&
         to_host(on, total)[0] == count * (count - 1) / 2;
}

template <int Variant = 0>
bool computes_rightly_on_new_queue() {
  Queue own_queue;
  return computes_rightly<Variant>(own_queue);
}

// CTest also runs the tests with these two tags in processes of their own, where their queues are the first.
TEST_CASE("threads make queues and first launch a kernel at the same moment", "[first_in_threads]") {
  if (device_count() == 0) queue();
  constexpr int threads = 4;
  std::latch ready(threads);
  std::vector<std::future<bool>> results(threads);
  for (auto& result : results) {
    result = std::async(std::launch::async, [&] {
      ready.arrive_and_wait();
      return computes_rightly_on_new_queue<1>();
    });
  }
  for (auto& result : results) CHECK(result.get());
}

TEST_CASE("every thread of a parallel region makes a queue and uses it", "[first_in_region]") {
#ifdef _OPENMP
  if (device_count() == 0) queue();
  std::atomic<int> wrong = 0;
  std::vector<Queue> kept;
#pragma omp parallel num_threads(3)
  {
    Queue own_queue;
    if (!computes_rightly(own_queue)) ++wrong;
#pragma omp critical
    kept.push_back(own_queue);
  }
  CHECK(wrong == 0);
  // Outside the region these queues have all the threads.
  for (Queue& survivor : kept) {
    CHECK(computes_rightly(survivor));
    CHECK(survivor.info().compute_units == queue().info().compute_units);
  }
#else
  SKIP("this file is compiled without OpenMP");
#endif
}

#ifdef _OPENMP
TEST_CASE("one thread of a parallel region uses a queue from outside it") {
  Queue& outer = queue();
  const int levels_before = omp_get_max_active_levels();
  for (const int levels : {1, 2}) {
    for (const int threads : {1, 3}) {
      CAPTURE(levels, threads);
      omp_set_max_active_levels(levels);
      bool right = false;
#pragma omp parallel num_threads(threads)
#pragma omp single
      right = computes_rightly(outer);
      CHECK(right);
    }
  }
  omp_set_max_active_levels(levels_before);
}
#endif

#if ADJOIN_USE_KOKKOS && ADJOIN_BACKEND_OPENMP
TEST_CASE("a Kokkos kernel uses queues on its own instance, and frees an array from outside") {
  const ExecutionSpace instance = execution_space(queue());
  auto from_outside = zeros<int>(queue(), 1);
  std::atomic<int> right = 0;
  Kokkos::parallel_for(Kokkos::RangePolicy<ExecutionSpace>(instance, 0, 4), [&](int k) {
    if (k == 0) from_outside = {};
    Queue theirs = queue_on(instance);
    if (computes_rightly(theirs) && computes_rightly_on_new_queue()) ++right;
  });
  CHECK(right == 4);
}

TEST_CASE("Kokkos Tools see an array come and go") {
  namespace tools = Kokkos::Tools::Experimental;
  using Kokkos::Tools::SpaceHandle;
  static std::uint64_t held = 0;
  queue();
  tools::set_allocate_data_callback([](SpaceHandle, const char*, const void*, std::uint64_t bytes) { held += bytes; });
  tools::set_deallocate_data_callback(
      [](SpaceHandle, const char*, const void*, std::uint64_t bytes) { held -= bytes; });
  Array<double> values(queue(), 100);
  CHECK(held == 800);
  values = {};
  tools::pause_tools();
  CHECK(held == 0);
}
#endif

#if ADJOIN_BACKEND_OPENMP

TEST_CASE("a child that was forked after a launch computes and exits") {
  Queue& inherited = queue();
  REQUIRE(computes_rightly(inherited));
  CHECK(test::holds_in_child([&] { return computes_rightly(inherited) && computes_rightly_on_new_queue(); }));
  CHECK(computes_rightly(inherited));
}

// It holds its launch open until the stage is 2.
struct Linger {
  std::atomic<int>* stage;

  void operator()(auto /*item*/) const {
    *stage = 1;
    while (*stage != 2) std::this_thread::yield();
  }
};

TEST_CASE("a child that was forked during another thread's launch computes and exits") {
  Queue& inherited = queue();
  Queue busy;
  std::atomic<int> stage = 0;
  auto launched = std::async(std::launch::async, [&] { launch(busy, Linger{&stage}, 1); });
  while (stage != 1) std::this_thread::yield();
  const bool right = test::holds_in_child([&] { return computes_rightly(inherited); });
  stage = 2;
  launched.get();
  CHECK(right);
}

#else

TEST_CASE("a child that was forked after a launch is told that it has no GPU") {
  Queue& inherited = queue();
  auto values = zeros<Index>(inherited, 1);
  auto total = zeros<Index>(inherited, 1);
  REQUIRE(computes_rightly(inherited));
  const auto is_told = [](const std::function<void()>& action) {
    try {
      action();
    } catch (const DeviceError&) {
      return true;
    }
    return false;
  };
  CHECK(test::holds_in_child([&] {
    return is_told([&] { launch(inherited, AddIndex<0>{}, 1, values, sum_into(total)); }) &&
           is_told([&] { inherited.synchronize(); }) && is_told([] { const Queue another; });
  }));
  CHECK(computes_rightly(inherited));
}

TEST_CASE("a queue on another device leaves the caller's device current") {
  if (device_count() < 2) SKIP("this needs two GPUs");
  REQUIRE(ADJOIN_DETAIL_GPU(SetDevice)(0) == ADJOIN_DETAIL_GPU(Success));
  queue();
  Queue second({.device = 1});
  CHECK(computes_rightly(second));
  int device = -1;
  REQUIRE(ADJOIN_DETAIL_GPU(GetDevice)(&device) == ADJOIN_DETAIL_GPU(Success));
  CHECK(device == 0);
}

TEST_CASE("normal priority is the default priority") {
  auto* const stream = static_cast<detail::gpu::StreamHandle>(queue().native_stream());
  int priority = -1;
  REQUIRE(ADJOIN_DETAIL_GPU(StreamGetPriority)(stream, &priority) == ADJOIN_DETAIL_GPU(Success));
  CHECK(priority == 0);
}

#endif

}  // namespace
}  // namespace adjoin
