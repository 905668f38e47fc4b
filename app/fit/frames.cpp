// Shares out the frames of a file.
#include "frames.hpp"

#include <fmt/core.h>

#include <adjoin/io/input.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::app {
namespace {

using molecular::System;

// Programs that wrap atoms into the cell break molecules. These are pairs (atom, the atom to bring it next to), in an
// order that mends them. Exceptions serve for what bonds do not join, such as rigid water.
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
  const Neighbors excepted = neighbors_in(system.nonbonded ? system.nonbonded->exceptions.atoms : none);
  std::vector<std::pair<int, int>> links;
  std::vector<bool> placed(system.atom_count());
  for (const molecular::VirtualSite& site : system.virtual_sites) placed[site.atom] = true;  // Their rows mean nothing.
  const auto link = [&](int to, const Neighbors& neighbors, bool all) {
    for (const int atom : neighbors[to]) {
      if (placed[atom]) continue;
      placed[atom] = true;
      links.emplace_back(atom, to);
      if (!all) return true;
    }
    return false;
  };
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
Index held_out_of(Index frames, double fraction) {
  if (fraction == 0) return 0;
  return std::min<Index>(std::max<Index>(std::llround(static_cast<double>(frames) * fraction), 1), frames - 1);
}

}  // namespace

Shares read_shares(const Ranks& ranks, const System& system, const FitOptions& options) {
  const bool periodic = system.is_periodic();
  const std::vector<double> cutoffs = molecular::detail::box_cutoffs(system);
  const auto links = periodic ? links_of(system) : std::vector<std::pair<int, int>>();
  std::vector<io::Frame> frames;
  Index total = 0;
  io::read_frames(options.frames, [&](io::Frame frame) {
    InterruptTrap::check();
    const auto refuse = [&](std::string_view cause) { io::detail::fail_at(options.frames, frame.line, cause); };
    if (std::ssize(frame.positions) != system.atom_count()) {
      refuse(fmt::format("the frame has {} atoms, and {} has {}", frame.positions.size(), options.system,
                         system.atom_count()));
    }
    if (frame.forces.empty()) refuse("the frame has no forces; its Properties must have forces:R:3");
    const molecular::Box box = periodic ? frame.box.value_or(system.box) : system.box;
    try {
      for (const double cutoff : cutoffs) molecular::check_box(box, cutoff);
    } catch (const ArgumentError& error) {
      refuse(error.what());
    }
    if (total++ % ranks.size() != ranks.rank()) return;
    if (periodic) make_whole(links, box, frame.positions);
    frame.box = box;
    frames.push_back(std::move(frame));
  });

  const Index held_out = held_out_of(total, options.holdout);
  Shares shares{{{}, total - held_out}, {{}, held_out}};
  for (Index k = 0; k < std::ssize(frames); ++k) {
    const bool trains = k * ranks.size() + ranks.rank() < shares.training.total;
    (trains ? shares.training : shares.held_out).frames.push_back(std::move(frames[k]));
  }
  return shares;
}

}  // namespace adjoin::app
