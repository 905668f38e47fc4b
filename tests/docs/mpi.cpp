// The snippet of the page on MPI, with what it takes for granted.
#include <adjoin/mpi.hpp>

namespace adjoin::manual {

struct Energy {
  ADJOIN_KERNEL void operator()(auto item, auto loss, auto x) const { loss.add(power<2>(x[item.index()])); }
};

void on_ranks(Index owned_rows, const std::vector<Index>& indices, Index n, Span<double> used, Span<double> x,
              Span<double> d_x, Span<double> loss) {
  const mpi::Communicator ranks;
  Queue queue = ranks.make_queue();
  const mpi::RowExchange halo(queue, ranks, owned_rows, indices);

  ranks.together([&] {
    gradient(
        queue,
        [&](auto& q) {
          mpi::gather_into(q, used, x, halo);
          launch(q, Energy{}, n, sum_into(loss), read_only(used));
        },
        loss, Duplicated{x, d_x});
  });
}

}  // namespace adjoin::manual
