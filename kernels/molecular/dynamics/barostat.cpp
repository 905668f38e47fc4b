// Proposes changes of the volume, and accepts or rejects them.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/dynamics/barostat.hpp>
#include <adjoin/kernels/random/philox.hpp>
#include <cmath>

namespace adjoin::molecular::detail {

Barostat::Barostat(const System& system, const MonteCarloBarostat& settings, std::uint64_t seed)
    : settings_(settings), seed_(seed), molecules_(molecules_of(system)), is_site_(molecules_.size()) {
  if (!system.is_periodic()) throw ArgumentError("a barostat needs a periodic system, and this one is not");
  if (!std::isfinite(settings.pressure) || !std::isfinite(settings.temperature) || settings.temperature <= 0 ||
      settings.interval < 0) {
    throw ArgumentError(fmt::format(
        "the barostat has the pressure {}, the temperature {} and the interval {}; they must be finite, and "
        "the last two positive",
        settings.pressure, settings.temperature, settings.interval));
  }
  for (const VirtualSite& site : system.virtual_sites) is_site_[site.atom] = true;
  for (int atom = 0; atom < std::ssize(molecules_); ++atom) molecule_count_ += molecules_[atom] == atom ? 1 : 0;
}

std::vector<int> Barostat::anchors(std::span<const Vec3<double>> positions) const {
  struct Molecule {
    Vec3<double> sum{};
    int count = 0;
    int anchor = -1;
  };
  std::vector<Molecule> all(positions.size());
  for (std::size_t atom = 0; atom < positions.size(); ++atom) {
    all[molecules_[atom]].sum += positions[atom];
    ++all[molecules_[atom]].count;
  }
  for (int atom = 0; atom < std::ssize(positions); ++atom) {
    Molecule& molecule = all[molecules_[atom]];
    const auto gap = [&](int other) {
      const Vec3<double> apart = positions[other] - molecule.sum / molecule.count;
      return dot(apart, apart);
    };
    if (!is_site_[atom] && (molecule.anchor < 0 || gap(atom) < gap(molecule.anchor))) molecule.anchor = atom;
  }
  std::vector<int> result = molecules_;
  for (int& each : result) each = all[each].anchor;
  return result;
}

// It depends on the step, so a run that goes on from its state does not repeat its numbers.
double Barostat::uniform(Index steps_done, int which) const {
  const auto words = [](std::uint64_t both) {
    return random::Words<2>{static_cast<std::uint32_t>(both), static_cast<std::uint32_t>(both >> 32)};
  };
  // The thermostat's key is the seed itself.
  const random::Words<2> step = words(static_cast<std::uint64_t>(steps_done));
  return std::ldexp(random::philox(random::Words<4>{step[0], step[1], 0, 0}, words(~seed_))[which] + 0.5, -32);
}

// A step in the logarithm has a width that does not depend on the volume, as detailed balance needs.
double Barostat::propose(Index steps_done, double volume) const {
  return volume * std::exp(width_ * (2 * uniform(steps_done, 0) - 1));
}

bool Barostat::accepts(Index steps_done, double volume, double new_volume, double energy_change) {
  constexpr double kj_per_mol_per_bar_nm3 = 6.02214076e23 * 1e-25;
  const double work = energy_change + settings_.pressure * kj_per_mol_per_bar_nm3 * (new_volume - volume);
  const double exponent = static_cast<double>(molecule_count_ + 1) * std::log(new_volume / volume) -
                          work / (boltzmann_constant * settings_.temperature);
  const bool passes = std::log(uniform(steps_done, 1)) < exponent;

  constexpr int least_trials = 10;
  constexpr double growth = 1.1;
  constexpr double widest = 0.3;
  passed_ += passes ? 1 : 0;
  ++tried_;
  if (tried_ >= least_trials && (4 * passed_ < tried_ || 4 * passed_ > 3 * tried_)) {
    width_ = std::min(4 * passed_ < tried_ ? width_ / growth : width_ * growth, widest);
    tried_ = passed_ = 0;
  }
  return passes;
}

}  // namespace adjoin::molecular::detail
