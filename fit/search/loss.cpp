// The loss of a fit, and its derivatives, from the results of this rank's batches.
#include <adjoin/fit/search/loss.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::fit::detail {

Loss::Loss(const Context& context, const Queue& queue, const Frames& frames, std::span<const ParameterMap> maps)
    : context_(&context), frames_(&frames), scales_(context, frames, Role::training), parameters_(maps.size()) {
  std::vector<SplitSystem> parts;
  for (std::size_t molecule = 0; molecule < maps.size(); ++molecule)
    parts.push_back(split(context.molecules[molecule].system, maps[molecule]));
  std::vector<const molecular::System*> fixed;
  std::vector<const molecular::System*> varying;
  for (SplitSystem& part : parts) {
    fixed.push_back(&part.fixed);
    varying.push_back(&part.varying);
    maps_.push_back(std::move(part.map));
  }
  for (const Sample& sample : frames.own) {
    if (frames.all[sample.frame].role == Role::training) samples_.push_back(&sample);
  }
  context.run_local([&] {
    std::vector<std::vector<Vec3<double>>> fixed_forces;
    Batches(queue, context, frames, fixed, samples_).predict([&](Index sample, double energy, Batches::Vectors forces) {
      const Index molecule = info(sample).molecule;
      target_energies_.push_back(info(sample).energy -
                                 context.molecules[molecule].energy_offset.value_or(scales_.mean_energies[molecule]) -
                                 energy);
      fixed_forces.emplace_back(forces.begin(), forces.end());
    });
    batches_ = std::make_unique<Batches>(queue, context, frames, varying, samples_);
    batches_->set_targets([&](Index sample, Batches::Vectors targets, std::span<double> weights) {
      const std::vector<Vec3<double>>& reference = samples_[sample]->forces;
      for (std::size_t atom = 0; atom < reference.size(); ++atom)
        targets[atom] = reference[atom] - fixed_forces[sample][atom];
      fill_weights(sample, weights);
    });
  });
}

double Loss::energy_weight(Index sample) const {
  return info(sample).has_energy && scales_.energy_weights[info(sample).molecule] > 0 ? info(sample).weight : 0;
}

void Loss::fill_weights(Index sample, std::span<double> weights) const {
  std::ranges::fill(weights, info(sample).components > 0 ? scales_.forces * info(sample).weight : 0);
  for (const molecular::VirtualSite& site : context_->molecules[info(sample).molecule].system.virtual_sites)
    weights[site.atom] = 0;
}

void Loss::set_values(std::span<const double> values) {
  batches_->set_parameters([&](Index molecule, std::span<double> parameters) {
    maps_[molecule].apply([&](Index group) { return values[group]; }, parameters);
    parameters_[molecule].assign(parameters.begin(), parameters.end());
  });
}

std::vector<double> Loss::by_slots(Index molecule, std::span<const double> gradient) const {
  std::vector<double> slopes(maps_[molecule].groups.size());
  maps_[molecule].pull_back(parameters_[molecule], gradient, slopes);
  return slopes;
}

// An offset that is found is the one at which the loss is least, so the gradient needs no term for it.
double Loss::value_and_gradient(std::span<const double> values, std::span<double> gradient) {
  Batches& batches = *batches_;
  const Index count = std::ssize(samples_);
  std::vector<double> errors(count);
  double loss = 0;
  context_->run_local([&] {
    set_values(values);
    loss = batches.evaluate(errors);
  });
  std::vector<double> offsets(maps_.size());
  for (Index k = 0; k < count; ++k) {
    const Index molecule = info(k).molecule;
    errors[k] -= target_energies_[k];
    if (energy_weight(k) > 0 && !context_->molecules[molecule].energy_offset)
      offsets[molecule] += energy_weight(k) / scales_.energy_weights[molecule] * errors[k];
  }
  context_->ranks.sum(offsets);
  std::vector<double> slopes(count);
  for (Index k = 0; k < count; ++k) {
    if (energy_weight(k) == 0) continue;
    const double error = errors[k] - offsets[info(k).molecule];
    slopes[k] = 2 * scales_.energies * energy_weight(k) * error;
    loss += slopes[k] * error / 2;
  }
  std::ranges::fill(gradient, 0);
  context_->run_local([&] {
    batches.gradient(slopes, scales_.forces > 0, [&](Index molecule, std::span<const double> by_parameters) {
      const std::vector<double> own = by_slots(molecule, by_parameters);
      for (std::size_t slot = 0; slot < own.size(); ++slot) gradient[maps_[molecule].groups[slot]] += own[slot];
    });
  });
  context_->ranks.sum(gradient);
  context_->ranks.sum({&loss, 1});
  return loss;
}

