// Communicators through MPI. Each collective call starts with a vote, which a rank that fails or leaves also casts.
#include <fmt/format.h>
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <adjoin/backends/mpi/communicator.hpp>
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <list>
#include <mutex>

#if ADJOIN_BACKEND_OPENMP
#include <omp.h>
#endif

namespace adjoin::mpi {
namespace {

using detail::Signature;

constexpr Index nobody = std::numeric_limits<Index>::max();
constexpr Index most_in_a_message = std::numeric_limits<int>::max();

// The ranks take the minimum of each field. The negated signature gives the maximum.
struct Vote {
  Index failed = nobody;
  Index left = nobody;
  std::array<Index, 4> least{};
  std::array<Index, 4> negated_most{};
};

// A rank that leaves must not wait for the others, so its vote does not block. MPI matches a non-blocking collective
// only with non-blocking ones, so every vote has to be one.
void cast(Vote& vote, MPI_Comm comm, MPI_Request& request) {
  constexpr int fields = 10;
  static_assert(sizeof(Vote) == fields * sizeof(std::int64_t));
  MPI_Iallreduce(MPI_IN_PLACE, &vote, fields, MPI_INT64_T, MPI_MIN, comm, &request);
}

bool is_finalised() {
  int finalised = 0;
  MPI_Finalized(&finalised);
  return finalised != 0;
}

// Spans calls to MPI, and warns once if the thread level that MPI granted does not allow them. An exception could not
// be put to the vote from such a thread, so it would leave the other ranks waiting.
class ThreadLevelCheck {
 public:
  ThreadLevelCheck() {
    int level = MPI_THREAD_SINGLE;
    int is_main = 0;
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    const bool overlaps = callers++ > 0;
    if (overlaps && level < MPI_THREAD_MULTIPLE) warn("two threads at once", "MPI_THREAD_MULTIPLE");
    if (is_main == 0 && level < MPI_THREAD_SERIALIZED)
      warn("a thread that did not initialise it", "MPI_THREAD_SERIALIZED");
  }

  ThreadLevelCheck(const ThreadLevelCheck&) = delete;
  ThreadLevelCheck& operator=(const ThreadLevelCheck&) = delete;
  ~ThreadLevelCheck() { --callers; }

 private:
  static void warn(const char* caller, const char* level) {
    if (warned.exchange(true)) return;
    std::fprintf(stderr,
                 "adjoin: warning: MPI is called from %s, which needs %s, and MPI has granted less; ask for that level "
                 "with MPI_Init_thread\n",
                 caller, level);
  }

  static inline std::atomic<int> callers = 0;
  static inline std::atomic<bool> warned = false;
};

// Keeps MPI initialised, and completes the last votes of this rank's communicators before MPI is finalised.
class Session {
 public:
  Session() {
    MPI_Initialized(&started_elsewhere_);
    int provided = 0;
    if (started_elsewhere_ == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
    const auto finish = [](MPI_Comm /*self*/, int /*key*/, void* session, void* /*extra*/) {
      while (!static_cast<Session*>(session)->farewells_.empty()) static_cast<Session*>(session)->reap();
      return MPI_SUCCESS;
    };
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish, &key_, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key_, this);
  }

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    if (!is_usable()) return;
    MPI_Comm_delete_attr(MPI_COMM_SELF, key_);
    if (started_elsewhere_ == 0) MPI_Finalize();
  }

  static std::shared_ptr<Session> join() {
    if (is_finalised()) throw Error("MPI has been finalised; create communicators before MPI_Finalize");
    static const auto session = std::make_shared<Session>();
    return session;
  }

  // A forked child shares its parent's connections, so it must neither vote nor finalise when it exits.
  [[nodiscard]] bool is_usable() const { return getpid() == process_ && !is_finalised(); }

  void leave(MPI_Comm comm, int rank) {
    const std::scoped_lock lock(leaving_);
    reap();
    Farewell& farewell = farewells_.emplace_back(Farewell{comm, {.left = rank}, MPI_REQUEST_NULL});
    cast(farewell.vote, comm, farewell.request);
  }

