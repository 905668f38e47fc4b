// The loss of a fit, and its derivatives, from the results of single frames.
#include "misfit.hpp"

#include <adjoin/io/input.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace adjoin::app {

Misfit::Misfit(const Ranks& ranks, const Queue& queue, const Parts& parts, std::span<const Group> groups, Share share,
               const FitOptions& options)
    : ranks_(&ranks),
      path_(options.frames),
      parameters_(molecular::parameters_of(parts.varying)),
      members_(members_of(parts.varying, groups)),
      frames_(share.total),
      components_(
          3 * static_cast<double>(frames_ * (parts.varying.atom_count() - std::ssize(parts.varying.virtual_sites)))) {
  double force_squares = 0;
  std::vector<double> known;
  for (io::Frame& frame : share.frames) {
    for (const molecular::VirtualSite& site : parts.varying.virtual_sites) frame.forces[site.atom] = {};
    for (const Vec3<double>& force : frame.forces) force_squares += dot(force, force);
    if (!std::isfinite(force_squares + power<2>(frame.energy.value_or(0))))
      io::detail::fail_at(path_, frame.line, "the frame's forces or energy are too large to square");
    if (const std::optional<double> energy = frame.energy) known.push_back(*energy);
    lines_.push_back(frame.line);
    energies_.push_back(frame.energy);
  }
  energy_count_ = static_cast<double>(known.size());
  ranks.sum({&force_squares, 1});
  ranks.sum({&energy_count_, 1});
  double mean = 0;
  const double energy_squares = centred_squares(known, mean);
  for (std::optional<double>& energy : energies_) {
    if (energy) *energy -= mean;
  }
  // Frames at a minimum, or all alike, count as having a spread of 1 in OpenMM's units.
  force_weight_ = 1 / std::max({force_squares, components_, 1.0});
  if (energy_count_ > 1) energy_weight_ = options.energy_weight / std::max(energy_squares, energy_count_);
  ranks.each([&] {
    if (!share.frames.empty()) batches_.emplace(queue, parts, groups, share.frames);
  });
}

double Misfit::centred_squares(std::span<const double> values, double& mean) const {
  mean = std::accumulate(values.begin(), values.end(), 0.0);
  ranks_->sum({&mean, 1});
  mean /= std::max(energy_count_, 1.0);
  double sum = 0;
  for (const double value : values) sum += power<2>(value - mean);
  ranks_->sum({&sum, 1});
  return sum;
}

// Without values, the parameters are the System's.
void Misfit::evaluate(std::span<const double> values, Batches::Slopes slopes, int probe, const Visit& visit) {
  ranks_->each([&] {
    if (!batches_) return;
    std::vector<double> parameters = parameters_;
    if (!values.empty()) {
      for (const Member& member : members_) parameters[member.place] = values[member.group];
    }
    batches_->set_parameters(parameters);
    batches_->evaluate(slopes, probe, visit);
  });
}

Misfit::Squares Misfit::squares(std::span<const double> values, Batches::Slopes slopes, const Visit& visit) {
  Squares squares;
  std::vector<double> energy_errors;
  evaluate(values, slopes, 0, [&](const FrameResult& result) {
    squares.forces += result.square_error;
    if (const auto& energy = energies_[result.frame]) energy_errors.push_back(result.energy - *energy);
    visit(result);
  });
  ranks_->sum({&squares.forces, 1});
  squares.energies = centred_squares(energy_errors, energy_offset_);
  return squares;
}

Errors Misfit::errors_of(const Squares& squares) const {
  Errors errors;
  if (components_ > 0) errors.forces = std::sqrt(squares.forces / components_);
  if (energy_count_ > 1) errors.energies = std::sqrt(squares.energies / energy_count_);
  return errors;
}

Errors Misfit::initial_errors() {
  return errors_of(squares({}, Batches::Slopes::none, [&](const FrameResult& result) {
    if (std::isfinite(result.energy + result.square_error)) return;
    io::detail::fail_at(
        path_, lines_[result.frame],
        "the System's forces in this frame are not finite; look for atoms that lie on top of one another");
  }));
}

Errors Misfit::errors(std::span<const double> values) {
  return errors_of(squares(values, Batches::Slopes::none, [](const FrameResult& /*result*/) {}));
}

// The mean error of the energies is known only at the end, so the gradient is summed about the last one and then moved.
double Misfit::loss(std::span<const double> values, std::span<double> gradient) {
  const double offset = std::isfinite(energy_offset_) ? energy_offset_ : 0;
  std::vector<double> energy_slopes(values.size());
  std::ranges::fill(gradient, 0);
  const Squares sums = squares(values, Batches::Slopes::along_errors, [&](const FrameResult& result) {
    const std::optional<double>& energy = energies_[result.frame];
    const double weight = energy ? 2 * energy_weight_ : 0;
    const double error = result.energy - energy.value_or(0) - offset;
    for (std::size_t g = 0; g < values.size(); ++g) {
      gradient[g] += 2 * force_weight_ * result.slopes[g].forces + weight * error * result.slopes[g].energy;
      energy_slopes[g] += weight * result.slopes[g].energy;
    }
  });
  for (std::size_t g = 0; g < values.size(); ++g) gradient[g] -= (energy_offset_ - offset) * energy_slopes[g];
  ranks_->sum(gradient);
  return force_weight_ * sums.forces + energy_weight_ * sums.energies;
}

// For noise v, the mean product of two slopes of v·F is the dot product of the forces' own slopes. Each frame is a
// sample, and a whole matrix needs a few for each row.
Matrix Misfit::curvature(std::span<const double> values) {
  const Index count = std::ssize(values);
  const auto probes_for = [&](Index samples) { return (samples + frames_ - 1) / frames_; };
  const bool whole = count <= 1000 && probes_for(3 * count) <= 200;
  const Index probes = std::max(std::min<Index>(probes_for(128), 16), whole ? probes_for(3 * count) : 0);

  Matrix matrix{count, whole ? count : 1, {}};
  matrix.values.resize(matrix.rows * matrix.columns);
  const auto add_square = [&](double weight, const auto& slope) {
    for (Index i = 0; i < count; ++i) {
      const double scaled = weight * slope(i);
      if (!whole) matrix.values[i] += scaled * slope(i);
      for (Index j = 0; whole && j <= i; ++j) matrix.values[i * count + j] += scaled * slope(j);
    }
  };
  // The energies' slopes are centred, which needs their mean from an earlier pass.
  std::vector<double> mean(count);
  const Index passes = std::max<Index>(probes, energy_weight_ > 0 ? 2 : 1);
  for (int pass = 0; pass < passes; ++pass) {
    evaluate(values, Batches::Slopes::along_noise, pass, [&](const FrameResult& result) {
      add_square(2 * force_weight_ / static_cast<double>(passes), [&](Index g) { return result.slopes[g].forces; });
      if (!energies_[result.frame] || energy_weight_ == 0) return;
      for (Index g = 0; pass == 0 && g < count; ++g) mean[g] += result.slopes[g].energy / energy_count_;
      // Where the forces do not depend on a group, a spread in the energies is rounding.
      const auto centred = [&](Index g) {
        return result.slopes[g].forces == 0 ? 0 : result.slopes[g].energy - mean[g];
      };
      if (pass == 1) add_square(2 * energy_weight_, centred);
    });
    if (pass == 0) ranks_->sum(mean);
  }
  ranks_->sum(matrix.values);
  for (Index i = 0; whole && i < count; ++i) {
    for (Index j = 0; j < i; ++j) matrix.values[j * count + i] = matrix(i, j);
  }
  return matrix;
}

}  // namespace adjoin::app
