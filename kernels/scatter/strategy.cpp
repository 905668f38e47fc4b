// Chooses a strategy from the sizes of a scatter. It never looks at the indices.
#include <fmt/format.h>

#include <adjoin/kernels/scatter/route.hpp>
#include <algorithm>
#include <bit>

namespace adjoin::detail::scattering {
namespace {

using enum ScatterStrategy;

struct Sizes : Job {
  Index rows;
  Index segments;
  int units;

  [[nodiscard]] Index elements() const { return rows * columns; }
  [[nodiscard]] Index row_bytes() const { return columns * total_bytes; }
  [[nodiscard]] bool is_wide() const { return row_bytes() >= wide_row_bytes; }
  [[nodiscard]] Index table_bytes() const { return segments * row_bytes(); }
  [[nodiscard]] Index rows_per_segment() const { return rows / std::max<Index>(segments, 1); }
};

Choice with_copies(const Sizes& job, Index wanted) {
  return {copies, job.associates ? static_cast<int>(std::clamp<Index>(wanted, 1, job.units)) : 1};
}

// Sizes the strategy `local_memory`. A group gets up to 32 copies of the table, since lanes with different copies
// contend for neither a cell nor a bank. Each group should add many more values than it has to clear and merge. The cap
// of 24 groups to a multiprocessor makes whole waves, whether it holds 3, 4, 6 or 8 of them at a time.
Choice with_tables(const Sizes& job) {
  constexpr Index bytes_for_tables = Index{16} * 1024;
  const Index fitting = std::clamp<Index>(bytes_for_tables / std::max<Index>(job.table_bytes(), 1), 1, 32);
  const auto tables = static_cast<int>(std::bit_floor(static_cast<unsigned>(fitting)));
  const Index share = std::max<Index>(8 * job.segments * job.columns, Index{16} * local_group_size);
  return {local_memory, static_cast<int>(std::clamp<Index>(job.elements() / share, 1, Index{24} * job.units)), tables};
}

// Streaming short segments takes one thread. That thread does the work of about twenty that sort, or of five that
// gather by a plan. It visits every segment, so it also needs rows for most of them.
Choice in_order(const Sizes& job, bool has_plan) {
  const bool is_streamed = !on_gpu && !job.is_wide() && job.rows_per_segment() >= 2 && job.units <= (has_plan ? 5 : 20);
  return {.strategy = segments, .is_streamed = is_streamed};
}

// A thread's private copy must be cleared and merged, so it pays only if several source rows fall on each of its rows.
// If that leaves too few threads busy, wide rows are sorted, and narrow ones may take atomics.
Choice for_host(const Sizes& job) {
  const Index busy = std::min<Index>(job.elements() / least_share, job.units);
  const Choice copied = with_copies(job, std::min(busy, 1 + job.rows_per_segment() / 4));
  if (Index{2} * copied.workers > busy) return copied;
  if (job.is_wide()) return {segments};
  return job.cheap_atomics && busy >= Index{8} * copied.workers ? Choice{atomics} : copied;
}

// Sorting costs the same for a narrow row as for a wide one, and has a fixed cost of several launches. So where atomics
// are cheap, it pays only for many wide rows.
Choice for_gpu(const Sizes& job, Index local_bytes) {
  if (!job.cheap_atomics) return {segments};
  if (job.table_bytes() <= local_bytes && job.rows_per_segment() >= 1024) return with_tables(job);
  if (job.is_wide() && job.elements() >= Index{1} << 25 && job.rows_per_segment() >= 2) return {segments};
  return {job.columns <= native_subgroup_width / 2 ? subgroups : atomics};
}

}  // namespace

Choice choose(const Queue& queue, const Route& route, const Job& job) {
  const Sizes sizes{job, size_of(route.positions()), size_of(route.size), queue.info().compute_units};
  const Index local_bytes = queue.info().max_local_bytes;
  switch (route.strategy) {
    case automatic:
      // The unsorted strategies would keep a total for every segment. If few segments get a row, that is most of the
      // work.
      if (!job.is_direct && sizes.segments / 4 > sizes.rows) return {segments};
      // A plan promises the same bits on every run. Gathering narrow rows by it is slow, and an exact fold need not.
      if (route.plan && (sizes.is_wide() || !job.is_exact)) return in_order(sizes, true);
      return on_gpu ? for_gpu(sizes, local_bytes) : for_host(sizes);
    case segments:
      return in_order(sizes, route.plan != nullptr);
    case copies:
      if (on_gpu) refuse(route, "the strategy `copies` is for the host's threads, and this build runs on a GPU");
      return with_copies(sizes, sizes.rows);
    default:
      break;
  }
  if (!job.has_atomics)
    refuse(route, "no atomic is wide enough for this operator on this type; use the strategy `segments`");
  if (route.strategy == atomics || route.strategy == raw_atomics) return {route.strategy};
  if (!job.associates)
    refuse(route, "this strategy combines rows with each other, so it needs a Monoid and not a plain function");
  if (route.strategy == subgroups) return {subgroups};
  if (sizes.table_bytes() > local_bytes) {
    throw ArgumentError(fmt::format("{}: the strategy `local_memory` needs {} bytes here, and the limit is {}",
                                    route.label, sizes.table_bytes(), local_bytes));
  }
  return with_tables(sizes);
}

}  // namespace adjoin::detail::scattering
