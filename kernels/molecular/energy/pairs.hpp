// A pair potential over all neighbours, found on the device.
//
// This folder evaluates energies on the caller's own arrays. Bonded terms (terms.hpp) and explicit lists of pairs
// (listed_pairs.hpp) are ordinary kernels under `reverse`. Pairs from a `NeighborList` take the tuned path of this
// file, which differentiates only the potential and accumulates the forces itself:
// - A site is a particle's parameters in the form that the potential mixes, as `potential.site(particle)` gives them.
// - `Tiles` and `TileWork` (tiles.hpp) enumerate the tiles and differentiate one pair.
// - `TilesByLanes` and `TilesByPacks` are the two kernels: for a sub-group, and for a host thread's vector registers.
//
// Read `add_pairs` at the end of this file first, and then `traverse`.
#pragma once

#include <adjoin/kernels/molecular/energy/tiles_by_lanes.hpp>
#include <adjoin/kernels/molecular/energy/tiles_by_packs.hpp>

namespace adjoin::molecular {
namespace detail {

// Copies the positions into the list, and marks it stale if an atom has moved by more than half the skin since the last
// build. The test is negated so that NaN counts as stale too.
struct CheckDisplacements {
  static constexpr const char* label = "adjoin::molecular::neighbor_list::check";
  ListStatus* status;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto positions, auto built_from, auto x) const {
    const auto position = adjoin::convert<Vec3<double>>(adjoin::stop_gradient(x[item.index()]));
    positions.store(item.index(), position);
    if (!(adjoin::norm2(position - built_from[item.index()]) <= adjoin::power<2>(status->skin / 2)))
      AtomicRef(&status->stale).store(1);
  }
};

// Gathers the positions and the sites into slot order, so that a block is contiguous in memory. Each frame is padded to
// whole blocks. The frames may have particles of their own, or share one set.
template <class Potential>
struct SortAtoms {
  static constexpr const char* label = "adjoin::molecular::pairs::gather";
  static constexpr int group_shape = 128;

  Potential potential;
  Span<const int> order;  // Empty without a cutoff, when atoms keep their order.
  Span<const Vec3<double>> offsets;
  int frame_atoms;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto atoms, auto sites, auto x, auto particles,
                                const Reporter& bad_coordinate) const {
    const auto slot = static_cast<int>(item.index());
    const int frame_slots = adjoin::detail::round_up(frame_atoms, int{tile_size});
    const int frame = slot < frame_slots ? 0 : slot / frame_slots;
    if (slot - frame * frame_slots >= frame_atoms) {
      atoms.store(slot, {{}, -1});
      sites.store(slot, {});
      return;
    }
    const int atom = order.size() > 0 ? order[slot] : slot - frame * (frame_slots - frame_atoms);
    auto position = x[atom];
    if (order.size() > 0) {
      position = adjoin::convert<decltype(position)>(position + offsets[slot]);
    } else if (!adjoin::isfinite(adjoin::norm2(position))) {
      bad_coordinate.report(atom);
    }
    atoms.store(slot, {position, atom});
    sites.store(slot, potential.site(particles[atom < particles.size() ? atom : atom - frame * frame_atoms]));
  }
};

// Computes the sites from the particles. It is only run under `reverse`, to carry the sites' gradients to the
// particles.
template <class Potential>
struct MakeSites {
  static constexpr const char* label = "adjoin::molecular::pairs::sites";
  static constexpr int tape_capacity = detail::tape_capacity_for<Potential>();
  Potential potential;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sites, auto particles) const {
    sites.store(item.index(), potential.site(particles[item.index()]));
  }
};

// Makes the list valid for these positions. Any number of traversals may follow.
template <class Positions>
void update_list(Queue& queue, ListState& list, const Positions& x, const Boundary& boundary) {
  if (!list.has_cutoff()) return;
  detail::follow_box(queue, list, boundary);
  adjoin::launch(queue, CheckDisplacements{list.status.data()}, x.size(), list.positions,
                 adjoin::read_only(list.built_from), x);
  detail::refresh(queue, list);
}

