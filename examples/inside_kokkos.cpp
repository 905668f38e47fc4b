// A kernel inside a Kokkos program, which owns initialisation, the instance and the Views.
#include <Kokkos_Core.hpp>
#include <adjoin/kernel.hpp>

#include "expect.hpp"

struct AddRowNumber {
  ADJOIN_KERNEL void operator()(auto item, auto field) const { field.add(item.indices(), item.indices()[0]); }
};

int main(int argc, char** argv) try {
  adjoin::device_info();  // Throws where there is no GPU, which Kokkos would answer by aborting.
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const adjoin::ExecutionSpace instance;
  const Kokkos::View<double**, Kokkos::LayoutLeft, adjoin::ExecutionSpace> field("field", 3, 2);
  Kokkos::deep_copy(instance, field, 10.0);

  adjoin::Queue queue = adjoin::queue_on(instance);
  adjoin::launch(queue, AddRowNumber{}, adjoin::NDRange{3, 2}, adjoin::own(field));
  queue.synchronize();

  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), field);
  return expect<double>("field", {host(0, 0), host(1, 0), host(2, 1)}, {10, 11, 12}) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
