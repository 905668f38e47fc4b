// The indices of an operation as its kernels read and check them.
#pragma once

#include <adjoin/backends/language/launch.hpp>
#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/kernels/scatter/route.hpp>

namespace adjoin::detail::scattering {

// For each row, the flat index of the row that it goes to or comes from. Indices may be out of range, so kernels call
// `admit` before using one.
struct Targets {
  IndexList list;
  Index limit;
  bool reports;
  Reporter reporter;

  // Whether the target is in range. Only the item in a row's first column reports a bad one, so it is reported once.
  ADJOIN_INLINE bool admit(const Place& place, Index target) const {
    if (scattering::is_below(target, limit)) [[likely]]
      return true;
    if (reports && place.column == 0) reporter.report(place.row, target, limit);
    return false;
  }
};

// The caller's own array if it is a dense one of 32 or 64 bits, and otherwise a checked list in the queue's workspace.
Targets targets_of(Queue& queue, const Route& route);

// For an operation whose rows have no columns, so that no other kernel looks at them.
void check_targets(Queue& queue, const Route& route);

template <class T>
T* workspace_for(Queue& queue, Workspace which, Index rows, Index columns = 1) {
  return reinterpret_cast<T*>(QueueAccess::workspace(
      queue, which, detail::byte_count(detail::extents_of(Indices<2>{rows, columns}), sizeof(T))));
}

// Runs `find(cell)` on a zeroed cell, and waits for it. Faults stay where they are, for the caller's synchronisation.
template <class T, class Find>
T fetched(Queue& queue, const Find& find) {
  const Span<T> cell(scattering::workspace_for<T>(queue, Workspace::operation, 1), 1);
  adjoin::clear(queue, cell);
  find(cell);
  std::array<T, 1> result{};
  adjoin::copy(queue, result, cell);
  runtime::fence(QueueAccess::stream(queue));
  return result[0];
}

}  // namespace adjoin::detail::scattering
