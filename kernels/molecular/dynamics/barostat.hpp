// The decisions of the Monte Carlo barostat (Åqvist and others, Chem. Phys. Lett. 384, 288). They are made on the host.
#pragma once

#include <adjoin/kernels/molecular/dynamics/schemes.hpp>

namespace adjoin::molecular::detail {

class Barostat {
 public:
  // Throws ArgumentError for settings that make no sense, and for a system that is not periodic.
  Barostat(const System& system, const MonteCarloBarostat& settings, std::uint64_t seed);

  [[nodiscard]] bool is_due(Index steps_done) const { return steps_done % settings_.interval == 0; }

  // For each atom, the atom of its molecule whose position a trial scales. Any would do, and one near the middle leaves
  // the molecule nearest to where its neighbours expect it.
  [[nodiscard]] std::vector<int> anchors(std::span<const Vec3<double>> positions) const;

  // The volume to try.
  [[nodiscard]] double propose(Index steps_done, double volume) const;

  // The Metropolis test. It also adapts the size of the trials, so that between a quarter and three quarters pass.
  bool accepts(Index steps_done, double volume, double new_volume, double energy_change);

 private:
  [[nodiscard]] double uniform(Index steps_done, int which) const;

  MonteCarloBarostat settings_;
  std::uint64_t seed_;
  std::vector<int> molecules_;  // As `molecules_of` gives them.
  std::vector<bool> is_site_;
  Index molecule_count_ = 0;
  double width_ = 0.01;  // The largest change of the volume's logarithm.
  int tried_ = 0;        // Both count since the width last changed.
  int passed_ = 0;
};

}  // namespace adjoin::molecular::detail
