// Gather and scatter-add on an array whose rows are spread over the ranks. Each is the other's adjoint.
//
// `RowExchange` is the plan of which rows each rank sends and receives. `Gather` and `ScatterAdd` are the two
// operations as a program records them. Read `gather_into` first, and then the plan's constructor in row_exchange.cpp.
// Arrays travel as rows of plain reals (reals.hpp), as they do for all_reduce.hpp.
#pragma once

#include <adjoin/kernels/distributed/all_reduce.hpp>

namespace adjoin::mpi {
namespace detail {
template <class Real>
struct Rows;
}  // namespace detail

/// Which rows of a spread array this rank uses. Rank 0 owns the first rows, rank 1 the next, and so on. Copies are the
/// same exchange, and share its buffers.
class RowExchange {
 public:
  /// Collective. `indices`, on the host, count the rows of all ranks, and may repeat. Throws `IndexError` for one that
  /// no rank owns.
  RowExchange(Queue& queue, const Communicator& ranks, Index owned_rows, std::span<const Index> indices);

  /// The index of this rank's first row.
  [[nodiscard]] Index first_row() const;

 private:
  template <class Real>
  friend struct detail::Rows;
  struct State;
  std::shared_ptr<State> state_;
};

namespace detail {

// Compiled in the library, for float and double.
template <class Real>
struct Rows {
  enum class Write { store, add };

  static void gather(Queue& queue, const RowExchange& exchange, Span<Real, 2> values, Span<const Real, 2> owned,
                     Write write);
  static void scatter_add(Queue& queue, const RowExchange& exchange, Span<Real, 2> owned, Span<const Real, 2> values);
};

template <class Real>
struct Gather {
  static constexpr bool is_linear = true;

  RowExchange exchange;
  Span<Real, 2> values;
  Span<const Real, 2> owned;

  void run(Queue& queue) const { Rows<Real>::gather(queue, exchange, values, owned, Rows<Real>::Write::store); }

  void forward(Queue& queue, auto& tangents) const {
    Gather{exchange, tangents.of(values), tangents.of(owned)}.run(queue);
  }

  void reverse(Queue& queue, auto& adjoints) const {
    Rows<Real>::scatter_add(queue, exchange, adjoints.of(owned), adjoints.of(values));
    adjoin::clear(queue, adjoints.of(values));
  }
};

template <class Real>
struct ScatterAdd {
  static constexpr bool is_linear = true;

  RowExchange exchange;
  Span<Real, 2> owned;
  Span<const Real, 2> values;

  void run(Queue& queue) const { Rows<Real>::scatter_add(queue, exchange, owned, values); }

  void forward(Queue& queue, auto& tangents) const {
    ScatterAdd{exchange, tangents.of(owned), tangents.of(values)}.run(queue);
  }

  void reverse(Queue& queue, auto& adjoints) const {
    Rows<Real>::gather(queue, exchange, adjoints.of(values), adjoints.of(owned), Rows<Real>::Write::add);
  }
};

}  // namespace detail

/// Stores in row i of `values` the row `indices[i]` of the spread array, of which `owned` is this rank's part. It is
/// collective, and synchronises the queue.
template <AnyQueue Q, RealRows Values, RealRows Owned>
  requires std::same_as<adjoin::detail::ElementOf<Values>, adjoin::detail::ElementOf<Owned>>
void gather_into(Q& queue, Values&& values, const Owned& owned, const RowExchange& exchange) {
  const auto to = detail::reals_of(values);
  const auto from = adjoin::read_only(detail::reals_of(owned));
  adjoin::run_operation(queue, detail::Gather<typename decltype(to)::Element>{exchange, to, from}, to, from);
}

/// Adds row i of `values` to the row `indices[i]` of the spread array. It is collective, and synchronises the queue.
template <AnyQueue Q, RealRows Owned, RealRows Values>
  requires std::same_as<adjoin::detail::ElementOf<Values>, adjoin::detail::ElementOf<Owned>>
void scatter_into(Q& queue, Sum /*op*/, Owned&& owned, const Values& values, const RowExchange& exchange) {
  const auto to = detail::reals_of(owned);
  const auto from = adjoin::read_only(detail::reals_of(values));
  adjoin::run_operation(queue, detail::ScatterAdd<typename decltype(to)::Element>{exchange, to, from}, to, from);
}

}  // namespace adjoin::mpi
