// How far a force field is from a set of frames, over all ranks. Every call is collective.
#pragma once

#include <adjoin/ad/program/gradient_check.hpp>

#include "batches.hpp"
#include "frames.hpp"

namespace adjoin::app {

// Root mean squares: of the components of the forces, and of the energies about their mean.
struct Errors {
  std::optional<double> forces;
  std::optional<double> energies;  // It takes two frames that have one.
};

class Misfit {
 public:
  Misfit(const Ranks& ranks, const Queue& queue, const Parts& parts, std::span<const Group> groups, Share share,
         const FitOptions& options);

  // With the System's own values. Throws FileError for a frame whose results are not finite.
  Errors initial_errors();

  // With these values for the groups.
  Errors errors(std::span<const double> values);

  // The mean square error of the forces over their mean square, plus the weighted same for the centred energies.
  double loss(std::span<const double> values, std::span<double> gradient);

  // An estimate of the loss's Gauss-Newton matrix. Where that would cost too much, it is the diagonal, as one column.
  Matrix curvature(std::span<const double> values);

 private:
  struct Squares {
    double forces = 0;
    double energies = 0;
  };

  using Visit = std::function<void(const FrameResult&)>;

  void evaluate(std::span<const double> values, Batches::Slopes slopes, int probe, const Visit& visit);
  Squares squares(std::span<const double> values, Batches::Slopes slopes, const Visit& visit);
  [[nodiscard]] Errors errors_of(const Squares& squares) const;

  // The sum of the squares of all ranks' values about their mean, which it stores.
  double centred_squares(std::span<const double> values, double& mean) const;

  const Ranks* ranks_;
  std::string path_;
  std::vector<double> parameters_;
  std::vector<Member> members_;
  std::optional<Batches> batches_;  // If this rank has frames.
  std::vector<std::size_t> lines_;
  std::vector<std::optional<double>> energies_;  // Less their mean.

  // These count all ranks.
  Index frames_;
  double components_;
  double energy_count_ = 0;
  double energy_offset_ = 0;  // The mean error of the energies, as last found.
  double force_weight_ = 0;
  double energy_weight_ = 0;
};

}  // namespace adjoin::app
