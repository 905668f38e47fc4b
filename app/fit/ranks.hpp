// The processes that share a fit, which may be just this one, and the signals that ask them to stop.
#pragma once

#include <adjoin/backends/mpi/communicator.hpp>
#include <optional>

namespace adjoin::app {

struct Interrupted {
  int signal;
};

// While it lives, SIGINT, SIGTERM and SIGHUP are noted in place of ending the process.
class InterruptTrap {
 public:
  InterruptTrap();
  InterruptTrap(const InterruptTrap&) = delete;
  InterruptTrap& operator=(const InterruptTrap&) = delete;
  ~InterruptTrap();

  // Throws `Interrupted` if one has come. Call it only inside `Ranks::each`.
  static void check();

 private:
  std::vector<std::pair<int, void (*)(int)>> previous_;
};

class Ranks {
 public:
  // Runs the job on every rank, and gives all the same exit status. Of an error, one rank prints the message. MPI is
  // started only under a launcher.
  static int run(const std::function<int(const Ranks&)>& job);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] Queue make_queue() const;

  // Runs a rank's own work. If any rank has been interrupted, all then throw `Interrupted`.
  void each(const std::function<void()>& work) const;

  void sum(std::span<double> values) const;

 private:
  int rank_ = 0;
  int size_ = 1;
  std::optional<mpi::Communicator> communicator_;
};

}  // namespace adjoin::app
