// The sum of an array over the ranks, which is its own adjoint.
#pragma once

#include <adjoin/ad/recorder.hpp>
#include <adjoin/backends/mpi/communicator.hpp>
#include <adjoin/kernels/distributed/reals.hpp>

namespace adjoin::mpi {
namespace detail {

template <class Real>
struct AllReduce {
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
  void add_tangents(Queue& queue, auto& tangents) const { apply(queue, tangents.of(values)); }
  void add_adjoints(Queue& queue, auto& adjoints, auto& /*zeros*/) const { apply(queue, adjoints.of(values)); }
};

template <AnyQueue Q, class Operation, class Written>
void run_or_record(Q& queue, const Operation& operation, [[maybe_unused]] const Written& written) {
  if constexpr (Recording<Q>)
    adjoin::record_operation(queue, operation, written);
  else
    operation.run(queue);
}

}  // namespace detail

/// Replaces each element by its sum over the ranks. It is collective, and synchronises the queue.
template <AnyQueue Q, RealRows Values>
void all_reduce(Q& queue, const Communicator& ranks, Values&& values) {
  const auto reals = detail::reals_of(values);
  detail::run_or_record(queue, detail::AllReduce<typename decltype(reals)::Element>{ranks, reals}, reals);
}

}  // namespace adjoin::mpi
