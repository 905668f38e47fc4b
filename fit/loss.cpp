// The loss of a fit, and its derivatives, from the results of single frames.
#include <adjoin/fit/loss.hpp>
#include <adjoin/io/input.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace adjoin::fit {

Loss::Loss(const Ranks& ranks, const Cancellation& cancellation, const Queue& queue, const SplitSystem& parts,
           std::span<const Group> groups, FrameSet set, const Options& options)
    : ranks_(&ranks),
      cancellation_(&cancellation),
      path_(options.frames_path),
      parameters_(molecular::parameters_of(parts.varying)),
      members_(members_of(parts.varying, groups)),
      frames_(set.total),
      components_(
          3 * static_cast<double>(frames_ * (parts.varying.atom_count() - std::ssize(parts.varying.virtual_sites)))) {
  double force_squares = 0;
  std::vector<double> known;
  for (io::Frame& frame : set.frames) {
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
  // Frames at a minimum have almost no forces, and frames that are all alike have no spread of energies. To keep the
  // weights finite, each root mean square counts as at least 1 in OpenMM's units.
  force_weight_ = 1 / std::max({force_squares, components_, 1.0});
  if (energy_count_ > 1) energy_weight_ = options.energy_weight / std::max(energy_squares, energy_count_);
  cancellation.run_local([&] {
    if (!set.frames.empty())
      batches_.emplace(queue, parts, members_, std::ssize(groups), set.frames,
                       [&cancellation] { cancellation.poll(); });
  });
}

double Loss::centred_squares(std::span<const double> values, double& mean) const {
  mean = std::accumulate(values.begin(), values.end(), 0.0);
  ranks_->sum({&mean, 1});
  mean /= std::max(energy_count_, 1.0);
  double sum = 0;
  for (const double value : values) sum += power<2>(value - mean);
  ranks_->sum({&sum, 1});
  return sum;
}

// Evaluates this rank's frames. If `values` is empty, it uses the System's own parameters.
void Loss::evaluate(std::span<const double> values, Batches::Direction direction, int probe, const Visit& visit) {
  cancellation_->run_local([&] {
    if (!batches_) return;
    std::vector<double> parameters = parameters_;
    if (!values.empty()) {
      for (const Member& member : members_) parameters[member.parameter] = values[member.group];
    }
    batches_->set_parameters(parameters);
    batches_->evaluate(direction, probe, visit);
  });
}

Loss::Squares Loss::squares(std::span<const double> values, Batches::Direction direction, const Visit& visit) {
  Squares squares;
  std::vector<double> energy_errors;
  evaluate(values, direction, 0, [&](const FrameResult& result) {
    squares.forces += result.square_error;
    if (const auto& energy = energies_[result.frame]) energy_errors.push_back(result.energy - *energy);
    visit(result);
  });
  ranks_->sum({&squares.forces, 1});
  squares.energies = centred_squares(energy_errors, energy_offset_);
  return squares;
}

Errors Loss::errors_of(const Squares& squares) const {
  Errors errors;
  if (components_ > 0) errors.forces = std::sqrt(squares.forces / components_);
  if (energy_count_ > 1) errors.energies = std::sqrt(squares.energies / energy_count_);
  return errors;
}

Errors Loss::initial_errors() {
  return errors_of(squares({}, Batches::Direction::none, [&](const FrameResult& result) {
    if (std::isfinite(result.energy + result.square_error)) return;
    io::detail::fail_at(
        path_, lines_[result.frame],
        "the System's forces in this frame are not finite; look for atoms that lie on top of one another");
  }));
}

Errors Loss::errors(std::span<const double> values) {
  return errors_of(squares(values, Batches::Direction::none, [](const FrameResult& /*result*/) {}));
}

// The energies' errors are centred on their mean, which is known only after the pass over the frames. So the gradient
// is summed with the mean of the previous evaluation, and corrected for the difference afterwards.
double Loss::value_and_gradient(std::span<const double> values, std::span<double> gradient) {
  const double offset = std::isfinite(energy_offset_) ? energy_offset_ : 0;
  std::vector<double> offset_gradient(values.size());
  std::ranges::fill(gradient, 0);
  const Squares sums = squares(values, Batches::Direction::force_errors, [&](const FrameResult& result) {
    const std::optional<double>& energy = energies_[result.frame];
    const double weight = energy ? 2 * energy_weight_ : 0;
    const double error = result.energy - energy.value_or(0) - offset;
    for (std::size_t g = 0; g < values.size(); ++g) {
      gradient[g] += 2 * force_weight_ * result.derivatives[g].forces + weight * error * result.derivatives[g].energy;
      offset_gradient[g] += weight * result.derivatives[g].energy;
    }
  });
  for (std::size_t g = 0; g < values.size(); ++g) gradient[g] -= (energy_offset_ - offset) * offset_gradient[g];
  ranks_->sum(gradient);
  return force_weight_ * sums.forces + energy_weight_ * sums.energies;
}

// This is Hutchinson's estimator. With J the Jacobian of the forces and v noise of unit variance, the mean of
// (Jᵀv)(Jᵀv)ᵀ is JᵀJ. A probe is one pass over the frames with new noise, and yields one sample for each frame.
Matrix Loss::curvature(std::span<const double> values) {
  constexpr Index max_full_groups = 1000;
  constexpr Index max_full_probes = 200;
  constexpr Index samples_per_row = 3;  // A full matrix needs more samples than rows, or it would be singular.
  constexpr Index diagonal_samples = 128;
  constexpr Index max_diagonal_probes = 16;
  const Index count = std::ssize(values);
  const auto probes_for = [&](Index samples) { return (samples + frames_ - 1) / frames_; };
  const Index full_probes = probes_for(samples_per_row * count);
  const bool is_full = count <= max_full_groups && full_probes <= max_full_probes;
  const Index probes = std::max(std::min(probes_for(diagonal_samples), max_diagonal_probes), is_full ? full_probes : 0);

  Matrix matrix{.rows = count, .columns = is_full ? count : 1, .values = {}};
  matrix.values.resize(matrix.rows * matrix.columns);
  const auto add_outer_product = [&](double weight, const auto& derivative) {
    for (Index i = 0; i < count; ++i) {
      const double scaled = weight * derivative(i);
      if (!is_full) matrix.values[i] += scaled * derivative(i);
      for (Index j = 0; is_full && j <= i; ++j) matrix.values[i * count + j] += scaled * derivative(j);
    }
  };
  // The derivatives of the energies must be centred, so the first pass finds their mean and the second adds them.
  std::vector<double> mean(count);
  const Index passes = std::max<Index>(probes, energy_weight_ > 0 ? 2 : 1);
  for (int pass = 0; pass < passes; ++pass) {
    evaluate(values, Batches::Direction::noise, pass, [&](const FrameResult& result) {
      add_outer_product(2 * force_weight_ / static_cast<double>(passes),
                        [&](Index g) { return result.derivatives[g].forces; });
      if (!energies_[result.frame] || energy_weight_ == 0) return;
      for (Index g = 0; pass == 0 && g < count; ++g) mean[g] += result.derivatives[g].energy / energy_count_;
      // If the forces do not depend on a group, any spread in its derivatives of the energy is only rounding error.
      const auto centred = [&](Index g) {
        return result.derivatives[g].forces == 0 ? 0 : result.derivatives[g].energy - mean[g];
      };
      if (pass == 1) add_outer_product(2 * energy_weight_, centred);
    });
    if (pass == 0) ranks_->sum(mean);
  }
  ranks_->sum(matrix.values);
  for (Index i = 0; is_full && i < count; ++i) {
    for (Index j = 0; j < i; ++j) matrix.values[j * count + i] = matrix(i, j);
  }
  return matrix;
}

}  // namespace adjoin::fit
