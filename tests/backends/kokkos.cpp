// A Kokkos application's instances, Views and tools.
#include <adjoin/kernel.hpp>

#include "../support.hpp"

#if ADJOIN_USE_KOKKOS

namespace adjoin {
namespace {

using test::queue;

struct Number {
  static constexpr const char* label = "test::number";

  ADJOIN_KERNEL void operator()(auto item, auto view) const {
    view.store(item.indices(), 10 * item.indices()[0] + item.indices()[1]);
  }
};

struct Total {
  ADJOIN_KERNEL void operator()(auto item, auto total, auto view) const { total.add(view[item.index()]); }
};

TEMPLATE_TEST_CASE("Views are used in place, whatever their layout", "", Kokkos::LayoutLeft, Kokkos::LayoutRight) {
  const ExecutionSpace instance = execution_space(queue());
  Queue theirs = queue_on(instance);
  CHECK(theirs.native_stream() == queue().native_stream());
  const Kokkos::View<int**, TestType, ExecutionSpace> whole(Kokkos::view_alloc(instance, "whole"), 4, 6);
  launch(theirs, Number{}, NDRange{4, 6}, whole);
  launch(theirs, Number{}, NDRange{2, 3}, Kokkos::subview(whole, std::pair{1, 3}, std::pair{2, 5}));

  const Kokkos::View<int, ExecutionSpace> total(Kokkos::view_alloc(instance, "total"));
  const Kokkos::View<const int*, Kokkos::LayoutStride, ExecutionSpace> column = Kokkos::subview(whole, Kokkos::ALL, 1);
  const Kokkos::View<int*, ExecutionSpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>> last(whole.data() + 23, 1);
  launch(theirs, Total{}, 4, sum_into(total), column);
  launch(theirs, Total{}, 1, sum_into(total), last);
  CHECK(to_host(theirs, total)[0] == 1 + 11 + 21 + 31 + 35);

  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), whole);
  CHECK(host(3, 2) == 32);
  CHECK(host(2, 4) == 12);
  CHECK(host(2, 5) == 25);
}

struct Observed {
  std::vector<std::string> launches;
  std::vector<std::string> fences;
  std::uint64_t allocated = 0;
} observed;

TEST_CASE("a launch shows its label to Kokkos Tools, and neither fences nor allocates") {
  namespace tools = Kokkos::Tools::Experimental;
  Array<int, 2> grid(queue(), 2, 2);
  launch(queue(), Number{}, grid.extents(), grid);
  tools::set_begin_parallel_for_callback(
      [](const char* name, std::uint32_t, std::uint64_t*) { observed.launches.emplace_back(name); });
  tools::set_begin_fence_callback(
      [](const char* name, std::uint32_t, std::uint64_t*) { observed.fences.emplace_back(name); });
  tools::set_allocate_data_callback(
      [](Kokkos::Tools::SpaceHandle, const char*, const void*, std::uint64_t bytes) { observed.allocated += bytes; });
  launch(queue(), Number{}, grid.extents(), grid);
  tools::pause_tools();
  CHECK(observed.launches == std::vector<std::string>{"test::number"});
  // Kokkos itself fences around a launch for the sake of a tool.
  std::erase_if(observed.fences, [](const std::string& name) { return name.starts_with("Kokkos::Tools"); });
  CHECK(observed.fences.empty());
  CHECK(observed.allocated == 0);
}

}  // namespace
}  // namespace adjoin

#else

TEST_CASE("Kokkos interoperation") { SKIP("this build uses the standalone runtime"); }

#endif
