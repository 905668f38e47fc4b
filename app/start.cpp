// The checks of coordinates.
#include "start.hpp"

#include <fmt/format.h>

#include <adjoin/io/input.hpp>

namespace adjoin::app {
namespace {

// Like OpenMM, Adjoin uses the positions as they are. If a molecule was wrapped into the box atom by atom, its bonds
// then span the box, which is seldom intended. Returns whether it has warned.
bool warn_if_wrapped(const molecular::System& system, const molecular::Snapshot& frame, const std::string& path) {
  const molecular::detail::Images<double> images(frame.box.value_or(system.box));
  const std::vector<Vec3<double>>& x = frame.positions;
  const auto warn = [&](const auto& list) {
    for (std::size_t k = 0; k < list.atoms.size(); ++k) {
      const auto [i, j] = list.atoms[k];
      if (list.periodic[k] || images.excess(x[i] - x[j]) == Vec3<double>{}) continue;
      fmt::print(stderr,
                 "adjoin: warning: in {}, atoms {} and {} of one molecule lie over half the box apart; they are not "
                 "brought together\n",
                 path, i, j);
      return true;
    }
    return false;
  };
  return (system.bonds && warn(*system.bonds)) || (system.nonbonded && warn(system.nonbonded->exceptions));
}

}  // namespace

void require_rows(const molecular::System& system, const std::string& system_path,
                  const std::vector<Vec3<double>>& rows, const char* what, const std::string& path) {
  if (std::ssize(rows) == system.atom_count()) return;
  io::detail::fail_in(
      path, fmt::format("there are {} {}, and {} has {} atoms", rows.size(), what, system_path, system.atom_count()));
}

void check_frames(const molecular::System& system, const std::string& system_path,
                  std::span<const molecular::Snapshot> frames, const std::string& path) {
  const std::vector<double> cutoffs = molecular::detail::box_cutoffs(system);
  bool has_warned = false;
  for (std::size_t k = 0; k < frames.size(); ++k) {
    const molecular::Snapshot& frame = frames[k];
    const std::string place = frames.size() > 1 ? fmt::format("{}, frame {}", path, k) : path;
    require_rows(system, system_path, frame.positions, "positions", place);
    if (!frame.velocities.empty()) require_rows(system, system_path, frame.velocities, "velocities", place);
    try {
      for (const double cutoff : cutoffs) molecular::check_box(frame.box.value_or(system.box), cutoff);
    } catch (const ArgumentError& error) {
      io::detail::fail_in(frame.box ? place : system_path, error.what());
    }
    has_warned = has_warned || (!cutoffs.empty() && warn_if_wrapped(system, frame, place));
  }
}

}  // namespace adjoin::app
