// Averages over an ensemble, and their gradients in the parameters, by reweighting its samples.
#pragma once

#include <adjoin/kernels/molecular/dynamics/snapshot.hpp>
#include <adjoin/kernels/molecular/field/force_field.hpp>

namespace adjoin::molecular {

struct EnsembleAverage {
  double value;
  /// In the flat parameters. It holds each sample's observed value fixed. If those depend on the parameters too, add
  /// their own gradients times `weights`.
  std::vector<double> gradient;
  std::vector<double> weights;  ///< Of the samples. They sum to 1.
  /// Kish's effective sample size, 1 / Σ weight². It knows nothing of correlations between the samples. Once it has
  /// fallen to about half of their number, sample again.
  double effective_samples;
};

/// Samples of one system at one temperature, at constant volume or constant pressure. They are kept on the host, and
/// evaluated in double precision.
class Ensemble {
 public:
  /// The samples must come from this system, with its present parameters.
  Ensemble(Queue& queue, const System& system, double temperature);

  void add(const Snapshot& sample);

  [[nodiscard]] Index size() const { return std::ssize(samples_); }

  /// The average of `observed`, which has one value for each sample, in the ensemble that the flat `parameters` would
  /// give. A sample's weight is exp(-ΔU / kT), and the gradient is minus the covariance of the values and ∇U, over kT.
  [[nodiscard]] EnsembleAverage average(std::span<const double> observed, std::span<const double> parameters);

 private:
  struct Sample {
    std::vector<Vec3<double>> positions;
    Box box;
    double energy;
  };

  void use(std::span<const double> parameters);
  void evaluate(const Sample& sample, const Results<double>& results);
  double energy_of(const Sample& sample);

  Queue queue_;
  ForceField<double> field_;
  double thermal_energy_;
  Box default_box_;
  std::vector<double> sampled_parameters_;
  std::vector<Sample> samples_;
  Array<Vec3<double>> positions_;
  Array<Energies> energies_;
  Array<double> parameters_;
};

}  // namespace adjoin::molecular
