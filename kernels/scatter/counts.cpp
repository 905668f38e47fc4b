// The lengths of segments that have not been sorted: a scatter of ones.
#include <adjoin/kernels/scatter/reduce.hpp>

namespace adjoin::detail::scattering {

const Index* count_rows(Queue& queue, const Route& route) {
  const Index segments = size_of(route.size);
  auto* const counts = workspace_for<Index>(queue, Workspace::counts, segments + 1);
  const Span<Index> one(counts + segments, 1);
  fill(queue, one, 1);
  Route any = route;
  any.strategy = ScatterStrategy::automatic;
  reduce_rows(queue, any, Adding<Index>{}, Rows<Index>{counts, segments, 1},
              Rows<const Index>{one.data(), size_of(route.positions()), 1, 0}, {Origin::identity, 0});
  return counts;
}

}  // namespace adjoin::detail::scattering
