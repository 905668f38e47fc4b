// Plans and runs an exchange of rows. A row that another rank owns travels once, through the host, however often it is
// used; a rank's own rows stay on the device.
#include <adjoin/kernels/distributed/row_exchange.hpp>
#include <algorithm>
#include <limits>
#include <numeric>
#include <string>

namespace adjoin::mpi {
namespace {

using detail::Call;
using detail::Portions;

// A place p is row p of the owned rows or, if it is negative, row ~p of those borrowed from other ranks.
struct TakeRows {
  static constexpr const char* label = "adjoin::mpi::gather_into";

  ADJOIN_KERNEL void operator()(auto item, auto to, auto places, auto owned, auto borrowed, bool add) const {
    const auto at = item.indices();
    const Index place = places[at[0]];
    const auto value = place >= 0 ? owned(place, at[1]) : borrowed(~place, at[1]);
    to.store(at, add ? to[at] + value : value);
  }
};

struct AddRows {
  static constexpr const char* label = "adjoin::mpi::scatter_into";

  ADJOIN_KERNEL void operator()(auto item, auto owned, auto borrowed, auto places, auto from) const {
    const auto at = item.indices();
    const Index place = places[at[0]];
    if (place >= 0)
      owned.add({place, at[1]}, from[at]);
    else
      borrowed.add({~place, at[1]}, from[at]);
  }
};

// The rows on one side of the exchange, on the device and on the host. The memory only grows.
struct Side {
  Portions portions;
  Array<std::byte> device;
  PinnedArray<std::byte> host;

  void reserve(Queue& queue, Index row_bytes) {
    if (portions.total * row_bytes <= device.size()) return;
    host = PinnedArray<std::byte>(queue, portions.total * row_bytes);
    device = Array<std::byte>(queue, host.size());
  }

  template <class Real>
  Span<Real, 2> on_device(Index width) {
    return {reinterpret_cast<Real*>(device.data()), portions.total, width};
  }

  std::span<std::byte> on_host(Index row_bytes) {
    return {host.data(), static_cast<std::size_t>(portions.total * row_bytes)};
  }
};

void check_indices(std::span<const Index> indices, Index rows) {
  const auto bad = std::ranges::find_if(indices, [&](Index index) { return index < 0 || index >= rows; });
  if (bad == indices.end()) return;
  throw IndexError("adjoin::mpi::RowExchange: the index at position " + std::to_string(bad - indices.begin()) + " is " +
                   std::to_string(*bad) + ", and the ranks own " + std::to_string(rows) + " rows");
}

}  // namespace

struct RowExchange::State {
  State(Communicator among, Index rows) : ranks(std::move(among)), owned_rows(rows) {}

  Communicator ranks;
  Index owned_rows;
  Index first_row = 0;
  Index number = 0;  // The same on all ranks.
  Array<Index> places;
  Array<Index> lent_places;
  Side borrowed;
  Side lent;