 private:
  struct Farewell {
    MPI_Comm comm;
    Vote vote;
    MPI_Request request;
  };

  void reap() {
    farewells_.remove_if([](Farewell& farewell) {
      int done = 0;
      MPI_Test(&farewell.request, &done, MPI_STATUS_IGNORE);
      if (done != 0) MPI_Comm_free(&farewell.comm);
      return done != 0;
    });
  }

  pid_t process_ = getpid();
  int started_elsewhere_ = 0;
  int key_ = MPI_KEYVAL_INVALID;
  std::mutex leaving_;
  std::list<Farewell> farewells_;
};

int first_allowed_core() {
  int core = 0;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 0;
  while (CPU_ISSET(core, &allowed) == 0) ++core;
#endif
  return core;
}

std::string message_of(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception of unknown type";
  }
}

std::string disagreement(const Vote& vote) {
  constexpr std::array calls{"together", "sum", "all_reduce", "RowExchange", "gather_into", "scatter_into"};
  const auto& least = vote.least;
  const auto most = [&](int k) { return -vote.negated_most.at(k); };
  const char* const call = calls.at(least[0]);
  if (least[0] != most(0)) return fmt::format("one rank called {} while another called {}", call, calls.at(most(0)));
  if (least[1] != most(1))
    return fmt::format("{} has {} numbers on one rank and {} on another", call, least[1], most(1));
  if (least[2] != most(2)) return fmt::format("{} has float on one rank and double on another", call);
  if (least[3] != most(3)) return fmt::format("{} has one RowExchange on one rank and another on another", call);
  return {};
}

template <class Real>
void sum_in_place(std::span<Real> values, MPI_Datatype type, MPI_Comm comm) {
  const ThreadLevelCheck check;
  for (Index first = 0; first < std::ssize(values); first += most_in_a_message) {
    const auto count = static_cast<int>(std::min(std::ssize(values) - first, most_in_a_message));
    MPI_Allreduce(MPI_IN_PLACE, &values[first], count, type, MPI_SUM, comm);
  }
}

int world_handle() {
  Session::join();
  return MPI_Comm_c2f(MPI_COMM_WORLD);
}

}  // namespace

