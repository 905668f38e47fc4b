// The sum of an array over the ranks, which is its own adjoint.
#pragma once

#include <adjoin/ad/program/recorder.hpp>
#include <adjoin/backends/mpi/communicator.hpp>
#include <adjoin/kernels/distributed/reals.hpp>

namespace adjoin::mpi {
namespace detail {

template <class Real>
struct AllReduce {
  static constexpr bool is_linear = true;

  Communicator ranks;
  Span<Real, 2> values;

  void apply(Queue& queue, Span<Real, 2> array) const {
    const Collectives collectives(ranks);
    std::vector<Real> staged;
    collectives.agree({Call::all_reduce, array.size(), sizeof(Real)}, [&] { staged = adjoin::to_host(queue, array); });
    collectives.sum(std::span(staged));
    adjoin::copy(queue, array, staged);
    queue.synchronize();
  }

  void run(Queue& queue) const { apply(queue, values); }
  void forward(Queue& queue, auto& tangents) const { apply(queue, tangents.of(values)); }
  void reverse(Queue& queue, auto& adjoints) const { apply(queue, adjoints.of(values)); }
};

}  // namespace detail

/// Replaces each element by its sum over the ranks. It is collective, and synchronises the queue.
template <AnyQueue Q, RealRows Values>
void all_reduce(Q& queue, Values&& values, const Communicator& ranks) {
  const auto reals = detail::reals_of(values);
  adjoin::run_operation(queue, detail::AllReduce<typename decltype(reals)::Element>{ranks, reals}, reals);
}

}  // namespace adjoin::mpi
