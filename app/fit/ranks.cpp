// Ranks through MPI, where the program has it and a launcher has started it.
#include "ranks.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "../failure.hpp"

namespace adjoin::app {
namespace {

constexpr bool has_mpi = ADJOIN_APP_HAS_MPI;

std::atomic<int> noted_signal = 0;

// Open MPI, MPICH and Slurm each set one of these.
std::optional<int> launched_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
    if (const char* value = std::getenv(name)) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return std::nullopt;
}

}  // namespace

InterruptTrap::InterruptTrap() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    previous_.emplace_back(number, std::signal(number, [](int signal) { noted_signal = signal; }));
    if (number == SIGHUP && previous_.back().second == SIG_IGN) std::signal(number, SIG_IGN);  // Under nohup.
  }
}

InterruptTrap::~InterruptTrap() {
  for (const auto& [number, handler] : previous_) std::signal(number, handler);
  noted_signal = 0;
}

void InterruptTrap::check() {
  if (noted_signal != 0) throw Interrupted{noted_signal};
}

int Ranks::run(const std::function<int(const Ranks&)>& job) {
  Ranks ranks;
  if constexpr (has_mpi) {
    if (!launched_rank()) return job(ranks);
    const mpi::Communicator& world = ranks.communicator_.emplace();
    ranks.rank_ = world.rank();
    ranks.size_ = world.size();
    int status = success;
    try {
      world.together([&] { status = job(ranks); });
      return status;
    } catch (const mpi::RankError& error) {
      double theirs = 0;
      ranks.sum({&theirs, 1});
      if (theirs != 0) return static_cast<int>(theirs);
      return ranks.rank_ == 0 ? report_failure(error) : failure;  // No rank failed; they disagreed.
    } catch (const std::exception& error) {
      double ours = report_failure(error);
      ranks.sum({&ours, 1});
      return static_cast<int>(ours);
    }
  } else {
    if (launched_rank().value_or(0) > 0)
      throw UsageError("this adjoin was built without MPI; run it alone, or build it with -DADJOIN_BUILD_MPI=ON");
    return job(ranks);
  }
}

Queue Ranks::make_queue() const {
  if constexpr (has_mpi) {
    if (communicator_) return communicator_->make_queue();
  }
  return {};
}

void Ranks::each(const std::function<void()>& work) const {
  std::vector<double> signals(size_);
  try {
    work();
    InterruptTrap::check();
  } catch (const Interrupted& interrupt) {
    signals[rank_] = interrupt.signal;
  }
  sum(signals);
  if (const double signal = std::ranges::max(signals); signal != 0) throw Interrupted{static_cast<int>(signal)};
}

void Ranks::sum([[maybe_unused]] std::span<double> values) const {
  if constexpr (has_mpi) {
    if (communicator_) communicator_->sum(values);
  }
}

}  // namespace adjoin::app