// Adds the energy and the gradients of all pairs. Call `update_list` first. The energy and the gradients are passed on
// as arguments of a launch, and either gradient may be `Unwanted`.
template <class Potential, class Energy, class Positions, class Particles, class PositionGradients, class SiteGradients>
void traverse(Queue& queue, const Potential& potential, const Energy& energy, const Positions& x,
              const Particles& particles, const PositionGradients& position_gradients,
              const SiteGradients& site_gradients, ListState& list, const Boundary& boundary, double scale) {
  using Real = real_t<Positions>;
  using Plain = PlainOf<Real>;
  using Site = decltype(potential.site(particles[0]));
  const Index slots = list.frames * list.block_count * tile_size;
  const auto atoms = adjoin::detail::workspace_span_as<SortedAtom<Real>>(queue, list.sorted_atoms, slots);
  const auto sites = adjoin::detail::workspace_span_as<Site>(queue, list.sites, slots);
  const auto walk = [&](const auto& kernel, Index items, const auto&... local) {
    adjoin::launch(queue, kernel, items, energy, position_gradients, site_gradients, adjoin::read_only(atoms),
                   adjoin::read_only(sites), local...);
  };

  adjoin::launch(
      queue, SortAtoms<Potential>{potential, list.sorted_order(), list.offsets, static_cast<int>(list.atom_count)},
      slots, atoms, sites, x, particles, Reporter(queue, "adjoin::molecular::add_pairs", non_finite_coordinate));
  const TileWork<Potential, Plain> work{potential,
                                        Tiles(list),
                                        adjoin::convert<Lattice<Plain>>(boundary.value_or(Box{})),
                                        static_cast<Plain>(potential.cutoff * potential.cutoff),
                                        static_cast<Plain>(scale),
                                        Reporter(queue, "adjoin::molecular::add_pairs", long_potential)};
  if constexpr (FitsPacks<Potential, Site, Plain>) {
    walk(TilesByPacks<Potential, Plain, adjoin::detail::pack_width<Plain>>{work}, work.tiles.jobs());
  } else {
    using Kernel = TilesByLanes<Potential, Plain>;
    const int parts = std::min(detail::parts_of_tile(list.usual_tile_count()), tile_size / Kernel::steps_at_once);
    walk(Kernel{work, tile_size / parts}, work.tiles.jobs() * parts * tile_size,
         adjoin::local<TileAtom<Real, Site>, TileAtom<Real, Site>::in_block>());
  }
}

}  // namespace detail

/// Adds the energy of every pair within the potential's cutoff that the list does not exclude. Gradients and the
/// virial are asked for as in `add_terms`.
template <class Potential, ArrayLike Energy, detail::Input Positions, detail::Input Particles>
void add_pairs(Queue& queue, const Potential& potential, Energy&& energy, const Positions& positions,
               const Particles& particles, NeighborList& neighbors, const Boundary& boundary, double scale = 1) {
  const auto x = detail::values_of(positions);
  const auto parameters = detail::values_of(particles);
  using Site = decltype(potential.site(parameters[0]));
  detail::ListState& list = detail::ListAccess::state(neighbors);
  detail::check_pair_arguments(list, x.size(), parameters.size(), potential.cutoff, boundary);
  if (x.size() == 0) return;

  const auto position_gradients = [&] {
    if constexpr (detail::wants_gradient<Positions>) {
      adjoin::require_size("adjoin::molecular::add_pairs", "the shadow of the positions", positions.shadow.size(),
                           x.size());
      return adjoin::privatized(positions.shadow);
    } else {
      return detail::Unwanted{};
    }
  }();
  const auto site_gradients = [&] {
    if constexpr (detail::wants_gradient<Particles>) {
      adjoin::require_size("adjoin::molecular::add_pairs", "the shadow of the particles", particles.shadow.size(),
                           x.size());
      const auto gradients = adjoin::detail::workspace_span_as<Site>(queue, list.site_gradients, x.size());
      adjoin::clear(queue, gradients);
      return adjoin::privatized(gradients);
    } else {
      return detail::Unwanted{};
    }
  }();

  detail::update_list(queue, list, x, boundary);
  detail::traverse(queue, potential, adjoin::sum_into(energy), x, parameters, position_gradients, site_gradients, list,
                   boundary, scale);
  if constexpr (detail::wants_gradient<Particles>) {
    adjoin::reverse(queue, detail::MakeSites<Potential>{potential}, x.size(),
                    Duplicated{adjoin::detail::workspace_span_as<Site>(queue, list.sites, x.size()),
                               adjoin::read_only(site_gradients.span)},
                    detail::as_own_input(particles));
  }
}

}  // namespace adjoin::molecular
