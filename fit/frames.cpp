// Deals the frames of a file out to the ranks, and unwraps their molecules.
#include <fmt/core.h>

#include <adjoin/fit/frames.hpp>
#include <adjoin/io/input.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::fit {
namespace {

using molecular::System;

// A program that wraps each atom into the cell splits molecules across its faces. This returns a spanning forest of
// the molecules as pairs (atom, parent), with parents first, so that moving each atom next to its parent unwraps them.
// The forest follows bonds where it can, and otherwise nonbonded exceptions, which join the atoms of rigid water, and
// the terms of custom forces.
std::vector<std::pair<int, int>> links_of(const System& system) {
  using Neighbors = std::vector<std::vector<int>>;
  const auto neighbors_in = [&](const std::vector<Vec<int, 2>>& pairs) {
    Neighbors neighbors(system.atom_count());
    for (const Vec<int, 2>& pair : pairs) {
      neighbors[pair[0]].push_back(pair[1]);
      neighbors[pair[1]].push_back(pair[0]);
    }
    return neighbors;
  };
  const std::vector<Vec<int, 2>> none;
  const Neighbors bonded = neighbors_in(system.bonds ? system.bonds->atoms : none);
  std::vector<Vec<int, 2>> others = system.nonbonded ? system.nonbonded->exceptions.atoms : none;
  for (const molecular::AnyForce& force : system.forces) {
    for (const Vec<int, 2>& pair : force.reach().joined) others.push_back(pair);
  }
  const Neighbors excepted = neighbors_in(others);
  std::vector<std::pair<int, int>> links;
  std::vector<bool> placed(system.atom_count());
  // The positions of virtual sites are computed from their parents, so those in the file are left alone.
  for (const molecular::VirtualSite& site : system.virtual_sites) placed[site.atom] = true;
  // Links the unplaced neighbours of an atom to it. Unless `all` is set, it returns true after the first.
  const auto link = [&](int to, const Neighbors& neighbors, bool all) {
    for (const int atom : neighbors[to]) {
      if (placed[atom]) continue;
      placed[atom] = true;
      links.emplace_back(atom, to);
      if (!all) return true;
    }
    return false;
  };
  // This is a breadth-first search with `links` as its queue, and one cursor for each kind of edge. An exception is
  // followed only when no bond is left, and a new tree is started only when neither is.
  for (std::size_t by_bonds = 0, by_exceptions = 0, root = 0; root < placed.size() || by_exceptions < links.size();) {
    if (by_bonds < links.size()) {
      link(links[by_bonds++].first, bonded, true);
    } else if (by_exceptions < links.size()) {
      if (!link(links[by_exceptions].first, excepted, false)) ++by_exceptions;
    } else if (!placed[root++]) {
      placed[root - 1] = true;
      links.emplace_back(root - 1, root - 1);
    }
  }
  return links;
}

void make_whole(std::span<const std::pair<int, int>> links, const molecular::Box& box, std::span<Vec3<double>> x) {
  const molecular::detail::Images<double> images(box);
  for (const auto& [atom, to] : links) x[atom] -= images.excess(x[atom] - x[to]);
}

// At least one frame is held out if any is asked for, and at least one is fitted.
Index held_out_count(Index frames, double fraction) {
  if (fraction == 0) return 0;
  return std::min<Index>(std::max<Index>(std::llround(static_cast<double>(frames) * fraction), 1), frames - 1);
}

}  // namespace

FrameSets read_frame_sets(const Ranks& ranks, const Cancellation& cancellation, const System& system,
                          const Options& options) {
  const bool periodic = system.is_periodic();
  const std::vector<double> cutoffs = molecular::detail::box_cutoffs(system);
  const auto links = periodic ? links_of(system) : std::vector<std::pair<int, int>>();
  std::vector<io::Frame> frames;
  Index total = 0;
  io::read_frames(options.frames_path, [&](io::Frame frame) {
    cancellation.poll();
    const auto refuse = [&](std::string_view cause) { io::detail::fail_at(options.frames_path, frame.line, cause); };
    if (std::ssize(frame.positions) != system.atom_count()) {
      refuse(fmt::format("the frame has {} atoms, and {} has {}", frame.positions.size(), options.system_name,
                         system.atom_count()));
    }
    if (frame.forces.empty()) refuse("the frame has no forces; its Properties must have forces:R:3");
    const molecular::Box box = periodic ? frame.box.value_or(system.box) : system.box;
    try {
      for (const double cutoff : cutoffs) molecular::check_box(box, cutoff);
    } catch (const ArgumentError& error) {
      refuse(error.what());
    }
    if (total++ % ranks.size != ranks.rank) return;
    if (periodic) make_whole(links, box, frame.positions);
    frame.box = box;
    frames.push_back(std::move(frame));
  });

  const Index held_out = held_out_count(total, options.holdout);
  FrameSets sets{.training = {.frames = {}, .total = total - held_out}, .held_out = {.frames = {}, .total = held_out}};
  for (Index k = 0; k < std::ssize(frames); ++k) {
    const bool trains = k * ranks.size + ranks.rank < sets.training.total;
    (trains ? sets.training : sets.held_out).frames.push_back(std::move(frames[k]));
  }
  return sets;
}

}  // namespace adjoin::fit