  // Checks the arrays, has `pack` fill one side on the device, and moves it to the other side of the other ranks.
  template <class Real, class Pack>
  void move(Queue& queue, Call call, Side& to, Side& from, Span<const Real, 2> owned, Span<const Real, 2> values,
            const Pack& pack) {
    const detail::Collectives collectives(ranks);
    const Index row_bytes = owned.extent(1) * Index{sizeof(Real)};
    collectives.agree({call, owned.extent(1), sizeof(Real), number}, [&] {
      const std::string name = call == Call::gather ? TakeRows::label : AddRows::label;
      require_size(name, "the first dimension of the owned array", owned.extent(0), owned_rows);
      require_size(name, "the first dimension of the values", values.extent(0), places.size());
      require_size(name, "a row of the values", values.extent(1), owned.extent(1));
      if (row_bytes > std::numeric_limits<int>::max()) throw ShapeError(name + ": a row must be under 2 GiB");
      if (std::max(owned.data(), values.data()) < std::min(owned.data() + owned.size(), values.data() + values.size()))
        throw ArgumentError(name + ": the values overlap the owned array");
      to.reserve(queue, row_bytes);
      from.reserve(queue, row_bytes);
      pack();
      copy(queue, from.on_host(row_bytes), from.device.span().rows(0, from.portions.total * row_bytes));
      queue.synchronize();
    });
    collectives.exchange(to.host.data(), to.portions, from.host.data(), from.portions, row_bytes);
    copy(queue, to.device.span().rows(0, to.portions.total * row_bytes), to.on_host(row_bytes));
  }
};

RowExchange::RowExchange(Queue& queue, const Communicator& ranks, Index owned_rows, std::span<const Index> indices)
    : state_(std::make_shared<State>(ranks, owned_rows)) {
  State& state = *state_;
  const detail::Collectives collectives(ranks);
  collectives.agree({Call::plan}, [&] {
    if (owned_rows < 0)
      throw ShapeError("adjoin::mpi::RowExchange: a rank owns " + std::to_string(owned_rows) + " rows");
  });
  state.number = collectives.agreements();
  std::vector<Index> ends = collectives.all_to_all(std::vector<Index>(ranks.size(), owned_rows));
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  state.first_row = ends[ranks.rank()] - owned_rows;
  const auto is_own = [&](Index index) { return index >= state.first_row && index < ends[ranks.rank()]; };

  // The rows to borrow, once each and in order, which is also the order of their owners.
  std::vector<Index> wanted;
  std::vector<Index> wanted_from(ranks.size());
  collectives.agree({Call::plan}, [&] {
    check_indices(indices, ends.back());
    std::ranges::remove_copy_if(indices, std::back_inserter(wanted), is_own);
    std::ranges::sort(wanted);
    wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());  // NOLINT(modernize-use-ranges)
    for (const Index index : wanted) ++wanted_from[std::ranges::upper_bound(ends, index) - ends.begin()];
    state.borrowed.portions = Portions(wanted_from);
    std::vector<Index> places(indices.size());
    std::ranges::transform(indices, places.begin(), [&](Index index) {
      return is_own(index) ? index - state.first_row : ~(std::ranges::lower_bound(wanted, index) - wanted.begin());
    });
    state.places = to_device(queue, places);
  });

  // Each owner learns which of its rows to lend.
  const std::vector<Index> lent_to = collectives.all_to_all(wanted_from);
  std::vector<Index> lent;
  collectives.agree({Call::plan}, [&] {
    state.lent.portions = Portions(lent_to);
    lent.resize(state.lent.portions.total);
  });
  collectives.exchange(lent.data(), state.lent.portions, wanted.data(), state.borrowed.portions, sizeof(Index));
  for (Index& index : lent) index -= state.first_row;
  collectives.agree({Call::plan}, [&] { state.lent_places = to_device(queue, lent); });
}

Index RowExchange::first_row() const { return state_->first_row; }

template <class Real>
void detail::Rows<Real>::gather(Queue& queue, const RowExchange& exchange, Span<Real, 2> values,
                                Span<const Real, 2> owned, Write write) {
  RowExchange::State& state = *exchange.state_;
  const Index width = owned.extent(1);
  const auto take = [&](Span<Real, 2> to, const Array<Index>& places, bool add) {
    launch(queue, TakeRows{}, NDRange{to.extent(0), width}, to, places, owned,
           read_only(state.borrowed.on_device<Real>(width)), add);
  };
  state.move<Real>(queue, Call::gather, state.borrowed, state.lent, owned, values,
                   [&] { take(state.lent.on_device<Real>(width), state.lent_places, false); });
  take(values, state.places, write == Write::add);
  queue.synchronize();
}

template <class Real>
void detail::Rows<Real>::scatter_add(Queue& queue, const RowExchange& exchange, Span<Real, 2> owned,
                                     Span<const Real, 2> values) {
  RowExchange::State& state = *exchange.state_;
  const Index width = owned.extent(1);
  const auto add = [&](const Array<Index>& places, Span<const Real, 2> from) {
    launch(queue, AddRows{}, NDRange{from.extent(0), width}, owned, state.borrowed.on_device<Real>(width), places,
           from);
  };
  state.move<Real>(queue, Call::scatter_add, state.lent, state.borrowed, owned, values, [&] {
    clear(queue, state.borrowed.on_device<Real>(width));
    add(state.places, values);
  });
  add(state.lent_places, state.lent.on_device<Real>(width));
  queue.synchronize();
}

template struct detail::Rows<float>;
template struct detail::Rows<double>;

}  // namespace adjoin::mpi