struct Communicator::State {
  explicit State(int handle) {
    const ThreadLevelCheck check;
    if (MPI_Comm_f2c(handle) == MPI_COMM_NULL) throw ArgumentError("adjoin::mpi: the communicator is MPI_COMM_NULL");
    MPI_Comm_dup(MPI_Comm_f2c(handle), &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm cores = MPI_COMM_NULL;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
    MPI_Comm_split(node, first_allowed_core(), rank, &cores);
    MPI_Comm_rank(node, &rank_on_node);
    MPI_Comm_size(cores, &ranks_on_cores);
    MPI_Comm_free(&cores);
    MPI_Comm_free(&node);
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (!session->is_usable()) return;
    const ThreadLevelCheck check;
    if (left == nobody)
      session->leave(comm, rank);
    else
      MPI_Comm_free(&comm);
  }

  std::shared_ptr<Session> session = Session::join();
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
  int rank_on_node = 0;
  int ranks_on_cores = 0;
  Index agreements = 0;
  Index left = nobody;
  std::exception_ptr known_to_all;  // What the last failed vote threw here.
};

Communicator::Communicator() : Communicator(world_handle()) {}
Communicator::Communicator(int handle) : state_(std::make_shared<State>(handle)) {}
Communicator Communicator::from_handle(int handle) { return Communicator(handle); }

int Communicator::rank() const { return state_->rank; }
int Communicator::size() const { return state_->size; }

Queue Communicator::make_queue() const {
#if ADJOIN_BACKEND_OPENMP
  if (std::getenv("OMP_NUM_THREADS") == nullptr)
    omp_set_num_threads(std::max(1, omp_get_num_procs() / state_->ranks_on_cores));
#endif
  return Queue({.device = state_->rank_on_node % std::max(1, device_count())});
}

void Communicator::together(const std::function<void()>& work) const {
  detail::Collectives(*this).agree({detail::Call::together}, work);
}

void Communicator::sum(std::span<double> values) const {
  const detail::Collectives collectives(*this);
  collectives.agree({detail::Call::sum, std::ssize(values)}, [] {});
  collectives.sum(values);
}

namespace detail {

Portions::Portions(std::span<const Index> rows) {
  for (const Index count : rows) {
    if (total + count > most_in_a_message) {
      throw LimitError(fmt::format("adjoin::mpi: a rank exchanges {} rows or more, and the limit is {}", total + count,
                                   most_in_a_message),
                       total + count, most_in_a_message);
    }
    offsets.push_back(static_cast<int>(total));
    counts.push_back(static_cast<int>(count));
    total += count;
  }
}

void Collectives::agree(const Signature& signature, const std::function<void()>& prepare) const {
  Communicator::State& state = *state_;
  std::exception_ptr failure;
  try {
    prepare();
  } catch (...) {
    failure = std::current_exception();
    if (failure == state.known_to_all) throw;
  }
  const auto fail = [&](const std::exception_ptr& error) { std::rethrow_exception(state.known_to_all = error); };
  const auto refuse = [&](const std::string& message) { fail(std::make_exception_ptr(RankError(message))); };

  const ThreadLevelCheck check;
  Vote vote{failure ? state.rank : nobody,
            state.left,
            {static_cast<Index>(signature.call), signature.count, signature.element_bytes, signature.plan}};
  std::ranges::transform(vote.least, vote.negated_most.begin(), std::negate{});
  if (state.left == nobody) {
    MPI_Request request = MPI_REQUEST_NULL;
    cast(vote, state.comm, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
  }
  ++state.agreements;
  state.left = vote.left;
  if (vote.left != nobody && failure) fail(failure);
  if (vote.left != nobody) refuse(fmt::format("rank {} has left before this collective call", vote.left));
  if (vote.failed != nobody) {
    std::array<char, 4096> message{};
    if (failure) message_of(failure).copy(message.data(), message.size() - 1);
    MPI_Bcast(message.data(), message.size(), MPI_CHAR, static_cast<int>(vote.failed), state.comm);
    if (vote.failed == state.rank) fail(failure);
    refuse(fmt::format("rank {}: {}", vote.failed, message.data()));
  }
  if (const std::string message = disagreement(vote); !message.empty()) refuse("adjoin::mpi: " + message);
}

Index Collectives::agreements() const { return state_->agreements; }

void Collectives::sum(std::span<float> values) const { sum_in_place(values, MPI_FLOAT, state_->comm); }
void Collectives::sum(std::span<double> values) const { sum_in_place(values, MPI_DOUBLE, state_->comm); }

std::vector<Index> Collectives::all_to_all(std::span<const Index> one_for_each) const {
  const ThreadLevelCheck check;
  std::vector<Index> received(state_->size);
  MPI_Alltoall(one_for_each.data(), 1, MPI_INT64_T, received.data(), 1, MPI_INT64_T, state_->comm);
  return received;
}

void Collectives::exchange(void* received, const Portions& from, const void* sent, const Portions& to,
                           Index row_bytes) const {
  if (row_bytes == 0) return;
  const ThreadLevelCheck check;
  // MPI may take two null buffers for one that is passed twice.
  std::array<std::byte, 2> unused{};
  MPI_Datatype row = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(static_cast<int>(row_bytes), MPI_BYTE, &row);
  MPI_Type_commit(&row);
  MPI_Alltoallv(to.total > 0 ? sent : &unused.front(), to.counts.data(), to.offsets.data(), row,
                from.total > 0 ? received : &unused.back(), from.counts.data(), from.offsets.data(), row, state_->comm);
  MPI_Type_free(&row);
}

}  // namespace detail
}  // namespace adjoin::mpi
