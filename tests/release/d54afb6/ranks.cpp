// A gradient through rows that other ranks own, and sums over the ranks.
#include <adjoin/mpi.hpp>

#include "expect.hpp"

using namespace adjoin;

struct RingTerm {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto /*item*/, auto loss, auto used) const { loss.add(used[0] * used[1] * used[1]); }
};

// Rank r owns the one value x[r] = r + 1, and its part of the loss is x[r] x[r + 1]², around a ring.
int main() try {
  const mpi::Communicator ranks;
  Queue queue = ranks.make_queue();
  const int rank = ranks.rank();
  const int size = ranks.size();
  const auto x_of = [&](int r) { return (r + size) % size + 1.0; };
  const std::vector<Index> indices{rank, (rank + 1) % size};
  const mpi::RowExchange halo(queue, ranks, 1, indices);

  auto x = to_device<double>(queue, {x_of(rank)});
  auto d_x = zeros<double>(queue, 1);
  auto used = zeros<double>(queue, 2);
  auto loss = zeros<double>(queue, 1);
  const auto program = [&](auto& q) {
    mpi::gather_into(q, used, x, halo);
    launch(q, RingTerm{}, 1, sum_into(loss), read_only(used));
  };
  ranks.together([&] { gradient(queue, program, loss, Duplicated{x, d_x}); });
  bool right = expect("gradient", to_host(queue, d_x), {power<2>(x_of(rank + 1)) + 2 * x_of(rank - 1) * x_of(rank)});

  double total = 0;
  for (int r = 0; r < size; ++r) total += x_of(r) * power<2>(x_of(r + 1));
  mpi::all_reduce(queue, loss, ranks);
  right &= expect("all_reduce", to_host(queue, loss), {total});

  // Each value was gathered twice, so it comes back twice.
  mpi::scatter_into(queue, Sum{}, x, used, halo);
  right &= expect("scatter_into", to_host(queue, x), {3 * x_of(rank)});

  std::vector<double> ones{1};
  ranks.sum(ones);
  return expect<double>("sum on the host", ones, {1.0 * size}) && right ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
