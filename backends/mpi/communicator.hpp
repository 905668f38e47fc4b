// The ranks of an MPI job, and collective calls that end in an error on every rank where plain MPI would hang.
//
// `Communicator` is the public handle, and `Collectives` gives the library MPI's own calls on it. Before each call the
// ranks vote on whether all have succeeded so far and have the same `Signature`. Read `Collectives::agree` first.
#pragma once

#include <adjoin/backends/runtime/queue.hpp>
#include <adjoin/core/error.hpp>
#include <functional>
#include <span>
#include <vector>

namespace adjoin::mpi {

/// Another rank failed or left, or the ranks made different calls. The message has the failed rank's own.
class RankError : public Error {
 public:
  using Error::Error;
};

namespace detail {
class Collectives;
}  // namespace detail

/// A set of ranks, with messages of its own. Making one is collective, and copies of it are the same communicator.
class Communicator {
 public:
  /// All ranks of the job. Unless the program has initialised MPI, this does, and MPI is then finalised at exit.
  Communicator();

  /// The ranks of your own communicator: `Communicator::from_handle(MPI_Comm_c2f(comm))`.
  static Communicator from_handle(int handle);

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// A queue on this rank's share of its node: the ranks take its GPUs in turn. On the host, ranks that may run on the
  /// same cores divide them, unless OMP_NUM_THREADS is set or a queue was made earlier.
  [[nodiscard]] Queue make_queue() const;

  /// Runs `work`, and waits for the other ranks. If it throws on any, the lowest of those throws that exception, and
  /// each other rank a `RankError` from its next collective call or from here. The communicator stays usable.
  void together(const std::function<void()>& work) const;

  /// Replaces values on the host by their sums over the ranks. Every rank gets the same bits.
  void sum(std::span<double> values) const;

 private:
  friend class detail::Collectives;
  struct State;
  explicit Communicator(int handle);
  std::shared_ptr<State> state_;
};

namespace detail {

enum class Call { together, sum, all_reduce, plan, gather, scatter_add };

// What must be the same on all ranks in one call.
struct Signature {
  Call call;
  Index count = 0;
  Index element_bytes = 0;
  Index plan = 0;
};

// How many rows of a buffer belong to each rank, and where they start.
struct Portions {
  Portions() = default;
  explicit Portions(std::span<const Index> rows);

  std::vector<int> counts;
  std::vector<int> offsets;
  Index total = 0;
};

// MPI's own collectives. They follow an `agree`, with nothing between that could fail on one rank alone.
class Collectives {
 public:
  explicit Collectives(const Communicator& communicator) : state_(communicator.state_.get()) {}

  // Runs `prepare`, and throws on all ranks unless it succeeded on all and they gave the same signature.
  void agree(const Signature& signature, const std::function<void()>& prepare) const;

  // A number that is new with each call, and the same on all ranks after an `agree`.
  [[nodiscard]] Index agreements() const;

  void sum(std::span<float> values) const;
  void sum(std::span<double> values) const;
  [[nodiscard]] std::vector<Index> all_to_all(std::span<const Index> one_for_each) const;
  void exchange(void* received, const Portions& from, const void* sent, const Portions& to, Index row_bytes) const;

 private:
  Communicator::State* state_;
};

}  // namespace detail
}  // namespace adjoin::mpi
