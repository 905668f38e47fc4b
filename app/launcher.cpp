// Connects a fit to MPI, if the program was built with it and a launcher has started it.
#include "launcher.hpp"

#include <adjoin/backends/mpi/communicator.hpp>
#include <cstdlib>
#include <optional>

#include "failure.hpp"

namespace adjoin::app {
namespace {

constexpr bool has_mpi = ADJOIN_APP_HAS_MPI;

// Open MPI, MPICH and Slurm each set one of these variables.
std::optional<int> launched_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (const char* value = std::getenv(name)) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return std::nullopt;
}

}  // namespace

int run_on_ranks(const std::function<int(const fit::Ranks&)>& job) {
  if constexpr (has_mpi) {
    if (!launched_rank()) return job({});
    const mpi::Communicator world;
    const fit::Ranks ranks{.rank = world.rank(),
                           .size = world.size(),
                           .sum = [&](std::span<double> values) { world.sum(values); },
                           .make_queue = [&] { return world.make_queue(); }};
    int status = success;
    // After an error, one rank catches the exception itself and the others a `RankError`. A sum hands that rank's exit
    // status to them.
    try {
      world.together([&] { status = job(ranks); });
      return status;
    } catch (const mpi::RankError& error) {
      double theirs = 0;
      ranks.sum({&theirs, 1});
      if (theirs != 0) return static_cast<int>(theirs);
      // No rank threw an error of its own: they disagreed about a collective call.
      return ranks.rank == 0 ? report_failure(error) : failure;
    } catch (const std::exception& error) {
      double ours = report_failure(error);
      ranks.sum({&ours, 1});
      return static_cast<int>(ours);
    }
  } else {
    if (launched_rank().value_or(0) > 0)
      throw UsageError("this adjoin was built without MPI; run it alone, or build it with -DADJOIN_BUILD_MPI=ON");
    return job({});
  }
}

}  // namespace adjoin::app
