// A program that asks MPI for a thread level, calls the library from a second thread, and forks. CTest reads its
// output.
#include <mpi.h>

#include <adjoin/backends/mpi/communicator.hpp>
#include <array>
#include <string_view>
#include <thread>

#include "../backends/child.hpp"

int main(int argc, char** argv) {
  const int asked = std::string_view(argv[argc - 1]) == "funneled" ? MPI_THREAD_FUNNELED : MPI_THREAD_SERIALIZED;
  int granted = 0;
  MPI_Init_thread(&argc, &argv, asked, &granted);
  // It is static so that the child's exit destroys it.
  static const adjoin::mpi::Communicator ranks;
  std::array<double, 1> total{ranks.rank() + 1.0};
  std::thread([&] { ranks.sum(total); }).join();
  const bool child_exited = adjoin::test::holds_in_child([] { return true; });
  ranks.sum(total);
  MPI_Finalize();
  if (granted != asked) std::puts("MPI granted another level");
  return child_exited && total[0] == 2 * (1 + 2) ? 0 : 1;
}
