// A program that starts and ends MPI itself, and uses the library on a part of its ranks.
#include <mpi.h>

#include <adjoin/backends/mpi/communicator.hpp>
#include <array>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  std::array<double, 1> total{rank + 1.0};
  adjoin::mpi::Communicator::from_handle(MPI_Comm_c2f(half)).sum(total);
  const adjoin::mpi::Communicator outlives_mpi;
  MPI_Comm_free(&half);
  MPI_Finalize();
  return total[0] == (rank == 1 ? 2 : 1 + 3) && outlives_mpi.size() == 3 ? 0 : 1;
}