// It fills the lower triangle, since a molecule's groups are in rising order.
void Loss::add_outer_product(Matrix& matrix, Index molecule, double weight, std::span<const double> slopes) const {
  const std::vector<Index>& groups = maps_[molecule].groups;
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    const double scaled = weight * slopes[i];
    if (matrix.columns == 1) matrix.values[groups[i]] += scaled * slopes[i];
    for (std::size_t j = 0; matrix.columns > 1 && j <= i; ++j)
      matrix.values[groups[i] * matrix.columns + groups[j]] += scaled * slopes[j];
  }
}

// This is Hutchinson's estimator. With J the Jacobian of the forces and v noise of unit variance, the mean of
// (Jᵀv)(Jᵀv)ᵀ is JᵀJ. A probe is one pass over the frames with new random signs, and yields one sample for each frame.
// The signs do not depend on which rank holds the frame.
void Loss::add_force_curvature(Matrix& matrix, Index probes) {
  for (Index probe = 0; probe < probes; ++probe) {
    const auto fill = [&](Index sample, Batches::Vectors noise) {
      std::vector<double> weights(noise.size());
      fill_weights(sample, weights);
      for (std::size_t atom = 0; atom < noise.size(); ++atom) {
        const std::uint64_t bits = mixed(mixed(mixed(0, probe), samples_[sample]->frame), atom);
        for (int d = 0; d < 3; ++d) noise[atom][d] = std::sqrt(weights[atom]) * (((bits >> d) & 1) == 0 ? 1 : -1);
      }
    };
    context_->run_local([&] {
      batches_->frame_gradients(fill, [&](Index sample, std::span<const double> gradient) {
        add_outer_product(matrix, info(sample).molecule, 2 / static_cast<double>(probes),
                          by_slots(info(sample).molecule, gradient));
      });
    });
  }
}

// The derivatives of a molecule's energies must be centred, so the first pass finds their means.
void Loss::add_energy_curvature(Matrix& matrix) {
  std::vector<std::size_t> starts{0};
  for (const ParameterMap& map : maps_) starts.push_back(starts.back() + map.groups.size());
  std::vector<double> means(starts.back());
  std::vector<double> shares(samples_.size());
  for (Index k = 0; k < std::ssize(samples_); ++k) {
    if (energy_weight(k) > 0 && !context_->molecules[info(k).molecule].energy_offset)
      shares[k] = energy_weight(k) / scales_.energy_weights[info(k).molecule];
  }
  context_->run_local([&] {
    batches_->gradient(shares, false, [&](Index molecule, std::span<const double> gradient) {
      maps_[molecule].pull_back(parameters_[molecule], gradient, std::span(means).subspan(starts[molecule]));
    });
  });
  context_->ranks.sum(means);
  context_->run_local([&] {
    batches_->frame_gradients({}, [&](Index sample, std::span<const double> gradient) {
      const Index molecule = info(sample).molecule;
      std::vector<double> slopes = by_slots(molecule, gradient);
      for (std::size_t slot = 0; slot < slopes.size(); ++slot) {
        // A group that only shifts all the energies alike leaves nothing but rounding error.
        const double mean = means[starts[molecule] + slot];
        slopes[slot] = std::abs(slopes[slot] - mean) > 1e-10 * std::abs(mean) ? slopes[slot] - mean : 0;
      }
      add_outer_product(matrix, molecule, 2 * scales_.energies * energy_weight(sample), slopes);
    });
  });
}

Matrix Loss::curvature(std::span<const double> values) {
  constexpr Index max_full_groups = 1000;
  constexpr Index max_full_probes = 200;
  constexpr Index samples_per_row = 3;  // A full matrix needs more samples than rows, or it would be singular.
  constexpr Index diagonal_samples = 128;
  constexpr Index max_diagonal_probes = 16;
  const Index count = std::ssize(values);
  const Index frames = std::ranges::count_if(
      frames_->all, [](const FrameInfo& frame) { return frame.role == Role::training && frame.components > 0; });
  // A molecule's frames give samples only for its own groups. Where it shares those with many others, fewer will do.
  Index slots = 0;
  for (const ParameterMap& map : maps_) slots += std::ssize(map.groups);
  const Index sharing = std::clamp<Index>(slots / count, 1, 10);
  const auto probes_for = [&](Index samples) { return frames == 0 ? 0 : (sharing * samples + frames - 1) / frames; };
  const Index full_probes = probes_for(samples_per_row * count);
  const bool is_full = count <= max_full_groups && full_probes <= max_full_probes;

  Matrix matrix{.rows = count, .columns = is_full ? count : 1, .values = {}};
  matrix.values.resize(matrix.rows * matrix.columns);
  context_->run_local([&] { set_values(values); });
  add_force_curvature(matrix,
                      std::max(std::min(probes_for(diagonal_samples), max_diagonal_probes), is_full ? full_probes : 0));
  if (scales_.energies > 0) add_energy_curvature(matrix);
  context_->ranks.sum(matrix.values);
  for (Index i = 0; is_full && i < count; ++i) {
    for (Index j = 0; j < i; ++j) matrix.values[j * count + i] = matrix(i, j);
  }
  return matrix;
}

}  // namespace adjoin::fit::detail
