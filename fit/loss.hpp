// The loss of a fit, which measures how far a force field is from a set of frames.
#pragma once

#include <adjoin/ad/program/gradient_check.hpp>
#include <adjoin/fit/batches.hpp>
#include <adjoin/fit/frames.hpp>

namespace adjoin::fit {

// Root-mean-square errors.
struct Errors {
  std::optional<double> forces;    // Taken over the components of the forces. Empty if there is no frame.
  std::optional<double> energies;  // Taken about the mean error. Empty unless at least two frames have an energy.
};

// Every function sums over all ranks, so all must call it together. `values` has one value for each group.
class Loss {
 public:
  Loss(const Ranks& ranks, const Cancellation& cancellation, const Queue& queue, const SplitSystem& parts,
       std::span<const Group> groups, FrameSet set, const Options& options);

  // The errors with the System's own parameters. Throws `io::FileError` for a frame whose results are not finite.
  Errors initial_errors();

  Errors errors(std::span<const double> values);

  // Returns Σ|F - F_ref|² / Σ|F_ref|² + w variance(E - E_ref) / variance(E_ref), and stores its gradient.
  double value_and_gradient(std::span<const double> values, std::span<double> gradient);

  // Estimates the Gauss-Newton matrix of the loss. Where that would cost too much, it returns only the diagonal, as a
  // matrix of one column.
  Matrix curvature(std::span<const double> values);

 private:
  // Sums of squared errors, over all ranks.
  struct Squares {
    double forces = 0;
    double energies = 0;
  };

  using Visit = std::function<void(const FrameResult&)>;

  void evaluate(std::span<const double> values, Batches::Direction direction, int probe, const Visit& visit);
  Squares squares(std::span<const double> values, Batches::Direction direction, const Visit& visit);
  [[nodiscard]] Errors errors_of(const Squares& squares) const;

  // Stores the mean of all ranks' values, and returns the sum of their squared distances from it.
  double centred_squares(std::span<const double> values, double& mean) const;

  const Ranks* ranks_;
  const Cancellation* cancellation_;
  std::string path_;
  std::vector<double> parameters_;
  std::vector<Member> members_;
  std::optional<Batches> batches_;  // Empty if this rank has no frames.
  std::vector<std::size_t> lines_;
  std::vector<std::optional<double>> energies_;  // The reference energies minus their mean.

  // These describe the frames of all ranks together.
  Index frames_;
  double components_;
  double energy_count_ = 0;
  double energy_offset_ = 0;  // The mean error of the energies in the latest evaluation.
  double force_weight_ = 0;
  double energy_weight_ = 0;
};

}  // namespace adjoin::fit
