// Checks the arguments of a neighbour list, and of its use.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/neighbors/neighbor_list.hpp>

namespace adjoin::molecular::detail {

void check_list_arguments(Index atom_count, Index exclusions, double cutoff, double skin) {
  constexpr Index most = Index{1} << 30;
  if (atom_count < 0 || atom_count > most || exclusions >= most) {
    throw ArgumentError(fmt::format("a neighbour list takes from 0 to {} atoms and exclusions, not {} and {}", most,
                                    atom_count, exclusions));
  }
  if (!(cutoff > 0) || !(skin >= 0)) {
    throw ArgumentError(
        fmt::format("a neighbour list needs a positive cutoff and a skin of at least 0, not {} and {}", cutoff, skin));
  }
}

void check_pair_arguments(const ListState& list, Index positions, Index particles, double cutoff,
                          const Boundary& boundary) {
  constexpr const char* name = "adjoin::molecular::add_pairs";
  require_size(name, "the array of positions", positions, list.frames * list.atom_count);
  require_size(name, "the array of particles", particles, list.atom_count);
  if (!(cutoff <= list.cutoff)) {
    throw ArgumentError(
        fmt::format("{}: the potential's cutoff {} is longer than the list's, {}", name, cutoff, list.cutoff));
  }
  if (boundary) check_box(*boundary, list.cutoff);
}

}  // namespace adjoin::molecular::detail
