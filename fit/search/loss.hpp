// The loss of a fit, which measures how far a force field is from the training frames.
#pragma once

#include <adjoin/ad/program/gradient_check.hpp>
#include <adjoin/fit/data/batches.hpp>
#include <adjoin/fit/data/comparison.hpp>
#include <adjoin/fit/parameters/parameter_map.hpp>

namespace adjoin::fit::detail {

// Every function sums over all ranks, so all must call it together. `values` has one value for each group.
class Loss {
 public:
  Loss(const Context& context, const Queue& queue, const Frames& frames, std::span<const ParameterMap> maps);

  // Returns Σ|F - F_ref|² / Σ|F_ref|² + w Σ(E - E_ref - offset)² / Σ(E_ref - mean)², and stores its gradient. The sums
  // are weighted, and each molecule has an offset and a mean of its own.
  double value_and_gradient(std::span<const double> values, std::span<double> gradient);

  // Estimates the Gauss-Newton matrix of the loss. Where that would cost too much, it returns only the diagonal, as a
  // matrix of one column.
  Matrix curvature(std::span<const double> values);

 private:
  [[nodiscard]] const FrameInfo& info(Index sample) const { return frames_->all[samples_[sample]->frame]; }

  // The weight of the sample's energy in the loss, without the scale.
  [[nodiscard]] double energy_weight(Index sample) const;

  // The weight of each atom's force in the loss.
  void fill_weights(Index sample, std::span<double> weights) const;

  void set_values(std::span<const double> values);

  // The gradient in a molecule's slots, from that in its parameters.
  [[nodiscard]] std::vector<double> by_slots(Index molecule, std::span<const double> gradient) const;

  void add_outer_product(Matrix& matrix, Index molecule, double weight, std::span<const double> slopes) const;
  void add_force_curvature(Matrix& matrix, Index probes);
  void add_energy_curvature(Matrix& matrix);

  const Context* context_;
  const Frames* frames_;
  LossScales scales_;
  std::vector<const Sample*> samples_;           // This rank's training frames.
  std::vector<ParameterMap> maps_;               // To the parts of the Systems that vary.
  std::vector<std::vector<double>> parameters_;  // By molecule, as they were last set.
  std::vector<double> target_energies_;          // Less the fixed part, and less the given offset or the mean.
  std::unique_ptr<Batches> batches_;
};

}  // namespace adjoin::fit::detail
