// Reweights the samples of an ensemble.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/dynamics/ensemble.hpp>
#include <adjoin/kernels/molecular/dynamics/schemes.hpp>
#include <algorithm>
#include <cmath>
#include <numeric>

namespace adjoin::molecular {

Ensemble::Ensemble(Queue& queue, const System& system, double temperature)
    : queue_(queue),
      field_(queue, system, {.skin = 0}),
      thermal_energy_(boltzmann_constant * temperature),
      default_box_(system.box),
      sampled_parameters_(parameters_of(system)),
      positions_(queue, system.atom_count()),
      energies_(queue, 1),
      parameters_(queue, sampled_parameters_.size()) {
  if (!(temperature > 0) || !std::isfinite(temperature))
    throw ArgumentError(fmt::format("an ensemble's temperature is {}, and must be positive and finite", temperature));
}

void Ensemble::use(std::span<const double> parameters) {
  require_size("adjoin::molecular::Ensemble", "the array of parameters", std::ssize(parameters), parameters_.size());
  copy(queue_, parameters_, parameters);
  field_.set_parameters(queue_, parameters_);
  queue_.synchronize();
}

void Ensemble::evaluate(const Sample& sample, const Results<double>& results) {
  copy(queue_, positions_, sample.positions);
  field_.evaluate(queue_, results, positions_, sample.box);
}

double Ensemble::energy_of(const Sample& sample) {
  evaluate(sample, {.energies = energies_});
  const double energy = to_host(queue_, energies_)[0].total();
  if (!std::isfinite(energy)) throw ArgumentError("a sample of the ensemble has an energy that is not finite");
  return energy;
}

void Ensemble::add(const Snapshot& sample) {
  require_size("adjoin::molecular::Ensemble", "the array of positions", std::ssize(sample.positions),
               positions_.size());
  Sample added{sample.positions, sample.box.value_or(default_box_), 0};
  use(sampled_parameters_);
  added.energy = energy_of(added);
  samples_.push_back(std::move(added));
}

EnsembleAverage Ensemble::average(std::span<const double> observed, std::span<const double> parameters) {
  if (samples_.empty()) throw ArgumentError("an average needs a sample, and the ensemble has none");
  require_size("adjoin::molecular::Ensemble", "the array of observed values", std::ssize(observed), size());
  use(parameters);

  // The largest exponent is taken off all of them, so that none overflows.
  std::vector<double> weights;
  weights.reserve(samples_.size());
  for (const Sample& sample : samples_) weights.push_back((sample.energy - energy_of(sample)) / thermal_energy_);
  const double largest = std::ranges::max(weights);
  for (double& weight : weights) weight = std::exp(weight - largest);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;

  EnsembleAverage result{
      .value = std::inner_product(weights.begin(), weights.end(), observed.begin(), 0.0),
      .gradient = std::vector<double>(parameters.size()),
      .weights = weights,
      .effective_samples = 1 / std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0)};
  Array<double> slopes(queue_, parameters.size());
  for (std::size_t k = 0; k < samples_.size(); ++k) {
    evaluate(samples_[k], {.parameter_gradients = slopes});
    const double factor = -weights[k] * (observed[k] - result.value) / thermal_energy_;
    std::ranges::transform(result.gradient, to_host(queue_, slopes), result.gradient.begin(),
                           [=](double sum, double slope) { return sum + factor * slope; });
  }
  return result;
}

}  // namespace adjoin::molecular
